package ops

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/dense"
)

// Expm returns the matrix exponential Σₖ aᵏ/k! of each matrix.
func Expm(a *graph.Expr) *graph.Expr {
	if bad := checkSquare("Expm", a); bad != nil {
		return bad
	}
	return graph.Apply(matrixExponential{}, a)
}

type matrixExponential struct{}

func (matrixExponential) String() string                                { return "Expm" }
func (matrixExponential) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }
func (matrixExponential) TakesBatches()                                 {}

func (matrixExponential) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		w.Expm(dst, args[0], n)
		return nil
	})
}

// VJP is the top right block of the exponential of [aᵀ g; 0 aᵀ] (Mathias, 1996). That block is linear
// in g, which is scaled to at most 1 so that its size does not add squarings.
func (matrixExponential) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	if g.Size() == 0 {
		return allZeros(args)
	}
	a, n := adjoint(args[0]), columnsOf(g.Shape())
	size := perMatrix(Max(Abs(StopGradient(g)), -2, -1))
	size = Maximum(size, graph.Scalar(1))
	blocks := Expm(Concat(-2, Concat(-1, a, Div(g, size)), Concat(-1, zerosLike(a), a)))
	return []*graph.Expr{Mul(size, Slice(Slice(blocks, -2, 0, n), -1, n, 2*n))}
}
