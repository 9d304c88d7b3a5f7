package solvers

import (
	"cmp"
	"math"
	"slices"
)

// A metric is a diagonal matrix W, near that of the Hessian or of a game's Jacobian. Steps
// along −W⁻¹∇f do not depend on the units of the variables: this is Jacobi's preconditioner.

// badScaling is the ratio of curvatures, that of units 10⁴ apart, beyond which a problem is
// badly scaled. Below it the methods do better in the variables as given, since a
// curvature that is small at one point says little about the next.
const badScaling = 1e8

// ratio returns the largest of the positive entries of v over the smallest, or 1 if there are none.
func ratio(v []float64) float64 {
	least, most := math.Inf(1), 0.0
	for _, w := range v {
		if w > 0 {
			least, most = min(least, w), max(most, w)
		}
	}
	return max(1, most/least)
}

// ownSize returns the size of variable i at the value v, or 1 if it has never left zero.
func (sc *scaling) ownSize(i int, v float64) float64 {
	return cmp.Or(max(math.Abs(v), min(1, sc.extent[i])), 1)
}

// sizesFromOne returns max(1, |x|).
func sizesFromOne(x []float64) []float64 {
	sizes := make([]float64, len(x))
	for i, v := range x {
		sizes[i] = max(1, math.Abs(v))
	}
	return sizes
}

// sizesFarApart reports whether some variable is so large that no one step suits it and the rest.
func sizesFarApart(x []float64) bool { return ratio(sizesFromOne(x)) > math.Sqrt(badScaling) }

// metricIfBadlyScaled returns the metric at x, where the gradient is grad, or nil if
// the variables are alike in scale. Most such problems cost it one evaluation.
func (sc *scaling) metricIfBadlyScaled(gradient vectorFunc, x, grad []float64) []float64 {
	if len(x) == 1 {
		return nil
	}
	sizesAlike := !sizesFarApart(x)
	if sizesAlike && sc.looksWellScaled(gradient, x, grad) {
		return nil
	}
	metric := sc.measureMetric(gradient, x, grad)
	if ratio(metric) < badScaling && sizesAlike {
		return nil
	}
	return metric
}

// looksWellScaled reports whether random moves show all variables to be alike in curvature.
// Among many variables, the terms of one move cancel for some, so it may take a few.
func (sc *scaling) looksWellScaled(gradient vectorFunc, x, grad []float64) bool {
	n, sizes, rng := len(x), sizesFromOne(x), newRand(0)
	near, there, curvatures := make([]float64, n), make([]float64, n), make([]float64, n)
	for range min(maxProbes, 1+n/10) {
		if displace(near, sc.set, x, probeLength, sizes, rng); gradient(there, near) != nil {
			return false
		}
		for i, size := range sizes {
			curvatures[i] = max(curvatures[i], math.Abs(there[i]-grad[i])/probeLength/size, math.Abs(grad[i])/size)
		}
		// A coupled variable shows only the root of its curvature in such a move.
		if equalizeWithinFactors(curvatures, sc.set); ratio(curvatures) < math.Sqrt(badScaling) {
			return true
		}
	}
	return false
}

// measureMetric estimates each |∂G_i/∂x_i| at x, where the gradient G is grad. So that its
// cost is linear, it moves every 31st variable at once, each by a step in its own units.
func (sc *scaling) measureMetric(gradient vectorFunc, x, grad []float64) []float64 {
	const groups = 31 // a prime, so that the neighbours of a variable in a grid are seldom in its group
	metric, sizes := make([]float64, len(x)), make([]float64, len(x))
	for i, v := range x {
		sizes[i] = sc.ownSize(i, v)
	}
	for first := range min(groups, len(x)) {
		var group []int
		for i := first; i < len(x); i += groups {
			group = append(group, i)
		}
		sc.measureGroup(metric, gradient, x, grad, group)
	}
	// A variable in which the function is linear gets the weight with which a step moves it by its size.
	var moveCosts []float64
	for i, size := range sizes {
		if metric[i] == 0 {
			metric[i] = math.Abs(grad[i]) / size
		}
		if metric[i] > 0 {
			moveCosts = append(moveCosts, metric[i]*size*size)
		}
	}
	// One that does not enter the function costs as much to move by its size as the median variable.
	typical := 1.0
	if slices.Sort(moveCosts); len(moveCosts) > 0 {
		typical = moveCosts[(len(moveCosts)-1)/2]
	}
	for i, size := range sizes {
		if metric[i] == 0 {
			metric[i] = typical / size / size
		}
		metric[i] = min(max(metric[i], leastSize), 1/leastSize)
	}
	equalizeWithinFactors(metric, sc.set)
	return metric
}

// measureGroup sets the metric of the given variables from secants. For each it seeks a step
// that changes its entry of the gradient visibly, yet by no more than that entry itself.
// It leaves zero for a variable whose entry no step changes.
func (sc *scaling) measureGroup(metric []float64, gradient vectorFunc, x, grad []float64, group []int) {
	const (
		attempts = 7    // with the factor, enough to span units from 1e-20 to 1e20
		factor   = 1e4  // by which a step grows or shrinks
		visible  = 1e-6 // the least relative change that counts
	)
	move, near, there := make([]float64, len(x)), make([]float64, len(x)), make([]float64, len(x))
	for k, sign := range randomDirection(newRand(0), len(group)) {
		i := group[k]
		move[i] = sign * sc.ownSize(i, x[i]) / factor
	}
	for attempt := 0; attempt < attempts && len(group) > 0; attempt++ {
		advanceInward(near, sc.set, x, move)
		failed := gradient(there, near) != nil
		group = slices.DeleteFunc(group, func(i int) (done bool) {
			moved, change, slope := math.Abs(near[i]-x[i]), math.Abs(there[i]-grad[i]), math.Abs(grad[i])
			if changedVisibly := moved > 0 && change > visible*slope; !failed && changedVisibly {
				metric[i] = change / moved
			}
			blocked := moved < math.Abs(move[i])/factor
			// Only the first step from zero is a blind guess, which may be far too long.
			firstFromZero := sc.extent[i] == 0 && moved < 2/factor
			overshot := firstFromZero && slope > 0 && change > slope
			switch {
			case failed || overshot:
				move[i] /= factor
			case metric[i] == 0 && !blocked:
				move[i] *= factor
			default:
				move[i], done = 0, true
			}
			return done
		})
	}
}

// curvatureAlongGradient returns one curvature for variables that are alike in scale:
// that along the projected gradient. It is zero if it cannot be measured.
func curvatureAlongGradient(gradient vectorFunc, set shape, x, grad []float64) float64 {
	const leastMove = 1e-6 // relative to x; if the set allows less, the other direction is tried
	length, near, there := size(x), make([]float64, len(x)), make([]float64, len(x))
	direction := gradientMap(make([]float64, len(x)), set, x, length/max(normInf(grad), tiny), grad)
	if !normalize(direction) {
		return 0
	}
	for _, h := range []float64{-probeLength, probeLength, -shortProbeLength, shortProbeLength} {
		advance(near, set, x, h*length, direction)
		if moved := distance2(near, x); moved > leastMove*length && gradient(there, near) == nil {
			return distance2(there, grad) / moved
		}
	}
	return 0
}
