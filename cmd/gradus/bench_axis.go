package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

// An axis is a way to resize a job.
type axis struct {
	how        string
	defaults   []int
	unit, most int // every size is a multiple of the one, and at most the other
	resize     func(size int) (job, error)
}

func axisOf(j job, name string) (axis, error) {
	var axes map[string]axis
	switch j := j.(type) {
	case incentiveJob:
		axes = j.axes()
	case gameJob:
		g, err := j.drawn()
		if err != nil {
			return axis{}, err
		}
		axes = map[string]axis{"agents": j.agentsAxis(g)}
	default:
		return axis{}, fmt.Errorf("--scale needs a scenario: a script has no size to vary")
	}
	a, ok := axes[name]
	if !ok {
		return a, fmt.Errorf("--scale cannot vary %q here: choose from %s", name, strings.Join(slices.Sorted(maps.Keys(axes)), ", "))
	}
	return a, nil
}

// choose returns the sizes to time, rounded and in order: those asked for, or else the defaults.
func (a axis) choose(asked []int) ([]int, error) {
	var sizes []int
	for _, size := range asked {
		if size < 1 || size > a.most {
			return nil, fmt.Errorf("--sizes has %d; here each must be from 1 to %d", size, a.most)
		}
	}
	if asked == nil {
		asked = a.defaults
	}
	for _, size := range asked {
		sizes = append(sizes, a.unit*max(1, min((size+a.unit/2)/a.unit, a.most/a.unit)))
	}
	slices.Sort(sizes)
	if sizes = slices.Compact(sizes); len(sizes) < 2 {
		return nil, fmt.Errorf("--scale needs two sizes or more, which here are multiples of %d up to %d", a.unit, a.most)
	}
	return sizes, nil
}

// ladder returns five sizes from one to another, each the same multiple of the last.
func ladder(from, to int) []int {
	sizes := make([]int, 5)
	for i := range sizes {
		sizes[i] = int(math.Round(float64(from) * math.Pow(float64(to)/float64(from), float64(i)/4)))
	}
	return sizes
}

// These are the limits of a scenario file.
const (
	maxStates       = 1_000_000
	maxObservations = 1_000_000
	maxSamples      = 10_000_000
)

func (j incentiveJob) axes() map[string]axis {
	p := j.Incentive
	changed := func(change func(q *incentive.Problem, size int) error) func(int) (job, error) {
		return func(size int) (job, error) {
			s, q := *j.Scenario, *p
			s.Incentive = &q
			return incentiveJob{&s}, change(&q, size)
		}
	}
	states, _, _ := p.Followers[0].Dims()
	payments, samples := j.allPayments(), cmp.Or(p.Samples, 1000)
	lengths := ladder(max(1, p.Observations/2), 8*p.Observations)
	if p.Samples == 0 { // the exact sum grows exponentially
		lengths = ladder(max(1, p.Observations/3), max(2, p.Observations))
	}
	return map[string]axis{
		"samples": {"the number of sequences drawn", ladder(max(1, samples/4), 4*samples), 1, maxSamples,
			changed(func(q *incentive.Problem, n int) error { q.Samples = n; return nil })},
		"observations": {"the length of a sequence", lengths, 1, maxObservations,
			changed(func(q *incentive.Problem, n int) error { q.Observations = n; return nil })},
		"payments": {"the file's payments in order, then the other states and actions, starting at 0", ladder(1, len(payments)), 1, len(payments),
			changed(func(q *incentive.Problem, n int) error { q.Payments = payments[:min(n, len(payments))]; return nil })},
		"states": {"copies of the world side by side; a follower starts in any, and only the first is paid", ladder(states, 16*states), states, maxStates,
			changed(func(q *incentive.Problem, n int) (err error) {
				q.Followers, err = copyWorlds(p.Followers, n/states)
				return err
			})},
	}
}

// allPayments returns the job's payments, followed by every other that could be made.
func (j incentiveJob) allPayments() []incentive.Payment {
	all := slices.Clone(j.Incentive.Payments)
	states, actions, _ := j.Incentive.Followers[0].Dims()
	paid := make([]bool, states*actions)
	for _, p := range all {
		paid[p.State*actions+p.Action] = true
	}
	for k := range paid {
		if state := k / actions; !paid[k] && (j.Grid == nil || !j.Grid.IsWall(state)) {
			all = append(all, incentive.Payment{State: state, Action: k % actions, Max: math.Inf(1)})
		}
	}
	return all
}

// copyWorlds returns the followers in a world of n unconnected copies of theirs. That keeps what
// else decides the cost: the successors of a state, the symbols, and the rate of convergence.
func copyWorlds(followers []mdp.Follower, n int) ([]mdp.Follower, error) {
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

func (j gameJob) agentsAxis(g *game.Game) axis {
	agents := g.Stage.Network.Agents()
	return axis{
		"copies of the network on the same homes, each tied to the next by one edge",
		ladder(agents, max(16*agents, min(256*agents, 100_000))), agents, model.MaxAgents,
		func(size int) (job, error) {
			copies, err := copyNetwork(g, size/agents)
			resized := j
			resized.drawn = func() (*game.Game, error) { return copies, nil }
			return resized, err
		},
	}
}

// copyNetwork returns the game of n copies of g's agents, which keeps their degrees and distances.
func copyNetwork(g *game.Game, n int) (*game.Game, error) {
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

// repeatEach repeats a list that has an item for each agent, and keeps one that all agents share.
func repeatEach[T any](items []T, n int) []T {
	if len(items) <= 1 {
		return items
	}
	return slices.Repeat(items, n)
}
