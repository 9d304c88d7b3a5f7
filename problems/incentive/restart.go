package incentive

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/solvers"
)

// DefaultStarts returns how many starting points Solve tries unless told otherwise. J has local
// minima, so it is 8, and up to 64 for a small exact problem.
func (p *Problem) DefaultStarts() int {
	const fewest, most = 8, 64
	m, err := newModel(p)
	if err != nil || m.Samples > 0 {
		return fewest
	}
	return m.repeats(fewest, most)
}

// repeats returns a count that is lower the more work an evaluation is. It goes by sizes and not by
// the clock, so that a seed always gives the same result.
func (m *model) repeats(fewest, most int) int {
	const allowance = 1 << 23 // units of work for all the repeats
	const bellmanPasses = 200 // the work of a Bellman solve, in passes over the moves
	sequences := math.Pow(float64(m.symbols), float64(m.Observations))
	if m.Samples > 0 {
		sequences = float64(m.Samples) * float64(m.Observations)
	}
	work := float64(m.types) * (sequences + bellmanPasses*float64(len(m.moves)))
	return max(fewest, min(most, int(allowance/work)))
}

// A restarter chooses restarts. J is flat wherever a payment is too small to change a follower's mind or
// so large that all obey, and descent from there learns nothing. So each restart has its own size of
// payment, and is the best of several ways to pay that much.
type restarter struct {
	*model
	value  func(x []float64) (float64, error) // J, on one fixed sample if it samples
	rng    *rand.Rand
	starts int

	lowest      float64
	incumbent   []float64 // where the descents have seen the lowest value
	evaluations int
}

func (m *model) newRestarter(f keyed, starts int, seed uint64) *restarter {
	key := newKey(seed).next()
	return &restarter{
		model: m, value: func(x []float64) (float64, error) { return f(nil, x, key) },
		rng: rand.New(rand.NewPCG(seed, seed)), starts: starts,
		lowest: math.Inf(1), incumbent: make([]float64, len(m.Payments)),
	}
}

// watch returns f, made to keep the incumbent.
func (s *restarter) watch(f solvers.Objective) solvers.Objective {
	return func(grad, x []float64) (float64, error) {
		value, err := f(grad, x)
		if err == nil && value < s.lowest {
			s.lowest = value
			copy(s.incumbent, x)
		}
		return value, err
	}
}

// restart turns a point of the unit cube into payments. A Measure is never negative, so no x that
// costs more than the best J can be optimal.
func (s *restarter) restart(ctx context.Context, x []float64, best float64) {
	if _, bounded := s.Objective.(Measure); !bounded || !(best > 0) {
		best = math.Inf(1)
	}
	level, set, lowest := x[0], s.feasible(), math.Inf(1)
	base, trial := make([]float64, len(x)), make([]float64, len(x))
	if s.rng.IntN(2) == 0 {
		base = slices.Clone(s.incumbent)
	}
	for range s.trials() {
		s.propose(trial, base, level+(s.rng.Float64()-0.5)/float64(s.starts-1), best)
		if set.Project(trial) != nil || ctx.Err() != nil {
			return
		}
		s.evaluations++
		if value, err := s.value(trial); err == nil && value < lowest {
			lowest = value
			copy(x, trial)
		}
	}
}

// trials returns how many points a restart is chosen from: about as many as a descent evaluates.
func (s *restarter) trials() int {
	if s.Samples > 0 {
		return min(s.repeats(32, 256), 32*len(s.Payments))
	}
	return min(24, 4*len(s.Payments))
}

// propose sets x to base with a few payments, or many, drawn anew. The first is of a size that level
// picks between 0 and 1, and the rest are smaller.
func (s *restarter) propose(x, base []float64, level, best float64) {
	step, total := s.rewardScales()
	reach := min(affordable(s.Cost.L1, s.Cost.L2, best), cmp.Or(s.Budget, math.Inf(1)), total)
	copy(x, base)
	count := int(math.Pow(float64(len(x)+1), s.rng.Float64()))
	for k, i := range s.rng.Perm(len(x))[:min(count, len(x))] {
		// Sizes are even up to the knee, and even in their logarithm beyond it.
		if most := min(reach, s.Payments[i].Max); most > 0 {
			knee := min(most/8, step/4)
			x[i] = knee * math.Expm1(math.Abs(level)*math.Log1p(most/knee))
		}
		if k > 0 {
			x[i] *= s.rng.Float64()
		}
	}
	floats.Scale(min(1, affordable(s.Cost.L1*floats.Sum(x), s.Cost.L2*floats.Dot(x, x), best)), x)
}

// affordable returns the t ≥ 0 at which l1·t + l2·t² = cost.
func affordable(l1, l2, cost float64) float64 {
	if math.IsInf(cost, 1) {
		return cost
	}
	return 2 * cost / (l1 + math.Sqrt(l1*l1+4*l2*cost))
}

// rewardScales returns the sizes of payment that outweigh the rewards of one step, and of all time.
func (m *model) rewardScales() (step, total float64) {
	for _, f := range m.Followers {
		spread := max(f.Temperature, f.PolicyTemperature, mat.Max(f.Rewards)-mat.Min(f.Rewards))
		step, total = max(step, spread), max(total, spread*max(10, m.duration(f)))
	}
	return step, total
}
