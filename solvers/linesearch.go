package solvers

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// The constants of the Wolfe conditions: the shares of the initial slope by
// which the value must fall and the slope must flatten.
const (
	enoughDecrease   = 1e-4
	enoughFlattening = 0.1
)

// A lineSearch looks along the projected path P(x + αd). Where differences of
// values are lost in rounding, it takes them from the slopes at both ends by the
// trapezoid rule, as in the approximate Wolfe conditions of Hager and Zhang.
type lineSearch struct {
	f   Objective
	set shape

	// The face that the gradient step of length t reaches.
	t       float64
	face    face
	target  []float64 // P(x − t∇f)
	reduced []float64 // the gradient along the face

	noise       float64 // the largest error seen in the values
	trial, kept *Point
	s, work     []float64
}

func newLineSearch(f Objective, set Set, n int) *lineSearch {
	return &lineSearch{
		f: f, set: shapeOf(set), trial: newPoint(n), kept: newPoint(n),
		target: make([]float64, n), reduced: make([]float64, n), s: make([]float64, n), work: make([]float64, n),
	}
}

// firstLength returns a gradient step length that does not depend on the scale of f.
func firstLength(p *Point) float64 { return 0.1 * size(p.X) / max(normInf(p.Grad), 1e-300) }

// aim finds the face that the gradient step of length t from p reaches.
func (l *lineSearch) aim(p *Point, t float64) {
	l.t = t
	floats.AddScaledTo(l.work, p.X, -t, p.Grad)
	copy(l.target, l.work)
	l.set.project(l.target)
	l.face.locate(l.set, l.work, l.target)
	copy(l.reduced, p.Grad)
	l.face.restrict(l.reduced)
	l.face.addBend(l.reduced, 1, l.reduced)
}

// An outcome is the judgement of a trial point.
type outcome int

const (
	tooLong outcome = iota
	tooShort
	acceptable
	noisy // the values proved noisier than was thought, so earlier judgements are void
)

// search moves p along d and returns α. It returns 0 if no point is better,
// with the objective's error if none could be evaluated.
func (l *lineSearch) search(p *Point, d []float64) (float64, error) {
	var failure error
	evaluated := false
	alpha, short, long := 1.0, 0.0, math.Inf(1)
	for range 100 {
		advance(l.trial.X, l.set, p.X, alpha, d)
		floats.SubTo(l.s, l.trial.X, p.X)
		if short > 0 && distanceInf(l.trial.X, l.kept.X) <= 0.05*normInf(l.s) {
			break
		}
		if normInf(l.s) == 0 {
			if isFinite(long) {
				break
			}
			alpha *= 16
			continue
		}
		verdict, shrink := tooLong, 0.25
		if failure = l.trial.evaluate(l.f); failure == nil {
			evaluated = true
			verdict, shrink = l.judge(p)
		}
		switch verdict {
		case acceptable:
			p.copyFrom(l.trial)
			return alpha, nil
		case noisy:
			alpha, short, long = 1, 0, math.Inf(1)
			continue
		case tooShort:
			l.kept, l.trial, short = l.trial, l.kept, alpha
		case tooLong:
			long = alpha
		}
		alpha = nextLength(short, long, shrink)
		if short > 0 && normInf(l.s) > farAway*size(p.X) {
			break
		}
	}
	if short > 0 && (l.kept.Value < p.Value || !isFinite(long)) {
		p.copyFrom(l.kept)
		return short, nil
	}
	if evaluated {
		return 0, nil
	}
	return 0, failure
}

func nextLength(short, long, shrink float64) float64 {
	switch {
	case !isFinite(long):
		return 4 * short
	case short == 0:
		return shrink * long
	}
	return (short + long) / 2
}

// judge compares the trial point with p. For a step that is too long
// it also returns the factor by which to shorten it.
func (l *lineSearch) judge(p *Point) (outcome, float64) {
	slope, curvature := l.derivatives(p)
	if !(slope < 0) {
		return tooLong, 0.25
	}
	change, estimate := l.trial.Value-p.Value, slope+curvature/2
	if math.Abs(change) <= max(l.noise, 64*epsilon*math.Abs(p.Value)) {
		change = estimate
	} else if change > 10*(math.Abs(slope)+math.Abs(curvature)) && l.withinNoise(p, change) {
		l.noise = 4 * change
		return noisy, 0
	}
	switch {
	case change > enoughDecrease*slope:
		// The minimum of the parabola with this slope and change.
		return tooLong, min(max(slope/(2*(slope-change)), 0.1), 0.5)
	case curvature < -enoughFlattening*slope:
		return tooShort, 0
	}
	return acceptable, 0
}

// withinNoise reports whether a change that the slopes cannot explain is small enough to be
// error. A value may be near zero because large terms cancel, so it is also compared with
// the size of those terms, which the change in the gradient over the step reveals.
func (l *lineSearch) withinNoise(p *Point, change float64) bool {
	const (
		shortStep  = 1e-4 // relative to each variable
		valueError = 1e-6 // relative to the value, as an inner solve may leave
	)
	var step, terms float64
	for i, x := range p.X {
		step = max(step, math.Abs(l.s[i])/max(1, math.Abs(x)))
		terms += math.Abs((l.trial.Grad[i] - p.Grad[i]) * x)
	}
	return step <= shortStep && change <= max(valueError*max(1, math.Abs(p.Value)), roundoff*terms/step)
}

// derivatives returns the first and second derivatives of the value along
// the path to the trial point, taking that path to have length 1.
func (l *lineSearch) derivatives(p *Point) (slope, curvature float64) {
	var bend, rounding float64
	for _, w := range l.face.walls {
		s := l.s[w.from:w.to]
		bend += w.bend / l.t * floats.Dot(s, s)
		for i := w.from; i < w.to; i++ {
			rounding += epsilon * math.Abs(p.Grad[i]*p.X[i])
		}
	}
	// Points lie on a wall only to rounding, and across it the gradient does not vanish.
	if slope = floats.Dot(p.Grad, l.s); math.Abs(slope) < 100*rounding {
		slope = floats.Dot(l.reduced, l.s)
	} else if slope < 0 {
		bend = min(bend, -2*slope)
		slope -= bend / 2
	}
	return slope, floats.Dot(floats.SubTo(l.work, l.trial.Grad, p.Grad), l.s) + bend
}

// gradientStep searches along the projected gradient from the length t, and returns the length taken.
func (l *lineSearch) gradientStep(p *Point, d []float64, t float64) (float64, error) {
	l.aim(p, t)
	alpha, err := l.search(p, floats.ScaleTo(d, -t, p.Grad))
	return min(alpha*t, math.MaxFloat64), err
}

// backOff moves p to P(x + d), halving d for as long as f fails there.
func backOff(p, trial *Point, f Objective, set shape, d []float64) (err error) {
	for alpha := 1.0; alpha > epsilon; alpha /= 2 {
		advance(trial.X, set, p.X, alpha, d)
		if err = trial.evaluate(f); err == nil {
			p.copyFrom(trial)
			break
		}
	}
	return err
}
