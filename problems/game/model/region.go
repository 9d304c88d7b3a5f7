package model

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// A Region is the convex set that an agent picks its action from: a Box or a Ball.
type Region interface {
	// Project moves one agent's action x to the nearest point of the region. It leaves alone an x
	// of another dimension, which Stage.Validate reports.
	Project(x []float64)

	validate(dim int) error
}

// A Box holds the actions with Lower ≤ x ≤ Upper in each coordinate. Bounds may be infinite.
type Box struct{ Lower, Upper []float64 }

// Project clips x to the box.
func (b Box) Project(x []float64) {
	if len(x) != len(b.Lower) || len(x) != len(b.Upper) {
		return
	}
	for j := range x {
		x[j] = min(max(x[j], b.Lower[j]), b.Upper[j])
	}
}

func (b Box) validate(dim int) error {
	if len(b.Lower) != dim || len(b.Upper) != dim {
		return fmt.Errorf("the box's bounds have %d and %d coordinates, but actions have %d", len(b.Lower), len(b.Upper), dim)
	}
	for j, lo := range b.Lower {
		if hi := b.Upper[j]; !(lo <= hi) || math.IsInf(lo, 1) || math.IsInf(hi, -1) {
			return fmt.Errorf("the box is empty: coordinate %d runs from %g to %g", j, lo, hi)
		}
	}
	return nil
}

// A Ball holds the actions within Radius of Centre.
type Ball struct {
	Centre []float64
	Radius float64
}

// Project pulls x towards the centre until it is in the ball.
func (b Ball) Project(x []float64) {
	if len(x) != len(b.Centre) {
		return
	}
	if d := math.Sqrt(chunk.SquaredDistance(x, b.Centre)); d > b.Radius {
		for j, c := range b.Centre {
			x[j] = c + (x[j]-c)*b.Radius/d
		}
	}
}

func (b Ball) validate(dim int) error {
	if len(b.Centre) != dim {
		return fmt.Errorf("the ball's centre has %d coordinates, but actions have %d", len(b.Centre), dim)
	}
	if err := checkFinite("centre", b.Centre...); err != nil {
		return err
	}
	return checkPositive("radius", b.Radius)
}
