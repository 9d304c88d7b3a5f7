package hmm

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel/lanes"
)

// A column of beliefs has two rows past the model's own, at these offsets.
const (
	zeroRow   = iota // always zero: padding entries read it
	sourceRow        // feeds the first step in either direction
	extraRows
)

// adjacency lists each row's edges, padded so that most rows have equally many and the
// processor predicts the loop over them.
type adjacency struct {
	start, index []int32
	entry        []int32 // −1 for padding
}

// newAdjacency lists the edges that leave each row, or those that enter it.
func newAdjacency(m *model, entering bool) adjacency {
	rows := make([][]edge, len(m.state))
	for _, e := range m.edges {
		if entering {
			e.from, e.to = e.to, e.from
		}
		rows[e.from] = append(rows[e.from], e)
	}
	degrees := make([]int, len(rows))
	for r := range rows {
		degrees[r] = len(rows[r])
	}
	slices.Sort(degrees)
	// Nine rows in ten are padded to one degree, unless that would more than triple the edges.
	degree := min(degrees[len(rows)*9/10], 2*len(m.edges)/len(rows))
	a := adjacency{start: []int32{0}}
	for _, edges := range rows {
		for k := range max(len(edges), degree) {
			e := edge{to: int32(len(rows) + zeroRow), entry: -1}
			if k < len(edges) {
				e = edges[k]
			}
			a.index, a.entry = append(a.index, e.to), append(a.entry, e.entry)
		}
		a.start = append(a.start, int32(len(a.index)))
	}
	return a
}

// group holds the parameters of up to lanes.Width types, one in each lane of a vector.
type group struct {
	first, types, lanes int
	entering, leaving   []lanes.Graph // by step
	initial, final      lanes.Graph   // one edge from the source to each row, weighing μ and 1
	mass                lanes.Vec     // Σμ
	factors             []float64     // the distinct vectors of emissions
	factor              [][]int32     // [symbol][row]: the place in factors
}

func newGroup(m *model, first int, entering, leaving adjacency) group {
	types, rows := min(lanes.Width, m.Types-first), len(m.state)
	g := group{first: first, types: types, lanes: lanes.Fit(types)}
	fan := adjacency{start: make([]int32, rows+1), index: slices.Repeat([]int32{int32(rows + sourceRow)}, rows)}
	g.initial, g.final = g.graph(fan), g.graph(fan)
	for range m.steps() {
		g.entering, g.leaving = append(g.entering, g.graph(entering)), append(g.leaving, g.graph(leaving))
	}
	for row, state := range m.state {
		fan.start[row+1] = int32(row + 1)
		for lane := range types {
			v := m.Fixed.Initial[(first+lane)*m.States+int(state)]
			g.initial.Weights[row*g.lanes+lane], g.final.Weights[row*g.lanes+lane] = v, 1
			g.mass[lane] += v
		}
	}
	place := map[lanes.Vec]int32{}
	for symbol := range m.Symbols {
		factor := make([]int32, rows)
		for row, state := range m.state {
			v := g.gather(m.Fixed.Emissions, m.States*m.Symbols, int(state)*m.Symbols+symbol)
			k, ok := place[v]
			if !ok {
				k = int32(len(g.factors) / g.lanes)
				place[v], g.factors = k, append(g.factors, v[:g.lanes]...)
			}
			factor[row] = k
		}
		g.factor = append(g.factor, factor)
	}
	return g
}

func (g *group) graph(a adjacency) lanes.Graph {
	return lanes.Graph{Start: a.start, Index: a.index, Weights: make([]float64, len(a.index)*g.lanes)}
}

// gather returns element k of each type's part of x, whose parts have the given size.
func (g *group) gather(x []float64, size, k int) (v lanes.Vec) {
	for lane := range g.types {
		v[lane] = x[(g.first+lane)*size+k]
	}
	return v
}

// load sets the weights of an adjacency's edges from transitions, in which the types are so many entries apart.
func (g *group) load(weights []float64, a *adjacency, transitions []float64, entries int) {
	for lane := range g.types {
		values := transitions[(g.first+lane)*entries:]
		for k, entry := range a.entry {
			if entry >= 0 {
				weights[k*g.lanes+lane] = values[entry]
			}
		}
	}
}
