package graphfunc

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/structure"
)

// OwnCosts returns a sum of the players' costs whose gradient in x is the pseudo-gradient: in each cost, only the
// player's own variables are differentiated. The costs are given one by one or, if cost is nil, by all.
func OwnCosts(x *graph.Expr, players []int, cost func(i int, x *graph.Expr) *graph.Expr, all func(x *graph.Expr) *graph.Expr) *graph.Expr {
	// A copy of all costs for each player keeps every step as it was written, but takes work of order players².
	const mostCopies = 200

	owners, err := structure.Owners(players)
	if err != nil {
		return graph.Errorf("%w", err)
	}
	flat := ops.Reshape(x, -1)
	held := ops.StopGradient(flat)
	if cost == nil && len(players) > mostCopies {
		z := graph.Var("x", len(owners))
		costs, err := structure.CostsAtOnce(z, owners, all(z))
		if err != nil {
			return graph.Errorf("%w", err)
		}
		if costs.Deviated != nil {
			return ops.Sum(graph.Substitute([]*graph.Expr{costs.Deviated}, []*graph.Expr{costs.X, costs.Y}, []*graph.Expr{held, flat})[0])
		}
	}
	terms, from := make([]*graph.Expr, len(players)), 0
	for i, size := range players {
		seen := graph.Within(&graph.Place{Name: "`x`"}, func() []*graph.Expr {
			return []*graph.Expr{ops.Concat(0, ops.Slice(held, 0, 0, from), ops.Slice(flat, 0, from, from+size), ops.Slice(held, 0, from+size, len(owners)))}
		})[0]
		if from += size; cost != nil {
			terms[i] = ops.Reshape(cost(i, seen))
		} else {
			terms[i] = ops.Index(ops.Reshape(all(seen), -1), 0, i)
		}
	}
	return ops.Sum(ops.Stack(0, terms...))
}
