package solvers

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A preconditionable method finds its own step lengths, so it can run in any units.
type preconditionable interface {
	// begin is Begin with the length of the first gradient step, or 0 to guess it.
	begin(f Objective, set Set, n int, length float64) (Step, error)
}

// asPreconditionable returns the method if it is one of this package's that searches a line.
// A user's method that embeds one has a Begin of its own, which must not be bypassed.
func asPreconditionable(m Method) preconditionable {
	switch m.(type) {
	case NewtonCG, *NewtonCG:
		return m.(preconditionable)
	case LBFGS, *LBFGS, GradientDescent, *GradientDescent:
		if m.(interface{ searchesLine() bool }).searchesLine() {
			return m.(preconditionable)
		}
	}
	return nil
}

// precondition begins a method in the variables y = x/u, with u ≈ 1/√metric, and returns
// its steps in x. Each variable for which held is true stays where it is in x.
func precondition(m preconditionable, f Objective, set shape, x, metric []float64, held func(i int) bool) (Step, error) {
	units, weight := unitsOf(metric, set)
	var scaledSet Product
	eachFactor(set, 0, len(x), func(s factor, from, to int) {
		block := Block{Size: to - from}
		if block.Set, _ = s.(Set); isBox(s) {
			box := Box{make([]float64, block.Size), make([]float64, block.Size)}
			for i := from; i < to; i++ {
				lower, upper := s.bounds(i - from)
				if held(i) {
					lower, upper = x[i], x[i]
				}
				box.Lower[i-from], box.Upper[i-from] = lower/units[i], upper/units[i]
			}
			block.Set = box
		}
		scaledSet = append(scaledSet, block)
	})
	unscaled := make([]float64, len(x))
	scaledF := func(grad, y []float64) (float64, error) {
		value, err := f(grad, floats.MulTo(unscaled, y, units))
		floats.Mul(grad, units[:len(grad)])
		return value, err
	}
	if newton, ok := m.(interface{ inUnits([]float64) NewtonCG }); ok {
		m = newton.inUnits(units)
	}
	const firstStep = 0.1 // A tenth of Newton's step is unlikely to leave the basin of the start.
	step, err := m.begin(scaledF, scaledSet, len(x), firstStep/weight)
	return func(p *Point) error {
		floats.Div(p.X, units)
		floats.Mul(p.Grad, units)
		err := step(p)
		floats.Mul(p.X, units)
		floats.Div(p.Grad, units)
		return err
	}, err
}

// unitsOf returns units in which every variable has about the same curvature, and that
// curvature. They are powers of two, so that changing to them is exact. Only a box can
// be stretched along its axes, so the variables of any other set keep the unit 1.
func unitsOf(metric []float64, set shape) (units []float64, weight float64) {
	eachFactor(set, 0, len(metric), func(s factor, from, _ int) {
		if !isBox(s) {
			weight = max(weight, metric[from])
		}
	})
	if weight == 0 {
		weight = 1
	}
	units = make([]float64, len(metric))
	eachFactor(set, 0, len(metric), func(s factor, from, to int) {
		fill(units[from:to], 1)
		for i := from; i < to && isBox(s); i++ {
			units[i] = math.Ldexp(1, math.Ilogb(weight/metric[i])/2)
		}
	})
	return units, weight
}

func isBox(s factor) bool {
	switch s.(type) {
	case Box, *Box:
		return true
	}
	return false
}
