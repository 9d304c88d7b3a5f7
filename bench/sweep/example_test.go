package sweep_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/problems/task"
)

func Example() {
	ctx := context.Background()
	spec := task.Spec{File: "quadratic", Seed: 1}
	t, err := task.Load(spec)
	if err != nil {
		log.Fatal(err)
	}
	checks, err := t.Check(ctx, t.Start(), nil)
	if err != nil {
		log.Fatal(err)
	}
	solution, err := t.Solve(ctx, t.Start(), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(checks.Verdict(), solution.Status)

	plan, err := sweep.NewPlan(spec, sweep.Solve, sweep.Axis{Key: "quadratic.coupling", Values: []string{"0", "1"}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := plan.Run(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, row := range result.Rows {
		fmt.Println(row.Setting, row.Measures["converged"])
	}
	// Output:
	// pass converged
	// map[quadratic.coupling:0] 1
	// map[quadratic.coupling:1] 1
}
