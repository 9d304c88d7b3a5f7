package check

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
	"github.com/gradus-go/gradus/problems/route"
)

// A trace is what one route gives at each stage, or nil where it has no such stage. Derivatives are
// those of a stage's values summed with random weights, which any wrong entry changes.
type trace struct {
	by        route.Route
	values    [stageCount][]float64
	slopes    [stageCount][]float64 // along the basis
	gradients [stageCount][]float64 // in every payment, by the routes that run backward
}

// A sample is a fixed set of sequences.
type sample struct {
	sequences []float64 // [sample][observation]
	logDrawn  []float64 // the log-probability with which each was drawn
}

// A tracer runs the routes through the stages, on the same sequences.
type tracer struct {
	*checker
	summed *model // the problem, with no more samples than every route can afford
	key    []float64

	// sample is what the key draws at x. Its likelihoods are compared in units of exp(logUnits), the
	// largest of any type, so that they neither underflow nor magnify one that is negligible.
	sample   sample
	logUnits []float64

	weights [stageCount][]float64
	omitted [stageCount][]string // why a route is left out, at the first stage that lacks it
}

func (c *checker) newTracer() (*tracer, error) {
	t := &tracer{checker: c, summed: c.withSamples(c.affordable(c.Samples)), key: c.Key(c.seed)}
	r := c.response.For(c.WithSamples(c.affordable(cmp.Or(c.Samples, fewSequences))))
	sequences := r.Draw(graph.Const(t.key))
	logLikelihoods := r.LogLikelihoods(sequences)
	out, err := c.evaluate(r, sequences, r.LogMixture(logLikelihoods), ops.Max(logLikelihoods, 0))
	if err != nil {
		return nil, err
	}
	t.sample, t.logUnits = sample{out[0], out[1]}, out[2]
	for stage := range t.weights {
		if t.weights[stage] = []float64{1}; stage < entropyStage {
			t.weights[stage] = c.randomUnit(graph.Shape(t.stageShape(stage)).Size())
		}
	}
	return t, nil
}

// traceAll returns the traces of the routes that the problem has and can afford, Autodiff first.
func (t *tracer) traceAll() (traces []*trace, err error) {
	for _, run := range []func() (*trace, error){t.autodiff, t.primitive, t.analytic, t.adjoint} {
		tr, err := run()
		if err = cmp.Or(err, t.ctx.Err()); err != nil {
			return nil, err
		}
		if tr != nil {
			traces = append(traces, tr)
		}
	}
	return traces, nil
}

func (t *tracer) omit(by route.Route, stage int, reason string) {
	t.omitted[stage] = append(t.omitted[stage], fmt.Sprintf("%s is left out from here on: %s", by, reason))
}

// expressions returns the first few stages, and their weighted sums.
func (t *tracer) expressions(r Graph, weights *graph.Expr, stages int) (values, sums []*graph.Expr) {
	logLikelihoods := r.LogLikelihoods(graph.Const(t.sample.sequences, len(t.logUnits), t.Observations))
	values = []*graph.Expr{
		r.ActionValues(),
		r.Policies(),
		ops.Exp(ops.Sub(logLikelihoods, graph.Const(t.logUnits))),
		ops.Softmax(ops.Add(logLikelihoods, ops.Log(r.PriorColumn())), 0),
	}
	if stages == stageCount {
		values = append(values, r.For(t.summed.EntropyAlone()).Loss(weights), ops.Add(r.Loss(weights), r.Cost()))
	}
	for stage, value := range values {
		sums = append(sums, ops.Sum(ops.Mul(ops.Reshape(value, -1), graph.Const(t.weights[stage]))))
	}
	return values, sums
}

func (t *tracer) autodiff() (*trace, error) { return t.byGraph(route.Autodiff, t.response, stageCount) }

func (t *tracer) primitive() (*trace, error) {
	if t.sweepWork() > maxSweepWork {
		t.omit(route.Primitive, valueStage, "its sweeps would take too long")
		return nil, nil
	}
	r, err := t.Graph(route.Primitive)
	if err != nil {
		return nil, err
	}
	if t.Samples == 0 && t.exactTerms() > maxPrimitiveTerms {
		t.omit(route.Primitive, entropyStage, fmt.Sprintf("%d sequences are too many for it", t.count))
		return t.byGraph(route.Primitive, r, entropyStage)
	}
	return t.byGraph(route.Primitive, r, stageCount)
}

// byGraph traces the first few stages of a graph. Each has a program of its own, to bound the memory.
func (t *tracer) byGraph(by route.Route, r Graph, stages int) (tr *trace, err error) {
	r, tr = r.For(t.summed.Problem), &trace{by: by}
	var weights *graph.Expr
	if stages == stageCount {
		if weights, err = r.Weights(graph.Const(t.key)); err != nil {
			return nil, err
		}
	}
	values, sums := t.expressions(r, weights, stages)
	for stage, value := range values {
		out, err := t.evaluate(r, graph.Grad(sums[stage], r.Payments())[0], value)
		if err = cmp.Or(err, t.ctx.Err()); err != nil {
			return nil, err
		}
		t.record(tr, stage, slices.Clone(out[1]), slices.Clone(out[0]))
		release(t.model)
	}
	return tr, nil
}

