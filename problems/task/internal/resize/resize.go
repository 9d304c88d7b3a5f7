// Package resize makes a problem larger while it keeps whatever else decides its cost, so that a
// benchmark can measure how the time grows with one size alone.
package resize

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

// AllPayments returns the problem's payments, followed by every other that could be made.
// The grid, whose walls cannot be paid, may be nil.
func AllPayments(problem *incentive.Problem, grid *mdp.Grid) []incentive.Payment {
	all := slices.Clone(problem.Payments)
	states, actions, _ := problem.Followers[0].Dims()
	paid := make([]bool, states*actions)
	for _, p := range all {
		for _, pair := range p.Pairs() {
			paid[pair.State*actions+pair.Action] = true
		}
	}
	for k := range paid {
		state := k / actions
		if isWall := grid != nil && grid.IsWall(state); !paid[k] && !isWall {
			all = append(all, incentive.Payment{State: state, Action: k % actions, Max: math.Inf(1)})
		}
	}
	return all
}

// CopyWorlds returns the followers in a world of n unconnected copies of theirs. That keeps what
// else decides the cost: the successors of a state, the symbols, and the rate of convergence.
func CopyWorlds(followers []mdp.Follower, n int) ([]mdp.Follower, error) {
	var bytes float64
	for _, f := range followers {
		states, actions, symbols := f.Dims()
		bytes += 8 * float64(n) * float64(4*len(f.Transitions)+states*(1+actions+symbols))
	}
	if err := limit.CheckMemory("the copies of the world", bytes); err != nil {
		return nil, err
	}
	followers = slices.Clone(followers)
	for i, f := range followers {
		g, states := &followers[i], len(f.Initial)
		g.Rewards, g.Emissions = repeatRows(f.Rewards, n), repeatRows(f.Emissions, n)
		g.Initial, g.Transitions = slices.Repeat(f.Initial, n), slices.Repeat(f.Transitions, n)
		for s := range g.Initial {
			g.Initial[s] /= float64(n)
		}
		for k := range g.Transitions {
			offset := k / len(f.Transitions) * states
			g.Transitions[k].State += offset
			g.Transitions[k].Next += offset
		}
	}
	return followers, nil
}

func repeatRows(m *mat.Dense, n int) *mat.Dense {
	rows, columns := m.Dims()
	return mat.NewDense(n*rows, columns, slices.Repeat(mat.DenseCopyOf(m).RawMatrix().Data, n))
}

// CopyNetwork returns the game of n copies of g's agents, which keeps their degrees and distances.
func CopyNetwork(g *game.Game, n int) (*game.Game, error) {
	agents, edges := g.Stage.Network.Agents(), g.Stage.Network.Edges()
	if err := limit.CheckMemory("the copies of the network", float64(n)*float64(8*len(g.Stage.Homes)+64*(len(edges)+1))); err != nil {
		return nil, err
	}
	var tie [2]int // as long as the first edge
	if len(edges) > 0 {
		tie = edges[0]
	}
	var all [][2]int
	for first := 0; first < n*agents; first += agents {
		for _, e := range edges {
			all = append(all, [2]int{first + e[0], first + e[1]})
		}
		if first > 0 {
			all = append(all, [2]int{first - agents + tie[0], first + tie[1]})
		}
	}
	copies, stage := *g, *g.Stage
	copies.Stage, copies.Beliefs, stage.Homes = &stage, repeatEach(g.Beliefs, n), slices.Repeat(stage.Homes, n)
	if q, ok := g.Payoff.(game.Quadratic); ok {
		copies.Payoff = game.Quadratic{Gain: repeatEach(q.Gain, n), Anchor: repeatEach(q.Anchor, n), Coupling: repeatEach(q.Coupling, n)}
	}
	var err error
	stage.Network, err = model.NewNetwork(n*agents, all)
	return &copies, err
}

// CopyLeader returns the leader of n copies of l's game, who has its payments and its budget in each.
func CopyLeader(l *game.Leader, n int) (_ *game.Leader, err error) {
	copies, agents := *l, l.Game.Stage.Network.Agents()
	if copies.Game, err = CopyNetwork(l.Game, n); err != nil {
		return nil, err
	}
	copies.Payments, copies.Budget = nil, float64(n)*l.Budget
	for first := 0; first < n*agents; first += agents {
		for _, p := range l.Payments {
			p.Agents = slices.Clone(p.Agents)
			for k := range p.Agents {
				p.Agents[k] += first
			}
			copies.Payments = append(copies.Payments, p)
		}
	}
	return &copies, nil
}

// repeatEach repeats a list that has an item for each agent, and keeps one that all agents share.
func repeatEach[T any](items []T, n int) []T {
	if len(items) <= 1 {
		return items
	}
	return slices.Repeat(items, n)
}
