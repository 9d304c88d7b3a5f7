package game

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
)

// expected returns the graph of each agent's payoff under its belief, when it plays own and sees its
// neighbours at seen.
func (g *Game) expected(own, seen *graph.Expr) *graph.Expr {
	return g.expectedPayoffs(own, seen, false)
}

// expectedPayoffs is expected, less the penalties if penalised.
func (g *Game) expectedPayoffs(own, seen *graph.Expr, penalised bool) *graph.Expr {
	rules, err := g.expectation()
	if err != nil {
		return graph.Errorf("%w", err)
	}
	v, count, k, nodes := g.views(), g.Stage.Network.Agents(), len(g.Theta), rules.depth()
	v.own, v.neighbours = own, ops.Gather(seen, 0, g.Stage.Network.Neighbours())
	if len(g.Beliefs) == 0 {
		v.theta = ops.Broadcast(graph.Const(g.Theta, 1, k), count, k)
		return v.payoffs(penalised)
	}
	theta, weights := make([]float64, nodes*count*k), make([]float64, nodes*count)
	for s := range nodes {
		rules.node(chunk.Row(theta, s, count*k), chunk.Row(weights, s, count), s)
	}
	byNode := ops.Vmap(func(node []*graph.Expr) []*graph.Expr {
		v.theta = node[0]
		return []*graph.Expr{v.payoffs(penalised)}
	}, graph.Const(theta, nodes, count, k))[0]
	return ops.Sum(ops.Mul(graph.Const(weights, nodes, count), byNode), 0)
}

// actions returns a new variable with a row for each agent.
func (g *Game) actions(name string) *graph.Expr {
	return graph.Var(name, g.Stage.Network.Agents(), g.Stage.Dim)
}

// feasible returns the bounds on each coordinate of x, or none, and the other constraints on it in their smooth form.
func (g *Game) feasible() (box model.Box, constraints func(x *graph.Expr) []*graph.Expr) {
	box, _ = g.Stage.Region.(model.Box)
	return box, func(x *graph.Expr) (all []*graph.Expr) {
		if len(g.Stage.Network.Edges()) > 0 {
			all = append(all, smoothProximity(g.edges(x)))
		}
		if ball, ok := g.Stage.Region.(model.Ball); ok {
			all = append(all, smoothProximity(Pairs{X: x, Y: graph.Const(ball.Centre, 1, g.Stage.Dim), Radius: ball.Radius}))
		}
		return all
	}
}

// objectiveGraph returns the leader's objective at the actions x and the rates.
func (r *reaction) objectiveGraph(x, rates *graph.Expr) *graph.Expr {
	payoffs := r.Game.expected(x, x)
	if r.Objective == nil {
		return ops.Sum(payoffs)
	}
	switch e := r.Objective(Play{Actions: x, Rates: rates, Payoffs: payoffs, Unpaid: r.unpaidGraph(), Home: r.Game.homes()}); {
	case e == nil:
		return graph.Errorf("the leader's objective returned nil")
	case e.Err() == nil && e.Size() != 1:
		return graph.Errorf("the leader's objective has the shape %v, but must be one number", e.Shape())
	default:
		return ops.Sum(e)
	}
}

func (r *reaction) unpaidGraph() *graph.Expr {
	return graph.Const(r.unpaid.X, r.Game.Stage.Network.Agents(), r.Game.Stage.Dim)
}

// compilePartials compiles the objective, with the actions held as a variable of their own.
func (r *reaction) compilePartials() (func(inX, inRates, x, rates []float64) (float64, error), error) {
	x, rates := r.Game.actions("actions"), r.Game.actions("payments")
	f, err := graph.Objective(r.objectiveGraph(x, rates), x, rates)
	if err != nil {
		return nil, err
	}
	size := x.Size()
	both, grad := make([]float64, 2*size), make([]float64, 2*size)
	return func(inX, inRates, x, rates []float64) (float64, error) {
		copy(both, x)
		copy(both[size:], rates)
		if inX == nil {
			return f(nil, both)
		}
		value, err := f(grad, both)
		copy(inX, grad)
		copy(inRates, grad[size:])
		return value, err
	}, nil
}

// An implicitProgram is J, without the cost's term L1, and its gradient through ops.Equilibrium, for one active set.
type implicitProgram struct {
	*graph.Program
	active []int // among the constraints of Game.feasible
}

