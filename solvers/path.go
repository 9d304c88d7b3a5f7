package solvers

import "slices"

// A path tells iterates that travel from iterates that cycle, by comparing their net displacement with
// the length of their path. The residual cannot: it also fails to fall on the long way down from a saddle.
type path struct {
	origin, last []float64
	length       float64
}

func newPath(x []float64) *path { return &path{origin: slices.Clone(x), last: slices.Clone(x)} }

func (p *path) extend(x []float64) {
	p.length += distance2(x, p.last)
	copy(p.last, x)
}

// travelled reports whether the path has led somewhere since it was last asked, and begins a new one.
func (p *path) travelled() bool {
	const leastDisplacement = 1e-9 // relative to x; rounding errors may add up to less
	displacement := distance2(p.last, p.origin)
	straight := displacement > p.length/2
	visible := displacement > leastDisplacement*size(p.last)
	copy(p.origin, p.last)
	p.length = 0
	return straight && visible
}
