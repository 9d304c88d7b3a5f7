package solvers_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gradus-go/gradus/solvers"
)

// This program minimises x₀ + x₁ on the circle x₀² + x₁² = 2, by the interior-point method.
func ExampleDerivatives() {
	f := func(grad, x []float64) (float64, error) {
		if grad != nil {
			grad[0], grad[1] = 1, 1
		}
		return x[0] + x[1], nil
	}
	circle := &solvers.Constraints{Count: 1, Equalities: 1, Values: func(dst, x []float64) error {
		dst[0] = x[0]*x[0] + x[1]*x[1] - 2
		return nil
	}}
	derivatives := &solvers.Derivatives{
		JacobianRows: []int{0, 0}, JacobianCols: []int{0, 1},
		Jacobian: func(dst, x []float64) error {
			dst[0], dst[1] = 2*x[0], 2*x[1]
			return nil
		},
		HessianRows: []int{0, 1}, HessianCols: []int{0, 1},
		Hessian: func(dst, _ []float64, _ float64, lambda []float64) error {
			dst[0], dst[1] = 2*lambda[0], 2*lambda[0]
			return nil
		},
	}
	// The start is the maximum, at which the first-order conditions hold too.
	best, err := solvers.Minimize(context.Background(), f, []float64{1, 1}, &solvers.Settings{Constraints: circle, Derivatives: derivatives})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v at %.4f, with the multiplier %.4f\n", best.Status, best.X, best.Multipliers[0])
	// Output: converged at [-1.0000 -1.0000], with the multiplier 0.5000
}
