package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	firstTest     = 300  // the fewest iterations after which a sampled search ends by itself
	fewestSamples = 20   // below this, a window says too little about the noise
	testLevel     = 0.01 // the chance that noise alone fails the test
)

// averaging is the search for a minimum with sampled gradients. It returns the mean of the later
// iterates (Polyak–Ruppert averaging), whose noise is far less than that of the last one.
//
// The iterations are cut into windows that double in length. At the end of a window of N iterations,
// the search has converged if every entry of the mean projected gradient ḡ passes the z-test
//
//	|ḡ_i| ≤ z·σ_i/√N + Tolerance·scale_i,
//
// where z is the normal quantile for testLevel with Bonferroni's correction. The variance σ_i² is half
// the mean square of the differences between successive gradients, which a trend does not inflate.
type averaging struct {
	f         Objective
	set       shape
	move      Step
	tolerance float64

	at        *Point
	iteration int
	ends      []int // the iterations at which the remaining windows end, the next last
	window    *window
	startSize float64
	scales    []float64 // the largest magnitude that each entry of the gradient has had, up to 1
	work      []float64
}

// A window accumulates the iterates of consecutive iterations.
type window struct {
	count          float64
	mean           *Point
	previous       []float64 // the last gradient
	squaredChanges []float64 // Σ(g − previous)², a measure of noise that a trend does not inflate
	lower, upper   []float64 // the range of x over the window's second half
}

func newAveraging(f Objective, x []float64, s *Settings) (*averaging, error) {
	at, move, err := begin(f, x, s)
	if err != nil {
		return nil, err
	}
	a := &averaging{f: f, set: shapeOf(s.Set), move: move, tolerance: s.Tolerance, at: at, startSize: size(x), work: make([]float64, len(x))}
	end := s.MaxIterations
	for ; end/2 >= firstTest; end /= 2 {
		a.ends = append(a.ends, end)
	}
	a.ends = append(a.ends, end, end/2)
	a.scales = make([]float64, len(x))
	a.updateScales()
	a.openWindow()
	return a, nil
}

func (a *averaging) updateScales() {
	for i, g := range a.at.Grad {
		a.scales[i] = min(1, max(a.scales[i], math.Abs(g), tiny))
	}
}

func (a *averaging) end() int { return a.ends[len(a.ends)-1] }

func (a *averaging) openWindow() {
	n := len(a.at.X)
	a.window = &window{
		mean: newPoint(n), previous: slices.Clone(a.at.Grad), squaredChanges: make([]float64, n),
		lower: slices.Clone(a.at.X), upper: slices.Clone(a.at.X),
	}
	a.window.mean.copyFrom(a.at)
}

func (w *window) add(p *Point, firstHalf bool) {
	w.count++
	w.mean.Value += (p.Value - w.mean.Value) / w.count
	for i, g := range p.Grad {
		w.mean.X[i] += (p.X[i] - w.mean.X[i]) / w.count
		w.mean.Grad[i] += (g - w.mean.Grad[i]) / w.count
		w.squaredChanges[i] += (g - w.previous[i]) * (g - w.previous[i])
		w.lower[i], w.upper[i] = min(w.lower[i], p.X[i]), max(w.upper[i], p.X[i])
	}
	copy(w.previous, p.Grad)
	if firstHalf {
		copy(w.lower, p.X)
		copy(w.upper, p.X)
	}
}

func (a *averaging) residual(p *Point) float64 {
	return normInf(gradientMap(a.work, a.set, p.X, 1, p.Grad))
}

func (a *averaging) current() Progress {
	return Progress{X: a.at.X, Value: a.at.Value, Residual: a.residual(a.window.mean)}
}

func (a *averaging) step() error {
	if a.iteration == a.end() {
		a.ends = a.ends[:len(a.ends)-1]
		a.openWindow()
	}
	if err := finiteOr(finiteOr(a.move(a.at), a.at.X), a.at.Grad); err != nil {
		return err
	}
	a.iteration++
	a.updateScales()
	firstHalf := a.iteration <= a.end()-a.end()/4 // The window runs from end/2 to end.
	a.window.add(a.at, firstHalf)
	return nil
}

func (a *averaging) verdict(last bool) Status {
	windowEnded := a.iteration == a.end()
	longEnough := last || a.iteration >= firstTest
	testable := windowEnded && longEnough && a.window.count >= fewestSamples
	switch {
	case size(a.at.X) > farAway*a.startSize:
		return Diverged
	case testable && a.settled():
		return Converged
	}
	return running
}

// settled reports whether the window's mean gradient is, within its sampling
// error, one that holds the mean iterate in place.
func (a *averaging) settled() bool {
	w, n := a.window, len(a.at.X)
	equalizeWithinFactors(a.scales, a.set)
	z := distuv.UnitNormal.Quantile(1 - testLevel/2/float64(n)) // Bonferroni
	allowed, step := make([]float64, n), make([]float64, n)
	for i, squaredChanges := range w.squaredChanges {
		allowed[i] = z*math.Sqrt(squaredChanges/2)/w.count/a.scales[i] + a.tolerance
		step[i] = w.mean.Grad[i] / a.scales[i]
	}
	equalizeWithinFactors(allowed, a.set)
	for i, r := range gradientMap(a.work, a.set, w.mean.X, 1, step) {
		// Noise keeps the iterates bouncing off a bound that blocks the gradient.
		if blocked := math.Abs(r) < math.Abs(step[i])/2; blocked {
			allowed[i] += (w.upper[i] - w.lower[i]) / 2
		}
		if !(math.Abs(r) <= allowed[i]) {
			return false
		}
	}
	return true
}

// best returns the mean iterate with a new sample of its value, and never the luckiest one seen.
func (a *averaging) best() *Result {
	mean := a.window.mean
	r := &Result{X: slices.Clone(mean.X), Value: mean.Value, Residual: a.residual(mean)}
	a.set.project(r.X)
	if value, err := a.f(nil, r.X); err == nil {
		r.Value = value
	}
	return r
}
