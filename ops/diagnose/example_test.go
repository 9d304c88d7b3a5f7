package diagnose_test

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/diagnose"
)

func ExampleCheck() {
	x := graph.Var("x", 3)
	weights := ops.Exp(x)
	total := ops.Sum(weights)
	loss := ops.Sum(ops.Square(ops.Div(weights, total)))

	gradient := func(grad, x []float64) { // forgets that the total depends on x
		total := math.Exp(x[0]) + math.Exp(x[1]) + math.Exp(x[2])
		for i, v := range x {
			grad[i] = 2 * math.Pow(math.Exp(v)/total, 2)
		}
	}
	report := diagnose.Check(loss, []*graph.Expr{x}, gradient, []float64{0.3, -0.2, 0.9}, nil)
	fmt.Println(report.Diagnosis.Kind)
	fmt.Println(report.Summary())
	// Output:
	// held-constant
	// example_test.go:15: your gradient treats the result of Sum as a constant
}
