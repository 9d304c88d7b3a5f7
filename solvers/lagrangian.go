package solvers

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	firstPenalty = 10
	stiffPenalty = 1e3
	maxPenalty   = 1e10
	roundLength  = 1000 // the most steps between updates of the multipliers
)

// lagrangian is the search under constraints. Each round descends
//
//	f + Σ (max(0, λ + cg)² − λ²)/2c
//
// and then sets λ ← max(0, λ + cg); an equality has no max in either. Each c is a common
// penalty over ∇gᵀW⁻¹∇g, with W the curvature of f, so that no units matter.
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
	gauge     *gauge    // follows all rounds
	metric    []float64 // W, once the problem is found to be badly scaled; until then W is scale·I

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
		pull: make([]float64, len(x)), gap: math.Inf(1), rounds: newPatience(10), gauge: newGauge(shapeOf(s.Set), x),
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
	if err := l.choosePenalties(x); err != nil {
		return err
	}
	inner := *l.settings
	inner.Tolerance = l.accuracy
	round, err := newDescent(l.augmented, x, &inner, l.gauge)
	if err != nil {
		return err
	}
	l.round, l.origin = round, slices.Clone(x)
	return l.observe()
}

// choosePenalties sets each c for a round that begins at x.
func (l *lagrangian) choosePenalties(x []float64) error {
	gradient := func(dst, x []float64) error {
		_, err := l.f(dst, x)
		return err
	}
	grad := make([]float64, len(x))
	if err := gradient(grad, x); err != nil {
		return startError(err)
	}
	var metric, slopes []float64
	if l.metric != nil {
		metric = l.gauge.measureMetric(gradient, x, grad)
	} else {
		metric = l.gauge.metricIfBadlyScaled(gradient, x, grad)
	}
	if metric != nil {
		// As for the common scale below, a curvature that collapses must not take the penalty with it.
		for i, before := range l.metric {
			metric[i] = max(metric[i], before/10)
		}
		l.metric, l.scale = metric, 1
		slopes = l.settings.Constraints.slopesIn(metric, l.set, x, l.g, l.gauge.resize(x, false))
	} else {
		scale := max(curvatureAlongGradient(gradient, l.set, x, grad), normInf(grad)/size(x))
		if scale > 0 {
			l.scale = max(scale, l.scale/10)
		}
		l.scale = cmp.Or(l.scale, 1)
		slopes = l.settings.Constraints.slopes(l.set, x, l.g)
	}
	for j, slope := range slopes {
		l.c[j] = l.penalty * l.scale / slope / slope
	}
	return nil
}

// penalize evaluates the constraints at x, and returns the augmented Lagrangian less f.
func (l *lagrangian) penalize(x []float64) (sum float64, err error) {
	if err := l.settings.Constraints.values(l.g, x); err != nil {
		return 0, err
	}
	for j, lambda := range l.lambda {
		g := l.g[j]
		if !l.settings.Constraints.isEquality(j) {
			g = max(g, -lambda/l.c[j])
		}
		sum += g * (lambda + l.c[j]*g/2)
		l.force[j] = l.settings.Constraints.positivePart(j, lambda+l.c[j]*l.g[j])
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
		if !l.settings.Constraints.isEquality(j) {
			g = min(l.force[j], -g)
		}
		l.latest.Residual = max(l.latest.Residual, math.Abs(g))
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
	constraints, x := l.settings.Constraints, l.latest.X
	variations := constraints.variations(l.set, x, l.g, l.gauge.resize(x, l.round.stuck))
	for j, g := range l.g {
		// The tolerance holds as written and in the constraint's own units, as far as rounding lets it.
		allowed := max(l.settings.Tolerance*min(1, variations[j]), 4*epsilon*variations[j], leastSize)
		violation = max(violation, math.Abs(constraints.positivePart(j, g))/allowed)
		if l.latest.Multipliers[j] != 0 || constraints.isEquality(j) {
			gap = max(gap, math.Abs(g)/allowed)
		}
	}
	return gap, violation
}

// farFromFeasible reports whether some constraint is broken by more than a short move could mend.
// Where a constraint's gradient vanishes at the solution, a search stalls just outside it.
func (l *lagrangian) farFromFeasible() bool {
	constraints, x := l.settings.Constraints, l.latest.X
	for j, variation := range constraints.variations(l.set, x, l.g, sizesFromOne(x)) {
		if math.Abs(constraints.positivePart(j, l.g[j])) > 1000*l.settings.Tolerance*min(1, variation) {
			return true
		}
	}
	return false
}

// stationaryWithoutPenalty judges the round's point by the sensitivities of the plain Lagrangian.
// A stiff penalty raises those of the round, and so loosens its test along the constraints.
func (l *lagrangian) stationaryWithoutPenalty() bool {
	const allowance = 10 // over the tolerance, which the round has met already
	at, multipliers := l.round.at, l.latest.Multipliers
	// The multipliers move too, so that forces that balance each other count.
	gradient := func(dst, x []float64) error {
		moved := randomDirection(l.gauge.rng, len(multipliers))
		for j, lambda := range multipliers {
			moved[j] = lambda * (1 + probeLength*moved[j])
		}
		_, err := l.f(dst, x)
		err = cmp.Or(err, l.settings.Constraints.gradient(l.pull, x, moved))
		floats.Add(dst, l.pull)
		return err
	}
	// The penalty's rounding errors remain in the gradient.
	floats.Scale(min(1, epsilon/l.settings.Tolerance), l.gauge.sensitivity)
	for range maxProbes {
		if l.gauge.probe(gradient, at.X, at.Grad); l.round.largestError() <= allowance*l.settings.Tolerance {
			return true
		}
	}
	return false
}

func (l *lagrangian) endRound() error {
	gap, violation := l.gaps()
	// A round that is stuck above the tolerance is believed only once another has done no better.
	reached := l.round.residual <= l.settings.Tolerance || l.rounds.idle > 0
	finest := l.settings.Tolerance / 100
	if gap <= 1 && reached && l.round.stationary(l.settings.Tolerance) {
		if l.stationaryWithoutPenalty() {
			l.status, l.closest = Converged, l.latest
			return nil
		}
		finest = epsilon
	}
	// A round that ran out of steps under a stiff penalty would fare worse under a stiffer one.
	tooStiff := l.round.progress.steps >= roundLength && l.penalty >= stiffPenalty
	if gap > max(1, l.gap/4) && !tooStiff {
		l.penalty *= 10
	}
	if l.penalty > maxPenalty || l.rounds.exhausted(l.latest.Residual, gap > 1) {
		if violation > 1000 && l.farFromFeasible() {
			l.status = Infeasible
		}
		return errNoProgress
	}
	l.gap = gap
	l.accuracy = max(l.accuracy/30, min(finest, l.accuracy))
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
