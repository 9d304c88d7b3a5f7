package check

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/route"
)

const (
	claimTolerance = 1e-5 // as in gradcheck.Check
	spreadDraws    = 24   // estimates that measure the sampling error

	// Finite differences of the exact sum get as many evaluations as claimWork allows, within these bounds.
	fewestEvaluations = 60
	mostEvaluations   = 10_000
	claimWork         = 3e8
)

// exact returns J as the exact sum, its gradient at x, and the weights of the sequences.
func (c *checker) exact() (f gradcheck.Func, gradient []float64, weights *graph.Expr, err error) {
	r := c.response
	weights = r.AllLikelihoods()
	f, gradient = c.function(ops.Add(r.Loss(weights), r.Cost())), make([]float64, len(c.x))
	_, err = f(gradient, c.x)
	return f, gradient, weights, err
}

// estimator returns the sampled gradient at x as a function of the seed.
func (c *checker) estimator() (func(grad []float64, seed uint64) error, error) {
	f, err := c.Func(route.Autodiff)
	return func(grad []float64, seed uint64) error {
		_, err := f(grad, c.x, c.Key(seed))
		return cmp.Or(err, c.ctx.Err())
	}, err
}

// claim judges a gradient of J that was computed elsewhere.
func (c *checker) claim(claimed, rounding []float64) (*gradcheck.Report, error) {
	if len(claimed) != len(c.x) {
		return nil, fmt.Errorf("the claimed gradient has %d entries for %d payments", len(claimed), len(c.x))
	}
	if rounding != nil && len(rounding) != len(claimed) {
		return nil, fmt.Errorf("the claimed gradient has %d entries, but its rounding has %d", len(claimed), len(rounding))
	}
	c.begin("claimed")
	s := c.settings(c.shape())
	_, s.Absolute = c.rounding(0)
	s.Tolerance = cmp.Or(c.request.Tolerance, claimTolerance)
	if c.count == 0 {
		r, err := c.sampledClaim(claimed, rounding, s)
		if err != nil {
			return nil, err
		}
		return c.explainSampled(r, s)
	}
	f, exact, weights, err := c.exact()
	if err != nil {
		return nil, err
	}
	s.Terms = c.terms(weights)
	s.Budget = int(min(mostEvaluations, max(fewestEvaluations, claimWork/(c.exactTerms()+c.sweepWork()))))
	r := gradcheck.CheckVector(f, claimed, exact, c.x, s)
	r.AllowRounding(rounding)
	r.Routes = []string{"claimed", string(route.Autodiff), string(route.Finite)}
	r.AddNote("judged against the exact gradient, over %d sequences", c.count)
	if c.Samples == 0 || r.Verdict != gradcheck.Fail {
		return r, c.explainExact(r, s)
	}
	sampled, err := c.sampledClaim(claimed, rounding, s)
	if err != nil || sampled.Verdict == gradcheck.Pass {
		return sampled, err
	}
	// A claim that is the exact gradient with a mistake is no estimate, even if the mistake is within sampling error.
	if err := c.explainExact(r, s); err != nil || r.Explanation != nil {
		return r, err
	}
	if sampled, err = c.explainSampled(sampled, s); err != nil || sampled.Explanation != nil {
		return sampled, err
	}
	if sampled.Verdict == gradcheck.Fail {
		return r, nil
	}
	if sampled.Verdict == gradcheck.Inconclusive {
		sampled.AddNote("it is not the exact gradient, and fails with samples set to 0: %s", r.Summary())
	}
	return sampled, nil
}

// sampledClaim passes a claim that is the estimate from the seed's own draws. Any other may come from
// draws of its own, which can refute it but never confirm it.
func (c *checker) sampledClaim(claimed, rounding []float64, s *gradcheck.Settings) (*gradcheck.Report, error) {
	estimate, err := c.estimator()
	if err != nil {
		return nil, err
	}
	draws := make([][]float64, spreadDraws)
	c.draws = draws
	for k := range draws {
		draws[k] = make([]float64, len(c.x))
		if err := estimate(draws[k], c.seed+uint64(k)); err != nil {
			return nil, err
		}
		if k > 0 {
			continue
		}
		r := compareClaim(draws[0], claimed, s)
		if r.AllowRounding(rounding); r.Verdict != gradcheck.Fail || r.Diagnosis.Kind == gradcheck.NotANumber {
			r.AddNote("judged against the estimate from the %d sequences that the seed draws", c.Samples)
			return r, nil
		} else if exactlyOff(r) {
			r.AddNote("the claim fits the estimate from the %d sequences that the seed draws too well for chance", c.Samples)
			return r, nil
		}
	}
	r := c.againstSpread(draws, claimed, floats.Norm(rounding, 2), *s)
	r.AddNote("judged against the spread of %d estimates from %d sequences each", len(draws), c.Samples)
	if r.Verdict == gradcheck.Inconclusive {
		r.AddNote("an estimate from other draws can be refuted but never confirmed, at any sample size: " +
			"for a pass, sum your formula over every sequence, with fewer observations if need be, and check that with samples set to 0")
	}
	return r, nil
}

