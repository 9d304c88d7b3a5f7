package solvers

import "slices"

// A trail tells iterates that travel from iterates that circle. The residual cannot: it
// also fails to fall on the long way down from a saddle.
type trail struct {
	origin, last []float64
	walked       float64
}

func newTrail(x []float64) *trail { return &trail{origin: slices.Clone(x), last: slices.Clone(x)} }

func (t *trail) extend(x []float64) {
	t.walked += distance2(x, t.last)
	copy(t.last, x)
}

// travelled reports whether the trail has led somewhere since it was last asked:
// at least half as far as it is long, and further than rounding does.
func (t *trail) travelled() bool {
	led := distance2(t.last, t.origin) > max(t.walked/2, 1e-9*size(t.last))
	copy(t.origin, t.last)
	t.walked = 0
	return led
}
