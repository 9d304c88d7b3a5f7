package search

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A point is a choice of payments.
type point struct {
	x     []float64
	value float64 // on the search's ranking sample, unless it is a base
	plans []*Plan // nil until they are needed, or if they cannot be found
}

// plan finds the point's plans, if it has none yet, and reports whether it has them.
func (p *point) plan(e Evaluator, types int) bool {
	if p.plans != nil {
		return true
	}
	plans := make([]*Plan, types)
	for i := range plans {
		var err error
		if plans[i], err = e.Plan(i, p.x, nil); err != nil {
			return false
		}
	}
	p.plans = plans
	return true
}

// angles returns the angle through which each type turns between two sets of plans, and their sum.
func angles(e Evaluator, a, b []*Plan) (byType []float64, total float64) {
	byType = make([]float64, len(a))
	for i := range byType {
		if a[i] != b[i] {
			byType[i] = e.Angle(i, a[i], b[i])
			total += byType[i]
		}
	}
	return byType, total
}

// within reports whether two sets of payments differ by at most a share of the larger total.
func within(a, b []float64, share float64) bool {
	return floats.Distance(a, b, 1) <= share*max(floats.Sum(a), floats.Sum(b))
}

// alike reports whether two points have much the same payments and much the same effect. At a low
// temperature, payments that differ by a few percent may lie in different basins.
func (s *Search) alike(a, b *point) bool {
	const (
		share, denseShare = 0.15, 0.3     // of the total, by which the payments may differ
		alikeAngle        = 0.9           // in all: well short of one type's change of route
		costlyResponse    = Second / 1000 // beyond it, plans are too large to keep for every point
	)
	if !isSparse(a.x) && !isSparse(b.x) {
		return within(peaks(a.x), peaks(b.x), denseShare)
	}
	if near := within(a.x, b.x, share); !near || s.Work.Response > costlyResponse {
		return near
	}
	return s.angle(a, b) < alikeAngle
}

// angle returns the angle through which the types turn, in all, between two points. It is +Inf if that is not known.
func (s *Search) angle(a, b *point) float64 {
	e := s.evaluator(0)
	if !a.plan(e, s.Types) || !b.plan(e, s.Types) {
		return inf
	}
	_, total := angles(e, a.plans, b.plans)
	return total
}

func (s *Search) anyAlike(points []*point, p *point) bool {
	return slices.ContainsFunc(points, func(q *point) bool { return s.alike(p, q) })
}

// mainPayments returns the payments that are more than a twentieth of the total.
func mainPayments(x []float64) (payments []int) {
	least := floats.Sum(x) / 20
	for k, v := range x {
		if v > least {
			payments = append(payments, k)
		}
	}
	return payments
}

// isSparse reports whether the main payments are most of the total.
func isSparse(x []float64) bool {
	const most = 0.8
	main := 0.0
	for _, k := range mainPayments(x) {
		main += x[k]
	}
	return main >= most*floats.Sum(x)
}

// peaks returns x with only the payments that are over a third of its largest. In a dense point, the
// others are too noisy to compare.
func peaks(x []float64) []float64 {
	kept, least := make([]float64, len(x)), floats.Max(x)/3
	for k, v := range x {
		if v > least {
			kept[k] = v
		}
	}
	return kept
}
