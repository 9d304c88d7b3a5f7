package incentive

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/problems/incentive/internal/search"
)

// A planner finds and compares the plans of single types, for the search's scans.
type planner struct {
	*model
	followers []*follower

	common, now, next []float64
}

func (m *model) newPlanner() *planner {
	p := &planner{model: m, common: make([]float64, len(m.moves)), now: make([]float64, m.states), next: make([]float64, m.states)}
	for i := range m.types {
		p.followers = append(p.followers, m.newFollower(i))
	}
	return p
}

// Plan implements search.Evaluator.
func (p *planner) Plan(i int, x []float64, nearby *search.Plan) (*search.Plan, error) {
	const policyError = 0.02 // relative; far less than a scan takes for a change of behaviour
	f, size := p.followers[i], p.chainSteps()*len(p.moves)
	plan := &search.Plan{Chain: make([]float64, size), Roots: make([]float64, size)}
	var err error
	if f.pay(x); p.Horizon > 0 {
		f.induction.Solve(f.q, f.rewards)
	} else {
		if plan.Values = make([]float64, p.states); nearby != nil {
			plan.Values = slices.Clone(nearby.Values)
		}
		err = f.solver.Approximate(f.q, plan.Values, f.rewards, f.Temperature, policyError*min(f.Temperature, f.PolicyTemperature))
	}
	f.act(plan.Chain)
	kernel.Map(kernel.Sqrt, plan.Roots, plan.Chain, nil, nil)
	if err == nil {
		err = finite(kernel.Sum(plan.Chain))
	}
	return plan, err
}

// Angle implements search.Evaluator. The Bhattacharyya coefficient Σ √(P(path)·P′(path)) factorises over
// the steps, so it is the mass that is left after the forward recursion with the weights √(T·T′).
func (p *planner) Angle(i int, a, b *search.Plan) float64 {
	const negligible = 1e-6 // a state with less mass is skipped, as most are
	now, next, moves := p.now, p.next, len(p.moves)
	copy(now, p.Followers[i].Initial)
	for t := range p.Observations - 1 {
		if t < p.chainSteps() {
			kernel.Map(kernel.Mul, p.common, a.Roots[t*moves:][:moves], b.Roots[t*moves:][:moves], nil)
		}
		clear(next)
		for state, mass := range now {
			if mass < negligible/float64(p.states) {
				continue
			}
			for k := p.firstMove[state]; k < p.firstMove[state+1]; k++ {
				next[p.moves[k].Col] += mass * p.common[k]
			}
		}
		now, next = next, now
	}
	return math.Acos(min(1, floats.Sum(now)))
}
