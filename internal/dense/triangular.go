package dense

import "github.com/gradus-go/gradus/internal/kernel"

// A Triangle says which part of a matrix a solve reads.
type Triangle struct {
	Lower bool
	Unit  bool // the diagonal is taken to be ones
}

// substitutionSize is the order up to which a triangle is solved row by row.
const substitutionSize = 8

// SolveTriangular replaces b by T⁻¹·b, where T is a triangle of t, which may be any view.
func (w *Workspace) SolveTriangular(t matrix, part Triangle, b matrix) {
	if b.Cols == 0 {
		return
	}
	if t.Rows <= substitutionSize {
		substitute(t, part, b)
		return
	}
	t11, t12, t21, t22 := quarters(t)
	b1, b2 := block(b, 0, 0, t11.Rows, b.Cols), block(b, t11.Rows, 0, t22.Rows, b.Cols)
	if !part.Lower { // the same steps, from the bottom up
		t11, t21, t22, b1, b2 = t22, t12, t11, b2, b1
	}
	w.SolveTriangular(t11, part, b1)
	w.subtractProduct(b2, t21, b1)
	w.SolveTriangular(t22, part, b2)
}

func substitute(t matrix, part Triangle, b matrix) {
	for step := range t.Rows {
		i, from, to := step, 0, step
		if !part.Lower {
			i, from, to = t.Rows-1-step, t.Rows-step, t.Rows
		}
		x := row(b, i)
		for j := from; j < to; j++ {
			kernel.Axpy(x, -at(t, i, j), row(b, j))
		}
		if !part.Unit {
			divide(x, t.Data[i*(t.RowStride+t.ColStride):])
		}
	}
}

// solveRight replaces b by b·T⁻¹, which is the transpose of T⁻ᵀ·bᵀ.
func (w *Workspace) solveRight(b, t matrix, part Triangle) {
	turned := kernel.RowMajor(grown(&w.transposed, b.Rows*b.Cols), b.Cols, b.Rows)
	assign(turned, b.T())
	part.Lower = !part.Lower
	w.SolveTriangular(t.T(), part, turned)
	assign(b, turned.T())
}
