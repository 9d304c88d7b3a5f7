package model

import (
	"fmt"
	"slices"
)

// A Network is a fixed, undirected, connected graph of agents (Assumption 3).
//
// Each edge is also two arcs, one owned by each end. Arcs are numbered agent by
// agent, so a table with a row for each arc gives every agent a block of its own.
// The slices that a Network returns must not be changed.
type Network struct {
	edges [][2]int
	first []int // agent n owns the arcs first[n] ≤ a < first[n+1]
	to    []int // the agent that each arc points at
	edge  []int // the edge that each arc belongs to
}

// NewNetwork links agents 0 to agents−1 by the given edges. It refuses an index out of
// range, a self-loop, an edge given twice, and a graph that is not connected.
func NewNetwork(agents int, edges [][2]int) (*Network, error) {
	if agents < 1 || agents > MaxAgents {
		return nil, fmt.Errorf("a network has 1 to %d agents, not %d", MaxAgents, agents)
	}
	g := &Network{edges: slices.Clone(edges), first: make([]int, agents+1)}
	for i, e := range edges {
		if min(e[0], e[1]) < 0 || max(e[0], e[1]) >= agents {
			return nil, fmt.Errorf("edge %d is %v, but the %d agents are numbered 0 to %d", i, e, agents, agents-1)
		}
		if e[0] == e[1] {
			return nil, fmt.Errorf("edge %d is a self-loop at agent %d: remove it", i, e[0])
		}
		g.first[e[0]+1]++
		g.first[e[1]+1]++
	}
	g.numberArcs()
	if err := g.checkSimple(); err != nil {
		return nil, err
	}
	if err := g.checkConnected(); err != nil {
		return nil, err
	}
	return g, nil
}

// numberArcs turns the degrees held in first into offsets, and fills in the arcs.
func (g *Network) numberArcs() {
	for n := range g.Agents() {
		g.first[n+1] += g.first[n]
	}
	g.to, g.edge = make([]int, 2*len(g.edges)), make([]int, 2*len(g.edges))
	next := slices.Clone(g.first)
	for i, e := range g.edges {
		for end, n := range e {
			g.to[next[n]], g.edge[next[n]] = e[1-end], i
			next[n]++
		}
	}
}

// checkSimple refuses two edges between the same pair of agents.
func (g *Network) checkSimple() error {
	seen := slices.Repeat([]int{-1}, g.Agents()) // the latest arc that points at each agent
	for n := range g.Agents() {
		lo, hi := g.Arcs(n)
		for a := lo; a < hi; a++ {
			m := g.to[a]
			if seen[m] >= lo {
				return fmt.Errorf("edges %d and %d both link agents %d and %d: edges have no direction, so give each once",
					g.edge[seen[m]], g.edge[a], n, m)
			}
			seen[m] = a
		}
	}
	return nil
}

func (g *Network) checkConnected() error {
	parts := newDisjointSets(g.Agents())
	for _, e := range g.edges {
		parts.join(e[0], e[1])
	}
	for n := range g.Agents() {
		if parts.root(n) != parts.root(0) {
			return fmt.Errorf("the graph is not connected: no path leads from agent 0 to agent %d; add edges, or make each part a game of its own", n)
		}
	}
	return nil
}

// Agents returns the number of agents.
func (g *Network) Agents() int { return len(g.first) - 1 }

// Edges returns the edges in the order given, which is the order of their multipliers.
func (g *Network) Edges() [][2]int { return g.edges }

// Arcs returns the range lo ≤ a < hi of the arcs that agent n owns. It is empty if there is no such agent.
func (g *Network) Arcs(n int) (lo, hi int) {
	if n < 0 || n+1 >= len(g.first) {
		return 0, 0
	}
	return g.first[n], g.first[n+1]
}

// Neighbours returns, for each arc, the agent that it points at.
func (g *Network) Neighbours() []int { return g.to }

// ArcEdges returns, for each arc, the index of its edge.
func (g *Network) ArcEdges() []int { return g.edge }

// disjointSets is a union-find structure, with union by size and path halving.
// Each entry is a parent, or minus the size of the set at a root.
type disjointSets []int

func newDisjointSets(n int) disjointSets { return slices.Repeat(disjointSets{-1}, n) }

func (f disjointSets) root(i int) int {
	for f[i] >= 0 {
		if grandparent := f[f[i]]; grandparent >= 0 {
			f[i] = grandparent
		}
		i = f[i]
	}
	return i
}

// join merges the sets of i and j, and reports whether they were apart.
func (f disjointSets) join(i, j int) bool {
	i, j = f.root(i), f.root(j)
	if i == j {
		return false
	}
	if f[i] > f[j] {
		i, j = j, i
	}
	f[i], f[j] = f[i]+f[j], i
	return true
}
