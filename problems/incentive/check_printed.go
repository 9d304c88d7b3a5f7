package incentive

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
)

// A printer evaluates the paper's formulas as printed, one misprint at a time. It takes their
// ingredients from the route Analytic and the right answers from Autodiff, on one frozen sample.
type printer struct {
	*tracer
	right       *trace
	point       *analytic.Point
	values      analytic.Stages
	derivatives []analytic.Stages
}

func (c *checker) asPrinted() ([]Stage, error) {
	paper := *c
	paper.model = c.entropyAlone().withSamples(cmp.Or(c.Samples, 2000))
	paper.response = c.response.of(paper.model)
	t, err := paper.newTracer()
	if err != nil {
		return nil, err
	}
	p := &printer{tracer: t}
	if p.point, err = t.pointOf(t.summed); err != nil {
		return nil, err
	}
	if p.values, p.derivatives, err = p.point.Along(t.asSequences(t.sample.sequences), t.basis()...); err != nil {
		return nil, err
	}
	if p.right, err = t.autodiff(); err != nil {
		return nil, err
	}
	t.tolerance, t.floor = t.rounding(floats.Norm(p.values.ActionValues, math.Inf(1)))
	posterior, err := p.averagePosterior()
	if err != nil {
		return nil, err
	}
	return []Stage{
		{"Q* without γ", "after 4", p.undiscounted()},
		{"P(y|i) from μ₀(s,i)", "after 9", p.priorTwice()},
		{"bare logarithms", "13, 14", p.gradient(reading{natural: true})},
		{"sum over {0, 1}", "14", p.gradient(reading{twoTypes: true})},
		{"gradient of eq. 13 alone", "13", p.gradient(reading{noScore: true})},
		{"last term", "9, 14", p.lastTerm()},
		{"average posterior", "17", posterior},
	}, nil
}

func beside(right, printed []float64) []gradcheck.Route {
	return []gradcheck.Route{{Name: string(Autodiff), Values: right}, {Name: "as printed", Values: printed}}
}

// undiscounted checks Q* = R + PV by what it adds to the reward, for the type of largest γ.
func (p *printer) undiscounted() *gradcheck.Report {
	i, pairs := floats.MaxIdx(p.discounts()), p.states*p.actions
	f, v := p.Followers[i], p.point.Values()[i*p.states:]
	right, printed := slices.Clone(p.right.values[valueStage][i*pairs:][:pairs]), make([]float64, pairs)
	for s := range p.states {
		floats.Sub(right[s*p.actions:][:p.actions], f.Rewards.RawRowView(s))
	}
	for k, pair := range p.paid {
		right[pair] -= p.x[k]
	}
	for _, t := range f.Transitions {
		printed[t.State*p.actions+t.Action] += t.Probability * v[t.Next]
	}
	r := gradcheck.Compare(beside(right, printed), p.settings([]int{p.states, p.actions}))
	addNote(r, "Q* − R of %s is compared", f.Name)
	return r
}

// priorTwice checks P(y|i) started from μ₀(s,i) = P(i)·μᵢ(s), for the likeliest type. Eq. 11 is linear in the start.
func (p *printer) priorTwice() *gradcheck.Report {
	i, n := floats.MaxIdx(p.priors), len(p.logUnits)
	printed := p.inUnits(p.values.LogLikelihoods)[i*n:][:n]
	floats.Scale(p.priors[i], printed)
	r := gradcheck.Compare(beside(p.right.values[likelihoodStage][i*n:][:n], printed), p.settings(nil))
	addNote(r, "the likelihoods of %s are compared", p.Followers[i].Name)
	return r
}

// A reading departs from the right form of eq. 14.
type reading struct {
	natural  bool // every log is ln
	twoTypes bool // i runs over {0, 1}
	noScore  bool // the term in ∇log P(y) is lost, as when eq. 13 is differentiated
	noLast   bool
}

