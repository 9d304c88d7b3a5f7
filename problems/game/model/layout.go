package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Spiral returns count homes spread evenly over a disc, with no randomness:
// hₙ = centre + radius·√((n + ½)/count)·(cos nφ, sin nφ), with the golden angle φ = π(3 − √5).
// This is Vogel's model of the seeds of a sunflower.
func Spiral(count int, disc Ball) ([]float64, error) {
	if err := checkLayout(count, disc); err != nil {
		return nil, err
	}
	homes := make([]float64, 0, 2*count)
	for n := range count {
		p := disc.polar((float64(n)+0.5)/float64(count), float64(n)*math.Pi*(3-math.Sqrt(5)))
		homes = append(homes, p[:]...)
	}
	return homes, nil
}

// Scatter returns count homes drawn uniformly from a disc. They are sorted by their
// second coordinate, so that agents close in space are close in memory.
func Scatter(count int, disc Ball, rng *rand.Rand) ([]float64, error) {
	if err := checkLayout(count, disc); err != nil {
		return nil, err
	}
	if rng == nil {
		return nil, errors.New("a random layout needs a source of random numbers")
	}
	points := make([][2]float64, count)
	for n := range points {
		points[n] = disc.polar(rng.Float64(), 2*math.Pi*rng.Float64())
	}
	slices.SortFunc(points, func(p, q [2]float64) int { return cmp.Compare(p[1], q[1]) })
	homes := make([]float64, 0, 2*count)
	for _, p := range points {
		homes = append(homes, p[:]...)
	}
	return homes, nil
}

// polar returns the point at the given angle on the circle that holds a share of the disc's area.
func (b Ball) polar(share, angle float64) [2]float64 {
	r := b.Radius * math.Sqrt(share)
	return [2]float64{b.Centre[0] + r*math.Cos(angle), b.Centre[1] + r*math.Sin(angle)}
}

func checkLayout(count int, disc Ball) error {
	if count < 1 || count > MaxAgents {
		return fmt.Errorf("a layout has 1 to %d agents (the limit on agents), not %d", MaxAgents, count)
	}
	if len(disc.Centre) != 2 {
		return fmt.Errorf("a layout is planar, but its centre has %d coordinates: give two, or a table of homes", len(disc.Centre))
	}
	return disc.validate(2)
}
