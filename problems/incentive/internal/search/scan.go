package search

import (
	"context"
	"math"
	"slices"
)

// Angles between plans, in radians. A type that changes its route altogether turns through π/2.
const (
	// A type that turns less than sameAngle over an interval keeps its plan throughout.
	sameAngle = 0.12
	// All types together must turn through newAngle to make a new candidate.
	newAngle = 0.4
	// Beyond severalAngle, more than one change lies in an interval.
	severalAngle = 1.9
	// Once there is a best point, an interval that is as good is cut beyond nearBestAngle, and a worse one
	// beyond anglePerSpan more for each span that it is worse.
	nearBestAngle, anglePerSpan = 0.7, 3
)

// Widths of an interval of sizes, relative to its upper end.
const (
	// One change is located to coarseWidth, or to twice that far from the best point. Descent does the rest.
	coarseWidth = 0.25
	// Several are told apart down to fineWidth, since the types differ most between their changes.
	fineWidth = 0.01
)

// A knot is one size of a line's payment, with each type's plan there.
type knot struct {
	size  float64
	plans []*Plan

	scored bool
	value  float64
}

// A scan finds the distinct behaviours along a line, and scores one point of each.
type scan struct {
	Evaluator
	line
	ctx    context.Context
	sample Sample
	x      []float64 // the base, with the payment at the size being tried

	firstCut   float64 // of an interval from zero, as a share of its width
	smallest   float64 // no interval is cut below this size
	best, span float64 // the best point's value on the sample, and the search's span
	noise      float64 // of a difference on the sample

	ridge      float64 // the highest value seen just below a candidate
	latest     *knot   // the last to become a candidate
	candidates []*candidate
}

func (s *Search) newScan(e Evaluator, l line, sample Sample) *scan {
	return &scan{Evaluator: e, line: l, ctx: s.ctx, ridge: -inf, sample: sample, x: slices.Clone(l.base.x)}
}

// scanLines returns the candidates on the lines, scored on a sample.
func (s *Search) scanLines(lines []line, bases []*base, sample Sample) []*candidate {
	const leastShare = 1e-2 // of the smaller of the reach and a Step, for the smallest size
	best := inf
	s.each(len(bases)+1, func(e Evaluator, k int) {
		if k < len(bases) {
			bases[k].plan(e, s.Types)
		} else if len(s.optima) > 0 {
			best = valueOrInf(e, s.optima[0].X, sample)
		}
	})
	firstCut := 0.2 + 0.1*s.rng.Float64() // so that a second scan of a line tries other sizes
	found := make([][]*candidate, len(lines))
	s.each(len(lines), func(e Evaluator, k int) {
		l := lines[k]
		if reach := s.Reach(l.base.x, l.payment, s.attained()); l.base.plans != nil && reach > 0 {
			sc := s.newScan(e, l, sample)
			sc.firstCut, sc.smallest = firstCut, leastShare*min(reach, s.Step)
			if len(s.Steps) > 1 { // the first scan comes before there is a span to speak of
				sc.best, sc.span, sc.noise = best, s.span(), s.noise(sample)
			}
			found[k] = sc.run(reach)
		}
	})
	return slices.Concat(found...)
}

// run returns the candidates for sizes from 0 to reach.
func (s *scan) run(reach float64) []*candidate {
	bottom := &knot{plans: s.base.plans}
	if s.base.x[s.payment] > 0 {
		var ok bool
		if bottom, ok = s.knotAt(0, bottom, nil); !ok {
			return nil
		}
	}
	if top, ok := s.knotAt(reach, bottom, nil); ok {
		s.latest = bottom
		s.bisect(bottom, top)
	}
	return s.candidates
}

// knotAt returns the knot of a size, from a nearby one. If the angles over an interval around both are
// given, it solves only for the types that turn within it.
func (s *scan) knotAt(size float64, nearby *knot, angles []float64) (k *knot, ok bool) {
	s.x[s.payment] = size
	k = &knot{size: size, plans: slices.Clone(nearby.plans)}
	for i, plan := range nearby.plans {
		if angles != nil && angles[i] < sameAngle {
			continue
		}
		var err error
		if k.plans[i], err = s.Plan(i, s.x, plan); err != nil {
			return nil, false
		}
	}
	return k, s.ctx.Err() == nil
}

// valueAt returns J at a knot, or +Inf where it cannot be had.
func (s *scan) valueAt(k *knot) float64 {
	if !k.scored {
		s.x[s.payment] = k.size
		var err error
		if k.value, err = s.Screen(s.x, k.plans, s.sample); err != nil {
			k.value = inf
		}
		k.scored = true
	}
	return k.value
}

// bisect cuts an interval into pieces within which little changes, and makes a candidate of the upper end
// of each piece that shows a new behaviour. Cuts are even in the logarithm of the size.
func (s *scan) bisect(low, high *knot) {
	byType, total := angles(s, low.plans, high.plans)
	if s.needsCut(low, high, total) {
		size := math.Sqrt(low.size) * math.Sqrt(high.size)
		if low.size == 0 {
			size = high.size * s.firstCut
		}
		if middle, ok := s.knotAt(size, low, byType); ok {
			s.bisect(low, middle)
			s.bisect(middle, high)
			return
		}
	}
	if s.latest != low {
		_, total = angles(s, s.latest.plans, high.plans)
	}
	if total >= newAngle {
		s.latest = high
		s.addCandidate(low, high)
	}
}

// addCandidate makes a candidate of the upper end of an interval. Intervals come in order of size.
func (s *scan) addCandidate(low, high *knot) {
	c := &candidate{line: s.line, size: high.size, value: s.valueAt(high)}
	if low.scored && low.value < inf {
		s.ridge = max(s.ridge, low.value)
	}
	addsPayment := s.base.x[s.payment] == 0 // so that all smaller sizes lie between the base and this one
	c.beyondRidge = addsPayment && s.span > 0 && s.ridge > c.value+s.noise
	s.candidates = append(s.candidates, c)
}

// needsCut reports whether an interval, over which the types turn through an angle in all, may hide a point
// that is much better than its ends. J can change only as fast as behaviour does, so the further the ends
// are above the best point, the larger the angle must be.
func (s *scan) needsCut(low, high *knot, angle float64) bool {
	width := (high.size - low.size) / high.size
	switch {
	case angle < newAngle || width <= fineWidth || high.size <= s.smallest:
		return false
	case s.span == 0:
		return angle > severalAngle || width > coarseWidth
	}
	excess := (min(s.valueAt(low), s.valueAt(high)) - s.best) / s.span
	return angle > max(newAngle, nearBestAngle+anglePerSpan*excess) || width > 2*coarseWidth
}
