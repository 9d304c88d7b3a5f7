package search

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// An effort says how hard a descent tries.
type effort struct {
	firstSize, largestSize int // of the samples of the quasi-Newton method
	samples                int // the most that it draws
	adamSize, adamSteps    int
	adamStep               float64 // as a share of the problem's Step
}

// work returns about the most that a descent takes.
func (e effort) work(w Work) float64 { return 2 * float64(e.adamSteps) * w.value(e.adamSize) }

// A descent is a rough local solve.
type descent struct {
	*Problem
	Evaluator
	ctx      context.Context
	maxSteps int
	span     float64 // the search's

	sample Sample
	at     solvers.Point
	path   []solvers.Progress
}

// mostFreeVariables is the most that a small sample can determine. With more, steps on one sample
// only fit its noise, and it is better to draw afresh for each.
const mostFreeVariables = 40

// run descends from x, and returns the point that it reached, which is x itself at worst.
func (d *descent) run(x []float64, e effort) []float64 {
	d.at = solvers.Point{X: slices.Clone(x), Grad: make([]float64, len(x))}
	d.sample.Size = e.adamSize
	var err error
	if d.at.Value, err = d.onFreshSample(d.at.Grad, d.at.X); err != nil {
		return x
	}
	d.record()
	free := 0
	for k, v := range x {
		if v > 0 || d.at.Grad[k] < 0 {
			free++
		}
	}
	if free > mostFreeVariables && !d.Work.IsExact(e.firstSize) {
		return d.adam(e)
	}
	return d.quasiNewton(e)
}

// record adds the present point to the path.
func (d *descent) record() {
	projected := floats.SubTo(make([]float64, len(d.at.X)), d.at.X, d.at.Grad)
	_ = d.Set.Project(projected) // the search has checked the set
	d.path = append(d.path, solvers.Progress{
		Iteration: len(d.path), X: slices.Clone(d.at.X), Value: d.at.Value, Residual: floats.Distance(projected, d.at.X, inf),
	})
}

func (d *descent) ended() bool { return d.ctx.Err() != nil || len(d.path) > d.maxSteps }

func (d *descent) onFreshSample(grad, x []float64) (float64, error) {
	d.sample.Draw++
	return d.Value(grad, x, d.sample)
}

// adam takes steps of Adam, and returns their average, with the later ones weighted more. Its scaling of
// each variable matters here: a payment that followers seldom come near has a tiny gradient.
func (d *descent) adam(e effort) []float64 {
	const stepsPerRecord = 8
	mean := slices.Clone(d.at.X)
	step, err := solvers.Adam{Step: e.adamStep * d.Step}.Begin(d.onFreshSample, d.Set, len(mean))
	for k := 1; err == nil && k <= e.adamSteps && !d.ended(); k++ {
		if err = step(&d.at); k%stepsPerRecord == 0 {
			d.record()
		}
		const bias = 4 // iterate k has a weight of about k^(bias−1)
		weight := bias / float64(k+bias-1)
		floats.Scale(1-weight, mean)
		floats.AddScaled(mean, weight, d.at.X)
	}
	return mean
}

// Within trustRadius of the distribution that drew it, in nats of divergence, a sample keeps more than a
// third of its effective size.
const trustRadius = 0.5

var errOutsideTrustRegion = errors.New("the sample says too little about this point")

// quasiNewton takes steps of L-BFGS on a reweighted sample, which is a smooth function, and draws a new
// one after every few. Each secant pair lies within one sample, so the pairs serve across samples.
//
// If the gradient of a new sample points back along the last move, that move was mostly noise (Kesten,
// 1958). The sample then doubles, or at its largest the descent ends.
func (d *descent) quasiNewton(e effort) []float64 {
	const stepsPerSample, memory = 2, 10
	penalty := cmp.Or(d.span, math.Abs(d.at.Value)/2) // so that a step is worth its divergence in any units
	var (
		f          Reweighted
		divergence float64
		drawnAt    = slices.Clone(d.at.X)
	)
	trusted := func(grad, x []float64) (value float64, err error) {
		if d.ctx.Err() != nil || floats.Distance(x, drawnAt, inf) > d.Saturation {
			return 0, errOutsideTrustRegion
		}
		if value, divergence, err = f(grad, x); err == nil && divergence > trustRadius {
			err = errOutsideTrustRegion
		}
		return value, err
	}
	step, err := solvers.LBFGS{Memory: memory}.Begin(trusted, d.Set, len(drawnAt))
	if err != nil {
		return drawnAt
	}
	d.sample.Size = e.firstSize
	for k := 0; k < e.samples && !d.ended(); k++ {
		previous := drawnAt
		drawnAt = slices.Clone(d.at.X)
		d.sample.Draw++
		if f, err = d.Reweight(d.at.X, d.sample, penalty); err == nil {
			d.at.Value, err = trusted(d.at.Grad, d.at.X)
		}
		settled := k > 0 && floats.Dot(d.at.Grad, d.at.X) >= floats.Dot(d.at.Grad, previous)
		if err != nil || settled && d.sample.Size >= e.largestSize {
			break
		}
		for range stepsPerSample {
			before := d.at.Value
			if step(&d.at) != nil || !(d.at.Value < before) {
				break
			}
			if d.record(); divergence > trustRadius/2 || d.ended() {
				break
			}
		}
		if settled {
			d.sample.Size *= 2
		}
	}
	return d.at.X
}
