package incentive

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive/internal/search"
)

// An evaluator is the search's view of J. It compiles a program for each use and each size of sample,
// when that is first needed.
type evaluator struct {
	*planner
	response *response
	work     search.Work
	programs map[programKey]*graph.Program
	chains   []float64
}

// A programKey names a program by its use and its number of samples, which is 0 for the exact sum.
type programKey struct {
	use     use
	samples int
}

// A use is what a program computes.
type use int

const (
	forScreen     use = iota // J from the payments, a key and the chains
	forValue                 // J from the payments and a key
	forGradient              // the same, with the gradient
	forDraw                  // the sequences that a key draws at the payments, and log P₀ of each
	forReweighted            // J, the divergence and the gradient, from the payments and such a sample
)

func (r *response) newEvaluator(work search.Work) *evaluator {
	return &evaluator{planner: r.newPlanner(), response: r, work: work, programs: map[programKey]*graph.Program{}}
}

// withSamples returns the response of a problem that draws another number of sequences.
func (r *response) withSamples(samples int) *response {
	m, resized := *r.model, *r
	m.Samples, resized.model = samples, &m
	return &resized
}

// run runs the program for a use and a size of sample.
func (e *evaluator) run(u use, size int, at ...[]float64) ([][]float64, error) {
	const mostLargePrograms = 2 // a descent alternates between two
	key := programKey{u, size}
	if e.work.IsExact(size) {
		key.samples = 0
	}
	if e.programs[key] == nil {
		if e.work.IsLarge() && len(e.programs) >= mostLargePrograms {
			clear(e.programs)
		}
		inputs, outputs, err := e.response.withSamples(key.samples).graphFor(u)
		if err != nil {
			return nil, err
		}
		if e.programs[key], err = graph.Compile(inputs, outputs); err != nil {
			return nil, err
		}
	}
	return e.programs[key].Run(at...)
}

// graphFor returns the inputs and outputs of a use. It may change r.
func (r *response) graphFor(u use) (inputs, outputs []*graph.Expr, err error) {
	key := graph.Var("key", len(key{}))
	inputs = []*graph.Expr{r.x, key}
	switch u {
	case forScreen:
		r.chains = graph.Var("chains", r.chains.Shape()...)
		inputs = append(inputs, r.chains)
	case forDraw:
		return inputs, r.draw(key), nil
	case forReweighted:
		sequences, logDrawn := graph.Var("sequences", r.Samples, r.Observations), graph.Var("drawn", r.Samples)
		value, divergence := r.reweighted(sequences, logDrawn)
		penalty := graph.Var("penalty")
		total := ops.Add(value, ops.Mul(penalty, divergence))
		return []*graph.Expr{r.x, sequences, logDrawn, penalty}, []*graph.Expr{total, divergence, graph.Grad(total, r.x)[0]}, nil
	}
	weights, err := r.weights(key)
	if err != nil {
		return nil, nil, err
	}
	outputs = []*graph.Expr{ops.Add(r.loss(weights), r.cost())}
	if u == forGradient {
		outputs = append(outputs, graph.Grad(outputs[0], r.x)...)
	}
	return inputs, outputs, nil
}

// reweighted returns J on a fixed sample, and the divergence of P from the distribution P₀ that drew it.
//
// The weights are normalised to a total of 1. Otherwise the way to lower J would be to make the sample's
// sequences unlikely. The divergence is the mean of r − 1 − log r for r = P/P₀, which unlike that of
// −log r is never negative and has no slope at P₀.
func (r *response) reweighted(sequences, logDrawn *graph.Expr) (value, divergence *graph.Expr) {
	logLikelihoods := r.logLikelihoods(r.chains, sequences)
	logRatio := ops.Sub(r.logMixture(logLikelihoods), logDrawn)
	divergence = ops.Mean(ops.Sub(ops.Expm1(logRatio), logRatio))
	weights := ops.Div(r.importance(logLikelihoods, logDrawn), ops.Mean(ops.Exp(logRatio)))
	return ops.Add(r.loss(weights), r.cost()), divergence
}

func keyOf(s search.Sample) []float64 { return newKey(s.Draw).next() }

// Screen implements search.Evaluator.
func (e *evaluator) Screen(x []float64, plans []*search.Plan, s search.Sample) (float64, error) {
	e.chains = e.chains[:0]
	for _, plan := range plans {
		e.chains = append(e.chains, plan.Chain...)
	}
	out, err := e.run(forScreen, s.Size, x, keyOf(s), e.chains)
	if err != nil {
		return 0, err
	}
	return out[0][0], nil
}

// Value implements search.Evaluator.
func (e *evaluator) Value(grad, x []float64, s search.Sample) (float64, error) {
	u := forGradient
	if grad == nil {
		u = forValue
	}
	out, err := e.run(u, s.Size, x, keyOf(s))
	if err != nil {
		return 0, err
	}
	copy(grad, out[len(out)-1])
	return out[0][0], nil
}

// Reweight implements search.Evaluator.
func (e *evaluator) Reweight(x []float64, s search.Sample, penalty float64) (search.Reweighted, error) {
	if e.work.IsExact(s.Size) {
		return func(grad, x []float64) (value, divergence float64, err error) {
			value, err = e.Value(grad, x, s)
			return value, 0, err
		}, nil
	}
	drawn, err := e.run(forDraw, s.Size, x, keyOf(s))
	if err != nil {
		return nil, err
	}
	sequences, logDrawn := slices.Clone(drawn[0]), slices.Clone(drawn[1])
	return func(grad, x []float64) (value, divergence float64, err error) {
		out, err := e.run(forReweighted, s.Size, x, sequences, logDrawn, []float64{penalty})
		if err != nil {
			return 0, 0, err
		}
		copy(grad, out[2])
		return out[0][0], out[1][0], nil
	}, nil
}
