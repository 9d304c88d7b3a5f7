package game

import (
	"fmt"
	"math"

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
	rules, err := g.expectation()
	if err != nil {
		return graph.Errorf("%w", err)
	}
	v, count, k, nodes := g.views(), g.Stage.Network.Agents(), len(g.Theta), rules.depth()
	v.own, v.neighbours = own, ops.Gather(seen, 0, g.Stage.Network.Neighbours())
	if len(g.Beliefs) == 0 {
		v.theta = ops.Broadcast(graph.Const(g.Theta, 1, k), count, k)
		return v.payoffs(false)
	}
	theta, weights := make([]float64, nodes*count*k), make([]float64, nodes*count)
	for s := range nodes {
		rules.node(chunk.Row(theta, s, count*k), chunk.Row(weights, s, count), s)
	}
	byNode := ops.Vmap(func(node []*graph.Expr) []*graph.Expr {
		v.theta = node[0]
		return []*graph.Expr{v.payoffs(false)}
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

// implicit returns J, without the cost's term L1, and writes its gradient through ops.Equilibrium.
//
// The op finds the active set and the multipliers for itself. Where active constraints are redundant it may give
// one a negative multiplier, release it and leave the equilibrium. It is then told which are active.
func (r *reaction) implicit(grad []float64, at answer) (float64, error) {
	f, err := r.compiled()
	if err != nil {
		return 0, err
	}
	value, err := f(grad, at)
	if err == nil || r.ctx.Err() != nil {
		return value, err
	}
	var active []int
	_, constraints := r.Game.feasible()
	k := 0
	for _, c := range constraints(r.Game.actions("x")) {
		for end := k + c.Size(); k < end; k++ { // in the order of the multipliers
			if at.Multipliers[k] > 0 {
				active = append(active, k)
			}
		}
	}
	if active == nil {
		return value, err
	}
	if f, err = r.compileImplicit(active); err != nil {
		return 0, err
	}
	return f(grad, at)
}

// compileImplicit compiles J, without the cost's term L1, through ops.Equilibrium. The op starts at the
// equilibrium that play has reached, which settles the choice among several, and does the rest itself.
// Unless active is nil, the constraints that it lists are equalities, and the others are left out.
func (r *reaction) compileImplicit(active []int) (answerFunc, error) {
	g := r.Game
	payments, start := graph.Var("payments", len(r.payments)), g.actions("start")
	var sources, places []int
	r.eachPlace(func(k, place int) { sources, places = append(sources, k), append(places, place) })
	rates := ops.Reshape(ops.ScatterAdd(ops.Gather(payments, 0, sources), 0, places, start.Size()), start.Shape()...)

	pseudoGradient := func(z *graph.Expr) *graph.Expr {
		seen := g.actions("seen")
		field := graph.Substitute(graph.Grad(ops.Sum(g.expected(z, seen)), z), []*graph.Expr{seen}, []*graph.Expr{z})[0]
		return ops.Neg(ops.Add(field, rates))
	}
	box, constraints := g.feasible()
	region := &ops.Region{Constraints: constraints}
	if active != nil {
		region = &ops.Region{Equalities: func(z *graph.Expr) []*graph.Expr {
			return []*graph.Expr{ops.Gather(graphfunc.Flatten(constraints(z)), 0, active)}
		}}
	}
	if box.Lower != nil {
		region.Lower, region.Upper = graph.Const(box.Lower), graph.Const(box.Upper)
	}
	x := ops.Equilibrium(ops.Game{PseudoGradient: pseudoGradient}, start, region, &ops.SolveSettings{Context: r.ctx})

	paid := ops.Sum(ops.Mul(rates, ops.Sub(x, r.unpaidGraph())))
	cost := ops.Add(times(r.Cost.L2, ops.Sum(ops.Square(payments))), times(r.Cost.Paid, paid))
	value := ops.Sub(r.objectiveGraph(x, rates), cost)
	program, err := graph.Compile([]*graph.Expr{payments, start}, []*graph.Expr{value, graph.Grad(value, payments)[0], x})
	if err != nil {
		return nil, err
	}
	return func(grad []float64, at answer) (float64, error) {
		results, err := program.Run(at.payments, at.X)
		if err != nil {
			return 0, err
		}
		const samePoint = 1e-6 // relative, and far above what either solve leaves
		if moved := floats.Distance(results[2], at.X, math.Inf(1)); moved > samePoint*max(1, floats.Norm(at.X, math.Inf(1))) {
			return 0, fmt.Errorf("the route autodiff left the agents' equilibrium for another, %.3g away: use another route", moved)
		}
		copy(grad, results[1])
		return results[0][0], nil
	}, nil
}
