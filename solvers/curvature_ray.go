package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A rayTest looks beyond a stationary point. A slope also vanishes where the objective
// falls for ever towards a limit, as a logistic loss does on data that can be separated.
type rayTest struct {
	f           Objective
	set         shape
	constraints *Constraints
	tolerance   float64
}

// follow evaluates the objective at feasible points r.X + t·ray. It reports whether the objective
// still slopes down at the first and has not risen at any, and whether it is lower at the first.
func (test rayTest) follow(r *Result, ray []float64) (endless, lowerAhead bool) {
	if normInf(ray) == 0 {
		return false, false
	}
	x, grad := make([]float64, len(ray)), make([]float64, len(ray))
	rounding := roundoff * math.Abs(r.Value)
	for k, t := range []float64{0.05, 1, 10, 1000} {
		if floats.AddScaledTo(x, r.X, t, ray); !test.isFeasible(x) {
			return false, lowerAhead
		}
		value, err := test.f(grad, x)
		if err != nil || value > r.Value+rounding {
			return false, lowerAhead
		}
		if k == 0 {
			lowerAhead = value < r.Value-rounding
			if level := floats.Dot(grad, ray) >= 0; level {
				return false, lowerAhead
			}
		}
	}
	return true, lowerAhead
}

func (test rayTest) isFeasible(x []float64) bool {
	projected, g := slices.Clone(x), make([]float64, test.constraints.count())
	if test.set.project(projected); !slices.Equal(projected, x) || test.constraints.values(g, x) != nil {
		return false
	}
	for j, v := range g {
		if math.Abs(test.constraints.positivePart(j, v)) > test.tolerance {
			return false
		}
	}
	return true
}

// receding returns the variables that the last step still carried outwards,
// if the objective falls for ever as they go on and the others stay.
func (test rayTest) receding(r *Result, previous []float64) (variables []int) {
	const visibleMove = 1e-4 // relative; a variable that has converged moves far less
	ray, fastest := make([]float64, len(r.X)), 0.0
	for i, v := range r.X {
		if move := (v - previous[i]) / v; move > visibleMove && math.Abs(v) > 1 {
			ray[i], fastest = v-previous[i], max(fastest, move)
			variables = append(variables, i)
		}
	}
	if variables == nil {
		return nil
	}
	floats.Scale(1/fastest, ray)
	if endless, _ := test.follow(r, ray); !endless {
		return nil
	}
	return variables
}
