package slope

import "math"

// farther is how many levels below the best window a second look reaches: ten decades.
const farther = 24

// Measure returns the slope, sampling until its relative error is below goal or stops improving.
func (l *Ladder) Measure(goal float64) Estimate {
	l.descend(goal)
	l.findGrain()
	l.ascend(goal)
	return l.atEdge(l.estimate())
}

// Exhaust returns the slope after sampling far finer steps, and searching for jumps.
// It finds detail too fine for Measure to notice, and gives the noise many more samples.
func (l *Ladder) Exhaust(goal float64) Estimate {
	level := l.estimate().window.level
	l.sample(0, max(min(level+farther, l.bottom()), level))
	l.findGrain()
	if e := l.estimate(); !e.Kink && finite(e.Error) {
		l.findJump(max(e.window.level-2, -1))
		l.findJump(e.window.level + 1)
	}
	l.ascend(goal)
	return l.atEdge(l.estimate())
}

// descend shortens the step until the central windows, or those of each open side, are done.
func (l *Ladder) descend(goal float64) {
	l.sample(0, both.levels()-1)
	for level := both.levels(); level <= l.bottom(); level++ {
		l.sample(level, level)
		if level == both.levels() && l.doneAtOwnScale(goal) || l.done(both, level, goal) {
			return
		}
		r := l.rung(level - left.levels() + 1)
		leftDone, rightDone := l.done(left, level, goal), l.done(right, level, goal)
		if leftDone && (rightDone || !finite(r[1].change)) || rightDone && !finite(r[0].change) {
			return
		}
	}
}

// done reports whether steps finer than level have nothing to add on a side.
func (l *Ladder) done(s side, level int, goal float64) bool {
	w, ok := l.best(s)
	switch {
	case !ok || !w.settled():
		return false
	case w.err <= goal*math.Abs(w.slope) || w.secant == 0:
		return true
	}
	if stalled := level-s.levels() >= w.level+2; stalled {
		return w.quiet || w.err <= 1e-3*w.secant && !l.rippled(w, s)
	}
	return s == both && (w.quiet || w.err <= 1e-6*w.secant) && math.Abs(w.slope) <= w.err && l.stationary(level)
}

// rippled reports whether what w takes for noise is gone at a far finer step, which can resolve it.
func (l *Ladder) rippled(w window, s side) bool {
	if w.noise < 1e4*w.roundoff {
		return false
	}
	level := min(w.level+farther, l.bottom())
	a, b := l.rung(level)[s/right], l.rung(level - 1)[s/right]
	return a.change != 0 && math.Abs(b.change-a.change*b.t/a.t) < w.noise/1e3
}

// stationary reports whether a far finer step shows no slope either.
// Without it, the descent at the minimum of t² would never stall.
func (l *Ladder) stationary(level int) bool {
	r := l.rung(min(level+farther, l.bottom()-6))
	odd, even := r[1].change-r[0].change, r[1].change+r[0].change
	return math.Abs(odd) <= math.Abs(even)+safety*unitRoundoff*math.Abs(l.value)
}

// doneAtOwnScale skips to steps in proportion to a tiny origin, if the first steps were too long.
func (l *Ladder) doneAtOwnScale(goal float64) bool {
	level := l.levelOf(firstStep * math.Abs(l.origin))
	if l.origin == 0 || level < 2*both.levels() {
		return false
	}
	coarse, ok := l.best(both)
	resolved := ok && coarse.resolved()
	if resolved && (coarse.noise < 1e3*coarse.roundoff || coarse.predicts(l.rung(level+both.levels()))) {
		return false
	}
	l.sample(level, level+both.levels()+2)
	w, ok := l.best(both)
	if !ok || w.level < level || w.err > goal*math.Abs(w.slope) {
		return false
	}
	if resolved {
		l.sample(0, level) // there are two slopes, and findGrain needs the steps between to choose
	}
	return true
}

// ascend lengthens the step while noise, rather than truncation, limits the estimate.
func (l *Ladder) ascend(goal float64) {
	for l.top > highest {
		e := l.estimate()
		w := e.window
		switch {
		case !finite(e.Error) || w.err <= goal*math.Abs(w.slope):
			return
		case w.resolved() && (w.level > l.top+1 || w.err <= 1e-3*goal*w.secant):
			return
		case !w.resolved() && (w.level > 1 || l.top <= blindRise || w.secant == 0 && !l.faint()):
			return
		}
		l.sample(l.top-1, l.top-1)
	}
}

// faint reports whether a function that looks constant shows a slight change far away.
func (l *Ladder) faint() bool {
	r := l.rung(blindRise)
	change := max(math.Abs(r[0].change), math.Abs(r[1].change))
	return change > 0 && change < 1e-6*math.Abs(l.value)+1e3*l.grain
}
