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
	list              []int // scratch for occupied
}

func (m *model) newPlanner() *planner {
	p := &planner{
		model: m, common: make([]float64, len(m.moves)),
		now: make([]float64, m.states), next: make([]float64, m.states), list: make([]int, m.states),
	}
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
	now, next, moves := p.now, p.next, len(p.moves)
	copy(now, p.Followers[i].Initial)
	for t := range p.Observations - 1 {
		if t < p.chainSteps() {
			kernel.Map(kernel.Mul, p.common, a.Roots[t*moves:][:moves], b.Roots[t*moves:][:moves], nil)
		}
		clear(next)
		p.advance(next, now, p.occupied(now))
		now, next = next, now
	}
	return math.Acos(min(1, floats.Sum(now)))
}

// occupied lists the states whose mass is not negligible, as that of most is.
func (p *planner) occupied(mass []float64) []int {
	const negligible = 1e-6 // of the total
	least, states, n := negligible/float64(p.states), p.list, 0
	for state, m := range mass {
		// Every state is written and only some are kept, since a branch here could not be predicted.
		states[n] = state
		if m >= least {
			n++
		}
	}
	return states[:n]
}

// advance adds to next the mass that leaves the given states, by the weights in p.common.
func (p *planner) advance(next, now []float64, states []int) {
	for _, state := range states {
		first, last := p.firstMove[state], p.firstMove[state+1]
		mass, weights := now[state], p.common[first:last]
		for k, move := range p.moves[first:last] {
			next[move.Col] += mass * weights[k]
		}
	}
}
