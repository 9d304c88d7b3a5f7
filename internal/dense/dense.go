// Package dense factorises dense matrices and solves with the factors.
//
// The factorisations are the recursive forms of LAPACK's (Gustavson, 1997; Toledo, 1997): each halves
// its matrix, so that nearly all the work is matrix products, which [kernel.Gemm] does on all cores.
// Work is cut by size alone, and results do not depend on the number of threads. Small Cholesky
// blocks, eigenproblems and singular values go to gonum's LAPACK.
//
// Matrices are square and row-major unless a function says otherwise.
package dense

import "github.com/gradus-go/gradus/internal/kernel"

// Epsilon is the distance from 1 to the next float64.
const Epsilon = 0x1p-52

type matrix = kernel.Matrix

// A Workspace holds scratch memory between calls. Its zero value is ready, for one goroutine at a time.
type Workspace struct {
	negated, transposed, terms []float64
}

// grown returns size elements of a buffer, which it replaces if that is too short.
func grown(buffer *[]float64, size int) []float64 {
	if len(*buffer) < size {
		*buffer = kernel.Aligned(size)
	}
	return (*buffer)[:size]
}

// block returns the view of m that has its corner at (i, j). It must not be empty.
func block(m matrix, i, j, rows, cols int) matrix {
	m.Data, m.Rows, m.Cols = m.Data[i*m.RowStride+j*m.ColStride:], rows, cols
	return m
}

// quarters cuts a square matrix near its middle, at a whole number of vectors where it can.
func quarters(m matrix) (m11, m12, m21, m22 matrix) {
	h := half(m.Rows)
	rest := m.Rows - h
	return block(m, 0, 0, h, h), block(m, 0, h, h, rest), block(m, h, 0, rest, h), block(m, h, h, rest, rest)
}

func half(n int) int {
	const vector = 8
	if n <= vector {
		return n / 2
	}
	return (n/2 + vector - 1) / vector * vector
}

// row returns a row of a matrix whose rows are contiguous.
func row(m matrix, i int) []float64 { return m.Data[i*m.RowStride:][:m.Cols] }

func at(m matrix, i, j int) float64 { return m.Data[i*m.RowStride+j*m.ColStride] }

// assign copies src, which may be any view, to dst. It takes a strip of columns at a time, so that
// the rows of a transposed src stay in the cache.
func assign(dst, src matrix) {
	const strip = 16
	if src.ColStride == 1 {
		for i := range dst.Rows {
			copy(row(dst, i), row(src, i))
		}
		return
	}
	for first := 0; first < dst.Cols; first += strip {
		for i := range dst.Rows {
			out, k := row(dst, i)[first:min(first+strip, dst.Cols)], i*src.RowStride+first*src.ColStride
			for j := range out {
				out[j] = src.Data[k]
				k += src.ColStride
			}
		}
	}
}

// A product is shared among threads in bands of bandWidth rows or columns, once it has so many
// multiplications that waking a thread pays.
const bandWidth, minParallelWork = 96, 1 << 19

// multiply is kernel.Gemm on all cores.
func multiply(dst, a, b matrix, accumulate bool) {
	longer := max(dst.Rows, dst.Cols)
	if longer <= bandWidth || dst.Rows*dst.Cols*a.Cols < minParallelWork {
		kernel.Gemm(dst, a, b, accumulate)
		return
	}
	bands := 2 * ((longer + 2*bandWidth - 1) / (2 * bandWidth)) // an even number balances two cores
	width := half(2 * ((longer + bands - 1) / bands))
	kernel.Parallel((longer+width-1)/width, func(_, band int) {
		first := band * width
		count := min(width, longer-first)
		if dst.Rows == longer {
			kernel.Gemm(block(dst, first, 0, count, dst.Cols), block(a, first, 0, count, a.Cols), b, accumulate)
		} else {
			kernel.Gemm(block(dst, 0, first, dst.Rows, count), a, block(b, 0, first, b.Rows, count), accumulate)
		}
	})
}

// subtractProduct sets dst to dst − a·b. Gemm only adds, so the smaller factor is negated.
func (w *Workspace) subtractProduct(dst, a, b matrix) {
	smaller := &a
	if b.Cols <= a.Rows {
		smaller = &b
	}
	negated := kernel.RowMajor(grown(&w.negated, smaller.Rows*smaller.Cols), smaller.Rows, smaller.Cols)
	assign(negated, *smaller)
	kernel.Map(kernel.Neg, negated.Data, negated.Data, nil, nil)
	*smaller = negated
	multiply(dst, a, b, true)
}

// subtractLower is subtractProduct where only the lower triangle of dst matters. It may spoil the rest.
func (w *Workspace) subtractLower(dst, a, b matrix) {
	if dst.Rows <= bandWidth {
		w.subtractProduct(dst, a, b)
		return
	}
	d11, _, d21, d22 := quarters(dst)
	h, rest := d11.Rows, d22.Rows
	a1, a2 := block(a, 0, 0, h, a.Cols), block(a, h, 0, rest, a.Cols)
	b1, b2 := block(b, 0, 0, b.Rows, h), block(b, 0, h, b.Rows, rest)
	w.subtractLower(d11, a1, b1)
	w.subtractProduct(d21, a2, b1)
	w.subtractLower(d22, a2, b2)
}

func divide(x []float64, by []float64) { kernel.Map(kernel.Div, x, x, by[:1], nil) }
