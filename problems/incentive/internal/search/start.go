package search

import (
	"context"
	"slices"

	"github.com/gradus-go/gradus/solvers"
)

// The descents of the starts are rough, since most of their results are dropped.
var roughly = effort{
	firstSize: 128, largestSize: 256, samples: 8,
	adamSize: 96, adamSteps: 64, adamStep: 1.25,
}

// A start makes at least fewestDescents, even if its candidates are harmful.
const fewestDescents = 2

// Begin makes the first start, which is a descent from x.
func (s *Search) Begin(ctx context.Context, x []float64) {
	s.ctx = ctx
	s.each(1, func(e Evaluator, _ int) { s.unpaid = valueOrInf(e, s.zero.x, s.ranking) })
	s.start([]*point{{x: x, value: inf}})
}

// Explore makes one more start: it scans, races, and descends from the winners.
func (s *Search) Explore(ctx context.Context) {
	s.ctx = ctx
	// Scans add one payment at a time, and so do little for an optimum that is dense, as under a quadratic
	// cost. Such a problem gets them at every other start if they are cheap, and otherwise no more.
	dense := s.isDense() && len(s.singles) > 0
	cheap := len(s.payments) <= s.affordableLines(scanAllowance)
	switch {
	case s.zero.scans == 0:
		s.start(s.winners(s.firstLines()))
	case !dense || cheap && len(s.Steps)%2 == 1:
		s.start(s.winners(s.laterLines()))
	default:
		s.start(s.denseStarts())
	}
}

// winners scans the lines, and returns the candidates that deserve a descent. The runners-up become bases.
func (s *Search) winners(lines []line) []*point {
	if len(lines) == 0 { // no payment can reach a follower, but the objective may still depend on it
		lines = []line{{s.zero, 0}}
	}
	var bases []*base
	for _, l := range lines {
		if !slices.Contains(bases, l.base) {
			bases = append(bases, l.base)
		}
	}
	first := s.fresh(firstSample)
	field := s.scanLines(lines, bases, first)
	if len(bases) == 1 && bases[0] == s.zero && s.singles == nil {
		s.keepSingles(field)
	}
	field = append(field, s.randomCandidates(bases[0], first)...)
	field = slices.DeleteFunc(field, func(c *candidate) bool {
		const knownShare = 0.01 // so close to an optimum, a candidate would only find it again
		x := c.point()
		return slices.ContainsFunc(s.optima, func(o *Optimum) bool { return within(o.X, x, knownShare) })
	})

	const usualDescents, allowance = 4, Second
	const earlyStarts = 4 // after them, most descents would return to a known optimum
	most := fewestDescents
	if len(s.Steps) < earlyStarts {
		most = afford(allowance, roughly.work(s.Work), fewestDescents, usualDescents)
	}
	var winners []*point
	for _, c := range s.race(field, first) {
		p := &point{x: c.point(), value: c.value}
		if wanted := len(winners) < fewestDescents || len(winners) < most && !c.harmful; wanted && !s.anyAlike(winners, p) && !s.isKnown(p) {
			winners = append(winners, p)
		} else if !c.harmful {
			s.offerBases(p.x, p.value, false)
		}
	}
	s.tried = append(s.tried, winners...)
	return winners
}

// isKnown reports whether a point is like an optimum that is no worse, or like the start of an earlier descent
// that is not plainly worse.
func (s *Search) isKnown(p *point) bool {
	noise := s.noise(s.ranking)
	return slices.ContainsFunc(s.optima, func(o *Optimum) bool { return o.Value <= p.value && s.alike(&point{x: o.X}, p) }) ||
		slices.ContainsFunc(s.tried, func(q *point) bool { return q.value <= p.value+noise && s.alike(q, p) })
}

// randomCandidates returns random changes to a base, scored on a sample.
func (s *Search) randomCandidates(b *base, sample Sample) []*candidate {
	const fewest, most, allowance = 2, 24, Second / 20
	field := make([]*candidate, afford(allowance, s.Work.value(sample.Size), fewest, most))
	for k := range field {
		field[k] = &candidate{line: line{b, -1}, other: s.randomPoint(b.x), value: inf}
	}
	s.each(len(field), func(e Evaluator, k int) { field[k].value = valueOrInf(e, field[k].other, sample) })
	return field
}

// start descends from each of the points, and reports the best descent as a new start.
func (s *Search) start(points []*point) {
	index := len(s.Steps)
	s.Steps = append(s.Steps, 0)
	var best result
	for _, r := range s.descend(points, roughly) {
		if r.x == nil {
			continue
		}
		s.record(&Optimum{solvers.Optimum{X: r.x, Value: r.value, Runs: 1}, index})
		s.offerBases(r.x, r.value, true)
		if best.x == nil || r.value < best.value {
			best = r
		}
	}
	s.report(index, best.path)
}
