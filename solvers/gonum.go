package solvers

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/optimize"
)

// GonumProblem converts f for gonum's optimize.Minimize. Where f fails, the
// value or gradient is NaN, and the problem's Status ends the solve with f's
// error. The problem must not be evaluated concurrently.
func GonumProblem(f Objective) optimize.Problem {
	var failure error
	if f == nil {
		f = func(_, _ []float64) (float64, error) { return 0, errors.New("solvers: the objective is nil") }
	}
	evaluate := func(grad, x []float64) (value float64) {
		clear(grad)
		if value, failure = f(grad, x); failure != nil {
			fill(grad, math.NaN())
			return math.NaN()
		}
		return value
	}
	return optimize.Problem{
		Func: func(x []float64) float64 { return evaluate(nil, x) },
		Grad: func(grad, x []float64) { evaluate(grad, x) },
		Status: func() (optimize.Status, error) {
			err := failure
			if failure = nil; err != nil {
				return optimize.Failure, err
			}
			return optimize.NotTerminated, nil
		},
	}
}
