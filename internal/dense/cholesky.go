package dense

import (
	"errors"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/gradus-go/gradus/internal/kernel"
)

// ErrIndefinite reports a matrix that has no Cholesky factor.
var ErrIndefinite = errors.New("the matrix is not positive definite")

// choleskyBlock is the order up to which LAPACK's unblocked factorisation is the faster.
const choleskyBlock = 16

// Cholesky replaces a symmetric matrix, of which it reads the lower triangle, by the lower triangular
// L with L·Lᵀ = a.
func (w *Workspace) Cholesky(a []float64, n int) error {
	m := kernel.RowMajor(a, n, n)
	if !w.cholesky(m) {
		return ErrIndefinite
	}
	clearUpper(m)
	return CheckCholesky(a, n)
}

func (w *Workspace) cholesky(a matrix) (ok bool) {
	if a.Rows <= choleskyBlock {
		return gonum.Implementation{}.Dpotf2(blas.Lower, a.Rows, a.Data, max(1, a.RowStride))
	}
	a11, _, a21, a22 := quarters(a)
	if !w.cholesky(a11) {
		return false
	}
	w.solveRight(a21, a11.T(), Triangle{})
	w.subtractLower(a22, a21, a21.T())
	return w.cholesky(a22)
}

// CheckCholesky refuses a factor with a pivot Lₖₖ² that is lost in the rounding of aₖₖ = Σⱼ Lₖⱼ².
func CheckCholesky(l []float64, n int) error {
	for k := range n {
		r := l[k*n:][:k+1]
		if pivot := r[k] * r[k]; pivot == 0 || pivot < roundoff(n)*kernel.Dot(r, r) {
			return ErrIndefinite
		}
	}
	return nil
}

// CholeskyAdjoint replaces g, the cotangent of the factor l, by that of the lower triangle of l·lᵀ.
// It takes the steps of the factorisation in reverse (Murray, 2016), in a fifth of the work of the
// closed formula.
func (w *Workspace) CholeskyAdjoint(g, l []float64, n int) {
	if n == 0 {
		return
	}
	m := kernel.RowMajor(g, n, n)
	w.choleskyAdjoint(m, kernel.RowMajor(l, n, n))
	clearUpper(m)
	for k := range n {
		g[k*n+k] /= 2
	}
}

// choleskyAdjoint leaves in g the symmetric S for which the differential is ½·tr(S·dA).
func (w *Workspace) choleskyAdjoint(g, l matrix) {
	if l.Rows == 1 {
		g.Data[0] /= l.Data[0]
		return
	}
	g11, g12, g21, g22 := quarters(g)
	l11, _, l21, l22 := quarters(l)
	w.choleskyAdjoint(g22, l22)
	w.subtractProduct(g21, g22, l21)
	w.solveRight(g21, l11, Triangle{Lower: true})
	assign(g12, g21.T())
	w.subtractLower(g11, g12, l21)
	w.choleskyAdjoint(g11, l11)
}

func clearUpper(m matrix) {
	for i := range m.Rows {
		clear(row(m, i)[i+1:])
	}
}
