package solvers_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

func ExampleMinimize() {
	f := func(grad, x []float64) (float64, error) {
		a, b := x[0]-2, x[1]+1
		if grad != nil {
			grad[0], grad[1] = 2*a, 2*b
		}
		return a*a + b*b, nil
	}
	best, err := solvers.Minimize(context.Background(), f, []float64{5, 5}, &solvers.Settings{Set: solvers.NonNegative})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v at %.4f, value %.4f\n", best.Status, best.X, best.Value)
	// Output: converged at [2.0000 0.0000], value 1.0000
}

// Two firms sell at the price 10 − x₀ − x₁, and share a capacity of 4.
func ExampleEquilibrium() {
	game := solvers.Game{
		Gradient: func(dst, x []float64) error {
			dst[0], dst[1] = 2*x[0]+x[1]-10, x[0]+2*x[1]-10
			return nil
		},
		Set: solvers.NonNegative,
		Constraints: &solvers.Constraints{
			Count: 1,
			Values: func(dst, x []float64) error {
				dst[0] = x[0] + x[1] - 4
				return nil
			},
			Gradient: func(dst, _, lambda []float64) error {
				dst[0], dst[1] = lambda[0], lambda[0]
				return nil
			},
		},
	}
	ctx := context.Background()
	r, err := solvers.Equilibrium(ctx, game, []float64{0, 0}, nil)
	if err != nil {
		log.Fatal(err)
	}
	firms := make([]solvers.Player, 2)
	for i := range firms {
		firms[i] = solvers.Player{Size: 1, Cost: func(x []float64) (float64, error) { return -x[i] * (10 - x[0] - x[1]), nil }}
	}
	gains, err := solvers.Gains(ctx, game, firms, r.X, 0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("x = %.4f, λ = %.4f, gains = %.4f\n", r.X, r.Multipliers, gains)
	// Output: x = [2.0000 2.0000], λ = [4.0000], gains = [0.0000 0.0000]
}

// heavyBall is gradient descent with momentum.
type heavyBall struct{ step, momentum float64 }

func (m heavyBall) Begin(f solvers.Objective, set solvers.Set, n int) (solvers.Step, error) {
	velocity := make([]float64, n)
	return func(p *solvers.Point) (err error) {
		floats.Scale(m.momentum, velocity)
		floats.AddScaled(velocity, -m.step, p.Grad)
		floats.Add(p.X, velocity)
		if err = set.Project(p.X); err == nil {
			p.Value, err = f(p.Grad, p.X)
		}
		return err
	}, nil
}

func ExampleMethod() {
	f := func(grad, x []float64) (float64, error) {
		if grad != nil {
			grad[0] = 2 * (x[0] - 3)
		}
		return (x[0] - 3) * (x[0] - 3), nil
	}
	best, err := solvers.Minimize(context.Background(), f, []float64{0}, &solvers.Settings{Method: heavyBall{0.1, 0.5}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v at %.4f\n", best.Status, best.X)
	// Output: converged at [3.0000]
}
