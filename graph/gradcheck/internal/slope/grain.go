package slope

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"
)

// nearby is how many levels above the best window a jump still says something of the noise there.
const nearby = 6

// findGrain looks for stairs. A function that is rounded, or that stops an iteration at a
// tolerance, is smooth between small jumps, and its slope there is not the one that is meant.
// Stairs are told from a ripple or a kink by bisection: only a jump keeps its height.
func (l *Ladder) findGrain() {
	e := l.estimate()
	if e.Kink { // which may be two sides of one stair
		for _, s := range []side{left, right} {
			if w, _ := l.best(s); w.level >= nearby {
				l.findFirstStair(w)
			}
		}
		return
	}
	if !finite(e.Error) || e.window.level < 2 && e.window.secant > 0 {
		return
	}
	l.findFirstStair(e.window)
	// Truncation error grows steeply with the step. Where the residual does not, jumps may cause it.
	for level := e.window.level - 1; level > max(e.window.level-nearby, 0) && l.grain == 0; level-- {
		w := l.fitted[both][level]
		coarser, ok := l.fitted[both][level-1]
		if ok && w.residual > 10*e.Noise && w.residual*w.gain < 0.01*w.secant && coarser.residual < 10*w.residual {
			l.findJump(level + 2)
			return
		}
	}
}

// findFirstStair bisects the first departure from the tangent of w.
func (l *Ladder) findFirstStair(w window) {
	far := l.firstDeparture(w)
	departure := func(a, b node) float64 { return math.Abs(b.change - a.change - w.slope*(b.t-a.t)) }
	var near node
	heights := []float64{departure(near, far)}
	for i := 0; i < 16 || i < 64 && math.Abs(far.t-near.t) > w.step/1e3; i++ {
		if !(heights[i] > heights[0]/64) {
			return
		}
		middle := l.node((near.t + far.t) / 2)
		if departure(near, middle) > departure(middle, far) {
			far = middle
		} else {
			near = middle
		}
		heights = append(heights, departure(near, far))
	}
	if last := heights[len(heights)-6:]; slices.Max(last) < 8*slices.Min(last) && last[5] < 2*heights[0] {
		l.acceptJump(last[5])
	}
}

// findJump bisects a level's span of steps, keeping the half with the larger eighth difference.
// That is blind to a smooth function's curves, so it finds jumps that are small and far apart.
func (l *Ladder) findJump(level int) {
	const order = 8
	start, spacing := -l.step(level), l.step(level)/order
	known := map[float64]float64{}
	difference := func(from float64) (sum float64) {
		for k := range order + 1 {
			t := (l.origin + (from + float64(k)*spacing)) - l.origin
			if _, ok := known[t]; !ok {
				known[t] = l.node(t).change
			}
			sum = float64(combin.Binomial(order, k))*known[t] - sum
		}
		return math.Abs(sum)
	}
	w := l.estimate().window
	heights := make([]float64, 12+2*max(w.level-level, 0)) // to end far below the window's own step
	for i := range heights {
		a, b := difference(start), difference(start+order*spacing)
		if b > a || !finite(a) {
			a, start = b, start+order*spacing
		}
		if heights[i], spacing = a, spacing/2; !(a > 100*max(w.noise, l.grain)) {
			return
		}
	}
	// By its place, a jump counts from 1 to 35 times. Anything else shrinks or grows by far more.
	heights = heights[len(heights)-12:]
	if first, last := slices.Max(heights[:3]), slices.Max(heights[9:]); first/40 < last && last < 40*first {
		l.acceptJump(last / 20)
	}
}

// acceptJump takes a jump for noise, unless it is so large as to be a feature of the function.
func (l *Ladder) acceptJump(jump float64) {
	var span float64
	for _, r := range l.rungs {
		for _, n := range r {
			if finite(n.change) {
				span = max(span, math.Abs(n.change))
			}
		}
	}
	if jump < 0.2*span || jump < 1e-4*math.Abs(l.value) {
		l.grain = max(l.grain, jump)
	}
}

// firstDeparture returns the node that bends most sharply away from the window's tangent.
func (l *Ladder) firstDeparture(w window) (first node) {
	var sharpest float64
	for level := l.top; level <= l.bottom(); level++ {
		for _, n := range l.rungs[level] {
			if n.t == 0 || !finite(n.change) {
				continue
			}
			excess := math.Abs(n.change-w.slope*n.t) - safety*w.noise - w.err*math.Abs(n.t)
			if bend := excess / n.t / n.t; bend > sharpest {
				first, sharpest = n, bend
			}
		}
	}
	return first
}
