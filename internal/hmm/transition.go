package hmm

import (
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/lanes"
)

// transition multiplies padded rows by a transition matrix T, whose layout it decides.
type transition interface {
	// size returns the length of a matrix.
	size() int
	// cost estimates the time of the products for one row.
	cost() float64
	// slot returns the place of an edge in T and in Tᵀ.
	slot(edge int) (direct, transposed int)
	// multiply sets dst to src·T, or to src·Tᵀ, for which matrix must be the transposed copy.
	multiply(dst, src, matrix []float64, transposed bool)
	// addOuter adds fromᵀ·to to matrix.
	addOuter(matrix, from, to []float64)
}

// width returns the padded length of a row of beliefs.
func (m *model) width() int { return lanes.Pad(len(m.state)) }

// layouts returns every way to store the model's transitions.
func (m *model) layouts() []transition {
	return []transition{
		denseTransition{m.edges, len(m.state), m.width()},
		newBandedTransition(m.edges, m.width()),
		sparseTransition{m.edges, m.width()},
	}
}

type denseTransition struct {
	edges         []edge
	states, width int
}

func (d denseTransition) size() int { return d.states * d.width }

func (d denseTransition) cost() float64 { return denseEntryCost * float64(d.size()) }

func (d denseTransition) slot(edge int) (direct, transposed int) {
	from, to := int(d.edges[edge].from), int(d.edges[edge].to)
	return from*d.width + to, to*d.width + from
}

func (d denseTransition) padded(x []float64) kernel.Matrix {
	return kernel.RowMajor(x, len(x)/d.width, d.width)
}

func (d denseTransition) unpadded(x []float64) kernel.Matrix {
	m := d.padded(x)
	m.Cols = d.states
	return m
}

func (d denseTransition) multiply(dst, src, matrix []float64, _ bool) {
	kernel.Gemm(d.padded(dst), d.unpadded(src), d.padded(matrix), false)
}

func (d denseTransition) addOuter(matrix, from, to []float64) {
	kernel.Gemm(d.padded(matrix), d.unpadded(from).T(), d.padded(to), true)
}

type sparseTransition struct {
	edges []edge
	width int
}

func (s sparseTransition) size() int { return len(s.edges) }

func (s sparseTransition) cost() float64 { return nodeCost + sparseEntryCost*float64(s.size()) }

func (s sparseTransition) slot(edge int) (direct, transposed int) { return edge, edge }

func (s sparseTransition) multiply(dst, src, matrix []float64, transposed bool) {
	clear(dst)
	for at := 0; at < len(dst); at += s.width {
		out, in := dst[at:], src[at:]
		for k, e := range s.edges {
			if transposed {
				e.from, e.to = e.to, e.from
			}
			out[e.to] += in[e.from] * matrix[k]
		}
	}
}

func (s sparseTransition) addOuter(matrix, from, to []float64) {
	for at := 0; at < len(from); at += s.width {
		a, b := from[at:], to[at:]
		for k, e := range s.edges {
			matrix[k] += a[e.from] * b[e.to]
		}
	}
}
