package outside

import (
	"math"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/graph/optest"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

type cosh struct{}

func (cosh) String() string                                { return "Cosh" }
func (cosh) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (cosh) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		for i, x := range args[0] {
			dst[i] = math.Cosh(x)
		}
		return nil
	}
}

func (cosh) VJP(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{ops.Mul(g, ops.Mul(y, ops.Tanh(args[0])))}
}

func TestSolve(t *testing.T) {
	optest.TestVJP(t, cosh{}, graph.Const([]float64{-1, 0.5}))

	x := graph.Var("x", 2)
	f, err := graph.Objective(ops.Sum(graph.Apply(cosh{}, ops.Sub(x, graph.Const([]float64{3, -1})))), x)
	if err != nil {
		t.Fatal(err)
	}
	gradcheck.Test(t, f, func(grad, x []float64) {
		grad[0], grad[1] = math.Sinh(x[0]-3), math.Sinh(x[1]+1)
	}, []float64{1, 1}, nil)

	best, err := solvers.Minimize(t.Context(), f, []float64{1, 1}, &solvers.Settings{Set: solvers.NonNegative})
	if err != nil || math.Abs(best.X[0]-3) > 1e-8 || best.X[1] != 0 {
		t.Errorf("got %v, %v; want (3, 0)", best, err)
	}
}
