package slope

import "math"

const (
	// lookAhead is how many levels finer a second look at the function goes. That is ten decades,
	// enough to resolve detail that looks like noise at the present step.
	lookAhead = 24

	// The step stops shrinking on a noisy function only when the error, relative to the secant, is
	// below one of these. A larger error may be truncation error, which shorter steps would remove.
	// The second is the stricter because it ends the search while the error is still falling.
	stalledError    = 1e-3
	stationaryError = 1e-6

	// stallLevels is how many levels in a row must fail to improve on the best stencil.
	// One may do so by chance.
	stallLevels = 2
)

// Measure returns the slope, sampling until its relative error is below goal or stops improving.
func (d *Estimator) Measure(goal float64) Estimate {
	d.shrinkStep(goal)
	d.findQuantum()
	d.growStep(goal)
	return d.extrapolateAtEdge(d.estimate())
}

// Refine returns the slope after sampling much shorter steps, and searching harder for jumps.
// It finds detail that is too fine for Measure to notice, and estimates the noise from many more
// samples. It is called after Measure, and costs up to a few hundred evaluations.
func (d *Estimator) Refine(goal float64) Estimate {
	level := d.estimate().stencil.level
	d.sampleLevels(0, max(min(level+lookAhead, d.finest()), level))
	d.findQuantum()
	if e := d.estimate(); !e.Kink && finite(e.Error) {
		// Jumps may be far apart or close together, so search a wider span than the stencil's
		// and a narrower one.
		d.findSmallJump(max(e.stencil.level-2, -1))
		d.findSmallJump(e.stencil.level + 1)
	}
	d.growStep(goal)
	return d.extrapolateAtEdge(d.estimate())
}

// shrinkStep samples shorter and shorter steps, until the central stencils have converged or the
// one-sided stencils have on each side that lies in the domain.
func (d *Estimator) shrinkStep(goal float64) {
	d.sampleLevels(0, central.levels()-1)
	for level := central.levels(); level <= d.finest(); level++ {
		d.sampleLevels(level, level)
		if level == central.levels() && d.tryRelativeSteps(goal) {
			return
		}
		if d.converged(central, level, goal) {
			return
		}
		outermost := d.pairAt(level - left.levels() + 1) // of the newest one-sided stencils
		leftOutside, rightOutside := !finite(outermost.left.change), !finite(outermost.right.change)
		leftDone, rightDone := d.converged(left, level, goal), d.converged(right, level, goal)
		if leftDone && (rightDone || rightOutside) || rightDone && leftOutside {
			return
		}
	}
}

// converged reports whether steps shorter than that of level have nothing to add on a side.
func (d *Estimator) converged(s side, level int, goal float64) bool {
	st, ok := d.best(s)
	switch {
	case !ok || !st.smooth():
		return false
	case st.meets(goal) || st.secant == 0:
		return true
	}
	newest := level - s.levels() // the level of the finest stencil that has an error bound
	if stalled := newest >= st.level+stallLevels; stalled {
		if st.noiseFree {
			return true
		}
		// Noise ends the search if it is small, and is not a fast oscillation that shorter steps would resolve.
		return st.err <= stalledError*st.secant && !d.noiseIsOscillation(st, s)
	}
	// A slope of zero can never meet a relative goal, and at the minimum of t² the error
	// falls with every step and never stalls, so a stationary point needs its own test.
	accurate := st.noiseFree || st.err <= stationaryError*st.secant
	couldBeZero := math.Abs(st.slope) <= st.err
	return s == central && accurate && couldBeZero && d.stationary(level)
}

// noiseIsOscillation reports whether what st takes for noise is a fast but smooth oscillation.
// Real noise is as large at any step, but an oscillation is linear over a short enough one.
func (d *Estimator) noiseIsOscillation(st stencil, s side) bool {
	const (
		// The noise must fall by minDrop, which can be seen only if it starts
		// a decade more than that above roundoff.
		minDrop  = 1e3
		minNoise = 10 * minDrop
	)
	if st.noise < minNoise*st.roundoff {
		return false
	}
	level := min(st.level+lookAhead, d.finest())
	near, far := d.pairAt(level).on(s), d.pairAt(level-1).on(s)
	nonlinearity := math.Abs(far.change - near.change*far.t/near.t)
	return near.change != 0 && nonlinearity < st.noise/minDrop
}

// stationary reports whether a much shorter step than that of level shows no slope either:
// the odd part of the change, which a slope causes, is within the even part and the roundoff.
func (d *Estimator) stationary(level int) bool {
	// This many levels short of the finest, a step spans thousands of floats,
	// so the two sides are equal to a few parts in ten thousand after rounding.
	const margin = 6
	p := d.pairAt(min(level+lookAhead, d.finest()-margin))
	odd, even := p.right.change-p.left.change, p.right.change+p.left.change
	return math.Abs(odd) <= math.Abs(even)+safetyFactor*unitRoundoff*math.Abs(d.value)
}

// tryRelativeSteps skips to steps in proportion to a tiny origin, as log x needs at x = 1e-20,
// unless the first steps have served. It reports whether the new steps meet the goal.
func (d *Estimator) tryRelativeSteps(goal float64) bool {
	// A residual within this multiple of roundoff leaves little room for structure at a finer scale.
	const nearRoundoff = 1e3

	level := d.levelOf(firstStep * math.Abs(d.origin))
	// Ordinary shrinking gets to a nearby level within two stencils, and needs no skip.
	if reachedSoon := level < 2*central.levels(); d.origin == 0 || reachedSoon {
		return false
	}
	coarse, ok := d.best(central)
	resolved := ok && coarse.resolved()
	if resolved && (coarse.noise < nearRoundoff*coarse.roundoff || coarse.predicts(d.pairAt(level+central.levels()))) {
		return false
	}
	d.sampleLevels(level, level+central.levels()+2) // four stencils, of which three get a bound
	fine, ok := d.best(central)
	if !ok || fine.level < level || !fine.meets(goal) {
		return false
	}
	if resolved {
		// The two scales show different slopes, and findQuantum needs the steps between to choose.
		d.sampleLevels(0, level)
	}
	return true
}

// growStep samples steps beyond the first while noise, and not truncation, limits the estimate.
func (d *Estimator) growStep(goal float64) {
	for d.coarsest > minLevel && d.longerStepMayHelp(goal) {
		d.sampleLevels(d.coarsest-1, d.coarsest-1)
	}
}

func (d *Estimator) longerStepMayHelp(goal float64) bool {
	// A slope near zero cannot meet a relative goal. It is known well enough
	// once its error is this fraction of the goal, relative to the secant.
	const negligible = 1e-3

	e := d.estimate()
	st := e.stencil
	switch {
	case !finite(e.Error) || st.meets(goal):
		return false
	case st.resolved():
		truncationLimited := st.level > d.coarsest+1 // two longer steps have done worse
		return !truncationLimited && st.err > negligible*goal*st.secant
	case st.level > 1: // shorter steps did better than the first, so longer ones will do worse
		return false
	case d.coarsest <= distantLevel:
		return false
	}
	return st.secant != 0 || d.changesFarAway()
}

// changesFarAway reports whether a function that looks constant shows a slight change at
// distantLevel, as it does if its slope is hidden by a large constant or by quantisation.
func (d *Estimator) changesFarAway() bool {
	// A slope that moves the function by under one quantum in the first step
	// moves it by at most some thousand quanta at distantLevel.
	const maxQuanta = 1e3
	change := d.pairAt(distantLevel).largestChange()
	return change > 0 && change < slightChange*math.Abs(d.value)+maxQuanta*d.quantum
}
