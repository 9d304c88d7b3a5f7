package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
)

// MaxAgents is the limit on the agents of one network.
const MaxAgents = 10_000_000

// maxMagnitude keeps the squares of a game's numbers, and sums of them, finite.
const maxMagnitude = 1e100

// A Stage is all of a network game but its payoffs.
type Stage struct {
	Network *Network
	Dim     int       // the coordinates of one action
	Homes   []float64 // where each agent starts
	Radius  float64   // ρ: each edge requires g = ‖xₙ − xₘ‖ − ρ ≤ 0
	Region  Region    // where each agent may go; nil is anywhere
}

// Validate returns the first reason, if any, why no game can be played on s.
func (s *Stage) Validate() error {
	if s == nil || s.Network == nil || s.Network.Agents() < 1 {
		return errors.New("the stage has no network: make one with NewNetwork")
	}
	if err := cmp.Or(checkPoints("homes", s.Homes, s.Dim), checkPositive("radius", s.Radius)); err != nil {
		return err
	}
	if n := s.Network.Agents(); len(s.Homes) != n*s.Dim {
		return fmt.Errorf("there are %d homes for %d agents", len(s.Homes)/s.Dim, n)
	}
	switch s.Region.(type) {
	case nil:
		return nil
	case Box, Ball:
		return s.Region.validate(s.Dim)
	}
	return fmt.Errorf("the region is a %T: give a Box or a Ball, by value", s.Region)
}

// Look sets neighbours, which has a row for each arc, to the action in x that the arc points at.
// If the lengths do not fit the stage, it sets them to NaN.
func (s *Stage) Look(neighbours, x []float64) {
	usable := s.Network != nil && s.Dim >= 1
	if !usable || len(x) != s.Network.Agents()*s.Dim || len(neighbours) != len(s.Network.to)*s.Dim {
		for i := range neighbours {
			neighbours[i] = math.NaN()
		}
		return
	}
	for a, m := range s.Network.to {
		copy(neighbours[a*s.Dim:(a+1)*s.Dim], x[m*s.Dim:])
	}
}

// Views holds, side by side, all that each agent knows when it values its action.
type Views struct {
	Own        []float64 // a row for each agent: its action
	Theta      []float64 // a row for each agent: the θ that it goes by
	Neighbours []float64 // a row for each arc: the neighbour's action, as its owner sees it
}

// Fits returns an error unless the views, with k entries of θ, and the destinations
// of an Evaluator have the lengths that the stage requires.
func (v Views) Fits(s *Stage, k int, payoffs, gradient []float64) error {
	n := s.Network.Agents()
	got := [...]int{len(v.Own), len(v.Theta), len(v.Neighbours), len(payoffs), len(gradient)}
	if gradient == nil {
		got[4] = n * s.Dim
	}
	if want := [...]int{n * s.Dim, n * k, len(s.Network.to) * s.Dim, n, n * s.Dim}; got != want {
		return fmt.Errorf("actions, θ, neighbours, payoffs and gradient have the lengths %v, not %v", got, want)
	}
	return nil
}

// An Evaluator sets payoffs[n] to fₙ, and row n of gradient to ∇ₙfₙ, the gradient in the
// agent's own action. Both depend on agent n's rows of the views and on no others.
// A nil gradient asks for the payoffs alone.
type Evaluator func(payoffs, gradient []float64, v Views) error

func checkPoints(name string, points []float64, dim int) error {
	if dim < 1 || len(points) == 0 || len(points)%dim != 0 {
		return fmt.Errorf("%s: %d numbers do not make one or more rows of %d coordinates", name, len(points), dim)
	}
	return checkFinite(name, points...)
}

func checkFinite(name string, values ...float64) error {
	for _, v := range values {
		if !(math.Abs(v) <= maxMagnitude) {
			return fmt.Errorf("%s must be finite and at most %g in size, not %g", name, maxMagnitude, v)
		}
	}
	return nil
}

func checkNonNegative(name string, values ...float64) error {
	for _, v := range values {
		if v < 0 {
			return fmt.Errorf("%s must not be negative, but is %g", name, v)
		}
	}
	return checkFinite(name, values...)
}

func checkPositive(name string, values ...float64) error {
	for _, v := range values {
		if v <= 0 {
			return fmt.Errorf("%s must be positive, not %g", name, v)
		}
	}
	return checkFinite(name, values...)
}
