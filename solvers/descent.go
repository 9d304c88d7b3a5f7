package solvers

import (
	"cmp"
	"math"
	"slices"
)

// farAway is the growth of x, over its starting size, that counts as divergence.
const farAway = 1e20

// A descent is the search for a minimum with exact gradients.
type descent struct {
	f         Objective
	set       shape
	move      Step
	tolerance float64

	at, lowest *Point
	residual   float64
	moved      float64 // length of the last step
	stuck      bool
	converged  bool
	progress   patience

	first struct{ size, value, residual float64 }
	// The last measured curvature spares a new measurement at points that it already rules out.
	curvature float64
	probe     *Point
	work      []float64
}

func newDescent(f Objective, x []float64, s *Settings) (*descent, error) {
	at, move, err := begin(f, x, s)
	if err != nil {
		return nil, err
	}
	n := len(x)
	d := &descent{
		f: f, set: shapeOf(s.Set), move: move, tolerance: s.Tolerance,
		at: at, lowest: newPoint(n), probe: newPoint(n), work: make([]float64, n),
		curvature: math.Inf(1), progress: newPatience(100),
	}
	d.lowest.copyFrom(at)
	d.residual = d.stepLength(at, 1)
	d.first.size, d.first.value, d.first.residual = size(x), at.Value, d.residual
	return d, nil
}

// stepLength returns ‖x − P(x − t∇f)‖∞.
func (d *descent) stepLength(p *Point, t float64) float64 {
	return normInf(gradientMap(d.work, d.set, p.X, t, p.Grad))
}

func (d *descent) current() Progress {
	return Progress{X: d.at.X, Value: d.at.Value, Residual: d.residual}
}

func (d *descent) step() error {
	copy(d.work, d.at.X)
	err := d.move(d.at)
	d.moved = distanceInf(d.work, d.at.X)
	if err = finiteOr(finiteOr(err, d.at.Grad), []float64{d.at.Value, d.moved}); err != nil {
		d.at.copyFrom(d.lowest)
	}
	d.residual = d.stepLength(d.at, 1)
	lower := d.at.Value < d.lowest.Value
	if d.at.Value <= d.lowest.Value {
		d.lowest.copyFrom(d.at)
	}
	if d.stuck = err != nil || d.moved == 0 || d.progress.exhausted(d.residual, lower); d.stuck {
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

func (d *descent) verdict(last bool) Status {
	if size(d.at.X) > farAway*d.first.size || d.at.Value < -1e100*max(1, math.Abs(d.first.value)) {
		return Diverged
	}
	// In a flat valley the residual is small long before x has settled,
	// and the slower the descent has been, the more such steps remain.
	remaining := d.moved * max(1, float64(d.progress.steps)/5)
	moving := remaining > 100*d.tolerance*size(d.at.X) && d.residual > 1e-4*d.tolerance
	if d.converged = (last || !moving) && d.stationary(d.tolerance); d.converged {
		return Converged
	}
	return running
}

// stationary applies the tests that Minimize documents.
func (d *descent) stationary(tolerance float64) bool {
	length := size(d.at.X)
	switch {
	case d.residual*length <= min(tolerance, 1e-18*min(1, d.first.residual)):
		return true // The gradient has vanished, even if the curvature has with it.
	case d.stuck && d.residual <= tolerance:
		tolerance *= 1000
	case d.stuck:
	case d.residual > tolerance || d.distance() > 10*tolerance*length:
		return false
	}
	d.measureCurvature()
	return d.distance() <= tolerance*length
}

// distance estimates how far the stationary point is, as the gradient step of length 1/L.
func (d *descent) distance() float64 {
	return d.stepLength(d.at, 1/max(d.curvature, normInf(d.at.Grad)/size(d.at.X), 1e-300))
}

// measureCurvature compares gradients across a step long enough that
// neither rounding nor a kink passes for great curvature.
func (d *descent) measureCurvature() {
	d.curvature = 0
	length := size(d.at.X)
	direction := gradientMap(d.work, d.set, d.at.X, length/max(normInf(d.at.Grad), 1e-300), d.at.Grad)
	if !normalize(direction) {
		return
	}
	for _, h := range []float64{-1e-3, 1e-3, -1e-5, 1e-5} {
		advance(d.probe.X, d.set, d.at.X, h*length, direction)
		if moved := distance2(d.probe.X, d.at.X); moved > 1e-6*length && d.probe.evaluate(d.f) == nil {
			d.curvature = distance2(d.probe.Grad, d.at.Grad) / moved
			return
		}
	}
}

func (d *descent) best() *Result {
	p := d.lowest
	if d.converged {
		p = d.at
	}
	return &Result{X: slices.Clone(p.X), Value: p.Value, Residual: d.stepLength(p, 1)}
}

// patience notices when a search has stopped making progress.
type patience struct {
	record      float64 // the lowest residual so far
	steps, idle int
	allowed     int
}

func newPatience(allowed int) patience { return patience{record: math.Inf(1), allowed: allowed} }

// exhausted records a step, which made progress if it was otherwise better or set a record.
// Long searches are slow ones, so the allowance grows with the steps taken.
func (p *patience) exhausted(residual float64, better bool) bool {
	p.steps++
	p.idle++
	if better || residual < 0.999*p.record {
		p.record, p.idle = min(p.record, residual), 0
	}
	return p.idle > p.allowed+p.steps/3
}
