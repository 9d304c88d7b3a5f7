package slope

import "math"

const (
	// unitRoundoff is the largest relative error in rounding to a float64.
	unitRoundoff = 0x1p-53

	// safetyFactor turns an estimate of the noise into a bound. It is generous because the estimate
	// rests on a few samples, which can all be small by chance.
	safetyFactor = 8

	// minRelativeError is the smallest error claimed, relative to the steepest secant. Near a
	// stationary point, the formula under test loses digits to cancellation and is no better.
	minRelativeError = 1e-10

	// resolvedError is the largest error, relative to the steepest secant, at which a stencil is
	// taken to measure the function and not its noise. It asks for a little over one correct digit.
	resolvedError = 0.05
)

// A side says where a stencil has its samples.
type side int

const (
	central side = iota
	left
	right
)

// levels returns the number of consecutive step sizes in a stencil. With the origin, a central
// stencil has nine points and a one-sided stencil has six.
func (s side) levels() int {
	if s == central {
		return 4
	}
	return 5
}

// A sample is a signed step t, and the change f(x+t) − f(x) that it causes.
type sample struct{ t, change float64 }

// A pair holds the samples at one step size on either side of the origin.
type pair struct{ left, right sample }

// on returns the right sample for the right side, and otherwise the left one.
func (p pair) on(s side) sample {
	if s == right {
		return p.right
	}
	return p.left
}

func (p pair) largestChange() float64 { return max(math.Abs(p.left.change), math.Abs(p.right.change)) }

// A stencil describes the polynomial through the origin and the samples of consecutive levels.
type stencil struct {
	level         int     // the level of the longest step
	step          float64 // the longest step
	slope         float64 // the derivative of the polynomial at the origin
	amplification float64 // the error in slope that a unit of noise in each value causes
	residual      float64 // the noise that would explain the highest divided differences
	roundoff      float64 // the noise that float64 alone causes
	largestChange float64 // the largest magnitude of a sample's change
	secant        float64 // the magnitude of the steepest secant

	// The rest depends on the stencils with shorter steps, and is set by Estimator.stencils.
	noise     float64 // the estimated error in each value
	err       float64 // the bound on the error in slope
	noiseFree bool    // no noise is seen beyond roundoff and quantisation
}

// resolved reports whether the function's change stands clear of its noise.
func (st stencil) resolved() bool { return st.secant > 0 && st.err <= resolvedError*st.secant }

// smooth reports whether the function looks like a polynomial at this step size.
func (st stencil) smooth() bool { return st.noiseFree || st.resolved() }

// meets reports whether the relative error in the slope is within goal.
func (st stencil) meets(goal float64) bool { return st.err <= goal*math.Abs(st.slope) }

// contradicts reports whether the two stencils cannot be measuring the same slope.
// The bounds are doubled, since they are themselves estimates.
func (st stencil) contradicts(other stencil) bool {
	return math.Abs(st.slope-other.slope) > 2*(st.err+other.err)
}

// betterThan prefers a smooth stencil to one that is not, and then the smaller error.
func (st stencil) betterThan(other stencil) bool {
	if st.smooth() != other.smooth() {
		return st.smooth()
	}
	return st.err < other.err
}

// predicts reports whether the central difference over p, a much shorter step, matches the slope.
func (st stencil) predicts(p pair) bool {
	const agreement = 1e-3 // three digits are enough to tell that it is the same slope
	expected := st.slope * (p.right.t - p.left.t)
	return math.Abs(p.right.change-p.left.change-expected) <= agreement*math.Abs(expected)+safetyFactor*st.roundoff
}

// fit interpolates the samples, longest step first, of a function with the given value at origin.
//
// With steps tᵢ and changes yᵢ, the derivative of the Lagrange polynomial at the origin is
//
//	Σᵢ cᵢ·yᵢ,  where cᵢ = (1/tᵢ) · Πⱼ tⱼ/(tⱼ − tᵢ) over j ≠ i.
//
// For symmetric steps this equals Richardson's extrapolation of the central differences.
// Independent noise in the values is amplified by the Euclidean norm of their weights, which are
// the cᵢ and, for the value at the origin, −Σᵢ cᵢ.
//
// A divided difference of high order nearly vanishes on a smooth function, so with its weights
// scaled to unit length it is one sample of the noise. On a central stencil, the difference that
// includes the origin sees only the even part of the function, and the one that omits it sees only
// the odd part, so both are taken.
func fit(samples []sample, s side, origin, value float64) stencil {
	st := stencil{step: math.Abs(samples[0].t)}
	for _, p := range samples {
		st.largestChange = max(st.largestChange, math.Abs(p.change))
		st.secant = max(st.secant, math.Abs(p.change/p.t))
	}
	// Steps and changes are divided by the largest, so that their products stay in range.
	unit := max(st.largestChange, math.SmallestNonzeroFloat64)
	var derivative, withOrigin, withoutOrigin weightedSum
	for i, p := range samples {
		t := p.t / st.step
		lagrange, divided := 1/t, 1.0
		for j, other := range samples {
			if u := other.t / st.step; j != i {
				lagrange *= u / (u - t)
				divided /= t - u
			}
		}
		derivative.add(lagrange, p.change/st.step)
		withOrigin.add(divided/t, p.change/unit)
		withoutOrigin.add(divided, p.change/unit)
	}
	// The origin has no change, and the weight that makes each formula vanish on a constant.
	derivative.add(-derivative.weights, 0)
	withOrigin.add(-withOrigin.weights, 0)

	st.slope = derivative.sum
	st.amplification = math.Sqrt(derivative.squares) / st.step
	st.residual = unit * withOrigin.normalised()
	if s == central {
		st.residual = max(st.residual, unit*withoutOrigin.normalised())
	}
	// Roundoff comes from rounding the value, from rounding the argument, and from underflow.
	st.roundoff = unitRoundoff*(math.Abs(value)+st.largestChange) + unitRoundoff*math.Abs(origin)*st.secant +
		math.SmallestNonzeroFloat64
	return st
}

// A weightedSum accumulates Σ wᵢ·yᵢ, Σ wᵢ and Σ wᵢ².
type weightedSum struct{ sum, weights, squares float64 }

func (s *weightedSum) add(weight, value float64) {
	s.sum += weight * value
	s.weights += weight
	s.squares += weight * weight
}

// normalised returns the magnitude that the sum would have with weights of unit length.
func (s *weightedSum) normalised() float64 { return math.Abs(s.sum) / math.Sqrt(s.squares) }
