package stock

import (
	builtin "github.com/gradus-go/gradus/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
)

// links are the arcs or the edges of a network, each as its owner and its other end. Rows pass
// between agents and links by products with incidence matrices.
type links struct {
	agents int
	ends   [][2]int
}

func newLinks(agents int, ends [][2]int) links {
	if len(ends) == 0 {
		// A matrix needs a row, so a lone agent gets a placeholder, which no agent owns.
		ends = [][2]int{{-1, -1}}
	}
	return links{agents, ends}
}

func newArcs(network *model.Network) links {
	var ends [][2]int
	for n := range network.Agents() {
		first, end := network.Arcs(n)
		for _, m := range network.Neighbours()[first:end] {
			ends = append(ends, [2]int{n, m})
		}
	}
	return newLinks(network.Agents(), ends)
}

// ofOwner returns, for each link, its owner's row of byAgent.
func (l links) ofOwner(byAgent builtin.Node) builtin.Node { return l.gather(byAgent, 0) }

// ofOther returns, for each link, the row of its other end.
func (l links) ofOther(byAgent builtin.Node) builtin.Node { return l.gather(byAgent, 1) }

func (l links) gather(byAgent builtin.Node, end int) builtin.Node {
	incidence := builtin.Indicator(len(l.ends), l.agents, func(link, n int) bool { return l.ends[link][end] == n })
	return byAgent.Const(incidence).MatMul(byAgent)
}

// sum returns, for each agent, the sum of the rows of the links that it owns.
func (l links) sum(byLink builtin.Node) builtin.Node {
	incidence := builtin.Indicator(l.agents, len(l.ends), func(n, link int) bool { return l.ends[link][0] == n })
	return byLink.Const(incidence).MatMul(byLink)
}
