package solvers

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
)

// Ball is the set ‖x − Centre‖₂ ≤ Radius. An empty Centre is the origin.
type Ball struct {
	Centre []float64
	Radius float64
}

// Project implements [Set].
func (b Ball) Project(x []float64) error { return checkAndProject(b, x) }

func (b Ball) check(n int) error {
	switch {
	case len(b.Centre) != 0 && len(b.Centre) != n:
		return fmt.Errorf("the ball's centre has %d coordinates for %d variables", len(b.Centre), n)
	case !allFinite(b.Centre):
		return fmt.Errorf("the ball's centre must be finite, not %v", b.Centre)
	case !(b.Radius >= 0):
		return fmt.Errorf("the ball is empty: its radius %g must be at least 0", b.Radius)
	}
	return nil
}

func (b Ball) distance(x []float64) float64 {
	if len(b.Centre) == 0 {
		return norm2(x)
	}
	return distance2(x, b.Centre)
}

func (b Ball) project(x []float64) {
	if d := b.distance(x); d > b.Radius {
		for i := range x {
			c := element(b.Centre, i, 0)
			x[i] = c + (x[i]-c)/d*b.Radius
		}
	}
}

func (b Ball) addFace(f *face, offset int, z, p []float64) {
	d := b.distance(z)
	switch {
	case d <= b.Radius:
	case b.Radius == 0:
		Box{}.addFace(f, offset, z, p)
	default:
		for i := range z {
			f.normal[offset+i] = (z[i] - element(b.Centre, i, 0)) / d
		}
		f.active = append(f.active, activeConstraint{offset, offset + len(z), d/b.Radius - 1})
	}
}

func (b Ball) bounds(i int) (lower, upper float64) {
	c := element(b.Centre, i, 0)
	return c - b.Radius, c + b.Radius
}

func (b Ball) section(x []float64, from, to int) (Set, error) {
	held := make([]float64, len(x))
	copy(held, b.Centre)
	floats.Sub(held, x)
	clear(held[from:to])
	return Ball{elements(b.Centre, from, to), math.Sqrt(max(0, b.Radius*b.Radius-floats.Dot(held, held)))}, nil
}
