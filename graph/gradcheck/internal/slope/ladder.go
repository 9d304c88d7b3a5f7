// Package slope measures the derivative of a function of one variable, with an error bound.
//
// The function is sampled on a ladder of steps that shrink by a factor of e, which is irrational
// so that no period fits them all. A window of consecutive steps gives a polynomial. Its top
// coefficients measure truncation error and noise alike, and noise seen at a fine step is taken
// to be present at every coarser one. The estimate is that of the window with the least error
// which no finer window contradicts.
package slope

import (
	"maps"
	"math"
	"slices"
)

const (
	firstStep = 0.1 // relative to max(|origin|, 1)
	deepest   = 64  // levels below the first step
	highest   = -32 // levels above it, while the slope keeps getting sharper
	blindRise = -8  // levels above it, while no slope is seen
)

// A Ladder samples one function near one point, and keeps the samples.
type Ladder struct {
	at            func(t float64) float64
	origin, value float64

	rungs  map[int][2]node   // the left and right node of each level
	fitted [3]map[int]window // by side and level
	top    int               // the coarsest level
	grain  float64           // the height of the function's stairs, if it has any
}

// New returns a ladder for the function whose value at origin+t is at(t).
// at(0) is value. Outside the function's domain, at returns NaN.
func New(at func(t float64) float64, origin, value float64) *Ladder {
	return &Ladder{
		at: at, origin: origin, value: value,
		rungs:  map[int][2]node{},
		fitted: [3]map[int]window{{}, {}, {}},
	}
}

// FirstStep returns the step at which a ladder about origin begins.
func FirstStep(origin float64) float64 { return firstStep * max(math.Abs(origin), 1) }

func (l *Ladder) step(level int) float64 { return FirstStep(l.origin) * math.Exp(-float64(level)) }

// levelOf returns the finest level whose step is at least h.
func (l *Ladder) levelOf(h float64) int {
	return int(min(math.Log(FirstStep(l.origin))-math.Log(h), 680))
}

// bottom returns the finest level worth sampling.
func (l *Ladder) bottom() int {
	return min(l.levelOf(16*unitRoundoff*math.Abs(l.origin)), deepest)
}

// node samples the function at the representable step nearest t.
func (l *Ladder) node(t float64) node {
	t = (l.origin + t) - l.origin
	return node{t, l.at(t) - l.value}
}

func (l *Ladder) rung(level int) [2]node {
	r, ok := l.rungs[level]
	if !ok {
		r = [2]node{l.node(-l.step(level)), l.node(l.step(level))}
		l.rungs[level] = r
	}
	return r
}

// sample visits the levels first to last, and fits the windows that they complete.
func (l *Ladder) sample(first, last int) {
	l.top = min(l.top, first)
	for level := first; level <= last; level++ {
		l.rung(level)
	}
	for s := both; s <= right; s++ {
		for level := first - s.levels() + 1; level <= last; level++ {
			if _, done := l.fitted[s][level]; done {
				continue
			}
			if nodes := l.nodes(s, level); nodes != nil {
				if w := fit(nodes, s, l.origin, l.value); finite(w.slope + w.gain + w.roundoff + w.residual) {
					w.level = level
					l.fitted[s][level] = w
				}
			}
		}
	}
}

// nodes returns the nodes of a window, or nil if any is unsampled or outside the domain.
func (l *Ladder) nodes(s side, level int) []node {
	nodes := make([]node, 0, 8)
	for k := level; k < level+s.levels(); k++ {
		r, ok := l.rungs[k]
		if !ok {
			return nil
		}
		if s != right {
			nodes = append(nodes, r[0])
		}
		if s != left {
			nodes = append(nodes, r[1])
		}
	}
	if slices.ContainsFunc(nodes, func(n node) bool { return !finite(n.change) }) {
		return nil
	}
	return nodes
}

// windows returns the windows of a side with their errors, finest first.
// The very finest only lends its noise to the others, since nothing corroborates it.
func (l *Ladder) windows(s side) []window {
	ws := slices.SortedFunc(maps.Values(l.fitted[s]), func(a, b window) int { return b.level - a.level })
	var seen float64
	for i := range ws {
		w := &ws[i]
		floor := max(w.roundoff, l.grain/2)
		seen = max(seen, w.residual)
		w.noise = max(seen, floor)
		w.quiet = seen <= 4*floor
		w.err = safety*w.noise*w.gain + leastError*w.secant
	}
	return ws[min(1, len(ws)):]
}

// best returns the window with the least error that no finer, settled window contradicts.
// A step above the first is believed only if it resolves a change in the function.
func (l *Ladder) best(s side) (best window, found bool) {
	var witnesses []window
	for _, w := range l.windows(s) {
		if w.level < 0 && !w.resolved() || slices.ContainsFunc(witnesses, w.contradicts) {
			continue
		}
		if w.settled() {
			witnesses = append(witnesses, w)
		}
		if !found || w.settled() && !best.settled() || w.err <= best.err && w.settled() == best.settled() {
			best, found = w, true
		}
	}
	return best, found
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
