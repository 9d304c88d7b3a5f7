package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// momentumPeriod is the number of steps of a method between two extrapolations. Those steps damp the
// fast modes, on which momentum would be unstable, and the extrapolation speeds up the slow ones.
const momentumPeriod = 10

// momentum is Nesterov's acceleration, applied to whole periods of a method. If period k ends at w_k,
// the next begins at
//
//	P(w_k + k/(k + 3)·(w_k − w_{k−1})).
//
// Unlike an extrapolation to the fixed point, this is repelled by saddles. The count k restarts from zero
// if the period's steps went against the velocity (O'Donoghue and Candès, "Adaptive Restart for
// Accelerated Gradient Schemes", 2015), or if the velocity has turned, since momentum would widen a spiral.
type momentum struct {
	reached, extrapolated []float64 // w_{k−1}, and the point extrapolated from it
	velocity              []float64 // w_{k−1} − w_{k−2}
	periods               float64   // k
}

func newMomentum(w []float64) *momentum {
	return &momentum{reached: slices.Clone(w), extrapolated: slices.Clone(w), velocity: make([]float64, len(w))}
}

// extrapolate returns the point to go on from after a period that ended at w. Angles are measured in the metric.
func (m *momentum) extrapolate(w, metric []float64, set shape) []float64 {
	const leastCosine = 0.9 // between successive velocities: a turn of about 26°
	// Inner products of the new velocity v with the period's steps and with the old velocity, and squared speeds.
	var withSteps, withOld, oldSquared, newSquared float64
	for i, weight := range metric {
		v := w[i] - m.reached[i]
		withSteps += weight * v * (w[i] - m.extrapolated[i])
		withOld += weight * v * m.velocity[i]
		oldSquared += weight * m.velocity[i] * m.velocity[i]
		newSquared += weight * v * v
	}
	opposed := withSteps <= 0
	turned := withOld <= leastCosine*math.Sqrt(oldSquared*newSquared)
	m.periods++
	if opposed || turned {
		m.periods = 0
	}
	velocity := floats.SubTo(m.velocity, w, m.reached)
	floats.AddScaledTo(m.extrapolated, w, m.periods/(m.periods+3), velocity)
	set.project(m.extrapolated)
	copy(m.reached, w)
	return m.extrapolated
}
