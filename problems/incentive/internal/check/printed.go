package check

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
	"github.com/gradus-go/gradus/problems/route"
)

// printedSamples is the sample size for the paper's sampled formulas, if the problem has none.
const printedSamples = 2000

// A printer evaluates the paper's formulas as printed, one misprint at a time. It takes their
// ingredients from the route Analytic and the right answers from Autodiff, on one frozen sample.
type printer struct {
	*tracer
	right       *trace
	point       *analytic.Point
	values      analytic.Stages
	derivatives []analytic.Stages
}

// asPrinted returns a stage for each formula that can be misread.
func (c *checker) asPrinted() ([]gradcheck.Stage, error) {
	paper := *c
	paper.model = c.entropyAlone().withSamples(cmp.Or(c.Samples, printedSamples))
	paper.response = c.response.For(paper.Problem)
	paper.begin("as printed")
	t, err := paper.newTracer()
	if err != nil {
		return nil, err
	}
	p := &printer{tracer: t}
	if p.point, err = t.pointOf(t.summed); err != nil {
		return nil, err
	}
	if p.values, p.derivatives, err = p.point.Along(t.AsSequences(t.sample.sequences), t.basis()...); err != nil {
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
	return []gradcheck.Stage{
		{Name: "Q* without γ", Equation: "after 4", Report: p.undiscounted()},
		{Name: "P(y|i) from μ₀(s,i)", Equation: "after 9", Report: p.priorTwice()},
		{Name: "bare logarithms", Equation: "13, 14", Report: p.gradient(reading{natural: true})},
		{Name: "sum over {0, 1}", Equation: "14", Report: p.gradient(reading{twoTypes: true})},
		{Name: "gradient of eq. 13 alone", Equation: "13", Report: p.gradient(reading{noScore: true})},
		{Name: "last term", Equation: "9, 14", Report: p.lastTerm()},
		{Name: "average posterior", Equation: "17", Report: posterior},
	}, nil
}

func beside(right, printed []float64) []gradcheck.Route {
	return []gradcheck.Route{{Name: string(route.Autodiff), Values: right}, {Name: "as printed", Values: printed}}
}

// undiscounted checks Q* = R + PV by what it adds to the reward, for the type of largest γ. With a
// horizon it checks the first step, which looks ahead to the values of the second.
func (p *printer) undiscounted() *gradcheck.Report {
	i, pairs := floats.MaxIdx(p.discounts()), p.States*p.Actions
	f, steps := p.Followers[i], max(1, p.Horizon)
	v := p.point.Values()[i*steps*p.States:][:steps*p.States]
	if p.Horizon > 0 {
		v = slices.Concat(v[p.States:], make([]float64, p.States)) // nothing is earned after the last step
	}
	right, printed := slices.Clone(p.right.values[valueStage][i*steps*pairs:][:pairs]), make([]float64, pairs)
	for s := range p.States {
		floats.Sub(right[s*p.Actions:][:p.Actions], f.Rewards.RawRowView(s))
	}
	for k, payment := range p.Payments {
		for _, pair := range payment {
			right[pair[0]*p.Actions+pair[1]] -= p.x[k]
		}
	}
	for _, t := range f.Transitions {
		printed[t.State*p.Actions+t.Action] += t.Probability * v[t.Next]
	}
	r := gradcheck.Compare(beside(right, printed), p.settings([]int{p.States, p.Actions}))
	r.AddNote("Q* − R of %s is compared", f.Name)
	return r
}

// priorTwice checks P(y|i) started from μ₀(s,i) = P(i)·μᵢ(s), for the likeliest type. Eq. 11 is linear in the start.
func (p *printer) priorTwice() *gradcheck.Report {
	i, n := floats.MaxIdx(p.Priors), len(p.logUnits)
	printed := p.inUnits(p.values.LogLikelihoods)[i*n:][:n]
	floats.Scale(p.Priors[i], printed)
	r := gradcheck.Compare(beside(p.right.values[likelihoodStage][i*n:][:n], printed), p.settings(nil))
	r.AddNote("the likelihoods of %s are compared", p.Followers[i].Name)
	return r
}

// A reading departs from the right form of eq. 14.
type reading struct {
	natural  bool // every log is ln
	twoTypes bool // i runs over {0, 1}
	noScore  bool // the term in ∇log P(y) is lost, as when eq. 13 is differentiated
	noLast   bool // the last term is left out
}

// eq14 returns the slopes of the sampled entropy under a reading.
func (p *printer) eq14(as reading) []float64 {
	n, types, log := len(p.logUnits), p.Types, math.Log2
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
			for i := range p.Types {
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
	joint := ops.Mul(p.frozenWeights(), r.PriorColumn())
	mixture := ops.Sum(joint, 0)
	posterior := ops.Div(joint, mixture)
	held := graph.Const(p.right.values[posteriorStage], p.Types, len(p.logUnits))
	s := p.settings(nil)
	s.Terms = map[string]gradcheck.Func{"score, in ∇log P(y)": p.restrict(p.function(r.Bits(ops.Mul(mixture, held), held)))}
	if p.Types > 2 {
		later := slices.Repeat([]float64{1}, p.Types)
		clear(later[:2])
		s.Terms["types after the second"] = p.restrict(p.function(r.Bits(ops.Mul(joint, graph.Const(later, p.Types, 1)), posterior)))
	}
	entropy := p.restrict(p.function(r.Bits(joint, posterior)))
	report := gradcheck.CompareGradients(entropy, beside(p.right.slopes[entropyStage], p.eq14(as)), p.origin(), s)
	if as.twoTypes && p.Types <= 2 {
		report.AddNote("it is wrong only with more than two types")
	}
	return report
}

// lastTerm checks eq. 14 with and without its last term.
func (p *printer) lastTerm() *gradcheck.Report {
	routes := append(beside(p.right.slopes[entropyStage], p.eq14(reading{})), gradcheck.Route{Name: "without it", Values: p.eq14(reading{noLast: true})})
	r := gradcheck.Compare(routes, p.settings(nil))
	if r.Verdict == gradcheck.Pass {
		r.AddNote("it is harmless, since Σᵢ ∇P(i|y) = 0")
	}
	return r
}

// averagePosterior checks eq. 17 as the belief that the leader can expect when the last type is the true one.
func (p *printer) averagePosterior() (*gradcheck.Report, error) {
	const standardErrors = 5 // within which an average counts as the prior
	posteriorByType, err := p.summed.PosteriorByType(p.x, p.seed)
	if err != nil {
		return nil, err
	}
	truth, n, isPrior := 0, len(p.logUnits), true
	printed := make([]float64, p.Types)
	for i, prior := range p.Priors {
		printed[i] = stat.Mean(p.values.Posteriors[i*n:][:n], nil)
		isPrior = isPrior && math.Abs(printed[i]-prior) <= standardErrors*math.Sqrt(prior*(1-prior)/float64(n))
		if prior > 0 {
			truth = i
		}
	}
	r := gradcheck.Compare(beside(posteriorByType[truth], printed), p.settings(nil))
	if r.Verdict == gradcheck.Fail && isPrior {
		r.Diagnosis = gradcheck.Diagnosis{Kind: gradcheck.Unexplained, Text: fmt.Sprintf(
			"averaged over all sequences the posterior is the prior, %.3g, up to sampling error: average over those of the true type", p.Priors)}
	}
	r.AddNote("the true type is %s", p.Followers[truth].Name)
	return r, nil
}
