package slope

import "math"

const (
	unitRoundoff = 0x1p-53

	// safety turns a level of noise, seen in a few samples, into a bound.
	safety = 8

	// leastError is the smallest error claimed, relative to the steepest secant.
	// Near a stationary point no formula for the slope is more accurate either.
	leastError = 1e-10
)

// A side says where a window takes its nodes.
type side int

const (
	both side = iota
	left
	right
)

// levels returns the number of consecutive steps in a window.
func (s side) levels() int {
	if s == both {
		return 4
	}
	return 5
}

// A node is a step t and the change in the function that it causes.
type node struct{ t, change float64 }

// A window is the polynomial through the origin and the nodes of consecutive steps.
type window struct {
	level    int     // of the longest step
	step     float64 // the longest step
	slope    float64 // of the polynomial at the origin
	gain     float64 // error in slope for a unit of noise in each value
	residual float64 // the noise that would explain the polynomial's top coefficients
	roundoff float64 // the noise that float64 alone causes
	largest  float64 // the largest change
	secant   float64 // the steepest chord from the origin

	// The rest depends on the finer windows, and is set by Ladder.windows.
	noise float64
	err   float64
	quiet bool // no noise is seen beyond roundoff
}

// resolved reports whether the function's change stands clear of its noise.
func (w window) resolved() bool { return w.secant > 0 && w.err <= 0.05*w.secant }

// settled reports whether the function looks like a polynomial at this scale.
func (w window) settled() bool { return w.quiet || w.resolved() }

// contradicts reports whether the two windows cannot be measuring the same slope.
func (w window) contradicts(v window) bool { return math.Abs(w.slope-v.slope) > 2*(w.err+v.err) }

// predicts reports whether the central difference over a far finer rung matches the window's slope.
func (w window) predicts(r [2]node) bool {
	expected := w.slope * (r[1].t - r[0].t)
	return math.Abs(r[1].change-r[0].change-expected) <= 1e-3*math.Abs(expected)+safety*w.roundoff
}

// fit interpolates the nodes, longest step first, of a function with the given value at origin.
// With symmetric nodes the slope is that of Richardson's extrapolation of central differences.
func fit(nodes []node, s side, origin, value float64) window {
	w := window{step: math.Abs(nodes[0].t)}
	var atOrigin float64
	for _, n := range nodes {
		w.largest = max(w.largest, math.Abs(n.change))
		w.secant = max(w.secant, math.Abs(n.change/n.t))
	}
	// The top divided difference with the origin sees the even part of the function, and the
	// one without it the odd part. With weights of unit length, each is a sample of the noise.
	unit := max(w.largest, math.SmallestNonzeroFloat64)
	var with, without weightedSum
	for i, n := range nodes {
		t := n.t / w.step
		lagrange, divided := 1/t, 1.0
		for j, m := range nodes {
			if u := m.t / w.step; j != i {
				lagrange *= u / (u - t)
				divided /= t - u
			}
		}
		w.slope += lagrange * (n.change / w.step)
		w.gain += lagrange * lagrange
		atOrigin += lagrange
		with.add(divided/t, n.change/unit)
		without.add(divided, n.change/unit)
	}
	with.add(with.weights, 0)
	w.residual = unit * with.normalised()
	if s == both {
		w.residual = max(w.residual, unit*without.normalised())
	}
	w.gain = math.Sqrt(w.gain+atOrigin*atOrigin) / w.step
	w.roundoff = unitRoundoff*(math.Abs(value)+w.largest) + unitRoundoff*math.Abs(origin)*w.secant +
		math.SmallestNonzeroFloat64
	return w
}

type weightedSum struct{ sum, weights, squares float64 }

func (s *weightedSum) add(weight, value float64) {
	s.sum += weight * value
	s.weights += weight
	s.squares += weight * weight
}

func (s *weightedSum) normalised() float64 { return math.Abs(s.sum) / math.Sqrt(s.squares) }
