package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// stride is the number of steps between two leaps.
const stride = 10

// inertia is Nesterov's momentum, applied to whole strides of a method. A stride damps the
// fast motions, on which momentum would be unstable, and the leap after it speeds up the
// slow ones. Unlike an extrapolation to the fixed point, it is repelled by saddles.
type inertia struct {
	reached, landed []float64 // the end of the last stride, and of the leap from there
	velocity        []float64 // over the last leap and stride
	strides         float64   // since the last restart
}

func newInertia(w []float64) *inertia {
	return &inertia{reached: slices.Clone(w), landed: slices.Clone(w), velocity: make([]float64, len(w))}
}

// leap returns the point to go on from after a stride that ended at w. It starts again from
// rest when, in the given metric, the stride went against the motion (O'Donoghue and Candès)
// or the motion has turned, since momentum would widen a spiral.
func (in *inertia) leap(w, metric []float64, set shape) []float64 {
	var along, kept, before, now float64
	for i, weight := range metric {
		v := w[i] - in.reached[i]
		along += weight * v * (w[i] - in.landed[i])
		kept += weight * v * in.velocity[i]
		before += weight * in.velocity[i] * in.velocity[i]
		now += weight * v * v
	}
	if in.strides++; along <= 0 || kept <= 0.9*math.Sqrt(before*now) {
		in.strides = 0
	}
	velocity := floats.SubTo(in.velocity, w, in.reached)
	floats.AddScaledTo(in.landed, w, in.strides/(in.strides+3), velocity)
	set.project(in.landed)
	copy(in.reached, w)
	return in.landed
}
