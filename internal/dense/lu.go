package dense

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/kernel"
)

// ErrSingular reports a matrix that has no inverse, to working precision.
var ErrSingular = errors.New("the matrix is singular")

// panelWidth is the number of columns that are eliminated one at a time.
const panelWidth = 16

// LU factorises P·A = L·U with partial pivoting. The factors have n + 1 rows. On entry the first n
// hold A; on return they hold U and, below the diagonal, L, whose own diagonal is ones. The last row
// lists the row that was exchanged with each. A singular matrix has factors too.
func (w *Workspace) LU(factors []float64, n int) {
	if n > 0 {
		w.eliminate(kernel.RowMajor(factors, n, n), factors[n*n:], 0, n)
	}
}

// eliminate factorises count columns of a, from the diagonal element first downwards.
func (w *Workspace) eliminate(a matrix, exchanges []float64, first, count int) {
	if count <= panelWidth {
		w.eliminatePanel(a, exchanges, first, count)
		return
	}
	left := half(count)
	middle, right := first+left, count-left
	w.eliminate(a, exchanges, first, left)
	u12, below := block(a, first, middle, left, right), a.Rows-middle
	w.SolveTriangular(block(a, first, first, left, left), Triangle{Lower: true, Unit: true}, u12)
	w.subtractProduct(block(a, middle, middle, below, right), block(a, middle, first, below, left), u12)
	w.eliminate(a, exchanges, middle, right)
}

// eliminatePanel is Gaussian elimination, on a transposed copy in which the columns are contiguous.
func (w *Workspace) eliminatePanel(a matrix, exchanges []float64, first, count int) {
	panel := block(a, first, first, a.Rows-first, count)
	columns := kernel.RowMajor(grown(&w.transposed, count*panel.Rows), count, panel.Rows)
	assign(columns, panel.T())
	for k := range count {
		column := row(columns, k)
		pivot := k + largest(column[k:])
		exchanges[first+k] = float64(first + pivot)
		exchangeRows(a, first+k, first+pivot)
		for j := range count {
			c := row(columns, j)
			c[k], c[pivot] = c[pivot], c[k]
		}
		if column[k] != 0 {
			divide(column[k+1:], column[k:])
		}
		for j := k + 1; j < count; j++ {
			c := row(columns, j)
			kernel.Axpy(c[k+1:], -c[k], column[k+1:])
		}
	}
	assign(panel, columns.T())
}

// largest returns the position of the first element of the greatest magnitude.
func largest(x []float64) (position int) {
	most := 0.0
	for i, v := range x {
		if v = math.Abs(v); v > most {
			position, most = i, v
		}
	}
	return position
}

func exchangeRows(m matrix, i, j int) {
	if i != j {
		x, y := row(m, i), row(m, j)
		for k := range x {
			x[k], y[k] = y[k], x[k]
		}
	}
}

// roundoff bounds the relative error that elimination leaves in a sum of n terms.
func roundoff(n int) float64 { return 4 * float64(n) * Epsilon }

// CheckLU refuses factors with a pivot Uₖₖ that is zero, or lost in the rounding of the terms
// Σⱼ |Lₖⱼ·Uⱼₖ| that were subtracted to make it. A matrix that is only badly scaled passes.
func CheckLU(factors []float64, n int) error {
	for k := range n {
		terms := 0.0
		for j, l := range factors[k*n:][:k] {
			terms += math.Abs(l * factors[j*n+k])
		}
		if pivot := math.Abs(factors[k*n+k]); pivot == 0 || pivot < roundoff(n)*terms {
			return ErrSingular
		}
	}
	return nil
}

// SolveLU replaces b by A⁻¹·b, or by A⁻ᵀ·b, from the factors of A.
func (w *Workspace) SolveLU(factors []float64, transposed bool, b matrix) {
	n := b.Rows
	lu, exchanges := kernel.RowMajor(factors, n, n), factors[n*n:]
	if transposed {
		w.SolveTriangular(lu.T(), Triangle{Lower: true}, b)
		w.SolveTriangular(lu.T(), Triangle{Unit: true}, b)
		for k := n - 1; k >= 0; k-- {
			exchangeRows(b, k, int(exchanges[k]))
		}
		return
	}
	for k := range n {
		exchangeRows(b, k, int(exchanges[k]))
	}
	w.SolveTriangular(lu, Triangle{Lower: true, Unit: true}, b)
	w.SolveTriangular(lu, Triangle{}, b)
}

// Cofactors sets dst to the gradient of the determinant at a, whose factors and determinant are given.
//
// That is det·A⁻ᵀ, which is accurate however near to singular A is (Stewart, 1998). Where it is 0·∞ or
// out of range, A = U·Σ·Vᵀ gives det U·det V·U·diag(Π_{j≠i} σⱼ)·Vᵀ.
func (w *Workspace) Cofactors(dst, a, factors []float64, det float64, n int) error {
	const smallestNormal = 0x1p-1022
	clear(dst)
	for k := range n {
		dst[k*n+k] = det
	}
	w.SolveLU(factors, true, kernel.RowMajor(dst, n, n))
	if inRange := kernel.Finite(dst) && math.Abs(det) >= smallestNormal; inRange || !kernel.Finite(a) {
		return nil
	}
	var svd mat.SVD
	if !svd.Factorize(mat.NewDense(n, n, a), mat.SVDFull) {
		return errors.New("the singular values did not converge")
	}
	var u, v mat.Dense
	svd.UTo(&u)
	svd.VTo(&v)
	sign, values := math.Copysign(1, mat.Det(&u)*mat.Det(&v)), svd.Values(nil)
	for i := range n {
		logProduct := 0.0
		for j, value := range values {
			if j != i {
				logProduct += math.Log(value)
			}
		}
		for k := range n {
			u.Set(k, i, u.At(k, i)*sign*math.Exp(logProduct))
		}
	}
	mat.NewDense(n, n, dst).Mul(&u, v.T())
	return nil
}
