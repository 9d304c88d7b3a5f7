// Package lanes holds the indexed loops of hidden Markov models, over data laid out in vectors
// of eight numbers.
//
// On amd64 they run on AVX-512 or AVX2 when the processor allows, unless the build has the tag
// purego. The vector forms do not check indices: the caller vouches for them.
package lanes

//go:generate go run generate.go -out lanes_amd64.s -stubs stubs_amd64.go -pkg lanes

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

// Graph is a sparse matrix of vectors, in compressed rows.
type Graph struct {
	Start, Index []int32
	Weights      []Vec
}

// Step is one product of a Graph with a sparse column of vectors. For each r in Rows it sets
//
//	Dst[r] = Factors[Factor[r]] · Σₑ Weights[e] · Src[Index[e]],
//
// over the entries e of row r. It leaves the sum of these in Sum, and zeroes Src at Stale.
type Step struct {
	Dst, Src    []Vec
	Rows, Stale []int32
	Factors     []Vec
	Factor      []int32
	Sum         Vec
}

// loops is one implementation of the package.
type loops struct {
	products   func(dst, sums []float64, a, b Rows, width int)
	dots       func(dst []float64, a, b, c Rows, width int)
	accumulate func(dst Rows, scale []float64, a, b Rows, width int)
	forward    func(s *Step, g *Graph, tape []Vec)
	backward   func(s *Step, g *Graph, tape, grad []Vec)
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

// Forward takes the step and copies Dst[Rows[k]] to tape[k].
func (s *Step) Forward(g *Graph, tape []Vec) { best.forward(s, g, tape[:len(s.Rows)]) }

// Backward takes the step and adds tape[k]·Src[Index[e]] to grad[e] for each entry e of row Rows[k].
func (s *Step) Backward(g *Graph, tape, grad []Vec) {
	best.backward(s, g, tape[:len(s.Rows)], grad[:len(g.Weights)])
}
