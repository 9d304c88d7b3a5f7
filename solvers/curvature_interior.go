package solvers

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// flatCurvature is the share of the greatest curvature that a variable has had, below which it has none.
	flatCurvature = 1e-8
	// Inverse iteration finds a curvature near zero at once. A negative one takes
	// longer, since the shift may be a hundred times the one that is needed.
	roughSteps, thoroughSteps = 2, 200
)

// examine tests the inertia of the Newton matrix, with a little curvature taken away and with a little added.
// In the restoration phase it is the curvature of the violation that is tested.
func (ip *interiorPoint) examine() doubt {
	dualShift := roundingShift
	if ip.restoration != nil {
		dualShift = ip.restoration.rho
	}
	if ip.isConvex(-flatCurvature, dualShift) {
		if v := ip.leastCurvedDirection(roughSteps); ip.restoration == nil && ip.fallsAlong(v) {
			return doubt{direction: inSizes(v, ip.units)}
		}
		return doubt{}
	}
	negative := !ip.isConvex(flatCurvature, dualShift)
	ip.system.lastShift = 0
	if ip.system.factorConvexified(ip.at, 0, flatCurvature*max(1, normInf(ip.peakCurvature)), dualShift) != nil {
		return doubt{}
	}
	return doubt{inSizes(ip.leastCurvedDirection(thoroughSteps), ip.units), negative}
}

// isConvex reports whether the Hessian is positive definite along the constraints, once
// each variable has been given a share of the greatest curvature that it has had.
func (ip *interiorPoint) isConvex(share, dualShift float64) bool {
	for {
		ip.system.setDiagonal(ip.at, 0, dualShift)
		for i, peak := range ip.peakCurvature {
			if peak == 0 && share > 0 { // Lacking all curvature is not negative curvature.
				peak = 1
			}
			ip.system.diagonal[i] += share * peak
		}
		convex, singular, _ := ip.system.factor()
		if !singular || dualShift >= dependentShift {
			return convex
		}
		dualShift = dependentShift
	}
}

// leastCurvedDirection runs inverse iteration with the matrix last factored, which keeps to the linearised constraints.
func (ip *interiorPoint) leastCurvedDirection(maxSteps int) []float64 {
	const settled = 1e-6 // the change of the unit vector in one step
	v := randomDirection(newRand(0), len(ip.at.w))
	solution := make([]float64, len(ip.newton))
	for range maxSteps {
		clear(solution)
		ip.system.solve(solution, v, nil)
		next := solution[:len(v)]
		floats.Scale(-1, next)
		if !normalize(next) {
			break
		}
		change := distance2(next, v)
		if copy(v, next); change < settled {
			break
		}
	}
	return v
}

// fallsAlong reports whether the Lagrangian is lower a short way to either side of v, as it is at an inflection.
func (ip *interiorPoint) fallsAlong(v []float64) bool {
	p, q := ip.at, ip.trial
	noise := ip.merit(p).rounding + roundoff*floats.Dot(magnitudes(p.y), ip.constraintTerms)
	return slices.ContainsFunc([]float64{shortEscape, -shortEscape}, func(distance float64) bool {
		if floats.AddScaledTo(q.w, p.w, distance/normInf(v), v); ip.evaluate(q) != nil {
			return false
		}
		change := q.value - p.value + floats.Dot(p.y, q.c) - floats.Dot(p.y, p.c)
		// The slope that the tolerance has left is no part of the curvature.
		ip.lagrangianGradient(ip.stationarity, p)
		for i, unit := range ip.units {
			if unit > 0 {
				change -= ip.stationarity[i] * (q.x[i] - p.x[i]) / unit
			}
		}
		for i := ip.n; i < len(v); i++ {
			change -= ip.stationarity[i] * (q.w[i] - p.w[i])
		}
		return change < -noise
	})
}

// resume begins with so little barrier that it does not undo the move.
func (ip *interiorPoint) resume(x []float64, distance float64) (curvedSearch, error) {
	return beginInteriorPoint(ip.system, ip.judge, x, firstBarrier*distance*distance*distance, firstPush*distance)
}
