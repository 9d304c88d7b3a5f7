package graph_test

import (
	"fmt"
	"math"
	"os"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func ExampleObjective() {
	x := graph.Var("x", 3)
	p := ops.Softmax(x, 0)
	entropy, err := graph.Objective(ops.Neg(ops.Sum(ops.XLogY(p, p))), x)
	if err != nil {
		panic(err)
	}
	grad := make([]float64, 3)
	value, err := entropy(grad, []float64{1, 2, 3})
	fmt.Printf("%.8f %.8f %v\n", value, grad, err)
	// Output: 0.83239558 [0.14181709 0.14077036 -0.28258745] <nil>
}

func ExampleCompile() {
	x, v := graph.Var("x", 2), graph.Var("v", 2)
	y := ops.Sum(ops.Pow(x, graph.Scalar(3)))
	p, err := graph.Compile([]*graph.Expr{x, v}, []*graph.Expr{graph.Grad(y, x)[0], graph.HVP(y, x, v)})
	if err != nil {
		panic(err)
	}
	fmt.Println(p.Run([]float64{1, 2}, []float64{1, 1}))
	// Output: [[3 12] [6 12]] <nil>
}

// erf is the error function, as an op.
type erf struct{}

func (erf) String() string                                { return "Erf" }
func (erf) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (erf) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		for i, x := range args[0] {
			dst[i] = math.Erf(x)
		}
		return nil
	}
}

// VJP is written with other ops, so erf has derivatives of all orders.
func (erf) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{ops.Mul(g, ops.Scale(ops.Exp(ops.Neg(ops.Square(args[0]))), 2/math.SqrtPi))}
}

func ExampleOp() {
	x := graph.Var("x")
	f, err := graph.Objective(graph.Apply(erf{}, x), x)
	if err != nil {
		panic(err)
	}
	grad := make([]float64, 1)
	value, _ := f(grad, []float64{1})
	fmt.Printf("%.6f %.6f\n", value, grad[0])
	// Output: 0.842701 0.415107
}

func ExampleProgram_WriteDOT() {
	x := graph.Var("x", 2)
	p, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{ops.Exp(x)})
	if err == nil {
		err = p.WriteDOT(os.Stdout)
	}
	fmt.Println(err)
	// Output:
	// digraph program {
	// 	n0 [label="x\n(2)", shape=box];
	// 	n1 [label="Exp\n(2)", shape=ellipse];
	// 	n0 -> n1;
	// 	n1 [peripheries=2];
	// }
	// <nil>
}
