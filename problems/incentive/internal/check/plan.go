package check

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/mdp"
)

const (
	routeTolerance   = 1e-8 // between routes, as in gradcheck.Compare
	quickTolerance   = 1e-6 // for finite differences on a heavy problem, which then take fewer steps
	loosestTolerance = 1e-3 // whatever the rounding, routes further apart than this disagree
)

// A check's effort is set by counts of work and never by the clock, so that a seed fixes its result.
// The limits on work keep each route to seconds.
const (
	maxAxes           = 8    // payments that are differentiated one by one
	fewDirections     = 3    // random directions that stand in for more
	fewSequences      = 64   // that the stages of an exact problem are compared on
	fewestSequences   = 4    // that are drawn, however long each takes
	maxSweepWork      = 1e7  // for the route route.Primitive, which finds Q* by sweeps
	maxProductWork    = 5e7  // multiplications in one pass over the drawn sequences
	maxPrimitiveTerms = 3e6  // types × sequences in the exact sum
	maxAnalyticWork   = 3e9  // the same × moves
	maxAnalyticStates = 1500 // its matrices are dense
)

// directionLength is the largest entry of a random direction. It is short, since all the payments move at once.
const directionLength = 0.1

// sweepWork estimates the work of solving eq. 4 by sweeps.
func (m *model) sweepWork() (work float64) {
	const overhead = 300 // the fixed cost of a sweep, counted in transitions
	for _, f := range m.Followers {
		sweeps := float64(m.Horizon)
		if m.Horizon == 0 {
			sweeps = 1 / (1 - f.Discount)
		}
		work += float64(len(f.Transitions)+overhead) * sweeps
	}
	return work
}

// sequenceWork counts the multiplications of eq. 11 for one sequence.
func (m *model) sequenceWork() float64 {
	return float64(m.Types) * float64(m.Moves) * float64(m.Observations)
}

// affordable returns as many of the wanted sequences as the slowest route can score.
func (m *model) affordable(wanted int) int {
	return int(min(float64(wanted), max(fewestSequences, maxProductWork/m.sequenceWork())))
}

// exactTerms returns the size of the table of joint probabilities.
func (c *checker) exactTerms() float64 { return float64(c.Types) * float64(c.count) }

// heavy reports whether even one evaluation is slow.
func (c *checker) heavy() bool {
	slowBellman := c.sweepWork() > maxSweepWork
	longExactSum := c.Samples == 0 && c.exactTerms() > maxPrimitiveTerms
	return slowBellman || longExactSum
}

// chooseDirections draws random directions if the payments are too many to be taken one by one.
func (c *checker) chooseDirections() {
	n := fewDirections
	switch {
	case c.heavy() && len(c.x) > 1:
		n = 1
	case len(c.x) <= maxAxes:
		return
	}
	for range n {
		v := c.randomUnit(len(c.x))
		floats.Scale(directionLength/floats.Norm(v, math.Inf(1)), v)
		c.directions = append(c.directions, v)
	}
}

func (c *checker) randomUnit(size int) []float64 {
	v := make([]float64, size)
	for k := range v {
		v[k] = c.rng.NormFloat64()
	}
	floats.Scale(1/floats.Norm(v, 2), v)
	return v
}

// basis returns the directions, or the axes.
func (c *checker) basis() [][]float64 {
	if c.directions != nil {
		return c.directions
	}
	axes := make([][]float64, len(c.x))
	for k := range axes {
		axes[k] = make([]float64, len(c.x))
		axes[k][k] = 1
	}
	return axes
}

// project returns a gradient's slopes along the basis.
func (c *checker) project(gradient []float64) (slopes []float64) {
	if c.directions == nil {
		return slices.Clone(gradient)
	}
	for _, v := range c.directions {
		slopes = append(slopes, floats.Dot(gradient, v))
	}
	return slopes
}

// origin returns the coordinates of x in the basis.
func (c *checker) origin() []float64 {
	if c.directions == nil {
		return c.x
	}
	return make([]float64, len(c.directions))
}

// restrict returns the value of f as a function of coordinates in the basis.
func (c *checker) restrict(f gradcheck.Func) gradcheck.Func {
	if c.directions == nil {
		return f
	}
	return func(_, z []float64) (float64, error) {
		x := slices.Clone(c.x)
		for k, v := range c.directions {
			floats.AddScaled(x, z[k], v)
		}
		return f(nil, x)
	}
}

// gain bounds how fast a log-probability of an action can change with a payment: Σ γᵗ/τ′.
func (m *model) gain() (most float64) {
	for i, f := range m.Followers {
		most = max(most, m.Durations[i]/f.PolicyTemperature)
	}
	return most
}

// rounding returns the relative and the absolute error that correct routes may differ by. A probability
// inherits the rounding of Q*/τ, the Bellman equation magnifies that by 1/(1 − γ), and a derivative
// that cancels to nothing keeps the rounding of its terms.
func (m *model) rounding(largestQ float64) (tolerance, floor float64) {
	const ulps = 8 * 0x1p-52 // the rounding of a few operations
	warmer := slices.Max(m.each(func(f mdp.Follower) float64 { return f.PolicyTemperature / f.Temperature }))
	inherited := ulps * largestQ * m.gain() * max(1, warmer)
	cancelled := ulps * float64(m.Observations) * max(1, m.gain())
	return min(max(routeTolerance, inherited), loosestTolerance), max(cancelled, min(routeTolerance, 10*inherited))
}

func (c *checker) settings(shape []int) *gradcheck.Settings {
	return &gradcheck.Settings{
		Tolerance: c.tolerance, Absolute: c.floor, Shape: shape, Constants: c.constants(),
		Seed: c.seed, Context: c.ctx, Progress: c.progress,
	}
}
