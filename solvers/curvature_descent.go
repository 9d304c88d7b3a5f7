package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// examine seeks a direction of curvature that is not positive, among the variables that no bound holds. It runs
// conjugate gradients on H·v = b for a random b, which meet such a direction unless H is positive definite
// (Royer, O'Neill and Wright, 2020). Products with H are differences of gradients, in units that balance H.
func (d *descent) examine() doubt {
	const (
		flat       = 1e-6 // share of the greatest curvature, below which a difference cannot tell the sign
		solved     = 1e-6 // share of the residual at which b has shown every direction
		leastSteps = 50   // and a quarter of the descent's steps, so that the test is a small part of the work
	)
	n, rng := len(d.at.X), newRand(0)
	sizes := d.escapeSizes()
	if !onlyBounds(d.settings.Set, n) { // Differences do not show the curvature of the set.
		return doubt{direction: inSizes(randomDirection(rng, n), sizes)}
	}
	units := d.balancedUnits(sizes)
	residual := randomDirection(rng, n)
	for i, unit := range units {
		if unit == 0 {
			residual[i] = 0
		}
	}
	direction, product, move := slices.Clone(residual), make([]float64, n), make([]float64, n)
	first := floats.Dot(residual, residual)
	squared, greatest := first, 0.0
	solution := make([]float64, n) // leans towards the least curvature, as in inverse iteration
	for step := 0; step < leastSteps+d.progress.steps/4 && squared > solved*solved*first; step++ {
		floats.MulTo(move, direction, units)
		err := d.hessianProduct(product, move, sizes)
		floats.Mul(product, units)
		length := norm2(direction)
		curvature := floats.Dot(direction, product) / length / length
		greatest = max(greatest, norm2(product)/length)
		if err != nil || curvature <= flat*greatest {
			floats.Div(move, sizes)
			return doubt{inSizes(move, sizes), err == nil && curvature < -flat*greatest}
		}
		alpha := squared / (curvature * length * length)
		floats.AddScaled(solution, alpha, move)
		floats.AddScaled(residual, -alpha, product)
		previous := squared
		squared = floats.Dot(residual, residual)
		floats.AddScaledTo(direction, residual, squared/previous, direction)
	}
	floats.Div(solution, sizes)
	if leastCurved := inSizes(solution, sizes); leastCurved != nil && d.fallsAlong(leastCurved) {
		return doubt{direction: leastCurved}
	}
	return doubt{}
}

// fallsAlong reports whether the objective is lower a short way to either side, as it is at an inflection.
func (d *descent) fallsAlong(direction []float64) bool {
	x := make([]float64, len(direction))
	return slices.ContainsFunc([]float64{shortEscape, -shortEscape}, func(distance float64) bool {
		advance(x, d.set, d.at.X, distance, direction)
		value, err := d.f(nil, x)
		return err == nil && value < d.at.Value-roundoff*math.Abs(d.at.Value)
	})
}

// escapeSizes returns the sizes of the variables. One that has stayed near zero may have a size by
// chance alone, so it is given 1 unless the problem is badly scaled.
func (d *descent) escapeSizes() []float64 {
	if d.metric == nil {
		return sizesFromOne(d.at.X)
	}
	return slices.Clone(d.scaling.updateSizes(d.at.X, true))
}

// balancedUnits returns units in which the variables are alike in curvature, with zero for those that a bound holds.
func (d *descent) balancedUnits(sizes []float64) []float64 {
	box, units := boxOf(d.settings.Set, len(sizes)), slices.Repeat([]float64{1}, len(sizes))
	for i, x := range d.at.X {
		if d.metric != nil {
			units[i] = 1 / math.Sqrt(d.metric[i])
		}
		atLower, atUpper := x == box.Lower[i], x == box.Upper[i]
		// A slope that is within the tolerance holds nothing.
		slope := d.at.Grad[i]
		if least := d.tolerance * d.scaling.sensitivity[i]; atLower && (atUpper || slope > least) || atUpper && slope < -least {
			units[i] = 0
		}
	}
	return units
}

// hessianProduct sets dst to H·v, by differences. Where v leaves the set, it goes against v instead.
func (d *descent) hessianProduct(dst, v, sizes []float64) error {
	const length = 1e-7 // relative to the sizes: about √epsilon
	x, longest := d.at.X, 0.0
	for i, size := range sizes {
		longest = max(longest, math.Abs(v[i])/size)
	}
	h := length / longest
	ahead, behind, base := make([]float64, len(x)), slices.Clone(x), d.at.Grad
	advance(ahead, d.set, x, h, v)
	for i := range x {
		if ahead[i] == x[i] {
			behind[i] -= h * v[i]
		}
	}
	if d.set.project(behind); !slices.Equal(behind, x) {
		base = make([]float64, len(x))
		if err := d.gradient(base, behind); err != nil {
			return err
		}
	}
	err := d.gradient(dst, ahead)
	floats.Sub(dst, base)
	floats.Scale(1/h, dst)
	return err
}

func (d *descent) resume(x []float64, _ float64) (curvedSearch, error) {
	return newDescent(d.f, x, d.settings, d.scaling)
}

// examine tests the augmented Lagrangian, whose penalty gives positive curvature across the active constraints.
func (l *lagrangian) examine() doubt { return l.round.examine() }

func (l *lagrangian) resume(x []float64, _ float64) (curvedSearch, error) {
	return newLagrangian(l.f, x, l.settings)
}
