package search

import (
	"sync/atomic"

	"github.com/gradus-go/gradus/solvers"
)

// A Problem is what the search knows of a leader's problem.
type Problem struct {
	Types int
	Set   solvers.Set

	// Promise has a weight for each payment. Where there are too many to scan, they are drawn by it.
	// One of weight zero can change no follower's behaviour.
	Promise []float64
	// Reach returns the largest size worth trying for payment k beside the others of x, given a value
	// of J that has been attained.
	Reach func(x []float64, k int, attained float64) float64

	// Step is a change of payment that moves a policy a little. Saturation is one that outweighs all rewards.
	Step, Saturation float64

	Work Work
	// NewEvaluator is called once for each thread.
	NewEvaluator func() Evaluator
}

// Work estimates the time of an evaluation, in units of about 40 ns. The search goes by it and not
// by the clock, so that a seed always gives the same result.
type Work struct {
	Response float64 // of solving every type's Bellman equation
	Sequence float64 // of scoring one sequence of a sample; +Inf if J cannot be sampled
	Exact    float64 // of summing over all sequences; +Inf if that is not to be done
}

// Second is about a second's Work on one core.
const Second = 25e6

// IsExact reports whether the exact sum takes the place of a sample of the given size, which it
// does unless it would more than double the work.
func (w Work) IsExact(size int) bool { return w.Exact <= w.Response+w.Sequence*float64(size) }

// IsLarge reports whether the model is so large that one evaluation keeps all threads busy, and that
// each copy of it counts against the memory limit.
func (w Work) IsLarge() bool {
	const largeEvaluation = Second / 50
	return w.value(firstSample) > largeEvaluation
}

// score returns the work of J on a sample, given the followers' plans.
func (w Work) score(size int) float64 {
	if w.IsExact(size) {
		return w.Exact
	}
	return w.Sequence * float64(size)
}

// value returns the work of J on a sample. With its gradient it takes about twice that.
func (w Work) value(size int) float64 { return w.Response + w.score(size) }

// afford returns how many tasks of the given work fit an allowance, within bounds.
func afford(allowance, work float64, fewest, most int) int {
	return int(min(float64(most), max(float64(fewest), allowance/work)))
}

// A Sample names a set of sequences. Those of one Sample at two points come from the same random
// numbers, so the difference in J is far less noisy than J.
type Sample struct {
	Size int
	Draw uint64
}

// A Plan is how one type answers some payments. Only the Evaluator looks inside.
type Plan struct {
	Values []float64 // of the states, as a guess for nearby payments
	Chain  []float64 // the probability of each move
	Roots  []float64 // the square roots of Chain
}

// An Evaluator estimates J. It serves one goroutine, and no result depends on an earlier call.
type Evaluator interface {
	// Plan returns the plan of type i at x, roughly. It is quicker given the plan at a nearby point,
	// which may be nil.
	Plan(i int, x []float64, nearby *Plan) (*Plan, error)
	// Angle returns how far apart two plans of type i are: the arccosine of the Bhattacharyya
	// coefficient of their paths. It is 0 if they act alike, and π/2 if no path is common to both.
	Angle(i int, a, b *Plan) float64
	// Screen returns J at x, given each type's plan there.
	Screen(x []float64, plans []*Plan, s Sample) (float64, error)

	// Value returns J at x and, unless grad is nil, writes its gradient there.
	Value(grad, x []float64, s Sample) (float64, error)
	// Reweight draws a sample at x. The result adds penalty times the divergence to J, which makes
	// a step on it one of the proximal point method.
	Reweight(x []float64, s Sample, penalty float64) (Reweighted, error)
}

// Reweighted returns J and its gradient on a fixed sample, weighted by importance. It also returns
// the Kullback–Leibler divergence of the sequences' distribution at x from the one that drew them.
type Reweighted func(grad, x []float64) (value, divergence float64, err error)

// counted is an Evaluator that counts the evaluations of J.
type counted struct {
	Evaluator
	count *atomic.Int64
}

func (c counted) Screen(x []float64, plans []*Plan, s Sample) (float64, error) {
	c.count.Add(1)
	return c.Evaluator.Screen(x, plans, s)
}

func (c counted) Value(grad, x []float64, s Sample) (float64, error) {
	c.count.Add(1)
	return c.Evaluator.Value(grad, x, s)
}

func (c counted) Reweight(x []float64, s Sample, penalty float64) (Reweighted, error) {
	f, err := c.Evaluator.Reweight(x, s, penalty)
	return func(grad, x []float64) (float64, float64, error) {
		c.count.Add(1)
		return f(grad, x)
	}, err
}
