package solvers

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// The penalty is relative to the curvature of f, so it is about the condition number that it adds.
	firstPenalty  = 10
	stiffPenalty  = 1e3  // from here on, the penalty may be why a round is slow
	maxPenalty    = 1e10 // beyond this, rounding in the penalty hides f
	penaltyGrowth = 10

	// enoughShrinkage is the factor by which a round must shrink the gap for the penalty to stay as it is.
	enoughShrinkage = 4
	// maxCurvatureFall bounds the fall of the curvature estimate in one round. A curvature that
	// collapses must not take the penalty with it.
	maxCurvatureFall = 10

	// Early rounds are solved roughly, since their multipliers are still wrong.
	firstAccuracy = 1e-3
	accuracyGain  = 30  // from each round to the next
	finalMargin   = 100 // by which the last rounds are finer than the tolerance

	roundLength = 1000 // the most steps between updates of the multipliers
	idleRounds  = 10   // without progress, before the search stalls

	// farOutside is the violation, in tolerances, beyond which a stalled search is called infeasible.
	farOutside = 1000
)

// lagrangian is the search under constraints: the augmented Lagrangian method of Hestenes and Powell
// (1969), in Rockafellar's form for inequalities. Each outer iteration, called a round, minimises
//
//	f + Σ (max(0, λ + cg)² − λ²)/2c
//
// over the set by a descent, and then sets λ ← max(0, λ + cg); an equality has no max in either. Each c is
// a common penalty over ∇gᵀW⁻¹∇g, with W the curvature of f, so that no units matter.
//
// The gap is the largest |g| among the equalities and the constraints whose multiplier is not zero. The
// search has converged when the gap is within the tolerance and the round's point is stationary.
//
//   - If a round does not shrink the gap fourfold, the penalty grows tenfold, unless it is already
//     so high that the round ran out of steps.
//   - If a round diverges outside the constraints, it is repeated with ten times the penalty.
//   - If the penalty passes maxPenalty or the rounds make no progress, the search ends: as infeasible if
//     some constraint is far from holding, and otherwise as stalled.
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
	scaling   *scaling  // follows all rounds
	metric    []float64 // W, once the problem is found to be badly scaled; until then W is scale·I

	g, nextLambda   []float64 // g and max(0, λ + cg) at the point last evaluated
	constraintTerm  []float64 // Jgᵀ·nextLambda there
	latest, closest *Result
	gap             float64 // the last round's distance from complementarity
	rounds          stallDetector
	status          Status
}

