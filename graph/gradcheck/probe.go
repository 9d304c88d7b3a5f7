package gradcheck

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck/internal/slope"
)

// A probe evaluates a function around one point, within the bounds, and counts the calls.
type probe struct {
	Settings
	f       VectorFunc
	x, y    []float64 // the point, and the values there
	scratch []float64
	typical float64 // the median magnitude of x, or 1 if that is zero
	rng     *rand.Rand

	evaluations int
	stopped     error           // ends the check
	unconverged error           // the latest inner solve to fail away from x
	quanta      map[int]float64 // the height of each output's jumps, once they have been searched for
}

// newProbe evaluates f, which has the given number of outputs, at x.
// If nothing can be checked there, it returns the report that says why.
func newProbe(f VectorFunc, outputs int, x []float64, s Settings) (*probe, *Report) {
	if err := s.validatePoint(x); err != nil {
		return nil, aborted(BadInput, err)
	}
	if err := s.interrupted(0); err != nil {
		return nil, aborted(Stopped, err)
	}
	if err := reserve(len(x)+outputs, bytesPerVariable); err != nil {
		return nil, aborted(Stopped, err)
	}
	p := &probe{
		Settings: s, f: f, x: x, y: make([]float64, outputs), scratch: slices.Clone(x),
		typical: typicalSize(x), rng: s.random(), evaluations: 1, quanta: map[int]float64{},
	}
	err := f(p.y, p.scratch)
	i := slices.IndexFunc(p.y, func(v float64) bool { return !finite(v) })
	switch {
	case i >= 0 && err == nil:
		return nil, aborted(NonFinite, fmt.Errorf("the function is %g at x", p.y[i]))
	case i >= 0 && !cancelled(err):
		return nil, aborted(NonFinite, err)
	case err != nil:
		return nil, aborted(Stopped, err)
	}
	return p, nil
}

func typicalSize(x []float64) float64 {
	sizes := make([]float64, len(x))
	for i, v := range x {
		sizes[i] = math.Abs(v)
	}
	slices.Sort(sizes)
	if median := sizes[len(x)/2]; median > 0 {
		return median
	}
	return 1
}

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// valueOf adapts an objective to a function with one output.
func valueOf(f Func) VectorFunc {
	return func(y, x []float64) (err error) {
		y[0], err = f(nil, x)
		return err
	}
}

// A direction is a sparse vector along which to move from x.
type direction struct {
	entries []int
	weights []float64
}

func (d direction) dot(v []float64) (sum float64) {
	for k, i := range d.entries {
		sum += d.weights[k] * v[i]
	}
	return sum
}

// evaluate returns the function's values at x + t·d, or nil outside its domain.
func (p *probe) evaluate(d direction, t float64) []float64 {
	copy(p.scratch, p.x)
	for k, i := range d.entries {
		v := p.x[i] + t*d.weights[k]
		if lower, upper := p.bounds(i); v < lower || v > upper || !finite(v) {
			return nil
		}
		p.scratch[i] = v
	}
	if p.stopped == nil {
		p.stopped = p.interrupted(p.evaluations)
	}
	if p.stopped != nil {
		return nil
	}
	p.evaluations++
	y := make([]float64, len(p.y))
	switch err := p.f(y, p.scratch); {
	case err == nil:
		return y
	case cancelled(err):
		p.stopped = err
	case unconverged(err):
		p.unconverged = err
	}
	return nil
}

// A line is the function along one direction. It keeps its values, which the outputs share.
type line struct {
	*probe
	direction
	origin   float64 // sets the scale of the steps, and their resolution
	oneSided bool    // only positive steps are taken
	values   map[float64][]float64
}

func (p *probe) along(d direction) *line {
	return &line{probe: p, direction: d, origin: 1, values: map[float64][]float64{}}
}

func (p *probe) axis(i int) *line {
	l := p.along(direction{[]int{i}, []float64{1}})
	l.origin = p.x[i]
	return l
}

func (l *line) at(output int, t float64) float64 {
	y, ok := l.values[t]
	if !ok && (t > 0 || !l.oneSided) {
		y = l.evaluate(l.direction, t)
		l.values[t] = y
	}
	if y == nil {
		return math.NaN()
	}
	return y[output]
}

// atEdge reports whether every step taken to one side has left the function's domain.
func (l *line) atEdge() bool {
	var left, right bool
	for t, y := range l.values {
		left, right = left || t < 0 && y != nil, right || t > 0 && y != nil
	}
	return left != right
}

func (l *line) estimator(output int) *slope.Estimator {
	return slope.New(func(t float64) float64 { return l.at(output, t) }, l.origin, l.y[output])
}

// randomDirection moves each of the entries in proportion to its size, and away from a bound that
// the first step would cross. The random factor is between ½ and 1½, so that no entry is left out.
func (p *probe) randomDirection(entries []int) direction {
	d := direction{entries, make([]float64, len(entries))}
	for k, i := range entries {
		lower, upper := p.bounds(i)
		below, above := p.x[i]-lower, upper-p.x[i]
		weight := min(max(math.Abs(p.x[i]), p.typical), max(below, above)) * (0.5 + p.rng.Float64())
		down := p.rng.IntN(2) == 0
		if min(below, above) < slope.FirstStep(1)*weight {
			down = below > above
		}
		if d.weights[k] = weight; down {
			d.weights[k] = -weight
		}
	}
	return d
}

// randomLine returns the line along a random direction in all entries.
func (p *probe) randomLine() *line { return p.along(p.randomDirection(p.rng.Perm(len(p.x)))) }

// allowForQuantisation widens an estimate along which the output never moved, since a slope may hide
// between two jumps of a quantised function. The jumps are searched for once, in a random direction.
func (p *probe) allowForQuantisation(e slope.Estimate, output int) slope.Estimate {
	if e.Secant != 0 || !finite(e.Error) {
		return e
	}
	quantum, ok := p.quanta[output]
	if !ok {
		quantum = p.randomLine().estimator(output).Refine(1).Quantum // any accuracy in the slope will do
		p.quanta[output] = quantum
	}
	e.Error = max(e.Error, 2*quantum/e.Step)
	return e
}
