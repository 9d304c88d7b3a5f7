package game

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/problems/game/internal/partition"
	"github.com/gradus-go/gradus/problems/game/model"
)

// Restriction returns what learn.World needs to evaluate some agents at the cost of those agents alone.
// It is nil for a payoff of your own, which may hold data by the row that only it can pick from.
func (g *Game) Restriction(route Route) func(agents []int) (model.Evaluator, error) {
	if g == nil || parameters(g.Payoff) == nil {
		return nil
	}
	return func(agents []int) (model.Evaluator, error) {
		if err := g.ready(route); err != nil {
			return nil, err
		}
		count, previous := g.Stage.Network.Agents(), -1
		for _, n := range agents {
			if n <= previous || n >= count {
				return nil, fmt.Errorf("agent %d is out of place: give agents from 0 to %d, in increasing order", n, count-1)
			}
			previous = n
		}
		stage, members, err := partition.Halo(g.Stage, agents)
		if err != nil {
			return nil, err
		}
		part := Game{Stage: stage, Payoff: g.Payoff, Theta: g.Theta}
		if q, ok := g.Payoff.(Quadratic); ok {
			part.Payoff = q.among(members)
		}
		evaluate, err := part.Evaluator(route)
		if err != nil {
			return nil, err
		}
		rows := make([]int, len(agents))
		for i := range rows {
			rows[i] = i
		}
		return partition.Rows(stage, evaluate, g.Theta, rows), nil
	}
}

// among returns the weights of the given agents.
func (q Quadratic) among(agents []int) Quadratic {
	pick := func(weights []float64) []float64 {
		if len(weights) == 1 {
			return slices.Clone(weights)
		}
		return partition.Gather(weights, agents, 1)
	}
	return Quadratic{Gain: pick(q.Gain), Anchor: pick(q.Anchor), Coupling: pick(q.Coupling)}
}
