package solvers

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// farAway is the growth of x, over its starting size, that counts as divergence. At 1/epsilon
	// the start is already lost in rounding.
	farAway = 1e20
	// farBelow is the fall of the value, over its starting size, that counts as divergence. It
	// comes well before overflow.
	farBelow = 1e100
	// idleSteps is how long a descent may go without progress before it is stuck.
	idleSteps = 100
	// firstReview is the step at which a descent is slow enough to be worth measuring
	// the metric again. It is reviewed whenever the steps have doubled since.
	firstReview = 64
	// maxRestarts bounds the fresh starts of a descent that is stuck.
	maxRestarts = 8
	// vanished is the share of its greatest slope at which a variable has none left,
	// even if its curvature has gone too, as on a plateau or at the minimum of x⁴.
	vanished = 1e-18
	// stuckAllowance multiplies the tolerance of an entry that no step can improve
	// and whose residual is within the tolerance as written.
	stuckAllowance = 1000

	// descentVectors counts the vectors of length n that a descent holds beside those of its method:
	// two points with their gradients, previous, residuals and steepest, and those of its scaling.
	descentVectors = 7 + scalingVectors
)

// A descent is the search for a minimum with exact gradients. Its [Method] takes the steps, and the
// descent decides when to stop, by the tests that [Minimize] documents. It adds three safeguards.
//
//   - Preconditioning: if the start is badly scaled (see metric.go), the method runs in variables that
//     are rescaled by their curvatures.
//   - Review: from step firstReview on, whenever the steps have doubled, the curvatures are measured
//     again. The method starts afresh if they have drifted by more than √badScaling.
//   - Restart: if a step fails, does not move, or ends a long run without progress, the method starts
//     afresh in a new metric. When restarts are used up or cannot help, the descent is called stuck.
type descent struct {
	f         Objective
	settings  *Settings
	set       shape
	move      Step
	tolerance float64

	method   preconditionable // nil if the method's steps are in the units of x
	metric   []float64        // that the steps are taken in; nil for the identity
	restarts int

	at, lowest *Point
	previous   []float64 // x before the last step
	residuals  []float64 // x − P(x − ∇f)
	residual   float64   // the largest of them
	steepest   []float64 // the largest magnitude that each has had
	stuck      bool
	converged  bool
	progress   stallDetector

	scaling    *scaling
	measuredAt int // the step at which the sensitivities were last measured, or −1
	first      struct{ size, value float64 }
}

// newDescent begins at x. The scaling may have followed earlier descents to there.
func newDescent(f Objective, x []float64, s *Settings, g *scaling) (*descent, error) {
	at, move, err := begin(f, x, s)
	if err != nil {
		return nil, err
	}
	n := len(x)
	d := &descent{
		f: f, settings: s, set: shapeOf(s.Set), move: move, tolerance: s.Tolerance, method: asPreconditionable(s.Method),
		at: at, lowest: newPoint(n), previous: slices.Clone(x), residuals: make([]float64, n), steepest: make([]float64, n),
		progress: newStallDetector(idleSteps), scaling: g, measuredAt: -1,
	}
	d.lowest.copyFrom(at)
	d.first.size, d.first.value = size(x), at.Value
	d.observe()
	if d.residual == 0 {
		return d, nil
	}
	if metric := d.scaling.metricIfBadlyScaled(d.gradient, x, at.Grad); metric != nil {
		err = d.adopt(metric, holdNone)
	}
	return d, err
}

func holdNone(int) bool { return false }

func (d *descent) gradient(dst, x []float64) error {
	_, err := d.f(dst, x)
	return err
}

// adopt begins the method afresh in a metric, if it is one that can use it.
func (d *descent) adopt(metric []float64, held func(i int) bool) error {
	if d.metric = metric; d.method == nil {
		return nil
	}
	move, err := precondition(d.method, d.f, d.set, d.at.X, metric, held)
	if err == nil {
		d.move = move
	}
	return err
}

// observe updates the residuals and sizes for a new iterate.
func (d *descent) observe() {
	d.residual = normInf(gradientMap(d.residuals, d.set, d.at.X, 1, d.at.Grad))
	for i, r := range d.residuals {
		if a := math.Abs(r); a > d.steepest[i] {
			d.steepest[i] = a
		}
	}
	d.scaling.visit(d.at.X)
}

func (d *descent) current() Progress {
	return Progress{X: d.at.X, Value: d.at.Value, Residual: d.residual}
}

