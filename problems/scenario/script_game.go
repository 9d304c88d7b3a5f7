package scenario

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// game completes a game. The script runs once, and its graphs are moved onto each x that the game asks about.
func (r scriptReader) game() (err error) {
	if r.Game == nil {
		return nil
	}
	if err := r.costs(); err != nil {
		return err
	}
	if r.PlayerConstraints, err = r.callForEachPlayer("player_constraints"); err != nil {
		return err
	}
	if r.PlayerEqualities, err = r.callForEachPlayer("player_equalities"); err != nil {
		return err
	}
	variable, constraints, equalities := r.X, r.Constraints, r.Equalities
	r.Game.Lower, r.Game.Upper = r.Bounds.Lower, r.Bounds.Upper
	r.Game.Constraints = func(x *graph.Expr) []*graph.Expr { return moved(constraints, variable, x) }
	r.Game.Equalities = func(x *graph.Expr) []*graph.Expr { return moved(equalities, variable, x) }
	r.Game.PlayerConstraints = byPlayer(r.PlayerConstraints, variable)
	r.Game.PlayerEqualities = byPlayer(r.PlayerEqualities, variable)
	return r.weights()
}

// moved returns expressions in the variable as expressions in x.
func moved(exprs []*graph.Expr, variable, x *graph.Expr) []*graph.Expr {
	return graph.Substitute(exprs, []*graph.Expr{variable}, []*graph.Expr{ops.Reshape(x, variable.Shape()...)})
}

// byPlayer returns the function that moves the expressions of player i onto x, or nil if there are none.
func byPlayer(exprs [][]*graph.Expr, variable *graph.Expr) func(i int, x *graph.Expr) []*graph.Expr {
	if exprs == nil {
		return nil
	}
	return func(i int, x *graph.Expr) []*graph.Expr {
		if i < 0 || i >= len(exprs) {
			return []*graph.Expr{graph.Errorf("there is no player %d", i)}
		}
		return moved(exprs[i], variable, x)
	}
}

// costs reads cost(i, x) or, if there is none, costs(x).
func (r scriptReader) costs() error {
	variable, players := r.X, len(r.Game.Players)
	if !r.file.Defines("cost") && r.file.IsEntryPoint("costs") {
		costs, err := r.file.Call("costs", r.x())
		if err == nil && costs.Size() != players {
			err = r.file.Errorf("costs", "costs returned shape %v, but must give one number for each of the %d players", costs.Shape(), players)
		}
		r.Game.AllCosts = func(x *graph.Expr) *graph.Expr { return moved([]*graph.Expr{costs}, variable, x)[0] }
		return err
	}
	costs, err := r.file.CallEach("cost", players, r.x())
	lists := make([][]*graph.Expr, len(costs))
	for i := 0; i < len(costs) && err == nil; i++ {
		costs[i], err = oneNumber(r.file, "cost", costs[i])
		lists[i] = costs[i : i+1]
	}
	cost := byPlayer(lists, variable)
	r.Game.Cost = func(i int, x *graph.Expr) *graph.Expr { return cost(i, x)[0] }
	return err
}

// callForEachPlayer returns what name(i, x) gives for each player, or nil if it is no entry point.
func (r scriptReader) callForEachPlayer(name string) ([][]*graph.Expr, error) {
	if !r.file.IsEntryPoint(name) {
		return nil, nil
	}
	results, err := r.file.CallEachParts(name, len(r.Game.Players), r.x())
	exprs := make([][]*graph.Expr, len(results))
	for i, parts := range results {
		for _, part := range parts {
			exprs[i] = append(exprs[i], part.Value)
		}
	}
	return exprs, err
}

func (r scriptReader) weights() error {
	const name = "player_weight"
	if !r.file.IsEntryPoint(name) {
		return nil
	}
	weights, err := r.file.CallEach(name, len(r.Game.Players))
	if err != nil {
		return err
	}
	for i, e := range weights {
		values, err := e.Value()
		if err != nil || len(values) != 1 || !(values[0] > 0) {
			return r.file.Errorf(name, "%s(%d) must be one positive number", name, i)
		}
		r.Game.Weights = append(r.Game.Weights, values[0])
	}
	return nil
}