func compareClaim(reference, claimed []float64, s *gradcheck.Settings) *gradcheck.Report {
	return gradcheck.Compare([]gradcheck.Route{{Name: "sampled", Values: reference}, {Name: "claimed", Values: claimed}}, s)
}

// exactlyOff reports whether a claim is its reference, negated or transposed, which no other draws would give.
func exactlyOff(r *gradcheck.Report) bool {
	return r.Diagnosis.Kind == gradcheck.FlippedSign || r.Diagnosis.Kind == gradcheck.Transposed
}

// againstSpread fails a claim that cannot be one more of the draws. Single entries are too heavy in
// the tail to be tested, so it takes the distance from the draws' mean, and the length along it.
// Writing the claim as text may have moved it by the distance rounding.
func (c *checker) againstSpread(draws [][]float64, claimed []float64, rounding float64, s gradcheck.Settings) *gradcheck.Report {
	const (
		falseAlarm = 1e-6 // the chance that a true estimate fails Student's t test of its length
		reach      = 5    // a claim may be this many times as far from the mean as the farthest draw
	)
	mean := meanOf(draws)
	rare := c.gain() / float64(c.Samples) // the effect of one action too rare for any of the draws
	var farthest float64
	for _, draw := range draws {
		farthest = max(farthest, floats.Distance(draw, mean, 2))
		s.Absolute = max(s.Absolute, floats.Distance(draw, mean, math.Inf(1)))
	}
	distance, allowed := floats.Distance(claimed, mean, 2), reach*farthest+rare+rounding+claimTolerance*floats.Norm(mean, 2)

	// A third of the draws choose the direction, so that the others are independent of it.
	direction, lengths := meanOf(draws[:len(draws)/3]), []float64{}
	size := floats.Norm(direction, 2)
	for _, draw := range draws[len(draws)/3:] {
		lengths = append(lengths, floats.Dot(draw, direction)/size)
	}
	length, deviation := stat.MeanStdDev(lengths, nil)
	t := distuv.StudentsT{Sigma: 1, Nu: float64(len(lengths) - 1)}.Quantile(1 - falseAlarm/2)
	margin := t*deviation + rare*floats.Norm(direction, math.Inf(1))/size + rounding + claimTolerance*size
	along := floats.Dot(claimed, direction) / size

	r := compareClaim(mean, claimed, &s)
	r.Worst = distance / max(floats.Norm(mean, 2), floats.Norm(claimed, 2))
	switch {
	case math.Abs(along-length) > margin:
		r.Verdict = gradcheck.Fail
		r.Diagnosis.Text = fmt.Sprintf("along the gradient the claim is %.3g times the right length, where sampling allows 1 ± %.2g",
			along/length, math.Abs(margin/length))
		r.Diagnosis.Kind = gradcheck.Factor
		reversed := math.Abs(along+length) <= margin
		askew := along*along < floats.Dot(claimed, claimed)/4 // by more than 60°
		if reversed {
			r.Diagnosis.Kind, r.Diagnosis.Text = gradcheck.FlippedSign, "the sign is wrong: "+r.Diagnosis.Text
		} else if askew {
			r.Diagnosis.Kind, r.Diagnosis.Text = gradcheck.Unexplained, "the direction is wrong: "+r.Diagnosis.Text
		}
	case distance > allowed:
		r.Verdict, r.Diagnosis.Kind = gradcheck.Fail, cmp.Or(r.Diagnosis.Kind, gradcheck.Unexplained)
		r.Diagnosis.Text = cmp.Or(r.Diagnosis.Text, "no single entry stands out, but together they are off")
		r.AddNote("the claim is %.2g from the mean estimate, where sampling allows %.2g", distance, allowed)
	default:
		r.Verdict, r.Reason, r.Diagnosis, r.Entries = gradcheck.Inconclusive, gradcheck.Sampling, gradcheck.Diagnosis{}, nil
		if r.AddNote("the claim is within sampling error"); size > 0 {
			r.AddNote("a mistake in scale below %.0f%% would go unseen", math.Ceil(100*math.Abs(margin/length)))
		}
	}
	return r
}

func meanOf(vectors [][]float64) []float64 {
	mean := make([]float64, len(vectors[0]))
	for _, v := range vectors {
		floats.AddScaled(mean, 1/float64(len(vectors)), v)
	}
	return mean
}
