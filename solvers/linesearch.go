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

const (
	// shrinkBlindly shortens a step about which nothing is known but that it is too long.
	shrinkBlindly = 0.25
	// lineSearchVectors counts the vectors of length n in a lineSearch, with the normal of its face.
	lineSearchVectors = 9
)

// A lineSearch looks along the projected path φ(α) = f(P(x + αd)) for a point that meets the Wolfe conditions
//
//	φ(α) − φ(0) ≤ enoughDecrease·α·φ′(0)   and   φ′(α) ≥ (1 − enoughFlattening)·φ′(0).
//
// It lengthens α until a step is too long, and then narrows the bracket. A point at which f fails counts
// as too long. Where differences of values are lost in rounding, it takes them from the slopes at both
// ends by the trapezoid rule, as in the approximate Wolfe conditions of Hager and Zhang (2005).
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
func firstLength(p *Point) float64 {
	const share = 0.1 // of its size by which x moves
	return share * size(p.X) / max(normInf(p.Grad), tiny)
}

// findFace finds the face that the gradient step of length t from p reaches.
func (l *lineSearch) findFace(p *Point, t float64) {
	l.t = t
	floats.AddScaledTo(l.work, p.X, -t, p.Grad)
	copy(l.target, l.work)
	l.set.project(l.target)
	l.face.locate(l.set, l.work, l.target)
	copy(l.reduced, p.Grad)
	l.face.restrict(l.reduced)
	l.face.addCurvature(l.reduced, 1, l.reduced) // the face's gradient as seen from x, where the face is curved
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
	const (
		maxTrials       = 100  // enough to change α by a factor of 10⁶⁰
		narrowBracket   = 0.05 // relative to the step; narrowing it further gains little
		lengthenUnmoved = 16   // for a step so short that it is lost in rounding
	)
	var failure error
	evaluated := false
	alpha, short, long := 1.0, 0.0, math.Inf(1)
	for range maxTrials {
		advance(l.trial.X, l.set, p.X, alpha, d)
		floats.SubTo(l.s, l.trial.X, p.X)
		if short > 0 && distanceInf(l.trial.X, l.kept.X) <= narrowBracket*normInf(l.s) {
			break
		}
		if normInf(l.s) == 0 {
			if isFinite(long) {
				break
			}
			alpha *= lengthenUnmoved
			continue
		}
		verdict, shrink := tooLong, shrinkBlindly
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
	// No point met both conditions, so settle for the longest that met the first.
	// Once the step is bracketed, that must be a real decrease, since a short step may have been judged by its slope.
	improved, bracketed := l.kept.Value < p.Value, isFinite(long)
	if short > 0 && (improved || !bracketed) {
		p.copyFrom(l.kept)
		return short, nil
	}
	if evaluated {
		return 0, nil
	}
	return 0, failure
}

// nextLength returns the α to try between the longest that was too short and the shortest that was too long.
func nextLength(short, long, shrink float64) float64 {
	const lengthen = 4 // until some step is too long
	switch {
	case !isFinite(long):
		return lengthen * short
	case short == 0:
		return shrink * long
	}
	return (short + long) / 2
}

// judge compares the trial point with p. For a step that is too long
// it also returns the factor by which to shorten it.
func (l *lineSearch) judge(p *Point) (outcome, float64) {
	const (
		unexplained = 10 // a rise of this many times what the derivatives allow may be noise
		noiseMargin = 4  // later errors may be larger than the one seen
		// Interpolation must neither collapse the step nor leave it much as it was.
		leastFactor, greatestFactor = 0.1, 0.5
	)
	slope, curvature := l.derivatives(p)
	if !(slope < 0) {
		return tooLong, shrinkBlindly
	}
	change, estimate := l.trial.Value-p.Value, slope+curvature/2
	if math.Abs(change) <= max(l.noise, roundoff*math.Abs(p.Value)) {
		change = estimate
	} else if change > unexplained*(math.Abs(slope)+math.Abs(curvature)) && l.withinNoise(p, change) {
		l.noise = noiseMargin * change
		return noisy, 0
	}
	switch {
	case change > enoughDecrease*slope:
		// The minimum of the parabola with this slope and change.
		return tooLong, min(max(slope/(2*(slope-change)), leastFactor), greatestFactor)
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
	var faceCurvature, rounding float64
	for _, c := range l.face.active {
		s := l.s[c.from:c.to]
		faceCurvature += c.curvature / l.t * floats.Dot(s, s)
		for i := c.from; i < c.to; i++ {
			rounding += epsilon * math.Abs(p.Grad[i]*p.X[i])
		}
	}
	// Points meet an active constraint only to rounding, and across it the gradient does not vanish.
	// So a slope is believed only if it is well above that error.
	const margin = 100
	if slope = floats.Dot(p.Grad, l.s); math.Abs(slope) < margin*rounding {
		slope = floats.Dot(l.reduced, l.s)
	} else if slope < 0 {
		// This turns the slope of the chord into that of the arc at its start, and changes it by at most itself.
		faceCurvature = min(faceCurvature, -2*slope)
		slope -= faceCurvature / 2
	}
	return slope, floats.Dot(floats.SubTo(l.work, l.trial.Grad, p.Grad), l.s) + faceCurvature
}

// gradientStep searches along the projected gradient from the length t, and returns the length taken.
func (l *lineSearch) gradientStep(p *Point, d []float64, t float64) (float64, error) {
	l.findFace(p, t)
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
