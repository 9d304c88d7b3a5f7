package solvers

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	// probeLength is the share of its size by which a probe moves a variable. It is
	// long enough that neither rounding nor a kink passes for great curvature.
	probeLength = 1e-3
	// shortProbeLength is tried where a probe leaves the domain of the function.
	shortProbeLength = probeLength / 100
	// maxProbes bounds the random probes of one measurement. Several are needed
	// because the terms of one probe may cancel by chance.
	maxProbes = 4
	// roundoff is the relative size below which a number may be rounding error alone.
	roundoff = 64 * epsilon
	// fewUlps is the relative error of a result that has been rounded only a few times.
	fewUlps = 4 * epsilon
	// leastSize stands for the size of a variable that has never left zero. Its square does not underflow.
	leastSize = 1e-150
	// scalingVectors counts the vectors of length n in a scaling.
	scalingVectors = 6
)

// A scaling judges stationarity entry by entry, each variable in its own units.
//
// The size s_i of a variable is |x_i|. So that zero can be a solution, it is no less than
// the largest |x_i| of the run, up to 1. The sensitivity σ_i is the change in entry i of
// the gradient G when every variable moves by its size, about Σ_j |∂G_i/∂x_j|·s_j. Away
// from the boundary of the set, the error of entry i is |G_i|/σ_i: the componentwise
// backward error of Oettli and Prager. Neither the units of a variable, nor those of
// the objective, nor a variable on which G_i does not depend can change it.
type scaling struct {
	set    shape
	extent []float64 // the largest |x_i| of the run
	// common is a size that all variables may claim. It is zero unless they are alike in scale.
	common float64

	sizes, sensitivity []float64
	errors             []float64 // of each entry, as last judged
	rng                *rand.Rand
	near, work         []float64
}

func newScaling(set shape, x []float64) *scaling {
	n := len(x)
	sc := &scaling{
		set: set, rng: newRand(0), extent: make([]float64, n), sizes: make([]float64, n), sensitivity: make([]float64, n),
		errors: make([]float64, n), near: make([]float64, n), work: make([]float64, n),
	}
	sc.visit(x)
	return sc
}

// visit records an iterate.
func (sc *scaling) visit(x []float64) {
	for i, v := range x {
		if a := math.Abs(v); a > sc.extent[i] {
			sc.extent[i] = a
		}
	}
}

// setCommonSize is told whether the variables are alike in scale. If so, the smallest tenth
// of them are taken to be small by chance, as some of a million numbers always are.
func (sc *scaling) setCommonSize(alike bool) {
	const (
		sample = 1000 // enough variables to estimate a decile
		decile = 10
	)
	sc.common = 0
	if !alike {
		return
	}
	var extents []float64
	for i := 0; i < len(sc.extent); i += 1 + len(sc.extent)/sample {
		if sc.extent[i] > 0 {
			extents = append(extents, sc.extent[i])
		}
	}
	if slices.Sort(extents); len(extents) >= decile {
		sc.common = extents[len(extents)/decile]
	}
}

// updateSizes sets the sizes of the variables at x. Once a search is stuck, a variable that is
// zero to rounding has no size of its own, and takes the extent of the run, or 1 if that is zero to rounding too.
func (sc *scaling) updateSizes(x []float64, stuck bool) []float64 {
	for i, v := range x {
		size, extent := math.Abs(v), sc.extent[i]
		switch {
		case stuck && extent <= roundoff:
			size = 1
		case stuck && size <= roundoff*extent:
			size = extent
		case size < 1:
			size = max(size, min(1, max(extent, sc.common)), leastSize)
		}
		sc.sizes[i] = size
	}
	equalizeWithinFactors(sc.sizes, sc.set)
	return sc.sizes
}

// probe raises the sensitivities to what one random move from x shows, where the gradient is grad.
func (sc *scaling) probe(gradient vectorFunc, x, grad []float64) {
	// A shorter move may stay where the function is defined.
	for _, length := range []float64{probeLength, shortProbeLength} {
		displace(sc.near, sc.set, x, length, sc.sizes, sc.rng)
		if gradient(sc.work, sc.near) != nil {
			continue
		}
		for i, v := range sc.work {
			sc.sensitivity[i] = max(sc.sensitivity[i], math.Abs(v-grad[i])/length)
		}
		equalizeWithinFactors(sc.sensitivity, sc.set)
		return
	}
}

// backwardError sets the error of each entry at x, and returns the largest. With P the
// projection onto the set, the errors are |x − P(x − s·G/max(σ, |G|))|/s.
func (sc *scaling) backwardError(x, grad []float64) float64 {
	step := sc.work
	for i, v := range grad {
		step[i] = max(sc.sensitivity[i], math.Abs(v), math.SmallestNonzeroFloat64)
	}
	equalizeWithinFactors(step, sc.set)
	for i, v := range grad {
		step[i] = sc.sizes[i] * (v / step[i])
	}
	for i, r := range gradientMap(sc.errors, sc.set, x, 1, step) {
		sc.errors[i] = math.Abs(r) / sc.sizes[i]
	}
	return normInf(sc.errors)
}

// atRoundoff reports whether entry i of the gradient, being v, may be rounding error alone.
func (sc *scaling) atRoundoff(i int, v float64) bool {
	return math.Abs(v) <= fewUlps*sc.sensitivity[i]
}

// displace sets dst to a point of the set at which each variable has moved from x by about
// length·sizes_i, in a random direction. A variable on a bound moves away from it.
func displace(dst []float64, set shape, x []float64, length float64, sizes []float64, rng *rand.Rand) {
	move := randomDirection(rng, len(x))
	for i, size := range sizes {
		move[i] *= length * size
	}
	advanceInward(dst, set, x, move)
}

// advanceInward sets dst to P(x + move), after reversing each entry of move that the set blocks.
func advanceInward(dst []float64, set shape, x, move []float64) {
	advance(dst, set, x, 1, move)
	for i := range move {
		if dst[i] == x[i] {
			move[i] = -move[i]
		}
	}
	advance(dst, set, x, 1, move)
}
