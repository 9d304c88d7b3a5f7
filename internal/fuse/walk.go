package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A walk serves the roots that are not scalar code. It runs over the axes of a domain but for up to
// three inner ones, which it leaves to its caller, and finds the start of up to three arrays.
type walk struct {
	domain       []int
	tileAxis     int
	views        [3]view
	inner, outer []int
}

func newWalk(n *node, views [3]view, inner ...int) *walk {
	outer := slices.DeleteFunc(counting(len(n.domain)), func(axis int) bool { return slices.Contains(inner, axis) })
	return &walk{n.domain, n.tileAxis, views, inner, outer}
}

// each calls do for each index of the outer axes within a tile, with the lengths of the inner ones.
func (w *walk) each(slots [][]float64, tile span, do func(data [3][]float64, lengths [3]int)) {
	length := func(axis int) int {
		if axis == w.tileAxis {
			return tile.length()
		}
		return w.domain[axis]
	}
	var starts, lengths [3]int
	for k, axis := range w.inner {
		lengths[k] = length(axis)
	}
	for i, v := range w.views {
		if starts[i] = v.offset; w.tileAxis != none && v.strides != nil && !v.local {
			starts[i] += tile.from * v.strides[w.tileAxis]
		}
	}
	count := 1
	for _, axis := range w.outer {
		count *= length(axis)
	}
	for point := range count {
		var data [3][]float64
		for i, v := range w.views {
			if v.strides == nil {
				continue
			}
			start, rest := starts[i], point
			for _, axis := range w.outer {
				start, rest = start+rest%length(axis)*v.strides[axis], rest/length(axis)
			}
			data[i] = slots[v.slot][start:]
		}
		do(data, lengths)
	}
}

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

// A move takes entry e from position from[e] of one array to position to[e] of another. A nil list
// stands for the entries' own numbers, counted from the start of the tile.
type move struct {
	to, from []int32
	adds     bool
	// If the entries are sorted by where they go, firstEntry has the first for each position.
	firstEntry []int32
}

func (n *node) newMove() move {
	switch {
	case n.role == gather:
		return move{from: n.list.at}
	case n.kept[n.axis] == none:
		return move{to: n.list.at, adds: true}
	}
	starts := make([]int32, len(n.list.at)+1)
	for k := range starts {
		starts[k] = int32(k)
	}
	unsorted := kernel.CSR{Rows: len(n.list.at), Cols: n.shape[n.axis], Start: starts, Index: n.list.at}
	sorted, _ := unsorted.Transpose()
	m := move{to: starts[:len(n.list.at)], from: sorted.Index, adds: true, firstEntry: sorted.Start}
	for e, k := range m.from {
		m.to[e] = n.list.at[k]
	}
	return m
}

// movement returns the action of a gather or scatter.
func (n *node) movement(dst *buffer) action {
	m, last := n.newMove(), len(n.domain)-1
	views := [3]view{dst.view(n.writtenAt(), len(n.domain)), n.args[0].view(len(n.domain))}
	toStride, fromStride := views[0].strides[n.axis], views[1].strides[n.axis]
	// The walk must not advance an array along the axis if a list says where to go on it.
	if m.from != nil {
		views[1].strides[n.axis] = 0
	}
	if m.to != nil && m.firstEntry == nil {
		views[0].strides[n.axis] = 0
	}
	w := newWalk(n, views, n.axis)
	if n.movesRows() {
		w = newWalk(n, views, n.axis, last)
	}
	tiledAlongList, rows := n.tileAxis == n.axis, n.movesRows()
	all := span{0, n.domain[n.axis]}
	return action{do: func(slots [][]float64, tile span) {
		part := all
		if tiledAlongList {
			part = tile
		}
		m, base := m.within(part)
		w.each(slots, tile, func(data [3][]float64, lengths [3]int) {
			to, from := strided{data[0], toStride, views[0].strides[last]}, strided{data[1], fromStride, views[1].strides[last]}
			if rows {
				m.rows(to, from, base, lengths[1])
			} else {
				m.elements(to, from, base)
			}
		})
	}}
}

// within returns the entries for a part of the axis, and the position at which its destination begins.
func (m move) within(part span) (_ move, base int) {
	if m.firstEntry != nil {
		base, part = part.from, span{int(m.firstEntry[part.from]), int(m.firstEntry[part.to])}
	}
	if m.to != nil {
		m.to = m.to[part.from:part.to]
	}
	if m.from != nil {
		m.from = m.from[part.from:part.to]
	}
	return m, base
}

// strided is an array with a stride from one position to the next, and one along a row.
type strided struct {
	data        []float64
	step, along int
}

func (m move) elements(to, from strided, base int) {
	dst, src := to.data, from.data
	switch {
	case m.to == nil:
		for e, k := range m.from {
			dst[e*to.step] = src[int(k)*from.step]
		}
	case m.from == nil:
		for e, k := range m.to {
			dst[int(k)*to.step] += src[e*from.step]
		}
	default:
		sources := m.from[:len(m.to)]
		for e, k := range m.to {
			dst[(int(k)-base)*to.step] += src[int(sources[e])*from.step]
		}
	}
}

func (m move) rows(to, from strided, base, width int) {
	for e := range max(len(m.to), len(m.from)) {
		i, j := e, e
		if m.to != nil {
			i = int(m.to[e]) - base
		}
		if m.from != nil {
			j = int(m.from[e])
		}
		dst, src := to.data[i*to.step:], from.data[j*from.step:]
		switch contiguous := to.along == 1 && from.along == 1; {
		case contiguous && m.adds:
			kernel.Axpy(dst[:width], 1, src)
		case contiguous:
			copy(dst[:width], src)
		case m.adds:
			for k := range width {
				dst[k*to.along] += src[k*from.along]
			}
		default:
			for k := range width {
				dst[k*to.along] = src[k*from.along]
			}
		}
	}
}
