package slope

import "math"

// An Estimate says that the slope lies within Error of Value. At a kink, both one-sided slopes do.
// If the function could not be sampled, Value is NaN and Error is infinite.
type Estimate struct {
	Value, Error float64

	Kink     bool    // the slopes on the two sides differ
	Constant bool    // no sign of a slope was seen, even far away
	Quiet    bool    // the function shows no noise beyond roundoff
	Step     float64 // the longest step used, or the first step if that is shorter
	Secant   float64 // the steepest chord over Step; zero if the function is constant there
	Noise    float64 // in the function's values
	Grain    float64 // the height of the function's stairs, if any were found

	// Blind is the slope above which a claim cannot be refuted, since it would account
	// for all that looks like noise. It is infinite if the function was seen to be smooth.
	Blind float64

	window window
}

// estimate chooses between the central and the one-sided windows sampled so far.
func (l *Ladder) estimate() Estimate {
	c, hasCentral := l.best(both)
	a, hasLeft := l.best(left)
	b, hasRight := l.best(right)
	if hasLeft && hasRight && a.settled() && b.settled() && a.contradicts(b) {
		return l.kink(a, b)
	}
	s := left
	if !hasLeft || hasRight && better(b, a) {
		a, b, s = b, a, right
	}
	switch {
	case !hasCentral && !hasLeft && !hasRight:
		return Estimate{Value: math.NaN(), Error: math.Inf(1)}
	case !hasLeft && !hasRight, hasCentral && (c.settled() || !a.settled()) && c.err <= 10*a.err:
		return l.describe(c, both)
	case hasLeft && hasRight && !b.settled() && a.settled() && l.open():
		return l.kink(a, b) // a jump, or an infinite slope, on one side
	}
	return l.describe(a, s)
}

func better(w, v window) bool {
	if w.settled() != v.settled() {
		return w.settled()
	}
	return w.err < v.err
}

// open reports whether the domain reaches a first step to either side.
func (l *Ladder) open() bool { return finite(l.rungs[0][0].change + l.rungs[0][1].change) }

func (l *Ladder) describe(w window, s side) Estimate {
	e := Estimate{
		Value: w.slope, Error: w.err, Quiet: w.quiet, Step: w.step, Secant: w.secant,
		Constant: l.constant(w),
		Noise:    w.noise, Grain: l.grain, Blind: math.Inf(1), window: w,
	}
	if first, ok := l.fitted[s][0]; ok && w.level < 0 {
		e.Step, e.Secant = first.step, max(first.secant, math.Abs(w.slope))
	}
	if !w.settled() {
		e.Blind = l.windows(s)[0].secant / 100
	}
	return e
}

// constant reports whether the function is flat, or varies by roundoff that does not grow with the step.
func (l *Ladder) constant(w window) bool {
	if w.secant == 0 {
		return l.top == 0 && l.grain == 0
	}
	far, sampled := l.rungs[blindRise]
	change := max(math.Abs(far[0].change), math.Abs(far[1].change))
	return sampled && w.largest <= 32*w.roundoff && !(1e4*w.roundoff < change && change < 1e-6*math.Abs(l.value))
}

func (l *Ladder) kink(a, b window) Estimate {
	low, high := min(a.slope-a.err, b.slope-b.err), max(a.slope+a.err, b.slope+b.err)
	if b.err > a.err {
		a = b
	}
	e := Estimate{
		Value: (low + high) / 2, Error: (high - low) / 2, Kink: true,
		Step: min(a.step, l.step(0)), Secant: max(-low, high), Noise: a.noise, Blind: math.Inf(1), window: a,
	}
	if !a.settled() {
		e.Blind = e.Secant
	}
	return e
}