func (d *descent) step() error {
	copy(d.previous, d.at.X)
	err := d.move(d.at)
	moved := distanceInf(d.previous, d.at.X)
	if err = finiteOr(finiteOr(err, d.at.Grad), []float64{d.at.Value, moved}); err != nil {
		d.at.copyFrom(d.lowest)
	}
	d.observe()
	lower := d.at.Value < d.lowest.Value
	if d.at.Value <= d.lowest.Value {
		d.lowest.copyFrom(d.at)
	}
	if stepped := err == nil && moved > 0; stepped && !d.progress.stalled(d.residual, lower) {
		return d.reviewMetric()
	}
	if d.stuck = !d.restart(); d.stuck {
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

// reviewMetric changes the metric of a slow descent if the curvatures have moved far from it.
func (d *descent) reviewMetric() error {
	steps := d.progress.steps
	if due := steps >= firstReview && isPowerOfTwo(steps); !due || d.method == nil {
		return nil
	}
	if d.metric == nil {
		if metric := d.scaling.metricIfBadlyScaled(d.gradient, d.at.X, d.at.Grad); metric != nil {
			return d.adopt(metric, holdNone)
		}
		return nil
	}
	metric := d.scaling.measureMetric(d.gradient, d.at.X, d.at.Grad)
	if drift := ratio(floats.DivTo(make([]float64, len(metric)), metric, d.metric)); drift > math.Sqrt(badScaling) {
		return d.adopt(metric, holdNone)
	}
	return nil
}

// restart gives a stuck descent a new metric, and reports whether it has done so. Every
// other time it holds the variables that have converged, since the rounding errors of a
// huge part of the objective hide the progress of the rest from a line search.
func (d *descent) restart() bool {
	if d.method == nil || d.restarts == maxRestarts {
		return false
	}
	if converged := d.measure(d.tolerance) <= d.tolerance; converged {
		return false
	}
	d.restarts++
	d.progress.idle, d.progress.bestResidual = 0, math.Inf(1)
	held := func(i int) bool { return d.restarts%2 == 0 && d.scaling.errors[i] <= d.tolerance }
	return d.adopt(d.scaling.measureMetric(d.gradient, d.at.X, d.at.Grad), held) == nil
}

func (d *descent) verdict(last bool) Status {
	const tightening = 1e-4 // of the tolerance, for as long as x has not settled
	ranAway := size(d.at.X) > farAway*d.first.size
	unbounded := d.at.Value < -farBelow*max(1, math.Abs(d.first.value))
	if ranAway || unbounded {
		return Diverged
	}
	tolerance := d.tolerance
	// Before the first step nothing shows whether x has settled.
	if !last && d.residual <= tolerance && (d.progress.steps == 0 || d.moving()) {
		tolerance *= tightening
	}
	if d.converged = d.stationary(tolerance); d.converged {
		return Converged
	}
	return running
}

// moving reports whether some variable has far to go. In a flat valley the residual is small
// long before x has settled, and the slower the descent has been, the more such steps remain.
func (d *descent) moving() bool {
	const (
		takenPerRemaining = 5   // a guess: a fifth as many steps remain as have been taken
		allowedTravel     = 100 // in tolerances, since x is less well determined than the residual
	)
	remaining := max(1, float64(d.progress.steps)/takenPerRemaining)
	for i, size := range d.scaling.updateSizes(d.at.X, d.stuck) {
		if remaining*math.Abs(d.at.X[i]-d.previous[i]) > allowedTravel*d.tolerance*size {
			return true
		}
	}
	return false
}

// stationary applies the tests that Minimize documents.
func (d *descent) stationary(tolerance float64) bool {
	if d.residual == 0 {
		return true
	}
	if d.stuck {
		return d.measure(tolerance) <= tolerance
	}
	if d.residual > max(tolerance, d.tolerance) {
		return false
	}
	// Recent sensitivities spare a new measurement at points that they already rule out,
	// with a margin for their being out of date. They last longer as the descent slows down.
	const margin = 2
	age, lifetime := d.progress.steps-d.measuredAt, 10+d.measuredAt/10
	if recent := d.measuredAt >= 0 && age <= lifetime; recent {
		if d.scaling.updateSizes(d.at.X, false); d.largestError() > margin*tolerance {
			return false
		}
	}
	return d.measure(tolerance) <= tolerance
}

// measure probes the sensitivities anew, until the largest error is within the tolerance
// or further probes are unlikely to bring it there, and returns that error.
func (d *descent) measure(tolerance float64) float64 {
	d.measuredAt = d.progress.steps
	d.scaling.setCommonSize(d.metric == nil)
	d.scaling.updateSizes(d.at.X, d.stuck)
	clear(d.scaling.sensitivity)
	largest := d.largestError()
	for probes := 0; probes < maxProbes && largest > tolerance; probes++ {
		before := largest
		d.scaling.probe(d.gradient, d.at.X, d.at.Grad)
		largest = d.largestError()
		// A stuck descent gets no other chance, so it uses every probe.
		if fruitless := probes > 0 && largest == before; fruitless && !d.stuck {
			break
		}
	}
	return largest
}

// largestError judges the iterate in its own units, with the allowances vanished and stuckAllowance.
func (d *descent) largestError() float64 {
	d.scaling.backwardError(d.at.X, d.at.Grad)
	for i, r := range d.residuals {
		slope := math.Abs(r) * max(1, math.Abs(d.at.X[i]))
		switch {
		case r != 0 && slope <= vanished*min(1, d.steepest[i]):
			d.scaling.errors[i] = 0
		case d.stuck && math.Abs(r) <= d.tolerance:
			d.scaling.errors[i] /= stuckAllowance
		}
	}
	return normInf(d.scaling.errors)
}

func (d *descent) best() *Result {
	p := d.lowest
	if d.converged {
		p = d.at
	}
	residual := normInf(gradientMap(make([]float64, len(p.X)), d.set, p.X, 1, p.Grad))
	return &Result{X: slices.Clone(p.X), Value: p.Value, Residual: residual}
}
