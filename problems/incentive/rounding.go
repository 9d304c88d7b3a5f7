package incentive

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/bellman"
)

// A roundingCheck warns where action values are too large beside the temperature for float64 to give
// the policy. That limit is the problem's, so it is checked whatever the route.
type roundingCheck struct {
	*model
	largestReward []float64         // by type, leaving out forbidden actions
	solvers       []*bellman.Solver // by type, once needed
}

func (m *model) newRoundingCheck() *roundingCheck {
	c := &roundingCheck{model: m, largestReward: make([]float64, m.types), solvers: make([]*bellman.Solver, m.types)}
	for i, f := range m.Followers {
		for s := range m.states {
			for _, reward := range f.Rewards.RawRowView(s) {
				if !math.IsInf(reward, -1) {
					c.largestReward[i] = max(c.largestReward[i], math.Abs(reward))
				}
			}
		}
	}
	return c
}

// warn checks the payments x. It solves nothing unless a bound on the action values is too large.
func (c *roundingCheck) warn(x []float64) {
	coldest := min(c.Temperature, c.PolicyTemperature)
	bonus := floats.Norm(x, math.Inf(1)) + c.Temperature*math.Log(float64(c.actions))
	for i, f := range c.Followers {
		if !bellman.RoundingIsHarmless((c.largestReward[i]+bonus)/(1-f.Discount), f.Discount, coldest) {
			c.warnOfType(i, x, coldest)
		}
	}
}

// warnOfType looks at the states that a type visits. It leaves a failed solve for the route to report.
func (c *roundingCheck) warnOfType(i int, x []float64, coldest float64) {
	f, pairs := c.Followers[i], c.states*c.actions
	if c.solvers[i] == nil {
		c.solvers[i] = bellman.NewModel(compressed(pairs, c.states, c.dynamics[i]), c.actions).NewSolver(f.Discount)
	}
	solver, q := c.solvers[i], mat.DenseCopyOf(f.Rewards).RawMatrix().Data
	for k, pair := range c.paid {
		q[pair] += x[k]
	}
	if solver.Solve(q, q, c.Temperature) != nil {
		return
	}
	policy := make([]float64, pairs)
	softmaxRows(policy, q, c.actions, c.PolicyTemperature)
	visits := slices.Clone(policy)
	for k := range visits {
		visits[k] *= f.Initial[k/c.actions]
	}
	if solver.Adjoint(visits, policy, visits) == nil {
		solver.WarnOfRounding(q, visits, coldest)
	}
}
