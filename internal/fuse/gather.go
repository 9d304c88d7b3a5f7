package fuse

import "github.com/gradus-go/gradus/internal/kernel"

// movesRows reports whether a gather or scatter takes whole rows of its last axis, and not single elements.
func (n *node) movesRows() bool {
	last := len(n.shape) - 1
	return n.axis != last && n.shape[last] > maxUnrolledLength
}

// moveOrder returns the layout that suits the result of a gather or scatter.
func (n *node) moveOrder() []int {
	if n.movesRows() {
		return counting(len(n.shape))
	}
	return lastOf(counting(len(n.shape)), n.axis)
}

// A move takes entry e from position from[e] of one array to position to[e] of another. Along a tiled
// axis, an array that the tile cuts counts its positions from the start of the tile. A nil list stands
// for the entries' own numbers, counted likewise.
type move struct {
	to, from []int32
	adds     bool
	// If the entries are sorted by where they go, firstEntry has the first for each position.
	firstEntry []int32
}

func entryNumbers(count int) []int32 {
	numbers := make([]int32, count)
	for e := range numbers {
		numbers[e] = int32(e)
	}
	return numbers
}

func (n *node) newMove() move {
	list := n.list.at
	switch {
	case n.role == gather:
		return move{from: list}
	case n.kept[n.axis] == none:
		return move{to: list, adds: true}
	}
	unsorted := kernel.CSR{Rows: len(list), Cols: n.shape[n.axis], Start: entryNumbers(len(list) + 1), Index: list}
	sorted, _ := unsorted.Transpose()
	m := move{to: make([]int32, len(list)), from: sorted.Index, adds: true, firstEntry: sorted.Start}
	for e, k := range m.from {
		if m.to[e] = list[k]; n.tileAxis == n.axis {
			m.to[e] = int32(int(list[k]) % n.group.taskRows % n.group.tileRows)
		}
	}
	return m
}

// movement returns the action of a gather or scatter.
func (n *node) movement(dst *buffer) action {
	m, last := n.newMove(), len(n.domain)-1
	views := [3]view{dst.view(n.writtenAt(), len(n.domain)), n.args[0].view(len(n.domain))}
	toStep, fromStep := views[0].strides[n.axis], views[1].strides[n.axis]
	// The walk must not advance an array along the axis if a list may lead anywhere on it.
	if m.from != nil {
		views[1].strides[n.axis] = 0
	}
	if m.to != nil && m.firstEntry == nil {
		views[0].strides[n.axis] = 0
	}
	tiledAlongList, most := n.tileAxis == n.axis, n.domain[n.axis]
	if tiledAlongList {
		most = n.group.tileRows
	}
	w, numbers := newWalk(n, views, n.axis), []int32(nil)
	byRows := n.movesRows() && views[0].strides[last] == 1 && views[1].strides[last] == 1
	if byRows {
		w, numbers = newWalk(n, views, n.axis, last), entryNumbers(most)
	}
	return action{do: func(slots [][]float64, tile span) {
		entries := m
		if tiledAlongList {
			entries = m.within(tile)
		}
		w.each(slots, tile, func(data [3][]float64, lengths [3]int) {
			dst, src := kernel.Rows{Data: data[0], Step: toStep}, kernel.Rows{Data: data[1], Step: fromStep}
			if byRows {
				entries.rows(dst, src, numbers, lengths[1])
			} else {
				entries.elements(dst, src)
			}
		})
	}}
}

// within returns the entries for a tile of the axis.
func (m move) within(tile span) move {
	if m.firstEntry != nil {
		tile = span{int(m.firstEntry[tile.from]), int(m.firstEntry[tile.to])}
	}
	if m.to != nil {
		m.to = m.to[tile.from:tile.to]
	}
	if m.from != nil {
		m.from = m.from[tile.from:tile.to]
	}
	return m
}

// rows moves contiguous rows. The numbers stand in for a nil list.
func (m move) rows(dst, src kernel.Rows, numbers []int32, width int) {
	if dst.At, src.At = m.to, m.from; m.to == nil {
		dst.At = numbers[:len(m.from)]
	} else if m.from == nil {
		src.At = numbers
	}
	kernel.MoveRows(dst, src, width, m.adds)
}

// elements moves single elements.
func (m move) elements(dst, src kernel.Rows) {
	to, toStep, from, fromStep := dst.Data, dst.Step, src.Data, src.Step
	switch {
	case m.to == nil:
		for e, k := range m.from {
			to[e*toStep] = from[int(k)*fromStep]
		}
	case m.from == nil:
		for e, k := range m.to {
			to[int(k)*toStep] += from[e*fromStep]
		}
	default:
		sources := m.from[:len(m.to)]
		for e, k := range m.to {
			to[int(k)*toStep] += from[int(sources[e])*fromStep]
		}
	}
}
