package game

import (
	"context"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// Solve finds a variational equilibrium from start, or from zero if that is nil, and
// certifies it. The multipliers follow the elements of the constraints, then of the equalities.
// A solve that falls short returns its best point with the error.
func (g *General) Solve(ctx context.Context, start []float64, settings *solvers.Settings) (*Equilibrium, error) {
	c, err := g.build()
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = make([]float64, len(c.owners))
	}
	if err := c.checkPoint(start); err != nil {
		return nil, err
	}
	conditions, err := g.conditions(c)
	if err != nil {
		return nil, err
	}
	result, err := solvers.Equilibrium(ctx, conditions, start, settings)
	return certify(result, err, conditions, g.Players, func(x []float64) (gains, costs []float64, err error) {
		return c.gains(ctx, conditions, x)
	})
}

// gains returns what each player's best response would save it at x, and its cost there.
func (c *costGraph) gains(ctx context.Context, conditions solvers.Game, x []float64) (gains, costs []float64, err error) {
	players, costs := make([]solvers.Player, len(c.costs)), make([]float64, len(c.costs))
	for i, cost := range c.costs {
		values, err := c.compile(cost)
		if err == nil {
			err = values(costs[i:i+1], x)
		}
		if err != nil {
			return nil, nil, err
		}
		from, to := c.variables(i)
		players[i] = solvers.Player{Size: to - from, Cost: func(x []float64) (float64, error) {
			var value [1]float64
			err := values(value[:], x)
			return value[0], err
		}}
	}
	gains, err = solvers.Gains(ctx, conditions, players, x, 1)
	return gains, costs, err
}

// conditions compiles the game for the solvers.
func (g *General) conditions(c *costGraph) (conditions solvers.Game, err error) {
	field := c.field()
	conditions.Set = g.bounds()
	if conditions.Gradient, err = c.compile(field); err != nil {
		return conditions, err
	}
	// Without a second derivative, the solver takes differences.
	if jacobian, err := graphfunc.Jacobian(field, c.x); err == nil {
		conditions.Jacobian = func(dst, x []float64) error { return jacobian(dst, x) }
	}
	var inequalities, equalities []*graph.Expr
	if g.Constraints != nil {
		inequalities = g.Constraints(c.x)
	}
	if g.Equalities != nil {
		equalities = g.Equalities(c.x)
	}
	conditions.Constraints, err = graphfunc.Constraints(c.x, inequalities, equalities...)
	return conditions, err
}