func newLagrangian(f Objective, x []float64, s *Settings) (*lagrangian, error) {
	m := s.Constraints.Count
	l := &lagrangian{
		f: f, settings: s, set: shapeOf(s.Set), accuracy: max(firstAccuracy, s.Tolerance), penalty: firstPenalty,
		lambda: make([]float64, m), c: make([]float64, m), g: make([]float64, m), nextLambda: make([]float64, m),
		constraintTerm: make([]float64, len(x)), gap: math.Inf(1), rounds: newStallDetector(idleRounds),
		scaling: newScaling(shapeOf(s.Set), x),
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
	round, err := newDescent(l.augmented, x, &inner, l.scaling)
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
		metric = l.scaling.measureMetric(gradient, x, grad)
	} else {
		metric = l.scaling.metricIfBadlyScaled(gradient, x, grad)
	}
	if metric != nil {
		for i, before := range l.metric {
			metric[i] = max(metric[i], before/maxCurvatureFall)
		}
		l.metric, l.scale = metric, 1
		slopes = l.settings.Constraints.slopesIn(metric, l.set, x, l.g, l.scaling.updateSizes(x, false))
	} else {
		scale := max(curvatureAlongGradient(gradient, l.set, x, grad), normInf(grad)/size(x))
		if scale > 0 {
			l.scale = max(scale, l.scale/maxCurvatureFall)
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
		l.nextLambda[j] = l.settings.Constraints.positivePart(j, lambda+l.c[j]*l.g[j])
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
		err = l.settings.Constraints.gradient(l.constraintTerm, x, l.nextLambda)
		floats.Add(grad, l.constraintTerm)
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
	l.latest = &Result{X: slices.Clone(at.X), Value: at.Value - penalty, Multipliers: slices.Clone(l.nextLambda), Residual: l.round.residual}
	for j, g := range l.g {
		if !l.settings.Constraints.isEquality(j) {
			g = min(l.nextLambda[j], -g)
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
	outOfSteps := l.round.progress.steps >= roundLength
	switch {
	case status == Diverged:
		return l.repeatRound()
	case status == running && !stuck && !outOfSteps:
		return nil
	}
	return l.endRound()
}

// repeatRound repeats, with a higher penalty, a round that ran off to infinity.
func (l *lagrangian) repeatRound() error {
	if _, violation := l.gaps(); violation <= 1 || l.penalty >= maxPenalty {
		l.status = Diverged
		return nil
	}
	l.penalty *= penaltyGrowth
	return l.beginRound(l.origin)
}

// gaps returns the largest violation of complementarity and of feasibility, in multiples of what is allowed.
func (l *lagrangian) gaps() (gap, violation float64) {
	constraints, x := l.settings.Constraints, l.latest.X
	variations := constraints.variations(l.set, x, l.g, l.scaling.updateSizes(x, l.round.stuck))
	for j, g := range l.g {
		// The tolerance holds as written and in the constraint's own units, as far as rounding lets it.
		allowed := max(l.settings.Tolerance*min(1, variations[j]), fewUlps*variations[j], leastSize)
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
		if math.Abs(constraints.positivePart(j, l.g[j])) > farOutside*l.settings.Tolerance*min(1, variation) {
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
	// The multipliers move too, so that terms of the gradient that cancel each other count.
	gradient := func(dst, x []float64) error {
		moved := randomDirection(l.scaling.rng, len(multipliers))
		for j, lambda := range multipliers {
			moved[j] = lambda * (1 + probeLength*moved[j])
		}
		_, err := l.f(dst, x)
		err = cmp.Or(err, l.settings.Constraints.gradient(l.constraintTerm, x, moved))
		floats.Add(dst, l.constraintTerm)
		return err
	}
	// The penalty's rounding errors remain in the gradient.
	floats.Scale(min(1, epsilon/l.settings.Tolerance), l.scaling.sensitivity)
	for range maxProbes {
		if l.scaling.probe(gradient, at.X, at.Grad); l.round.largestError() <= allowance*l.settings.Tolerance {
			return true
		}
	}
	return false
}

// endRound tests for convergence, and otherwise updates the penalty and the multipliers for the next round.
func (l *lagrangian) endRound() error {
	gap, violation := l.gaps()
	// A round that is stuck above the tolerance is believed only once another has done no better.
	reached := l.round.residual <= l.settings.Tolerance || l.rounds.idle > 0
	finest := l.settings.Tolerance / finalMargin
	complementary := gap <= 1
	if complementary && reached && l.round.stationary(l.settings.Tolerance) {
		if l.stationaryWithoutPenalty() {
			l.status, l.closest = Converged, l.latest
			return nil
		}
		finest = epsilon
	}
	// A round that ran out of steps under a stiff penalty would fare worse under a stiffer one.
	tooStiff := l.round.progress.steps >= roundLength && l.penalty >= stiffPenalty
	shrankTooLittle := gap > max(1, l.gap/enoughShrinkage)
	if shrankTooLittle && !tooStiff {
		l.penalty *= penaltyGrowth
	}
	if l.penalty > maxPenalty || l.rounds.stalled(l.latest.Residual, gap > 1) {
		if violation > farOutside && l.farFromFeasible() {
			l.status = Infeasible
		}
		return errNoProgress
	}
	l.gap = gap
	l.accuracy = max(l.accuracy/accuracyGain, min(finest, l.accuracy))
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
