package incentive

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
)

// A trace is what one route gives at each stage, or nil where it has no such stage. Derivatives are
// those of a stage's values summed with random weights, which any wrong entry changes.
type trace struct {
	route     Route
	values    [stageCount][]float64
	slopes    [stageCount][]float64 // along the basis
	gradients [stageCount][]float64 // in every payment, by the routes that run backward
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
	t := &tracer{checker: c, summed: c.withSamples(c.affordable(c.Samples)), key: newKey(c.seed).next()}
	r := c.response.of(c.withSamples(c.affordable(cmp.Or(c.Samples, fewSequences))))
	sequences := graph.Apply(drawOp{r.model}, r.chains, graph.Const(t.key))
	logLikelihoods := r.logLikelihoods(r.chains, sequences)
	out, err := evaluate([]*graph.Expr{r.x}, []*graph.Expr{sequences, r.logMixture(logLikelihoods), ops.Max(logLikelihoods, 0)}, c.x)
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
	for _, route := range []func() (*trace, error){t.autodiff, t.primitive, t.analytic, t.adjoint} {
		tr, err := route()
		if err = cmp.Or(err, t.ctx.Err()); err != nil {
			return nil, err
		}
		if tr != nil {
			traces = append(traces, tr)
		}
	}
	return traces, nil
}

func (t *tracer) omit(route Route, stage int, reason string) {
	t.omitted[stage] = append(t.omitted[stage], fmt.Sprintf("%s is left out from here on: %s", route, reason))
}

// expressions returns the first few stages, and their weighted sums.
func (t *tracer) expressions(r *response, weights *graph.Expr, stages int) (values, sums []*graph.Expr) {
	logLikelihoods := r.logLikelihoods(r.chains, graph.Const(t.sample.sequences, len(t.logUnits), r.Observations))
	values = []*graph.Expr{
		r.actionValue,
		r.policies,
		ops.Exp(ops.Sub(logLikelihoods, graph.Const(t.logUnits))),
		ops.Softmax(ops.Add(logLikelihoods, ops.Log(r.priorColumn())), 0),
	}
	if stages == stageCount {
		values = append(values, r.of(r.entropyAlone()).loss(weights), ops.Add(r.loss(weights), r.cost()))
	}
	for stage, value := range values {
		sums = append(sums, ops.Sum(ops.Mul(ops.Reshape(value, -1), graph.Const(t.weights[stage]))))
	}
	return values, sums
}

func (t *tracer) autodiff() (*trace, error) { return t.byGraph(Autodiff, t.response, stageCount) }

func (t *tracer) primitive() (*trace, error) {
	if t.sweepWork() > maxSweepWork {
		t.omit(Primitive, valueStage, "its sweeps would take too long")
		return nil, nil
	}
	r, err := t.respond(Primitive)
	if err != nil {
		return nil, err
	}
	if t.Samples == 0 && t.exactTerms() > maxPrimitiveTerms {
		t.omit(Primitive, entropyStage, fmt.Sprintf("%d sequences are too many for it", t.count))
		return t.byGraph(Primitive, r, entropyStage)
	}
	return t.byGraph(Primitive, r, stageCount)
}

// byGraph traces the first few stages of a graph. Each has a program of its own, to bound the memory.
func (t *tracer) byGraph(route Route, r *response, stages int) (tr *trace, err error) {
	r, tr = r.of(t.summed), &trace{route: route}
	var weights *graph.Expr
	if stages == stageCount {
		if weights, err = r.weights(graph.Const(t.key)); err != nil {
			return nil, err
		}
	}
	values, sums := t.expressions(r, weights, stages)
	for stage, value := range values {
		out, err := evaluate([]*graph.Expr{r.x}, append(graph.Grad(sums[stage], r.x), value), t.x)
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
	if m.sequenceWork() > 1e4 {
		runtime.GC()
	}
}

func (t *tracer) record(tr *trace, stage int, values, gradient []float64) {
	tr.values[stage], tr.gradients[stage], tr.slopes[stage] = values, gradient, t.project(gradient)
}

// adjoint traces the stages that the route Adjoint shows: the entropy and, if it has it, the total.
func (t *tracer) adjoint() (*trace, error) {
	tr := &trace{route: Adjoint}
	for k, m := range []*model{t.summed.entropyAlone(), t.summed} {
		if !slices.Contains(m.Routes(), Adjoint) {
			continue
		}
		f, err := m.byAdjoint()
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
	if t.states > maxAnalyticStates {
		t.omit(Analytic, valueStage, fmt.Sprintf("its dense matrices are too slow past %d states", maxAnalyticStates))
		return nil, nil
	}
	point, err := t.pointOf(t.summed)
	if err != nil {
		return nil, err
	}
	tr := &trace{route: Analytic}
	if err := t.analyticTables(tr, point); err != nil {
		return nil, err
	}
	if t.Samples == 0 && t.exactTerms()*float64(len(t.moves)) > maxAnalyticWork {
		t.omit(Analytic, entropyStage, fmt.Sprintf("%d sequences are too many for it", t.count))
		return tr, nil
	}
	return tr, t.analyticSums(tr, point)
}

func (c *checker) pointOf(m *model) (*analytic.Point, error) {
	formulas, err := m.formulas()
	if err != nil {
		return nil, err
	}
	return formulas.At(c.x)
}

func (t *tracer) analyticTables(tr *trace, point *analytic.Point) error {
	s, derivatives, err := point.Along(t.asSequences(t.sample.sequences), t.basis()...)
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
	entropy, err := t.summed.entropyAt(point, t.key)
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
	if tr.values[entropyStage] = []float64{entropy.Value}; slices.Contains(t.Routes(), Analytic) {
		tr.values[totalStage] = []float64{total}
	}
	return err
}

// frozenWeights returns the weights of the sequences as a smooth function of the payments.
func (t *tracer) frozenWeights() *graph.Expr {
	if t.Samples == 0 {
		return t.response.allLikelihoods(t.response.chains)
	}
	return t.response.frozenWeights(t.sample)
}

// differences returns each stage's weighted sum as a function in the basis. The stages take mostly the
// same steps, so one program evaluates all of them, and its results are kept.
func (t *tracer) differences() (func(stage int) gradcheck.Func, error) {
	_, sums := t.expressions(t.response, t.frozenWeights(), stageCount)
	program, err := graph.Compile([]*graph.Expr{t.response.x}, []*graph.Expr{ops.Stack(0, sums...)})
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
