package gradcheck

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// Taylor holds the remainder |f(x + t·v) − f(x) − t·⟨grad, v⟩| along a random direction v.
// It shrinks as t² for a right gradient and as t for a wrong one. It informs; it decides nothing.
type Taylor struct {
	// Order is the slope, on log axes, of the last three points.
	// It is NaN if the remainder is lost in noise, as it is for a linear function.
	Order float64
	// Steps holds t, longest first, for as long as Remainders stays clear of the noise.
	Steps, Remainders []float64
}

func (j *judge) taylor() Taylor {
	const (
		// Ten steps, each a fifth of the last, span six decades. That takes a remainder
		// of order t² down by twelve, close to roundoff.
		points = 10
		ratio  = 5

		// The order is fitted to the shortest steps, where the leading term dominates.
		fitted = 3

		// A remainder this many times the noise is right to 5%, which hardly moves the fit.
		clearOfNoise = 20
	)
	l := j.randomLine()
	e := l.estimator(0).Measure(j.goal())
	claimed := l.dot(j.claimed)
	taylor := Taylor{Order: math.NaN()}
	var logT, logR []float64
	for t := e.Step; len(logT) < points; t /= ratio {
		remainder := math.Abs(l.at(0, t) - j.y[0] - t*claimed)
		if !finite(remainder) || remainder <= clearOfNoise*e.Noise+j.goal()*math.Abs(t*claimed) {
			break
		}
		taylor.Steps, taylor.Remainders = append(taylor.Steps, t), append(taylor.Remainders, remainder)
		logT, logR = append(logT, math.Log(t)), append(logR, math.Log(remainder))
	}
	if from := max(len(logT)-fitted, 0); len(logT) > 1 {
		_, taylor.Order = stat.LinearRegression(logT[from:], logR[from:], nil, false)
	}
	return taylor
}
