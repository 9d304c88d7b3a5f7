package scenario

import (
	"slices"

	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/game/belief"
)

// beliefFamilies holds the constructors of beliefs.
var beliefFamilies = [...]func(mean, deviation []float64) (belief.Belief, error){
	gammaFamily: belief.Gamma, gaussianFamily: belief.Gaussian,
}

const (
	gammaFamily = iota
	gaussianFamily
)

// decodeBeliefs reads beliefs of the family that suits the payoff's signals.
func (g *Game) decodeBeliefs(n node) {
	if !n.only("mean", "deviation", "nodes").present() {
		return
	}
	k := len(g.payoff.theta)
	means, deviations := g.beliefRows(n.get("mean")), g.beliefRows(n.get("deviation"))
	g.nodes = n.get("nodes").or(256).count(1, 1<<16)
	for agent := 0; agent < max(len(means), len(deviations))/k && n.ok(); agent++ {
		row := func(rows []float64) []float64 { return rows[min(agent*k, len(rows)-k):][:k] }
		b, err := beliefFamilies[g.payoff.family](row(means), row(deviations))
		if err != nil {
			n.fail("row %d: %w", agent, err)
		}
		g.beliefs = append(g.beliefs, b)
	}
}

// beliefRows reads a number, a row with an entry for each of θ's, or such a row for each agent.
func (g *Game) beliefRows(n node) []float64 {
	k, agents := len(g.payoff.theta), g.stage.agents
	switch t := n.anyTable(); {
	case len(t.Data) == 1:
		return slices.Repeat(t.Data, k)
	case k == 1:
		return n.vector("agent", agents)
	case len(t.Data) == k:
		return n.vector("entry of θ", k)
	}
	return n.table(table.Axis{Name: "agent", Size: agents}, table.Axis{Name: "entry of θ", Size: k}).Data
}
