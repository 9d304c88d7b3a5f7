package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	firstPenalty = 10
	maxPenalty   = 1e10
	roundLength  = 1000 // the most steps between updates of the multipliers
)

// lagrangian is the search under constraints. Each round descends
//
//	f + Σ (max(0, λ + cg)² − λ²)/2c
//
// and then sets λ ← max(0, λ + cg). Each c is a common penalty times the scale
// of f over ‖∇g‖², so that the units of f and of each g do not matter.
type lagrangian struct {
	f        Objective
	settings *Settings
	set      shape

	round     *descent
	origin    []float64 // where the round began
	accuracy  float64   // the round's tolerance
	penalty   float64
	scale     float64 // of the curvature of f
	lambda, c []float64
	slopes    []float64 // ‖∇g‖

	g, force, pull  []float64 // g, max(0, λ + cg) and Jgᵀforce at the point last evaluated
	latest, closest *Result
	gap             float64 // the last round's distance from complementarity
	rounds          patience
	status          Status
}

func newLagrangian(f Objective, x []float64, s *Settings) (*lagrangian, error) {
	m := s.Constraints.Count
	l := &lagrangian{
		f: f, settings: s, set: shapeOf(s.Set), accuracy: max(1e-3, s.Tolerance), penalty: firstPenalty,
		lambda: make([]float64, m), c: make([]float64, m), g: make([]float64, m), force: make([]float64, m),
		pull: make([]float64, len(x)), gap: math.Inf(1), rounds: newPatience(10),
	}
	if err := l.beginRound(x); err != nil {
		return nil, err
	}
	return l, nil
}

func (l *lagrangian) beginRound(x []float64) error {
	if err := l.settings.Constraints.values(l.g, x); err != nil {
		return startError(err)
	}
	l.slopes = l.settings.Constraints.slopes(l.set, x, l.g)
	plain, err := newDescent(l.f, x, &Settings{Set: l.settings.Set, Method: GradientDescent{Step: 1}})
	if err != nil {
		return err
	}
	plain.measureCurvature()
	if scale := max(plain.curvature, normInf(plain.at.Grad)/size(x)); scale > 0 {
		l.scale = max(scale, l.scale/10)
	} else if l.scale == 0 {
		l.scale = 1
	}
	for j, slope := range l.slopes {
		l.c[j] = l.penalty * l.scale / slope / slope
	}
	inner := *l.settings
	inner.Tolerance = l.accuracy
	round, err := newDescent(l.augmented, x, &inner)
	if err != nil {
		return err
	}
	l.round, l.origin = round, slices.Clone(x)
	return l.observe()
}

// penalize evaluates the constraints at x, and returns the augmented Lagrangian less f.
func (l *lagrangian) penalize(x []float64) (sum float64, err error) {
	if err := l.settings.Constraints.values(l.g, x); err != nil {
		return 0, err
	}
	for j, lambda := range l.lambda {
		g := max(l.g[j], -lambda/l.c[j])
		sum += g * (lambda + l.c[j]*g/2)
		l.force[j] = max(0, lambda+l.c[j]*l.g[j])
	}
	return sum, finiteOr(nil, []float64{sum})
}

func (l *lagrangian) augmented(grad, x []float64) (float64, error) {
	value, err := l.f(grad, x)
	if err != nil {
		return 0, err
	}
	penalty, err := l.penalize(x)
	if err == nil && grad != nil {
		err = l.settings.Constraints.gradient(l.pull, x, l.force)
		floats.Add(grad, l.pull)
	}
	return value + penalty, err
}

// observe records the round's iterate as a point of the original problem.
func (l *lagrangian) observe() error {
	at := l.round.at
	penalty, err := l.penalize(at.X)
	if err != nil {
		return err
	}
	l.latest = &Result{X: slices.Clone(at.X), Value: at.Value - penalty, Multipliers: slices.Clone(l.force), Residual: l.round.residual}
	for j, g := range l.g {
		l.latest.Residual = max(l.latest.Residual, math.Abs(min(l.force[j], -g)))
	}
	if l.closest == nil || l.latest.Residual <= l.closest.Residual {
		l.closest = l.latest
	}
	return nil
}

func (l *lagrangian) current() Progress {
	return Progress{X: l.latest.X, Value: l.latest.Value, Residual: l.latest.Residual}
}

func (l *lagrangian) verdict(bool) Status { return l.status }

func (l *lagrangian) step() error {
	stuck := l.round.step() != nil
	status := l.round.verdict(stuck)
	if err := l.observe(); err != nil {
		return err
	}
	switch {
	case status == Diverged:
		return l.retreat()
	case status == running && !stuck && l.round.progress.steps < roundLength:
		return nil
	}
	return l.endRound()
}

// retreat repeats, with a stiffer penalty, a round that ran off to infinity.
func (l *lagrangian) retreat() error {
	if _, violation := l.gaps(); violation <= 1 || l.penalty >= maxPenalty {
		l.status = Diverged
		return nil
	}
	l.penalty *= 10
	return l.beginRound(l.origin)
}

// gaps returns the largest breach of complementarity and of feasibility, in multiples of what is allowed.
func (l *lagrangian) gaps() (gap, violation float64) {
	length := size(l.latest.X)
	for j, g := range l.g {
		allowed := max(l.settings.Tolerance*min(1, l.slopes[j]), 4*epsilon*l.slopes[j]*length)
		violation = max(violation, g/allowed)
		if l.latest.Multipliers[j] > 0 {
			gap = max(gap, math.Abs(g)/allowed)
		}
	}
	return gap, violation
}

func (l *lagrangian) endRound() error {
	gap, violation := l.gaps()
	// A round that is stuck above the tolerance is believed only once another has done no better.
	reached := l.round.residual <= l.settings.Tolerance || l.rounds.idle > 0
	if gap <= 1 && reached && l.round.stationary(l.settings.Tolerance) {
		l.status, l.closest = Converged, l.latest
		return nil
	}
	if gap > max(1, l.gap/4) {
		l.penalty *= 10
	}
	if l.penalty > maxPenalty || l.rounds.exhausted(l.latest.Residual, gap > 1) {
		if violation > 1000 {
			l.status = Infeasible
		}
		return errNoProgress
	}
	l.gap = gap
	l.accuracy = max(l.accuracy/30, l.settings.Tolerance/100)
	copy(l.lambda, l.latest.Multipliers)
	return l.beginRound(l.latest.X)
}

func (l *lagrangian) best() *Result {
	r := *l.closest
	// Taking the penalty off again has cost the value some digits.
	if value, err := l.f(nil, r.X); err == nil {
		r.Value = value
	}
	return &r
}
