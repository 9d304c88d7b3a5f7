package hmm

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// machine is a nondeterministic automaton for the sequences that some type can produce.
// It has a node for each row of each type, but types with the same zeros share theirs.
type machine struct {
	starts         []int32
	moves, symbols kernel.CSR // by node: the nodes that may follow, and what it may emit
	life           []int32    // by node: the most symbols that a path from it can emit
}

func newMachine(m *model, possible []bool) *machine {
	a := &machine{moves: kernel.CSR{Start: []int32{0}}, symbols: kernel.CSR{Start: []int32{0}}}
	var seen [][]bool
	for i := range m.Types {
		mask := m.nonzeros(i, possible)
		if !slices.ContainsFunc(seen, func(other []bool) bool { return slices.Equal(mask, other) }) {
			seen = append(seen, mask)
			a.addType(m, mask)
		}
	}
	a.moves.Rows = len(a.moves.Start) - 1
	a.moves.Cols = a.moves.Rows
	a.measureLives()
	return a
}

// nonzeros reports which of type i's parameters can be nonzero: first each edge,
// then for each row its start and its symbols.
func (m *model) nonzeros(i int, possible []bool) []bool {
	fixed := m.ofType(m.Fixed, i)
	nonzero := func(x []float64, k int) bool { return len(x) == 0 || x[k] != 0 }
	mask := make([]bool, 0, len(m.edges)+len(m.state)*(1+m.Symbols))
	for _, e := range m.edges {
		allowed := possible == nil || possible[i*m.entries()+int(e.entry)]
		mask = append(mask, allowed && nonzero(fixed.Transitions, int(e.entry)))
	}
	for _, state := range m.state {
		mask = append(mask, nonzero(fixed.Initial, int(state)))
		for symbol := range m.Symbols {
			mask = append(mask, nonzero(fixed.Emissions, int(state)*m.Symbols+symbol))
		}
	}
	return mask
}

func (a *machine) addType(m *model, mask []bool) {
	base, k := int32(len(a.moves.Start)-1), 0
	for row := range int32(len(m.state)) {
		own := mask[len(m.edges)+int(row)*(1+m.Symbols):][:1+m.Symbols]
		if own[0] {
			a.starts = append(a.starts, base+row)
		}
		silent := true
		for symbol, emits := range own[1:] {
			if emits {
				a.symbols.Index, silent = append(a.symbols.Index, int32(symbol)), false
			}
		}
		for ; k < len(m.edges) && m.edges[k].from == row; k++ {
			if mask[k] && !silent {
				a.moves.Index = append(a.moves.Index, base+m.edges[k].to)
			}
		}
		a.moves.Start = append(a.moves.Start, int32(len(a.moves.Index)))
		a.symbols.Start = append(a.symbols.Start, int32(len(a.symbols.Index)))
	}
}

func columns(m *kernel.CSR, row int32) []int32 { return m.Index[m.Start[row]:m.Start[row+1]] }

// measureLives peels nodes off from the dead ends. Those that remain can reach a cycle.
func (a *machine) measureLives() {
	before, _ := a.moves.Transpose()
	a.life = slices.Repeat([]int32{math.MaxInt32}, a.moves.Rows)
	open := make([]int, a.moves.Rows) // successors not yet measured
	var ready []int32
	for n := range int32(len(open)) {
		if open[n] = len(columns(&a.moves, n)); open[n] == 0 {
			ready = append(ready, n)
		}
	}
	for ; len(ready) > 0; ready = ready[1:] {
		n := ready[0]
		a.life[n] = int32(min(1, len(columns(&a.symbols, n))))
		for _, next := range columns(&a.moves, n) {
			a.life[n] = max(a.life[n], 1+a.life[next])
		}
		for _, p := range columns(&before, n) {
			if open[p]--; open[p] == 0 {
				ready = append(ready, p)
			}
		}
	}
}
