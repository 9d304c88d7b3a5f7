package incentive

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/solvers"
)

// DefaultStarts is how many starting points Solve tries unless told otherwise. J has local minima.
const DefaultStarts = 8

// These are mixed into the seed, so that no sample serves twice.
const (
	rankingSeed = 0x9e3779b97f4a7c15
	finalSeed   = 0xc2b2ae3d27d4eb4f
)

// Solve minimises J from start, or from the payments' own starts if that is nil, within their caps and
// the budget. It sets the settings' Set and Sampled itself, and gives Starts, Restart and Score their
// defaults. A sampled solve ranks its runs on one fresh sample, and takes its Value from another.
//
// As with solvers.Minimize, a solve that does not converge returns its best point with its error.
func (p *Problem) Solve(ctx context.Context, start []float64, route Route, settings *solvers.Settings) (*solvers.Result, error) {
	m, err := newModel(p)
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = m.Start()
	}
	if err := m.checkPoint(start); err != nil {
		return nil, err
	}
	s := *cmp.Or(settings, &solvers.Settings{})
	f, err := m.objective(route, s.Seed)
	if err != nil {
		return nil, err
	}
	s.Set, s.Sampled, s.Starts = m.feasible(), m.Samples > 0, cmp.Or(s.Starts, DefaultStarts)
	if s.Restart == nil {
		s.Restart = m.restart
	}
	if !s.Sampled {
		return solvers.Minimize(ctx, f, start, &s)
	}

	score, err := m.keyed(Autodiff)
	if err != nil {
		return nil, err
	}
	if s.Score == nil {
		s.Score = func(x []float64) (float64, error) { return mean(score, x, s.Seed^rankingSeed) }
	}
	best, err := solvers.Minimize(ctx, f, start, &s)
	if best == nil {
		return nil, err
	}
	var scoreErr error
	best.Value, scoreErr = mean(score, best.X, s.Seed^finalSeed)
	return best, cmp.Or(err, scoreErr)
}

// mean averages J over the first few draws of a seed.
func mean(f keyed, x []float64, seed uint64) (float64, error) {
	const draws = 10
	key, sum := newKey(seed), 0.0
	for range draws {
		value, err := f(nil, x, key.next())
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum / draws, nil
}

func (m *model) feasible() solvers.Set {
	caps := make([]float64, len(m.Payments))
	for i, payment := range m.Payments {
		caps[i] = payment.Max
	}
	if m.Budget > 0 && !math.IsInf(m.Budget, 1) {
		return solvers.Budget{Caps: caps, Total: m.Budget}
	}
	return solvers.Box{Lower: []float64{0}, Upper: caps}
}

// restart turns a point of the unit cube into payments. A Measure is never negative, so no x that
// costs more than the best J can be optimal. Payments far above the rewards only saturate the
// policies, where the gradient vanishes, so small ones are drawn more often.
func (m *model) restart(x []float64, best float64) {
	if _, bounded := m.Objective.(Measure); !bounded || !(best > 0) {
		best = math.Inf(1)
	}
	reach := min(affordable(m.Cost.L1, m.Cost.L2, best), cmp.Or(m.Budget, math.Inf(1)), 10*m.rewardScale())
	for i, payment := range m.Payments {
		x[i] *= x[i] * min(reach, payment.Max)
	}
	floats.Scale(min(1, affordable(m.Cost.L1*floats.Sum(x), m.Cost.L2*floats.Dot(x, x), best)), x)
}

// affordable returns the t ≥ 0 at which l1·t + l2·t² = cost.
func affordable(l1, l2, cost float64) float64 {
	if math.IsInf(cost, 1) {
		return cost
	}
	return 2 * cost / (l1 + math.Sqrt(l1*l1+4*l2*cost))
}

// rewardScale is the size of a payment that can change a follower's mind.
func (m *model) rewardScale() float64 {
	scale := max(m.Temperature, m.PolicyTemperature)
	for _, f := range m.Followers {
		scale = max(scale, mat.Max(f.Rewards)-mat.Min(f.Rewards))
	}
	return scale
}
