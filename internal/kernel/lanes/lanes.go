// Package lanes holds the indexed loops of hidden Markov models, over data laid out in vectors
// of up to eight numbers.
//
// On amd64 they run on AVX-512 or AVX2 when the processor allows, unless the build has the tag
// purego. The vector forms do not check indices: the caller vouches for them.
package lanes

import "math/bits"

//go:generate go run -tags purego generate.go -out lanes_amd64.s -stubs stubs_amd64.go -pkg lanes

// Width is the number of lanes in a Vec.
const Width = 8

// Vec holds one number for each lane.
type Vec [Width]float64

// Pad rounds n up to a whole number of vectors.
func Pad(n int) int { return (n + Width - 1) / Width * Width }

// Rows picks rows of a matrix: its row k is row Index[k] of Data.
// The matrix's width, which is given beside it, is a positive multiple of Width.
type Rows struct {
	Data  []float64
	Index []int32
}

func (r Rows) row(k, width int) []float64 { return r.Data[int(r.Index[k])*width:][:width] }

// Fit returns the fewest lanes that a Step can have and that hold n numbers, for n ≤ Width.
func Fit(n int) int { return 2 << bits.Len(uint(n-1)/2) }

// Graph is a sparse matrix of vectors, in compressed rows.
type Graph struct {
	Start, Index []int32
	Weights      []float64
}

// Step is one product of a Graph with a sparse column, whose vectors lie on Tape at the offsets
// in Src. Weights and Factors hold vectors too, all of Lanes numbers. For each r in Rows, it writes
//
//	Factors[Factor[r]] · Σₑ Weights[e] · column[Index[e]],
//
// over the entries e of row r, to Tape, one after another from the offset At, and records where
// in Dst[r]. It leaves the sum of these vectors in Sum, and then zeroes Src at Stale.
type Step struct {
	Lanes       int // 2, 4 or 8
	Tape        []float64
	At          int
	Dst, Src    []int32
	Rows, Stale []int32
	Factors     []float64
	Factor      []int32
	Sum         Vec
}

// loops is one implementation of the package.
type loops struct {
	products   func(dst, sums []float64, a, b Rows, width int)
	dots       func(dst []float64, a, b, c Rows, width int)
	accumulate func(dst Rows, scale []float64, a, b Rows, width int)
	forward    [3]func(s *Step, g *Graph) // for 2, 4 and 8 lanes
	backward   [3]func(s *Step, g *Graph, grad []float64)
}

// best is the fastest implementation that this processor runs.
var best = available()[0]

// Products sets row k of dst to a[k]·b[k], and sums[k] to the sum of that row.
func Products(dst, sums []float64, a, b Rows, width int) { best.products(dst, sums, a, b, width) }

// Dots sets dst[k] to the sum of the row a[k]·b[k]·c[k].
func Dots(dst []float64, a, b, c Rows, width int) { best.dots(dst, a, b, c, width) }

// Accumulate adds scale[k]·a[k]·b[k] to row k of dst, for each k in order.
func Accumulate(dst Rows, scale []float64, a, b Rows, width int) {
	best.accumulate(dst, scale, a, b, width)
}

// Forward takes the step.
func (s *Step) Forward(g *Graph) { best.forward[s.Lanes/4](s, g) }

// Backward takes the step, and for each entry e of a row it adds to vector e of grad the product
// of column[Index[e]] and the vector that the row overwrites.
func (s *Step) Backward(g *Graph, grad []float64) {
	best.backward[s.Lanes/4](s, g, grad[:len(g.Weights)])
}
