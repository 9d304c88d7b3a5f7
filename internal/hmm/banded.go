package hmm

import "github.com/gradus-go/gradus/internal/kernel"

// bandedTransition stores T by diagonals, so that products with the matrix of a grid
// or a chain run on vector instructions.
type bandedTransition struct {
	edges         []edge
	width, length int
	diagonals     []diagonal
	byOffset      []int32 // for each to − from + width: one more than the place in diagonals
}

// diagonal holds T(from, from+offset) for first ≤ from < last, from the element at onward.
type diagonal struct{ offset, first, last, at int }

func newBandedTransition(edges []edge, width int) *bandedTransition {
	b := &bandedTransition{edges: edges, width: width, byOffset: make([]int32, 2*width)}
	for _, e := range edges {
		if offset := int(e.to - e.from); b.byOffset[offset+width] == 0 {
			b.diagonals = append(b.diagonals, diagonal{offset: offset, first: int(e.from)})
			b.byOffset[offset+width] = int32(len(b.diagonals))
		}
		b.diagonalOf(e).last = int(e.from) + 1
	}
	for k, d := range b.diagonals {
		b.diagonals[k].at = b.length
		b.length += d.last - d.first
	}
	return b
}

func (b *bandedTransition) diagonalOf(e edge) *diagonal {
	return &b.diagonals[b.byOffset[int(e.to-e.from)+b.width]-1]
}

func (d diagonal) from(row []float64) []float64 { return row[d.first:d.last] }

func (d diagonal) to(row []float64) []float64 { return row[d.first+d.offset : d.last+d.offset] }

func (d diagonal) of(matrix []float64) []float64 { return matrix[d.at:][:d.last-d.first] }

func (b *bandedTransition) size() int { return b.length }

func (b *bandedTransition) cost() float64 {
	return diagonalCost*float64(len(b.diagonals)) + bandEntryCost*float64(b.length)
}

func (b *bandedTransition) slot(edge int) (direct, transposed int) {
	d := b.diagonalOf(b.edges[edge])
	at := d.at + int(b.edges[edge].from) - d.first
	return at, at
}

func (b *bandedTransition) multiply(dst, src, matrix []float64, transposed bool) {
	for at := 0; at < len(dst); at += b.width {
		out, in := dst[at:][:b.width], src[at:]
		clear(out)
		for _, d := range b.diagonals {
			if transposed {
				kernel.MulAdd(d.from(out), 1, d.to(in), d.of(matrix))
			} else {
				kernel.MulAdd(d.to(out), 1, d.from(in), d.of(matrix))
			}
		}
	}
}

func (b *bandedTransition) addOuter(matrix, from, to []float64) {
	for at := 0; at < len(from); at += b.width {
		for _, d := range b.diagonals {
			kernel.MulAdd(d.of(matrix), 1, d.from(from[at:]), d.to(to[at:]))
		}
	}
}
