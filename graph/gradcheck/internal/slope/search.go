package slope

import "math"

// Measure returns the slope, sampling until its relative error is below goal or stops improving.
func (l *Ladder) Measure(goal float64) Estimate {
	l.descend(goal)
	l.findGrain()
	l.ascend(goal)
	return l.estimate()
}

// Exhaust returns the slope after sampling every step down to the resolution of float64.
// It finds detail too fine for Measure to notice, and gives the noise many more samples.
func (l *Ladder) Exhaust(goal float64) Estimate {
	l.sample(0, l.bottom())
	l.findGrain()
	l.ascend(goal)
	return l.estimate()
}

// descend shortens the step until the central windows, or those of each open side, are done.
func (l *Ladder) descend(goal float64) {
	l.sample(0, both.levels()-1)
	for level := both.levels(); level <= l.bottom(); level++ {
		l.sample(level, level)
		if l.done(both, level, goal) || level == both.levels()+1 && l.doneAtOwnScale(goal) {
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
	// Heavy noise may be a ripple that finer steps resolve; slight noise is taken for what it seems.
	clean := w.quiet || w.err <= 1e-4*w.secant
	stalled := level-s.levels() >= w.level+2
	return clean && (stalled || s == both && math.Abs(w.slope) <= w.err && l.stationary(level))
}

// stationary reports whether a far finer step shows no slope either.
// Without it, the descent at the minimum of t² would never stall.
func (l *Ladder) stationary(level int) bool {
	r := l.rung(min(level+24, l.bottom()-6))
	odd, even := r[1].change-r[0].change, r[1].change+r[0].change
	return math.Abs(odd) <= math.Abs(even)+safety*unitRoundoff*math.Abs(l.value)
}

// doneAtOwnScale skips to steps in proportion to a tiny origin, if the first steps were far too long.
func (l *Ladder) doneAtOwnScale(goal float64) bool {
	level := l.levelOf(firstStep * math.Abs(l.origin))
	if w, ok := l.best(both); l.origin == 0 || level < 2*both.levels() || ok && w.err <= 1e-4*math.Abs(w.slope) {
		return false
	}
	l.sample(level, level+both.levels()+1)
	w, ok := l.best(both)
	return ok && w.level >= level && w.err <= goal*math.Abs(w.slope)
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

// findGrain looks for stairs. A function that is rounded, or that stops an iteration at a
// tolerance, is smooth between small jumps, and its slope there is not the one that is meant.
// Stairs are told from a ripple or a kink by bisecting the first departure from the tangent:
// only a jump keeps its height.
func (l *Ladder) findGrain() {
	e := l.estimate()
	if e.Kink || !finite(e.Error) || e.window.level < 2 && e.window.secant > 0 {
		return
	}
	far, span := l.firstDeparture(e.window)
	departure := func(a, b node) float64 { return math.Abs(b.change - a.change - e.Value*(b.t-a.t)) }
	var near node
	height := departure(near, far)
	for range 16 {
		if departure(near, far) <= height/64 {
			return
		}
		middle := l.node((near.t + far.t) / 2)
		if departure(near, middle) > departure(middle, far) {
			far = middle
		} else {
			near = middle
		}
	}
	// A jump as large as the function's whole change is a feature of it, and no noise.
	if jump := departure(near, far); jump < 0.2*span || jump < 1e-4*math.Abs(l.value) {
		l.grain = max(l.grain, jump)
	}
}

// firstDeparture returns the node that bends most sharply away from the window's tangent,
// and the largest change at any node.
func (l *Ladder) firstDeparture(w window) (first node, span float64) {
	var sharpest float64
	for level := l.top; level <= l.bottom(); level++ {
		for _, n := range l.rungs[level] {
			if n.t == 0 || !finite(n.change) {
				continue
			}
			span = max(span, math.Abs(n.change))
			excess := math.Abs(n.change-w.slope*n.t) - safety*w.noise - w.err*math.Abs(n.t)
			if bend := excess / n.t / n.t; bend > sharpest {
				first, sharpest = n, bend
			}
		}
	}
	return first, span
}
