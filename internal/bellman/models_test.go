package bellman

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// process is a decision process with its rewards.
type process struct {
	p       kernel.CSR
	actions int
	reward  []float64
}

// build asks step for the successors and the reward of every pair.
func build(states, actions int, step func(s, a int, next map[int]float64) float64) process {
	m := process{p: kernel.CSR{Rows: states * actions, Cols: states, Start: []int32{0}}, actions: actions}
	for row := range m.p.Rows {
		next := map[int]float64{}
		m.reward = append(m.reward, step(row/actions, row%actions, next))
		for _, j := range slices.Sorted(maps.Keys(next)) {
			m.p.Index, m.p.Values = append(m.p.Index, int32(j)), append(m.p.Values, next[j])
		}
		m.p.Start = append(m.p.Start, int32(len(m.p.Index)))
	}
	return m
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// grid is a slippery square world with scattered walls, fires and goals.
func grid(side int, slip float64) process {
	rng := seeded(1)
	cells := make([]int, side*side)
	for i := range cells {
		cells[i] = rng.IntN(100)
	}
	wall := func(s int) bool { return cells[s] < 10 }
	return build(len(cells), 4, func(s, a int, next map[int]float64) float64 {
		goal := cells[s] >= 98
		move := func(down, right int, probability float64) {
			to := min(max(s/side+down, 0), side-1)*side + min(max(s%side+right, 0), side-1)
			if goal || wall(s) || wall(to) {
				to = s
			}
			next[to] += probability
		}
		down, right := []int{-1, 1, 0, 0}[a], []int{0, 0, -1, 1}[a]
		move(down, right, 1-2*slip)
		move(right, down, slip)
		move(-right, -down, slip)
		switch {
		case goal:
			return 0.3
		case cells[s] >= 93:
			return -0.5
		}
		return -0.01
	})
}

// random gives each pair a normal reward and that many draws of a successor.
func random(states, actions, draws int) process {
	rng := seeded(2)
	return build(states, actions, func(_, _ int, next map[int]float64) float64 {
		for range draws {
			next[rng.IntN(states)] += 1 / float64(draws)
		}
		return rng.NormFloat64()
	})
}

// cycle visits the states in the given order whatever the action.
func cycle(order []int) process {
	rng := seeded(3)
	return build(len(order), 2, func(s, _ int, next map[int]float64) float64 {
		next[order[(slices.Index(order, s)+1)%len(order)]] = 1
		return rng.NormFloat64()
	})
}

// corridor pays a little for stepping back and much at the far end, so policy
// iteration learns of the end one state at a time.
func corridor(states int) process {
	return build(states, 2, func(s, a int, next map[int]float64) float64 {
		next[min(max(s+2*a-1, 0), states-1)] = 1
		if s == states-1 {
			return 1
		}
		return 0.01 * float64(1-a)
	})
}

// hub lets every state step ahead or return to the first.
func hub(states int) process {
	return build(states, 2, func(s, a int, next map[int]float64) float64 {
		next[a*(s+1)%states] = 1
		return float64(s%3 - a)
	})
}
