package solvers

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"
)

// This file chooses the diagonal metric D of the extragradient method, and measures distances in it.

// rescale chooses the metric from random differences around the iterate.
func (s *extragradient) rescale() error {
	const farInside = 0.1 // the distance from a constraint, relative to x, at which it is clearly inactive
	x, constraints := s.x(), s.game.Constraints
	g := s.constraintValues()
	metric := s.scaling.metricIfBadlyScaled(s.lagrangianGradient, x, s.at.t[:s.n])
	s.badlyScaled = metric != nil
	s.measureSensitivities(g)
	s.measureJacobianNorm()
	fill(s.weights, s.jacobianNorm)
	s.slopes = constraints.slopes(s.set, x, g)
	slopes, jacobianNorm := s.slopes, s.jacobianNorm
	if s.badlyScaled {
		copy(s.weights, metric)
		slopes, jacobianNorm = constraints.slopesIn(metric, s.set, x, g, s.scaling.sizes), 1
	}
	for j, slope := range slopes {
		s.weights[s.n+j] = slope * slope / (s.penalty * jacobianNorm)
		// A far start makes the multipliers large, and that of a slack constraint falls only linearly.
		if slack := -g[j]; slack > farInside*s.slopes[j]*size(x) && !constraints.isEquality(j) {
			s.point[s.n+j] = 0
		}
	}
	return s.moveTo(s.point)
}

func (s *extragradient) constraintValues() []float64 {
	return floats.ScaleTo(make([]float64, s.m), -1, s.at.t[s.n:])
}

// lagrangianGradient writes F + Jgᵀλ at x, with the iterate's multipliers.
func (s *extragradient) lagrangianGradient(dst, x []float64) error {
	copy(s.trial.w, s.at.w)
	copy(s.trial.w, x)
	err := s.evaluate(s.trial)
	copy(dst, s.trial.t)
	return err
}

// measureSensitivities estimates the sensitivities around the iterate, where the constraints have the values g.
func (s *extragradient) measureSensitivities(g []float64) {
	s.scaling.setCommonSize(!s.badlyScaled)
	sizes := s.scaling.updateSizes(s.x(), s.stuck)
	clear(s.scaling.sensitivity)
	for range maxProbes {
		s.scaling.probe(s.lagrangianGradient, s.x(), s.at.t[:s.n])
	}
	s.raiseSensitivitiesToF()
	s.variations = s.game.Constraints.variations(s.set, s.x(), g, sizes)
}

// measureJacobianNorm estimates the norm of the Jacobian of F + Jgᵀλ from random differences. Where the
// game is all but linear, it takes the value with which a unit step moves x by its own size.
func (s *extragradient) measureJacobianNorm() {
	const (
		probes     = 4    // one alone may miss the steep directions
		step       = 1e-4 // relative to x: short enough for F to be linear, and far above rounding
		negligible = 1e-6 // relative to ‖F‖/‖x‖
	)
	x, near, length := s.x(), s.trial.w[:s.n], size(s.x())
	jacobianNorm := 0.0
	for range probes {
		advance(near, s.set, x, step*length, randomDirection(s.rng, s.n))
		copy(s.trial.w[s.n:], s.at.w[s.n:])
		if moved := distance2(near, x); moved > 0 && s.evaluate(s.trial) == nil {
			jacobianNorm = max(jacobianNorm, distance2(s.trial.t[:s.n], s.at.t[:s.n])/moved)
		}
	}
	if linear := normInf(s.at.f) / length; jacobianNorm < negligible*linear {
		jacobianNorm = linear
	}
	s.jacobianNorm = cmp.Or(jacobianNorm, 1)
}

// separation returns the distance between a and b in the metric D.
func (s *extragradient) separation(a, b []float64) float64 {
	sum := 0.0
	for i, w := range s.weights {
		sum += w * (a[i] - b[i]) * (a[i] - b[i])
	}
	return math.Sqrt(sum)
}

// relativeSeparation returns the distance between a and b with each entry in its own
// units: the step that the field would take if every variable were off by its size.
func (s *extragradient) relativeSeparation(a, b []float64) float64 {
	sum := leastSize
	for i, w := range s.weights {
		var unit float64
		if i < s.n {
			unit = max(s.scaling.sensitivity[i]/w, s.scaling.sizes[i])
		} else {
			unit = s.variations[i-s.n] / w
		}
		if unit > leastSize {
			d := (a[i] - b[i]) / unit
			sum += d * d
		}
	}
	return math.Sqrt(sum)
}
