package incentive

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
)

const (
	claimTolerance = 1e-5
	spreadDraws    = 24 // estimates that measure the sampling error
)

// exact returns J as the exact sum, its gradient at x, and the weights of the sequences.
func (c *checker) exact() (f gradcheck.Func, gradient []float64, weights *graph.Expr, err error) {
	r := c.response
	weights = r.allLikelihoods(r.chains)
	f, gradient = r.function(ops.Add(r.loss(weights), r.cost())), make([]float64, len(c.x))
	_, err = f(gradient, c.x)
	return f, gradient, weights, err
}

// estimator returns the sampled gradient at x as a function of the seed.
func (c *checker) estimator() (func(grad []float64, seed uint64) error, error) {
	f, err := c.byGraph(Autodiff)
	return func(grad []float64, seed uint64) error {
		_, err := f(grad, c.x, newKey(seed).next())
		return cmp.Or(err, c.ctx.Err())
	}, err
}

// bias tests the mean of the sampled gradient against the exact one.
func (c *checker) bias() ([]Stage, error) {
	if c.Samples == 0 || c.count == 0 {
		return nil, nil
	}
	_, exact, _, err := c.exact()
	if err != nil {
		return nil, err
	}
	// The mean does not depend on the size of a sample, so many small ones will do.
	small := *c
	small.model = c.withSamples(c.affordable(min(c.Samples, 2000)))
	estimate, err := small.estimator()
	if err != nil {
		return nil, err
	}
	s := c.settings(c.shape())
	s.Tolerance = claimTolerance
	bellmanWork := 300 * float64(c.types*len(c.moves))
	s.Draws = int(min(1000, max(20, 40*maxProductWork/(c.sequenceWork()*float64(small.Samples)+bellmanWork))))
	s.Absolute = c.gain() / float64(s.Draws*small.Samples) // the effect of an action too rare to be drawn
	r := gradcheck.CheckBias(estimate, exact, s)
	doubted := slices.ContainsFunc(r.Entries, func(e gradcheck.Entry) bool { return e.Verdict != gradcheck.Pass })
	if r.Reason == gradcheck.Sampling && !doubted {
		r.Verdict, r.Reason = gradcheck.Pass, ""
		addNote(r, "no entry shows a bias, but the gradient is too small beside its sampling error to bound one in scale")
	}
	r.Routes = []string{"sampled", "exact"}
	return []Stage{{"sampling bias", "14", r}}, nil
}

// claim judges a gradient of J that was computed elsewhere.
func (c *checker) claim(claimed, rounding []float64) (*gradcheck.Report, error) {
	if len(claimed) != len(c.x) {
		return nil, fmt.Errorf("the claimed gradient has %d entries for %d payments", len(claimed), len(c.x))
	}
	if rounding != nil && len(rounding) != len(claimed) {
		return nil, fmt.Errorf("the claimed gradient has %d entries, but its rounding has %d", len(claimed), len(rounding))
	}
	s := c.settings(c.shape())
	_, s.Absolute = c.rounding(0)
	s.Tolerance = claimTolerance
	if c.count == 0 {
		return c.sampledClaim(claimed, rounding, s)
	}
	f, exact, weights, err := c.exact()
	if err != nil {
		return nil, err
	}
	s.Terms = c.response.terms(weights)
	s.Budget = int(min(10_000, max(60, 3e8/(c.exactTerms()+c.sweepWork()))))
	r := gradcheck.CheckVector(f, claimed, exact, c.x, s)
	r.AllowRounding(rounding)
	r.Routes = []string{"claimed", string(Autodiff), string(Finite)}
	addNote(r, "judged against the exact gradient, over %d sequences", c.count)
	if c.Samples == 0 || r.Verdict != gradcheck.Fail {
		return r, nil
	}
	sampled, err := c.sampledClaim(claimed, rounding, s)
	if err != nil || sampled.Verdict == gradcheck.Fail {
		return r, err
	}
	if sampled.Verdict == gradcheck.Inconclusive {
		addNote(sampled, "it is not the exact gradient, and fails with samples set to 0: %s", r.Summary())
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
			addNote(r, "judged against the estimate from the %d sequences that the seed draws", c.Samples)
			return r, nil
		} else if exactlyOff(r) {
			addNote(r, "the claim fits the estimate from the %d sequences that the seed draws too well for chance", c.Samples)
			return r, nil
		}
	}
	r := c.againstSpread(draws, claimed, floats.Norm(rounding, 2), *s)
	addNote(r, "judged against the spread of %d estimates from %d sequences each", len(draws), c.Samples)
	if r.Verdict == gradcheck.Inconclusive {
		addNote(r, "an estimate from other draws can be refuted but never confirmed, at any sample size: "+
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
	const falseAlarm, reach = 1e-6, 5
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
		if r.Diagnosis.Kind = gradcheck.Factor; math.Abs(along+length) <= margin {
			r.Diagnosis.Kind, r.Diagnosis.Text = gradcheck.FlippedSign, "the sign is wrong: "+r.Diagnosis.Text
		} else if along*along < floats.Dot(claimed, claimed)/4 {
			r.Diagnosis.Kind, r.Diagnosis.Text = gradcheck.Unexplained, "the direction is wrong: "+r.Diagnosis.Text
		}
	case distance > allowed:
		r.Verdict, r.Diagnosis.Kind = gradcheck.Fail, cmp.Or(r.Diagnosis.Kind, gradcheck.Unexplained)
		r.Diagnosis.Text = cmp.Or(r.Diagnosis.Text, "no single entry stands out, but together they are off")
		addNote(r, "the claim is %.2g from the mean estimate, where sampling allows %.2g", distance, allowed)
	default:
		r.Verdict, r.Reason, r.Diagnosis, r.Entries = gradcheck.Inconclusive, gradcheck.Sampling, gradcheck.Diagnosis{}, nil
		if addNote(r, "the claim is within sampling error"); size > 0 {
			addNote(r, "a mistake in scale below %.0f%% would go unseen", math.Ceil(100*math.Abs(margin/length)))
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