// eq14 returns the slopes of the sampled entropy under a reading.
func (p *printer) eq14(as reading) []float64 {
	n, types, log := len(p.logUnits), p.types, math.Log2
	if as.natural {
		log = math.Log
	}
	if as.twoTypes {
		types = min(types, 2)
	}
	slopes := make([]float64, len(p.derivatives))
	for direction, d := range p.derivatives {
		for k := range n {
			score := 0.0 // ∇ln P(y)
			for i := range p.types {
				score += p.values.Posteriors[i*n+k] * d.LogLikelihoods[i*n+k]
			}
			if as.noScore {
				score = 0
			}
			for i := range types {
				posterior, change := p.values.Posteriors[i*n+k], d.Posteriors[i*n+k]
				if posterior > 0 {
					slopes[direction] -= (change + posterior*score) * log(posterior) / float64(n)
				}
				if !as.noLast {
					slopes[direction] -= change / math.Ln2 / float64(n)
				}
			}
		}
	}
	return slopes
}

// gradient checks a reading of eq. 14, with the terms that it may have lost named.
func (p *printer) gradient(as reading) *gradcheck.Report {
	r := p.response
	joint := ops.Mul(p.frozenWeights(), r.priorColumn())
	mixture := ops.Sum(joint, 0)
	posterior := ops.Div(joint, mixture)
	held := graph.Const(p.right.values[posteriorStage], p.types, len(p.logUnits))
	s := p.settings(nil)
	s.Terms = map[string]gradcheck.Func{"score, in ∇log P(y)": p.restrict(r.function(bits(ops.Mul(mixture, held), held)))}
	if p.types > 2 {
		later := slices.Repeat([]float64{1}, p.types)
		clear(later[:2])
		s.Terms["types after the second"] = p.restrict(r.function(bits(ops.Mul(joint, graph.Const(later, p.types, 1)), posterior)))
	}
	entropy := p.restrict(r.function(bits(joint, posterior)))
	report := gradcheck.CompareGradients(entropy, beside(p.right.slopes[entropyStage], p.eq14(as)), p.origin(), s)
	if as.twoTypes && p.types <= 2 {
		addNote(report, "it is wrong only with more than two types")
	}
	return report
}

func (p *printer) lastTerm() *gradcheck.Report {
	routes := append(beside(p.right.slopes[entropyStage], p.eq14(reading{})), gradcheck.Route{Name: "without it", Values: p.eq14(reading{noLast: true})})
	r := gradcheck.Compare(routes, p.settings(nil))
	if r.Verdict == gradcheck.Pass {
		addNote(r, "it is harmless, since Σᵢ ∇P(i|y) = 0")
	}
	return r
}

// averagePosterior checks eq. 17 as the belief that the leader can expect when the last type is the true one.
func (p *printer) averagePosterior() (*gradcheck.Report, error) {
	e, err := p.summed.Evaluate(p.x, Autodiff, p.seed)
	if err != nil {
		return nil, err
	}
	truth, n, isPrior := 0, len(p.logUnits), true
	printed := make([]float64, p.types)
	for i, prior := range p.priors {
		printed[i] = stat.Mean(p.values.Posteriors[i*n:][:n], nil)
		isPrior = isPrior && math.Abs(printed[i]-prior) <= 5*math.Sqrt(prior*(1-prior)/float64(n))
		if prior > 0 {
			truth = i
		}
	}
	r := gradcheck.Compare(beside(e.PosteriorByType[truth], printed), p.settings(nil))
	if r.Verdict == gradcheck.Fail && isPrior {
		r.Diagnosis = gradcheck.Diagnosis{Kind: gradcheck.Unexplained, Text: fmt.Sprintf(
			"averaged over all sequences the posterior is the prior, %.3g, up to sampling error: average over those of the true type", p.priors)}
	}
	addNote(r, "the true type is %s", p.Followers[truth].Name)
	return r, nil
}
