package game

import (
	"context"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// A Planner holds the actions that a planner who commands all agents would choose, within their constraints.
type Planner struct {
	Actions []float64
	Welfare float64
	// Global says that the welfare is known to be concave. Otherwise this is the higher of the local
	// maxima that are reached from the unpaid equilibrium and from the paid one.
	Global bool
}

// plan climbs the welfare from start, by the interior-point method unless that is too costly or fails.
func (g *Game) plan(ctx context.Context, start []float64) (*Planner, error) {
	x, agents := g.actions("x"), g.Stage.Network.Agents()
	box, constraints := g.feasible()
	p := graphfunc.Program{
		X: x, Objective: ops.Neg(ops.Sum(g.expected(x, x))), Constraints: constraints(x),
		Bounds: solvers.Box{Lower: slices.Repeat(box.Lower, agents), Upper: slices.Repeat(box.Upper, agents)},
	}
	var best *solvers.Result
	smooth := p.Smooth()
	err := smooth.Differentiate(true)
	if err == nil {
		best, err = smooth.Minimize(ctx, start, solvers.Settings{})
	}
	if err != nil && ctx.Err() == nil {
		best, err = descend(ctx, p, start)
	}
	if err != nil {
		return nil, err
	}
	_, concave := g.Payoff.(Quadratic)
	return &Planner{Actions: best.X, Welfare: 0 - best.Value, Global: concave}, nil // negation would give −0
}

// descend minimises a program by L-BFGS on its augmented Lagrangian.
func descend(ctx context.Context, p graphfunc.Program, start []float64) (*solvers.Result, error) {
	f, err := graph.Objective(p.Objective, p.X)
	if err != nil {
		return nil, err
	}
	constraints, err := graphfunc.Constraints(p.X, p.Constraints)
	if err != nil {
		return nil, err
	}
	return solvers.Minimize(ctx, f, start, &solvers.Settings{Set: p.Bounds, Constraints: constraints})
}

// pigou returns the payments that make each agent feel its effect on the others at the actions x:
// the rates ∇ₙW − ∇ₙfₙ. If x maximises the welfare, it meets the conditions for an equilibrium under them.
// A payment that is shared takes the mean of its agents' rates.
func (r *reaction) pigou(x []float64) ([]float64, error) {
	social, own := make([]float64, len(x)), make([]float64, len(x))
	if _, err := r.partials(social, make([]float64, len(x)), x, make([]float64, len(x))); err != nil {
		return nil, err
	}
	if _, err := r.table.play(own, x); err != nil {
		return nil, err
	}
	payments := make([]float64, len(r.payments))
	r.eachPlace(func(k, i int) { payments[k] += (social[i] - own[i]) / float64(len(r.payments[k].Agents)) })
	return payments, nil
}
