package incentive

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
)

const (
	routeTolerance = 1e-8
	quickTolerance = 1e-6 // for finite differences on a heavy problem
)

// A check's effort is set by counts of work and never by the clock, so that a seed fixes its result.
const (
	maxAxes           = 8    // payments that are differentiated one by one
	fewDirections     = 3    // random directions that stand in for more
	fewSequences      = 64   // that the stages of an exact problem are compared on
	maxSweepWork      = 1e7  // for the route Primitive, which finds Q* by sweeps
	maxProductWork    = 5e7  // multiplications in one pass over the drawn sequences
	maxPrimitiveTerms = 3e6  // types × sequences in the exact sum
	maxAnalyticWork   = 3e9  // the same × moves
	maxAnalyticStates = 1500 // its matrices are dense
)

// A checker holds what all checks at one point share.
type checker struct {
	*model
	response *response // by Autodiff
	ctx      context.Context
	x        []float64
	seed     uint64
	rng      *rand.Rand

	count      int         // of possible sequences, or 0 if they are too many to sum over
	directions [][]float64 // in which derivatives are compared; nil means the payments' own axes

	tolerance, floor float64 // the relative and the absolute error allowed between routes
}

func newChecker(ctx context.Context, p *Problem, x []float64, seed uint64) (*checker, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	if err := m.checkPoint(x); err != nil {
		return nil, err
	}
	c := &checker{model: m, ctx: ctx, x: x, seed: seed, rng: rand.New(rand.NewPCG(seed, 0x636865636b))}
	if c.count, err = m.countSequences(); err != nil && m.Samples == 0 {
		return nil, err
	}
	if c.response, err = m.respond(Autodiff); err != nil {
		return nil, err
	}
	c.chooseDirections()
	return c, nil
}

// with returns a copy of the model with a change that leaves its structure as it is.
func (m *model) with(change func(*Problem)) *model {
	changed := *m
	change(&changed.Problem)
	return &changed
}

func (m *model) withSamples(samples int) *model {
	return m.with(func(p *Problem) { p.Samples = samples })
}

// entropyAlone returns the model whose J is H.
func (m *model) entropyAlone() *model {
	return m.with(func(p *Problem) { p.Objective, p.Cost = Entropy, Cost{} })
}

// of returns the response as a part of m, which is a copy of its own model.
func (r *response) of(m *model) *response {
	shared := *r
	shared.model = m
	return &shared
}

// sweepWork estimates the work of solving eq. 4 by sweeps.
func (m *model) sweepWork() (work float64) {
	const overhead = 300
	for _, f := range m.Followers {
		work += float64(len(f.Transitions)+overhead) / (1 - f.Discount)
	}
	return work
}

// sequenceWork counts the multiplications of eq. 11 for one sequence.
func (m *model) sequenceWork() float64 {
	return float64(m.types) * float64(len(m.moves)) * float64(m.Observations)
}

// affordable returns as many of the wanted sequences as the slowest route can score.
func (m *model) affordable(wanted int) int {
	return int(min(float64(wanted), max(4, maxProductWork/m.sequenceWork())))
}

// exactTerms returns the size of the table of joint probabilities.
func (c *checker) exactTerms() float64 { return float64(c.types) * float64(c.count) }

// heavy reports whether even one evaluation is slow.
func (c *checker) heavy() bool {
	return c.sweepWork() > maxSweepWork || c.Samples == 0 && c.exactTerms() > maxPrimitiveTerms
}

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
		floats.Scale(0.1/floats.Norm(v, math.Inf(1)), v) // short, since all the payments move at once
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

// gain bounds how fast a log-probability of an action can change with a payment: 1/(τ′(1 − γ)).
func (m *model) gain() float64 {
	return 1 / (m.PolicyTemperature * (1 - slices.Max(m.discounts())))
}

// rounding returns the relative and the absolute error that correct routes may differ by. A probability
// inherits the rounding of Q*/τ, the Bellman equation magnifies that by 1/(1 − γ), and a derivative
// that cancels to nothing keeps the rounding of its terms.
func (m *model) rounding(largestQ float64) (tolerance, floor float64) {
	const ulps = 8 * 0x1p-52
	inherited := ulps * largestQ * m.gain() * max(1, m.PolicyTemperature/m.Temperature)
	cancelled := ulps * float64(m.Observations) * max(1, m.gain())
	return min(max(routeTolerance, inherited), 1e-3), max(cancelled, min(routeTolerance, 10*inherited))
}

func (c *checker) settings(shape []int) *gradcheck.Settings {
	return &gradcheck.Settings{
		Tolerance: c.tolerance, Absolute: c.floor, Shape: shape, Constants: c.constants(), Seed: c.seed, Context: c.ctx,
	}
}

// terms names the summands of J, given the weights of the sequences.
func (r *response) terms(weights *graph.Expr) map[string]gradcheck.Func {
	name := "objective"
	if measure, ok := r.Objective.(Measure); ok && measure == Entropy {
		name = "entropy"
	}
	terms := map[string]gradcheck.Func{name: r.function(r.loss(weights))}
	for name, cost := range map[string]Cost{
		"L1 cost": {L1: r.Cost.L1}, "L2 cost": {L2: r.Cost.L2}, "expected cost": {Expected: r.Cost.Expected},
	} {
		if cost != (Cost{}) {
			terms[name] = r.function(r.of(r.with(func(p *Problem) { p.Cost = cost })).cost())
		}
	}
	if len(terms) > 2 { // several costs are as easily forgotten together
		terms["cost"] = r.function(r.cost())
	}
	return terms
}

// function returns a scalar as a function of the payments, which is compiled when it is first called.
func (r *response) function(scalar *graph.Expr) gradcheck.Func {
	compiled := sync.OnceValues(func() (gradcheck.Func, error) { return graph.Objective(ops.Reshape(scalar), r.x) })
	return func(grad, x []float64) (float64, error) {
		f, err := compiled()
		if err != nil {
			return 0, err
		}
		return f(grad, x)
	}
}
