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
	largestReward []float64            // by type, leaving out forbidden actions
	solvers       []*bellman.Solver    // by type, once needed
	inductions    []*bellman.Induction // likewise, with a horizon
}

func (m *model) newRoundingCheck() *roundingCheck {
	c := &roundingCheck{
		model: m, largestReward: make([]float64, m.types),
		solvers: make([]*bellman.Solver, m.types), inductions: make([]*bellman.Induction, m.types),
	}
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
	mostPaid := floats.Norm(x, math.Inf(1))
	for k, payment := range c.Payments {
		if payment.Shared != nil { // it may lie on top of any other
			mostPaid += math.Abs(x[k])
		}
	}
	for i, f := range c.Followers {
		coldest, bonus := min(f.Temperature, f.PolicyTemperature), mostPaid+f.Temperature*math.Log(float64(c.actions))
		switch bound := (c.largestReward[i] + bonus) * c.duration(f); {
		case c.Horizon == 0 && !bellman.RoundingIsHarmless(bound, f.Discount, coldest):
			c.warnOfType(i, x, coldest)
		case c.Horizon > 0 && !bellman.RoundingIsHarmless(bound, 0, coldest): // there is no system to magnify it
			c.warnOverHorizon(i, x)
		}
	}
}

// warnOverHorizon is warnOfType for a finite horizon.
func (c *roundingCheck) warnOverHorizon(i int, x []float64) {
	if c.inductions[i] == nil {
		c.inductions[i] = c.newInduction(i)
	}
	f := c.Followers[i]
	rewards := mat.DenseCopyOf(f.Rewards).RawMatrix().Data
	c.addPayments(rewards, x)
	q := make([]float64, c.Horizon*len(rewards))
	c.inductions[i].Solve(q, rewards)
	c.inductions[i].WarnOfRounding(q, f.Initial, f.PolicyTemperature)
}

// warnOfType looks at the states that a type visits. It leaves a failed solve for the route to report.
func (c *roundingCheck) warnOfType(i int, x []float64, coldest float64) {
	f, pairs := c.Followers[i], c.states*c.actions
	if c.solvers[i] == nil {
		c.solvers[i] = bellman.NewModel(compressed(pairs, c.states, c.dynamics[i]), c.actions).NewSolver(f.Discount)
	}
	solver, q := c.solvers[i], mat.DenseCopyOf(f.Rewards).RawMatrix().Data
	c.addPayments(q, x)
	if solver.Solve(q, q, f.Temperature) != nil {
		return
	}
	policy := make([]float64, pairs)
	softmaxRows(policy, q, c.actions, f.PolicyTemperature)
	visits := slices.Clone(policy)
	for k := range visits {
		visits[k] *= f.Initial[k/c.actions]
	}
	if solver.Adjoint(visits, policy, visits) == nil {
		solver.WarnOfRounding(q, visits, coldest)
	}
}
