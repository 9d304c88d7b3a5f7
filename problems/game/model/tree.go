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
// It uses Borůvka's algorithm: each round adds the shortest edge out of every component, so there
// are at most log₂ N rounds. Those edges are found by nearest-neighbour searches in a k-d tree,
// which skip any cell that lies wholly in the searching point's component. In few dimensions the
// whole takes about O(N log N).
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
	from, to      int
	squaredLength float64
}

// mixed labels a cell whose points lie in more than one component.
const mixed = -1

// boruvka grows a forest by joining every component to its nearest other one.
type boruvka struct {
	*kdTree
	parts      disjointSets
	edges      [][2]int
	component  []int     // of each point
	label      []int     // the component of each cell's points, or mixed
	shortest   []link    // out of each component
	lowerBound []float64 // a lower bound on each point's squared distance to another component
}

func newBoruvka(t *kdTree) *boruvka {
	n := len(t.index)
	return &boruvka{
		kdTree: t, parts: newDisjointSets(n), edges: make([][2]int, 0, n-1), component: make([]int, n),
		label: make([]int, len(t.cells)), shortest: make([]link, n), lowerBound: make([]float64, n),
	}
}

// round at least halves the number of components.
func (b *boruvka) round() {
	for i := range b.component {
		b.component[i], b.shortest[i] = b.parts.root(i), link{squaredLength: math.Inf(1)}
	}
	b.labelCells()
	for i, c := range b.component {
		// Components only grow, so a point's bound from an earlier round still holds.
		if best := &b.shortest[c]; b.lowerBound[i] < best.squaredLength {
			b.search(best, i, 0)
			b.lowerBound[i] = best.squaredLength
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

// labelCells records, for each cell, the one component that holds all its points, if there is one.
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
			if d := chunk.SquaredDistance(p, b.point(j)); d < best.squaredLength {
				*best = link{i, j, d}
			}
		}
		return
	}
	near, far := cell.children, cell.children+1
	toNear, toFar := b.squaredDistanceTo(p, near), b.squaredDistanceTo(p, far)
	if toFar < toNear {
		near, far, toNear, toFar = far, near, toFar, toNear
	}
	if toNear < best.squaredLength {
		b.search(best, i, near)
	}
	if toFar < best.squaredLength {
		b.search(best, i, far)
	}
}
