package model

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// SpanningTree returns the edges of a Euclidean minimum spanning tree of the points,
// which have dim coordinates each. Edges are sorted, with the smaller index first.
//
// It is Borůvka's method on a k-d tree, about O(N log N) in few dimensions.
func SpanningTree(points []float64, dim int) ([][2]int, error) {
	if err := checkPoints("points", points, dim); err != nil {
		return nil, err
	}
	b := newBoruvka(newKDTree(points, dim))
	for len(b.edges) < len(b.index)-1 {
		b.round()
	}
	slices.SortFunc(b.edges, func(e, f [2]int) int { return cmp.Or(e[0]-f[0], e[1]-f[1]) })
	return b.edges, nil
}

// A link is a candidate edge between two points of a kdTree, with its squared length.
type link struct {
	from, to int
	length   float64
}

// mixed labels a cell whose points lie in more than one component.
const mixed = -1

// boruvka grows a forest by joining every component to its nearest other one.
type boruvka struct {
	*kdTree
	parts     forest
	edges     [][2]int
	component []int     // of each point
	label     []int     // the component of each cell's points, or mixed
	shortest  []link    // out of each component
	clearance []float64 // a lower bound on each point's squared distance to another component
}

func newBoruvka(t *kdTree) *boruvka {
	n := len(t.index)
	return &boruvka{
		kdTree: t, parts: newForest(n), edges: make([][2]int, 0, n-1), component: make([]int, n),
		label: make([]int, len(t.cells)), shortest: make([]link, n), clearance: make([]float64, n),
	}
}

// round at least halves the number of components.
func (b *boruvka) round() {
	for i := range b.component {
		b.component[i], b.shortest[i] = b.parts.root(i), link{length: math.Inf(1)}
	}
	b.labelCells()
	for i, c := range b.component {
		if best := &b.shortest[c]; b.clearance[i] < best.length {
			b.search(best, i, 0)
			b.clearance[i] = best.length
		}
	}
	for i, c := range b.component {
		// Equal lengths can close a cycle; any one of its links may be dropped.
		if l := b.shortest[c]; i == c && b.parts.join(l.from, l.to) {
			n, m := b.index[l.from], b.index[l.to]
			b.edges = append(b.edges, [2]int{min(n, m), max(n, m)})
		}
	}
}

func (b *boruvka) labelCells() {
	for c, cell := range slices.Backward(b.cells) { // children come after their parents
		labels := b.component[cell.lo:cell.hi]
		if !cell.leaf() {
			labels = b.label[cell.children : cell.children+2]
		}
		b.label[c] = labels[0]
		if slices.Min(labels) != slices.Max(labels) {
			b.label[c] = mixed
		}
	}
}

// search shortens best if cell c holds a point of another component that is nearer to point i.
func (b *boruvka) search(best *link, i, c int) {
	own, p, cell := b.component[i], b.point(i), b.cells[c]
	if b.label[c] == own {
		return
	}
	if cell.leaf() {
		for j := cell.lo; j < cell.hi; j++ {
			if b.component[j] == own {
				continue
			}
			if d := chunk.SquaredDistance(p, b.point(j)); d < best.length {
				*best = link{i, j, d}
			}
		}
		return
	}
	near, far := cell.children, cell.children+1
	toNear, toFar := b.gap(p, near), b.gap(p, far)
	if toFar < toNear {
		near, far, toNear, toFar = far, near, toFar, toNear
	}
	if toNear < best.length {
		b.search(best, i, near)
	}
	if toFar < best.length {
		b.search(best, i, far)
	}
}
