package search

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// This file chooses the starts of a problem whose optima are dense: a few large payments draw the followers
// to some place, and many small ones steer them there.

// isDense reports whether the best optimum so far is dense.
func (s *Search) isDense() bool { return len(s.optima) > 0 && !isSparse(s.optima[0].X) }

// denseStarts returns the points from which the next start descends. Four starts of nudges are followed
// by two of blends.
func (s *Search) denseStarts() []*point {
	const nudging, blending = 4, 2
	const most, allowance = 6, 5 * Second
	count := afford(allowance, roughly.work(s.Work), 1, most)
	turn := s.denseTurns % (nudging + blending)
	if s.denseTurns++; turn >= nudging {
		if points := s.blends(count); len(points) > 0 {
			return points
		}
	}
	const mostNudges = 4 // those further down the list seldom lead anywhere new
	return s.nudges(min(count, mostNudges))
}

// nudges returns the next few of the best single payments, each at a third of its size. That leaves
// descent free to spread the rest around it.
func (s *Search) nudges(count int) (points []*point) {
	const share = 1.0 / 3
	count = min(count, len(s.singles))
	for _, c := range s.singles[:count] {
		x := c.point()
		x[c.payment] *= share
		points = append(points, &point{x: x, value: inf})
	}
	s.singles = slices.Concat(s.singles[count:], s.singles[:count])
	return points
}

// blends returns mixtures of pairs of the best optima, counting only those that are built around different
// payments. Two that draw the followers to neighbouring places often combine into a better one, which descent
// seldom finds from either. A mixture takes the larger of each payment, so that neither place outbids the other.
func (s *Search) blends(count int) (points []*point) {
	const share = 0.8 // since together they draw more than each alone
	var parents [][]float64
	for _, o := range s.optima {
		largest := floats.MaxIdx(o.X)
		if slices.ContainsFunc(parents, func(x []float64) bool { return peaks(x)[largest] > 0 }) {
			continue
		}
		for _, parent := range parents[:min(len(parents), count-len(points))] {
			x := make([]float64, len(parent))
			for k := range x {
				x[k] = share * max(parent[k], o.X[k])
			}
			if s.Set.Project(x) == nil {
				points = append(points, &point{x: x, value: inf})
			}
		}
		parents = append(parents, o.X)
	}
	return points
}
