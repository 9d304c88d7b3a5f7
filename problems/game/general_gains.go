package game

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// certify completes the result of a solver with each player's gain on its own feasible set.
func (k *kktGraph) certify(ctx context.Context, result *solvers.Result, solveErr error) (*Equilibrium, error) {
	if result == nil {
		return nil, solveErr
	}
	gradient, gradientErr := k.compile(k.pseudoGradient)
	costsAt, err := k.compile(k.Vector)
	if err := cmp.Or(gradientErr, err); err != nil {
		return nil, err
	}
	unweighted := solvers.Game{Gradient: gradient, Set: k.game.bounds()}
	return certify(result, solveErr, unweighted, k.game.Players, func(x []float64) (gains, costs []float64, err error) {
		costs = make([]float64, len(k.game.Players))
		if err := costsAt(costs, x); err != nil {
			return nil, nil, err
		}
		gains = slices.Repeat([]float64{math.Inf(1)}, len(costs))
		if len(costs) > structure.FewPlayers && slices.Equal(x, result.X) {
			if bounds, err := k.gainBounds(ctx, x, result.Multipliers); err == nil {
				gains = bounds
			}
		}
		doubtful := make([]bool, len(costs))
		for i, stake := range stakes(unweighted, k.game.Players, x, result.Multipliers, costs) {
			doubtful[i] = !(gains[i] <= negligible*stake)
		}
		gains, err = k.respond(ctx, unweighted, x, doubtful, gains)
		return gains, costs, err
	})
}

// respond replaces the gains of the chosen players with what their best responses would save them at x.
func (k *kktGraph) respond(ctx context.Context, game solvers.Game, x []float64, chosen []bool, gains []float64) (_ []float64, shortfall error) {
	if !slices.Contains(chosen, true) {
		return gains, nil
	}
	shared, err := k.binding(everyone)
	if err != nil {
		return nil, err
	}
	players := make([]solvers.Player, len(chosen))
	for i, size := range k.game.Players {
		players[i].Size = size
	}
	for i := range players {
		if !chosen[i] {
			continue
		}
		if game.Constraints = shared; k.hasOwnConstraints() {
			if game.Constraints, err = k.binding(i); err != nil {
				return nil, err
			}
		}
		values, err := k.compile(k.Of(i))
		if err != nil {
			return nil, err
		}
		players[i].Cost = func(x []float64) (float64, error) {
			var value [1]float64
			err := values(value[:], x)
			return value[0], err
		}
		found, err := solvers.Gains(ctx, game, players, x, 1)
		if found == nil {
			return nil, err
		}
		gains[i], players[i].Cost, shortfall = found[i], nil, cmp.Or(shortfall, err)
	}
	return gains, shortfall
}

// gainBounds bounds the local gains of all players at once, by weak duality: where its constraints hold, a player's
// cost is at least its Lagrangian, so it gains at most its cost at x less the least Lagrangian within its bounds.
// The bound is tight for a convex problem. The Lagrangians are minimised together, from either side of x.
func (k *kktGraph) gainBounds(ctx context.Context, x, multipliers []float64) ([]float64, error) {
	const (
		offset     = 1e-3 // relative: enough to leave a saddle, and too little to leave a minimum's basin
		tolerance  = 1e-8 // near a minimum the value is far more accurate than the point
		iterations = 2000
	)
	excess, err := k.lagrangianExcess(multipliers)
	if err != nil {
		return nil, err
	}
	excess = graph.Substitute([]*graph.Expr{excess}, []*graph.Expr{k.X}, []*graph.Expr{graph.Const(x)})[0]
	total, totalErr := graph.Objective(ops.Sum(excess), k.Y)
	each, err := graphfunc.Values(excess, k.Y)
	if err := cmp.Or(totalErr, err); err != nil {
		return nil, err
	}
	bounds, values, start := make([]float64, excess.Size()), make([]float64, excess.Size()), make([]float64, len(x))
	for _, side := range []float64{offset, -offset} {
		rng := rand.New(rand.NewPCG(1, 1))
		for i, v := range x {
			start[i] = v + side*max(1, math.Abs(v))*rng.NormFloat64()
		}
		best, err := solvers.Minimize(ctx, total, start, &solvers.Settings{Set: k.game.bounds(), Tolerance: tolerance, MaxIterations: iterations})
		if err == nil {
			err = each(values, best.X)
		}
		if err != nil {
			return nil, err
		}
		for i, v := range values {
			bounds[i] = max(bounds[i], -v)
		}
	}
	return bounds, nil
}

// lagrangianExcess returns each player's Lagrangian when it alone moves to y, less its cost at x.
func (k *kktGraph) lagrangianExcess(multipliers []float64) (*graph.Expr, error) {
	if k.Deviated == nil {
		return nil, errors.New("the players' deviations have no common graph")
	}
	excess := ops.Sub(k.Deviated, k.Vector)
	charge := func(values *graph.Expr, prices []float64, players []int) {
		excess = ops.Add(excess, ops.ScatterAdd(ops.Mul(graph.Const(prices), values), 0, players, excess.Size()))
	}
	for _, b := range k.blocks {
		if b.player != everyone {
			continue
		}
		views, err := structure.Influences(b.values, k.X, k.Owners)
		if err != nil {
			return nil, err
		}
		views = slices.DeleteFunc(views, func(v structure.View) bool { return multipliers[b.first+v.Element] == 0 })
		if len(views) == 0 {
			continue
		}
		values, err := structure.Deviate(b.values, k.X, k.Y, k.Owners, views)
		if err != nil {
			return nil, err
		}
		prices, players := make([]float64, len(views)), make([]int, len(views))
		for at, v := range views {
			prices[at], players[at] = k.weight(v.Player)*multipliers[b.first+v.Element], v.Player
		}
		charge(values, prices, players)
	}
	if k.hasOwnConstraints() {
		values, players, places, err := k.ownDeviations()
		if err != nil {
			return nil, err
		}
		prices := make([]float64, len(places))
		for at, place := range places {
			prices[at] = multipliers[place]
		}
		charge(values, prices, players)
	}
	return excess, nil
}
