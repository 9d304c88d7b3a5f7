package bench_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gradus-go/gradus/bench"
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// What does autodiff cost against a gradient of ‖x‖² written by hand?
func ExampleRun() {
	autodiff := func() (bench.Func, error) {
		x := graph.Var("x", 3)
		return graph.Objective(ops.Sum(ops.Square(x)), x)
	}
	byHand := func(grad, x []float64) (sum float64, err error) {
		for i, v := range x {
			if sum += v * v; grad != nil {
				grad[i] = 2 * v
			}
		}
		return sum, nil
	}
	report, err := bench.Run(context.Background(), bench.Problem{
		X: []float64{1, 2, 2},
		Routes: []bench.Route{
			{Name: "autodiff", Setup: autodiff},
			{Name: "hand", Setup: func() (bench.Func, error) { return byHand, nil }},
		},
	}, &bench.Settings{Time: 10 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verification)
	for _, r := range report.Results {
		fmt.Println(r.Name, r.Value, r.GradientNorm) // and it took r.WithGradient.Median seconds
	}
	// Output:
	// autodiff agrees with hand
	// autodiff 9 6
	// hand 9 6
}
