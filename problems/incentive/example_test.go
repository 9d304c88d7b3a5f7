package incentive_test

import (
	"context"
	"fmt"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

func ExampleProblem_Solve() {
	s, err := scenario.Load("fire-rescue")
	if err != nil {
		panic(err)
	}
	best, err := s.Incentive.Solve(context.Background(), nil, incentive.Autodiff, &solvers.Settings{Starts: 1})
	fmt.Printf("x = %.4f, J = %.6f, %v\n", best.X[0], best.Value, err)
	// Output: x = 2.7397, J = 0.331442, <nil>
}

// A new objective is a function of the joint table. This one is the chance of a right guess, negated.
func ExampleObjectiveFunc() {
	s, err := scenario.Load("three-types", "observations=1", "cost=null")
	if err != nil {
		panic(err)
	}
	p := s.Incentive
	p.Objective = incentive.ObjectiveFunc(func(o incentive.Outcome) *graph.Expr {
		return ops.Neg(ops.Sum(ops.Max(o.Joint, 0)))
	})
	e, err := p.Evaluate(p.Start(), incentive.Autodiff, 1)
	fmt.Printf("%.3f %v\n", e.Value, err) // 0.5·0.9 + 0.3·0.24
	// Output: -0.522 <nil>
}
