package slope

import "math"

const (
	// centralPreference is how many times the error of a one-sided stencil a central one may have
	// and still be chosen. It has seen both sides, so its bound is the more trustworthy.
	centralPreference = 10

	// secantOverRefutable sets Estimate.RefutableBelow for a function that never looked smooth:
	// a claim within two decades of the secant at the shortest step may be its true slope.
	secantOverRefutable = 100

	// slightChange is the change at distantLevel, relative to the function's value, below which it
	// is put down to a small slope beside a large constant. A larger one is another feature of the
	// function, such as the far side of a plateau.
	slightChange = 1e-6
)

// An Estimate says that the slope lies within Error of Value. At a kink, both one-sided slopes do.
// If the function could not be sampled, Value is NaN and Error is infinite.
type Estimate struct {
	Value, Error float64

	Kink      bool    // the slopes on the two sides differ
	Constant  bool    // no sign of a slope was seen, even far away
	NoiseFree bool    // the function shows no noise beyond roundoff and quantisation
	Step      float64 // the longest step used, or the first step if that is shorter
	Secant    float64 // the steepest secant within Step; zero if the function is constant there
	Noise     float64 // the estimated error in the function's values
	Quantum   float64 // the height of the function's jumps, or zero if none were found

	// RefutableBelow is the magnitude below which a claimed slope can be refuted. A steeper claim
	// could be right, since it would account for all that was taken for noise.
	// It is infinite if the function was seen to be smooth.
	RefutableBelow float64

	stencil stencil
}

// Smooth reports whether the function looked smooth enough for a claim of any size to be refuted.
func (e Estimate) Smooth() bool { return math.IsInf(e.RefutableBelow, 1) }

// estimate chooses between the central and the one-sided stencils that have been fitted so far.
func (d *Estimator) estimate() Estimate {
	centred, hasCentral := d.best(central)
	onLeft, hasLeft := d.best(left)
	onRight, hasRight := d.best(right)
	switch {
	case !hasLeft && !hasRight && !hasCentral:
		return Estimate{Value: math.NaN(), Error: math.Inf(1)}
	case !hasLeft && !hasRight:
		return d.estimateFrom(centred, central)
	}
	hasBoth := hasLeft && hasRight
	if hasBoth && onLeft.smooth() && onRight.smooth() && onLeft.contradicts(onRight) {
		return d.kink(onLeft, onRight)
	}

	better, worse, betterSide := onLeft, onRight, left
	if !hasLeft || hasRight && onRight.betterThan(onLeft) {
		better, worse, betterSide = onRight, onLeft, right
	}
	asSmooth := centred.smooth() || !better.smooth()
	if hasCentral && asSmooth && centred.err <= centralPreference*better.err {
		return d.estimateFrom(centred, central)
	}
	// Inside the domain, a side that never becomes smooth has a jump or an infinite slope.
	if hasBoth && better.smooth() && !worse.smooth() && d.interior() {
		return d.kink(better, worse)
	}
	return d.estimateFrom(better, betterSide)
}

// interior reports whether the domain reaches a first step to either side.
func (d *Estimator) interior() bool { return finite(d.pairs[0].left.change + d.pairs[0].right.change) }

// estimateFrom returns the estimate that one stencil of the given side supports.
func (d *Estimator) estimateFrom(st stencil, s side) Estimate {
	e := Estimate{
		Value: st.slope, Error: st.err, NoiseFree: st.noiseFree, Step: st.step, Secant: st.secant,
		Constant: d.constant(st),
		Noise:    st.noise, Quantum: d.quantum, RefutableBelow: math.Inf(1), stencil: st,
	}
	// Callers take Step and Secant as the scale of the function near the origin,
	// which a step beyond the first would overstate.
	if first, ok := d.fitted[s][0]; ok && st.level < 0 {
		e.Step, e.Secant = first.step, max(first.secant, math.Abs(st.slope))
	}
	if !st.smooth() {
		e.RefutableBelow = d.stencils(s)[0].secant / secantOverRefutable
	}
	return e
}

// constant reports whether the function is flat, or varies by roundoff that does not grow with the step.
func (d *Estimator) constant(st stencil) bool {
	const (
		// Both are multiples of the roundoff. A long formula for a constant can vary by the first,
		// and only a real slope grows to the second over a step some thousands of times as long.
		mereRoundoff = 32
		realChange   = 1e4
	)
	if st.secant == 0 {
		// The step has grown only if a slight change was seen far away, and a quantised function may
		// only look flat.
		return d.coarsest == 0 && d.quantum == 0
	}
	distant, sampled := d.pairs[distantLevel]
	change := distant.largestChange()
	flatNearby := st.largestChange <= mereRoundoff*st.roundoff
	slopesFarAway := realChange*st.roundoff < change && change < slightChange*math.Abs(d.value)
	return sampled && flatNearby && !slopesFarAway
}

// kink returns the estimate whose interval just covers those of two one-sided stencils.
func (d *Estimator) kink(a, b stencil) Estimate {
	low, high := min(a.slope-a.err, b.slope-b.err), max(a.slope+a.err, b.slope+b.err)
	worse := a
	if b.err > a.err {
		worse = b
	}
	e := Estimate{
		Value: (low + high) / 2, Error: (high - low) / 2, Kink: true,
		Step: min(worse.step, d.step(0)), Secant: max(-low, high), Noise: worse.noise,
		RefutableBelow: math.Inf(1), stencil: worse,
	}
	if !worse.smooth() {
		e.RefutableBelow = e.Secant
	}
	return e
}