// activeAt returns the constraints of Game.feasible that bind at an answer, and their multipliers.
func (r *reaction) activeAt(at answer) (active []int, multipliers []float64) {
	curved := r.edgeMultipliers(at)
	if _, inBalls := r.Game.Stage.Region.(model.Ball); inBalls {
		curved = at.Multipliers
	}
	multipliers = make([]float64, 0, len(curved))
	for k, lambda := range curved {
		if lambda > 0 {
			active, multipliers = append(active, k), append(multipliers, lambda)
		}
	}
	return active, multipliers
}

// implicit returns J at an answer and writes its gradient. It compiles anew when the active set has changed.
func (r *reaction) implicit(grad []float64, at answer) (_ float64, err error) {
	active, multipliers := r.activeAt(at)
	if r.program.Program == nil || !slices.Equal(r.program.active, active) {
		if r.program, err = r.compileImplicit(active); err != nil {
			return 0, err
		}
	}
	results, err := r.program.Run(at.payments, at.X, multipliers)
	if err != nil {
		return 0, err
	}
	const samePoint = 1e-6 // relative, and far above what either solve leaves
	if moved := floats.Distance(results[2], at.X, math.Inf(1)); moved > samePoint*max(1, floats.Norm(at.X, math.Inf(1))) {
		return 0, fmt.Errorf("the route autodiff left the agents' equilibrium for another, %.3g away: use another route", moved)
	}
	copy(grad, results[1])
	return results[0][0], nil
}

func (r *reaction) compileImplicit(active []int) (implicitProgram, error) {
	payments, start, lambda := graph.Var("payments", len(r.payments)), r.Game.actions("start"), graph.Var("multipliers", len(active))
	value, x := r.implicitGraph(active, payments, start, lambda)
	program, err := graph.Compile([]*graph.Expr{payments, start, lambda}, []*graph.Expr{value, graph.Grad(value, payments)[0], x})
	return implicitProgram{program, active}, err
}

// implicitGraph returns J, without the cost's term L1, and the equilibrium x.
//
// It states the game to the op so that the equilibrium which play has reached solves it from the
// start, and the op has no cause to look for another. The op's multipliers start at zero. So the active
// constraints are equalities, and the forces Σλₖ∇cₖ that play found for them join the pseudo-gradient.
// That shifts the op's multipliers by λ, and changes neither the solution nor its derivatives.
func (r *reaction) implicitGraph(active []int, payments, start, lambda *graph.Expr) (value, x *graph.Expr) {
	g := r.Game
	var sources, places []int
	r.eachPlace(func(k, place int) { sources, places = append(sources, k), append(places, place) })
	rates := ops.Reshape(ops.ScatterAdd(ops.Gather(payments, 0, sources), 0, places, start.Size()), start.Shape()...)

	box, constraints := g.feasible()
	region := new(ops.Region)
	if len(active) > 0 {
		region.Equalities = func(z *graph.Expr) []*graph.Expr {
			return []*graph.Expr{ops.Gather(graphfunc.Flatten(constraints(z)), 0, active)}
		}
	}
	if box.Lower != nil {
		region.Lower, region.Upper = graph.Const(box.Lower), graph.Const(box.Upper)
	}
	pseudoGradient := func(z *graph.Expr) *graph.Expr {
		seen := g.actions("seen")
		lagrangian := ops.Neg(ops.Sum(g.expected(z, seen)))
		if region.Equalities != nil {
			lagrangian = ops.Add(lagrangian, ops.Sum(ops.Mul(lambda, region.Equalities(z)[0])))
		}
		return ops.Sub(graph.Substitute(graph.Grad(lagrangian, z), []*graph.Expr{seen}, []*graph.Expr{z})[0], rates)
	}
	x = graphfunc.Named("", "the agents' equilibrium", func() *graph.Expr {
		return ops.Equilibrium(ops.Game{PseudoGradient: pseudoGradient}, start, region, &ops.SolveSettings{Context: r.ctx})
	})
	paid := graphfunc.Named("", "the amount paid", func() *graph.Expr { return ops.Sum(ops.Mul(rates, ops.Sub(x, r.unpaidGraph()))) })
	cost := graphfunc.Named("", "the cost", func() *graph.Expr {
		return ops.Add(times(r.Cost.L2, ops.Sum(ops.Square(payments))), times(r.Cost.Paid, paid))
	})
	return ops.Sub(graphfunc.Named("", "the leader's objective", func() *graph.Expr { return r.objectiveGraph(x, rates) }), cost), x
}
