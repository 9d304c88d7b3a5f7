package search

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A base is a point from which payments may be scanned.
type base struct {
	point
	priority     float64 // a value on the ranking sample; the lowest goes first
	scans        int     // in the shortlist at least
	fullyScanned bool
}

// These are added to the priority of a base, as shares of the span.
const (
	removalPenalty  = 0.05 // if it is an optimum less one of its payments
	crowdingPenalty = 0.05 // for each scan of a base that has the same largest payment
	repeatPenalty   = 0.15 // for each scan of its own
)

// offerBases makes bases of a point and, if it is an optimum, of the point less each of its main payments.
func (s *Search) offerBases(x []float64, value float64, isOptimum bool) {
	// The small payments of a sparse point are mostly the noise of a rough descent, and may hide what a scan
	// would find. If they do help, the next descent restores them.
	main := mainPayments(x)
	if isSparse(x) {
		tidied := make([]float64, len(x))
		for _, k := range main {
			tidied[k] = x[k]
		}
		x = tidied
	}
	s.offerBase(x, value)
	for _, k := range main {
		const mostRemoved = 0.8 // of the total; what is left beyond that is as good as zero
		if isOptimum && x[k] < mostRemoved*floats.Sum(x) {
			rest := slices.Clone(x)
			rest[k] = 0
			s.offerBase(rest, value+removalPenalty*s.span())
		}
	}
}

// offerBase adds a base, or improves one that is alike.
func (s *Search) offerBase(x []float64, priority float64) {
	b := &base{point: point{x: x}, priority: priority}
	k := slices.IndexFunc(s.bases, func(known *base) bool { return s.alike(&known.point, &b.point) })
	if k < 0 {
		s.bases = append(s.bases, b)
	} else if known := s.bases[k]; priority < known.priority {
		// Across a cliff, a point may be alike and yet much better. Its lines are then new.
		const newGain = 0.1 // in spans
		if priority < known.priority-newGain*s.span() && known != s.zero {
			known.scans, known.fullyScanned = 0, false
		}
		known.point, known.priority = b.point, priority
	}
	slices.SortStableFunc(s.bases, func(a, b *base) int { return cmp.Compare(a.priority, b.priority) })
}

// nextBase returns the most promising of the bases that are not done, or nil if all are. A good base
// is scanned again before a poor one is scanned at all, since one scan easily misses a narrow basin.
func (s *Search) nextBase(done func(*base) bool) (next *base) {
	crowd := map[int]float64{}
	for _, b := range s.bases {
		if largest := floats.MaxIdx(b.x); b.x[largest] > 0 {
			crowd[largest] += crowdingPenalty * float64(b.scans)
		}
	}
	lowest := inf
	for _, b := range s.bases {
		penalty := crowd[floats.MaxIdx(b.x)] + repeatPenalty*float64(b.scans)
		if priority := b.priority + penalty*s.span(); !done(b) && priority < lowest {
			next, lowest = b, priority
		}
	}
	return next
}

// shortlist returns up to n of the main payments of the best bases.
func (s *Search) shortlist(n int) (payments []int) {
	for _, b := range s.bases {
		for _, k := range mainPayments(b.x) {
			if len(payments) < n && !slices.Contains(payments, k) {
				payments = append(payments, k)
			}
		}
	}
	return payments
}
