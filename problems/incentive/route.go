package incentive

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/solvers"
)

// A Route is a way to a gradient. The zero value is Autodiff.
//
// It holds the values of [route.Route], and converts to and from that type.
type Route route.Route

// The routes.
const (
	Autodiff  = Route(route.Autodiff)  // reverse mode through SoftBellman and OperatorProduct
	Primitive = Route(route.Primitive) // reverse mode through FixedPoint, Scan and primitives alone
	Analytic  = Route(route.Analytic)  // the paper's formulas, on gonum
	Adjoint   = Route(route.Adjoint)   // a hand-written backward pass on the kernels, with no graph
	Finite    = Route(route.Finite)    // extrapolated differences
	Gorgonia  = Route(route.Gorgonia)  // gorgonia's own ops, for a problem that is small enough
)

// Routes returns the routes that the problem has at any size. Those written by hand need the
// paper's objective and costs.
func (p *Problem) Routes() []Route {
	measure, builtIn := p.measure()
	if builtIn && measure == Entropy && p.Cost.Expected == 0 {
		return []Route{Autodiff, Primitive, Analytic, Adjoint, Finite}
	}
	return []Route{Autodiff, Primitive, Finite}
}

// AllRoutes is Routes followed by Gorgonia, if the objective is a Measure. That route refuses a
// large problem, with an error, as soon as it is asked for.
func (p *Problem) AllRoutes() []Route {
	if _, builtIn := p.measure(); builtIn {
		return append(p.Routes(), Gorgonia)
	}
	return p.Routes()
}

// measure returns the objective, if it is a built-in one.
func (p *Problem) measure() (measure Measure, builtIn bool) {
	measure, builtIn = p.Objective.(Measure)
	return measure, builtIn || p.Objective == nil
}

// Func returns J and its gradient by a route, as a function for one goroutine. With samples, each call
// draws fresh sequences; the n-th call of every route draws the same ones from the same seed.
func (p *Problem) Func(route Route, seed uint64) (solvers.Objective, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	return m.objective(route, seed)
}

// keyed is an objective whose sequences, if it samples, are those that a key draws at x.
type keyed func(grad, x, key []float64) (float64, error)

func (m *model) objective(route Route, seed uint64) (solvers.Objective, error) {
	f, err := m.keyed(cmp.Or(route, Autodiff))
	if err != nil {
		return nil, err
	}
	key, rounding := newKey(seed), m.newRoundingCheck()
	return func(grad, x []float64) (float64, error) {
		if err := m.checkPoint(x); err != nil {
			return 0, err
		}
		if grad != nil && len(grad) != len(x) {
			return 0, fmt.Errorf("room for %d derivatives of %d payments", len(grad), len(x))
		}
		rounding.warn(x)
		return f(grad, x, key.next())
	}, nil
}

func (m *model) keyed(route Route) (keyed, error) {
	switch {
	case !slices.Contains(m.AllRoutes(), route):
		return nil, fmt.Errorf("this problem has no route %q: choose from %v", string(route), m.AllRoutes())
	case route == Analytic:
		return m.byFormulas()
	case route == Adjoint:
		return m.byAdjoint()
	case route == Gorgonia:
		return m.byGorgonia()
	case route == Finite:
		return m.byDifferences()
	}
	return m.byGraph(route)
}

func (m *model) byGraph(route Route) (keyed, error) {
	r, err := m.respond(route)
	if err != nil {
		return nil, err
	}
	inputs := []*graph.Expr{r.x, graph.Var("key", len(key{}))}
	weights, err := r.weights(inputs[1])
	if err != nil {
		return nil, err
	}
	total := ops.Add(r.loss(weights), r.cost())
	if err := total.Err(); err != nil {
		return nil, err
	}
	value := sync.OnceValues(func() (*graph.Program, error) { return graph.Compile(inputs, []*graph.Expr{total}) })
	both := sync.OnceValues(func() (*graph.Program, error) {
		return graph.Compile(inputs, append([]*graph.Expr{total}, graph.Grad(total, r.x)...))
	})
	return func(grad, x, key []float64) (float64, error) {
		compiled := both
		if grad == nil {
			compiled = value
		}
		p, err := compiled()
		if err != nil {
			return 0, err
		}
		out, err := p.Run(x, key)
		if out == nil {
			return 0, err
		}
		copy(grad, out[len(out)-1])
		return out[0][0], err
	}, nil
}

// byDifferences differentiates J with the sample frozen, which makes it a smooth function.
func (m *model) byDifferences() (keyed, error) {
	r, err := m.respond(Autodiff)
	if err != nil {
		return nil, err
	}
	unfrozen, err := m.byGraph(Autodiff)
	if err != nil {
		return nil, err
	}
	return func(grad, x, key []float64) (value float64, err error) {
		if grad == nil {
			return unfrozen(nil, x, key)
		}
		f := func(_, x []float64) (float64, error) { return unfrozen(nil, x, key) }
		if m.Samples > 0 {
			s, err := r.freeze(x, key)
			if err != nil {
				return 0, err
			}
			if f, err = graph.Objective(ops.Add(r.loss(r.frozenWeights(s)), r.cost()), r.x); err != nil {
				return 0, err
			}
		}
		return gradcheck.Finite(grad, nil, f, x, nil)
	}, nil
}

// A sample is a fixed set of sequences.
type sample struct {
	sequences []float64 // [sample][observation]
	logDrawn  []float64 // log P₀ of each
}

// draw returns the fields of the sample that a key draws.
func (r *response) draw(key *graph.Expr) []*graph.Expr {
	sequences := graph.Apply(drawOp{r.model}, r.chains, key)
	return []*graph.Expr{sequences, r.logMixture(r.logLikelihoods(r.chains, sequences))}
}

// freeze returns the sample that a key draws at x.
func (r *response) freeze(x, key []float64) (sample, error) {
	out, err := evaluate([]*graph.Expr{r.x}, r.draw(graph.Const(key)), x)
	if err != nil {
		return sample{}, err
	}
	return sample{out[0], out[1]}, nil
}

// frozenWeights is weights for a fixed sample.
func (r *response) frozenWeights(s sample) *graph.Expr {
	sequences := graph.Const(s.sequences, len(s.logDrawn), r.Observations)
	return r.importance(r.logLikelihoods(r.chains, sequences), graph.Const(s.logDrawn))
}
