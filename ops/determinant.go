package ops

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/dense"
)

// Det returns the determinant of each matrix. Its gradient, the matrix of cofactors, is found at
// singular matrices too. Above order 4, a second derivative at a singular matrix is an error.
func Det(a *graph.Expr) *graph.Expr {
	if bad := checkSquare("Det", a); bad != nil {
		return bad
	}
	factors := factorLU(a)
	if bad := failed(factors); bad != nil {
		return bad
	}
	det := Mul(exchangeSign(factors), Prod(mainDiagonal(factors), -1))
	return graph.Apply(matrixRule{"Det", pullBackDet}, det, a, factors)
}

func pullBackDet(g, det *graph.Expr, args []*graph.Expr) []*graph.Expr {
	a, factors := args[0], args[1]
	if isTiny(a) {
		return []*graph.Expr{times(perMatrix(g), tinyCofactors(a))}
	}
	c := graph.Apply(matrixRule{"Det", pullBackCofactors}, graph.Apply(cofactors{}, a, factors, det), a)
	return []*graph.Expr{times(perMatrix(g), c)}
}

// pullBackCofactors differentiates c = det a·a⁻ᵀ: ā = (⟨g, c⟩ − c·gᵀ)·a⁻ᵀ.
func pullBackCofactors(g, c *graph.Expr, args []*graph.Expr) []*graph.Expr {
	a := args[0]
	inner := Mul(perMatrix(Sum(Mul(g, c), -2, -1)), identityMatrix(columnsOf(a.Shape())))
	return []*graph.Expr{adjoint(Solve(a, Sub(inner, MatMul(g, adjoint(c)))))}
}

// SlogDet returns the sign of each determinant and the logarithm of its magnitude, which stays in
// range where the determinant does not. A pivot of zero gives 0 and −∞, and the derivative at a
// singular matrix is an error.
func SlogDet(a *graph.Expr) (signs, logAbs *graph.Expr) {
	if bad := checkSquare("SlogDet", a); bad != nil {
		return bad, bad
	}
	factors := factorLU(a)
	if bad := failed(factors); bad != nil {
		return bad, bad
	}
	pivots := mainDiagonal(factors)
	rule := matrixRule{"SlogDet", func(g, _ *graph.Expr, args []*graph.Expr) []*graph.Expr {
		return []*graph.Expr{times(perMatrix(g), adjoint(Inv(args[0])))}
	}}
	return Mul(exchangeSign(factors), Prod(sign(pivots), -1)), graph.Apply(rule, Sum(Log(Abs(pivots)), -1), a)
}

// exchangeSign returns the determinant of the permutation in LU factors.
func exchangeSign(factors *graph.Expr) *graph.Expr {
	n := columnsOf(factors.Shape())
	return Prod(Where(Equal(Index(factors, -2, n), ascending(n)), graph.Scalar(1), graph.Scalar(-1)), -1)
}

// cofactors takes a matrix, its LU factors and its determinant.
type cofactors struct{ heldConstant }

func (cofactors) String() string                                { return "Det" }
func (cofactors) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (cofactors) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		return w.Cofactors(dst, args[0], args[1], args[2][0], n)
	})
}