// release collects a large model's finished program before the next is built. The collector would
// otherwise let the heap double.
func release(m *model) {
	const large = 1e4 // multiplications for one sequence; below it, collecting costs more than it frees
	if m.sequenceWork() > large {
		runtime.GC()
	}
}

func (t *tracer) record(tr *trace, stage int, values, gradient []float64) {
	tr.values[stage], tr.gradients[stage], tr.slopes[stage] = values, gradient, t.project(gradient)
}

// adjoint traces the stages that the route Adjoint shows: the entropy and, if it has it, the total.
func (t *tracer) adjoint() (*trace, error) {
	tr := &trace{by: route.Adjoint}
	for k, m := range []*model{t.summed.entropyAlone(), t.summed} {
		if !m.Has(route.Adjoint) {
			continue
		}
		f, err := m.Func(route.Adjoint)
		if err != nil {
			return nil, err
		}
		gradient := make([]float64, len(t.x))
		value, err := f(gradient, t.x, t.key)
		if err != nil {
			return nil, err
		}
		t.record(tr, entropyStage+k, []float64{value}, gradient)
		release(t.model)
	}
	return tr, nil
}

func (t *tracer) analytic() (*trace, error) {
	if t.Horizon == 0 && t.States > maxAnalyticStates {
		t.omit(route.Analytic, valueStage, fmt.Sprintf("its dense matrices are too slow past %d states", maxAnalyticStates))
		return nil, nil
	}
	point, err := t.pointOf(t.summed)
	if err != nil {
		return nil, err
	}
	tr := &trace{by: route.Analytic}
	if err := t.analyticTables(tr, point); err != nil {
		return nil, err
	}
	if t.Samples == 0 && t.exactTerms()*float64(t.Moves) > maxAnalyticWork {
		t.omit(route.Analytic, entropyStage, fmt.Sprintf("%d sequences are too many for it", t.count))
		return tr, nil
	}
	return tr, t.analyticSums(tr, point)
}

func (c *checker) pointOf(m *model) (*analytic.Point, error) {
	formulas, err := m.Formulas()
	if err != nil {
		return nil, err
	}
	return formulas.At(c.x)
}

func (t *tracer) analyticTables(tr *trace, point *analytic.Point) error {
	s, derivatives, err := point.Along(t.AsSequences(t.sample.sequences), t.basis()...)
	if err != nil {
		return err
	}
	likelihoods := t.inUnits(s.LogLikelihoods)
	copy(tr.values[:], [][]float64{s.ActionValues, s.Policies, likelihoods, s.Posteriors})
	for _, d := range derivatives {
		floats.Mul(d.LogLikelihoods, likelihoods)
		for stage, change := range [][]float64{d.ActionValues, d.Policies, d.LogLikelihoods, d.Posteriors} {
			tr.slopes[stage] = append(tr.slopes[stage], floats.Dot(change, t.weights[stage]))
		}
	}
	return nil
}

func (t *tracer) inUnits(logLikelihoods []float64) []float64 {
	likelihoods := make([]float64, len(logLikelihoods))
	for k, l := range logLikelihoods {
		likelihoods[k] = math.Exp(l - t.logUnits[k%len(t.logUnits)])
	}
	return likelihoods
}

func (t *tracer) analyticSums(tr *trace, point *analytic.Point) error {
	entropy, err := t.summed.EntropyAt(point, t.key)
	if err != nil {
		return err
	}
	for _, v := range t.basis() {
		dH, dJ, err := entropy.Along(v)
		if err != nil {
			return err
		}
		tr.slopes[entropyStage], tr.slopes[totalStage] = append(tr.slopes[entropyStage], dH), append(tr.slopes[totalStage], dJ)
	}
	total, err := entropy.Total(nil)
	if tr.values[entropyStage] = []float64{entropy.Value}; t.Has(route.Analytic) {
		tr.values[totalStage] = []float64{total}
	}
	return err
}

// frozenWeights returns the weights of the sequences as a smooth function of the payments.
func (t *tracer) frozenWeights() *graph.Expr {
	if t.Samples == 0 {
		return t.response.AllLikelihoods()
	}
	return t.response.FrozenWeights(t.sample.sequences, t.sample.logDrawn)
}

// differences returns each stage's weighted sum as a function in the basis. The stages take mostly the
// same steps, so one program evaluates all of them, and its results are kept.
func (t *tracer) differences() (func(stage int) gradcheck.Func, error) {
	_, sums := t.expressions(t.response, t.frozenWeights(), stageCount)
	program, err := graph.Compile([]*graph.Expr{t.response.Payments()}, []*graph.Expr{ops.Stack(0, sums...)})
	if err != nil {
		return nil, err
	}
	known := map[string][]float64{}
	return func(stage int) gradcheck.Func {
		return func(_, z []float64) (float64, error) {
			if values, ok := known[fmt.Sprint(z)]; ok {
				return values[stage], nil
			}
			return t.restrict(func(_, x []float64) (float64, error) {
				out, err := program.Run(x)
				if out == nil { // a NaN in one stage leaves the others good
					return 0, err
				}
				known[fmt.Sprint(z)] = slices.Clone(out[0])
				return out[0][stage], nil
			})(nil, z)
		}
	}, nil
}
