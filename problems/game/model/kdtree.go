package model

import "slices"

// leafSize is the most points in a leaf. Scanning so few costs about as much as descending further.
const leafSize = 16

// A kdTree sorts points into nested boxes. Unlike gonum's, its cells are numbered and its
// points are stored flat, so that the spanning tree can label cells and skip them whole.
type kdTree struct {
	dim    int
	points []float64 // reordered so that each cell's are consecutive
	index  []int     // the original position of each point
	cells  []cell
	boxes  []float64 // each cell's lower corner, then its upper one
}

// A cell holds the points lo ≤ i < hi. Its two children, if any, are consecutive.
type cell struct{ lo, hi, children int }

func (c cell) leaf() bool { return c.children == 0 }

func newKDTree(points []float64, dim int) *kdTree {
	n := len(points) / dim
	t := &kdTree{dim: dim, points: slices.Clone(points), index: make([]int, n)}
	for i := range t.index {
		t.index[i] = i
	}
	t.addCell(0, n)
	t.divide(0)
	return t
}

func (t *kdTree) point(i int) []float64 { return t.points[i*t.dim : (i+1)*t.dim] }

func (t *kdTree) box(c int) (lower, upper []float64) {
	corners := t.boxes[2*c*t.dim:]
	return corners[:t.dim], corners[t.dim : 2*t.dim]
}

func (t *kdTree) addCell(lo, hi int) {
	t.cells = append(t.cells, cell{lo: lo, hi: hi})
	t.boxes = append(append(t.boxes, t.point(lo)...), t.point(lo)...)
	lower, upper := t.box(len(t.cells) - 1)
	for i := lo + 1; i < hi; i++ {
		for j, v := range t.point(i) {
			lower[j], upper[j] = min(lower[j], v), max(upper[j], v)
		}
	}
}

// divide cuts cell c across the middle of its longest side, and so on down to the leaves.
func (t *kdTree) divide(c int) {
	lo, hi := t.cells[c].lo, t.cells[c].hi
	if hi-lo <= leafSize {
		return
	}
	lower, upper := t.box(c)
	axis := 0
	for j := range lower {
		if upper[j]-lower[j] > upper[axis]-lower[axis] {
			axis = j
		}
	}
	cut := t.partition(lo, hi, axis, (lower[axis]+upper[axis])/2)
	if cut == lo { // the points coincide
		cut = (lo + hi) / 2
	}
	left := len(t.cells)
	t.cells[c].children = left
	t.addCell(lo, cut)
	t.addCell(cut, hi)
	t.divide(left)
	t.divide(left + 1)
}

// partition moves the points below the threshold to the front, and returns where they end.
func (t *kdTree) partition(lo, hi, axis int, threshold float64) int {
	for i := lo; i < hi; i++ {
		if p, q := t.point(i), t.point(lo); p[axis] < threshold {
			for j := range p {
				p[j], q[j] = q[j], p[j]
			}
			t.index[i], t.index[lo] = t.index[lo], t.index[i]
			lo++
		}
	}
	return lo
}

// squaredDistanceTo returns the squared distance from p to the box of cell c.
func (t *kdTree) squaredDistanceTo(p []float64, c int) float64 {
	lower, upper := t.box(c)
	var sum float64
	for j, v := range p {
		if d := lower[j] - v; d > 0 {
			sum += d * d
		} else if d := v - upper[j]; d > 0 {
			sum += d * d
		}
	}
	return sum
}
