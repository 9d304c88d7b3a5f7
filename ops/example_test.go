package ops_test

import (
	"context"
	"fmt"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

// This finds the payment that makes an agent choose its second action three times in four.
func ExampleSoftBellman() {
	stay, _ := ops.NewSparse(2, 1, []ops.Entry{{Row: 0, Value: 1}, {Row: 1, Value: 1}})
	x := graph.Var("x", 1)
	q := ops.SoftBellman(stay, ops.Stack(1, graph.Const([]float64{1}), x), 0.9, 1)
	loss := ops.Sum(ops.Square(ops.Sub(ops.Softmax(q, 1), graph.Const([]float64{0.25, 0.75}))))

	f, err := graph.Objective(loss, x)
	if err != nil {
		panic(err)
	}
	best, err := solvers.Minimize(context.Background(), f, []float64{0}, &solvers.Settings{Set: solvers.NonNegative})
	fmt.Printf("%.4f %v\n", best.X, err) // 1 + ln 3

	forgotten := func(grad, _ []float64) { grad[0] = 0 }
	fmt.Println(gradcheck.Check(f, forgotten, []float64{0}, nil).Verdict)
	// Output:
	// [2.0986] <nil>
	// fail
}

func ExampleFixedPoint() {
	a := graph.Var("a")
	root := ops.FixedPoint(func(z *graph.Expr) *graph.Expr { // Heron's method for √a
		return ops.Scale(ops.Add(z, ops.Div(a, z)), 0.5)
	}, graph.Scalar(1), nil)

	f, _ := graph.Objective(root, a)
	grad := make([]float64, 1)
	value, err := f(grad, []float64{4})
	fmt.Println(value, grad, err)
	// Output: 2 [0.25] <nil>
}

func ExampleScan() {
	_, sums := ops.Scan(func(sum, x *graph.Expr) (next, y *graph.Expr) {
		next = ops.Add(sum, x)
		return next, next
	}, graph.Scalar(0), graph.Const([]float64{1, 2, 3}))
	fmt.Println(sums.Value())
	// Output: [1 3 6] <nil>
}

func ExampleOperatorProduct() {
	alternating := ops.HMM{
		Transitions: graph.Const([]float64{0, 1, 1, 0}, 2, 2),
		Emissions:   graph.Const([]float64{0.9, 0.1, 0.2, 0.8}, 2, 2),
		Initial:     graph.Const([]float64{1, 0}),
	}
	p, err := ops.Exp(ops.OperatorProduct(alternating, graph.Const([]float64{0, 1, 1, -1}, 2, 2))).Value()
	fmt.Printf("%.2f %v\n", p, err)
	// Output: [0.72 0.10] <nil>
}
