package fuse

import "slices"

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
