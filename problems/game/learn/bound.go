package learn

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A RegretBound is Theorem 3, E[Rₙ(T)] ≤ M/(1 − γ)·√(2T·I(θ; H)), with means over a study's runs
// for the expectations.
//
// The paper defines neither constant. Payoffs are not discounted, so γ is taken as 0, and M as the
// bound on the features of Assumption 9. The theorem speaks of Thompson sampling with θ drawn from
// the prior; only then is the mean divergence of a belief from its prior the information I.
type RegretBound struct {
	// Bounds holds the right side for each agent. It is nil unless the worlds have FeatureBounds.
	Bounds []float64
	// Exceeded counts the agents whose mean regret is more than two standard errors above their bound.
	Exceeded int
	// Vacuous reports that the bounds add up to more than the regret of agents who never move.
	Vacuous bool
	// LeastM is the least M at which no agent's mean regret is above its bound. It is
	// infinite if an agent has regret though it learnt nothing.
	LeastM float64
}

// significant is the number of standard errors by which a mean must pass a bound to count against it.
const significant = 2

func regretBound(s *Summary, outcomes []*Outcome) *RegretBound {
	b, steps := new(RegretBound), float64(len(s.Regret.Mean)-1)
	information := curve(outcomes, func(o *Outcome) []float64 { return o.AgentInformation }).Mean
	for n, nats := range information {
		regret, root := s.AgentRegret.Mean[n], math.Sqrt(2*steps*max(0, nats))
		if regret > 0 {
			b.LeastM = max(b.LeastM, regret/root)
		}
		if m, known := featureBound(outcomes, n); known {
			b.Bounds = append(b.Bounds, m*root)
			if regret-significant*s.AgentRegret.Stderr[n] > m*root {
				b.Exceeded++
			}
		}
	}
	idle := steps * s.Regret.Mean[1] // T·(V* − W(0))
	b.Vacuous = b.Bounds != nil && floats.Sum(b.Bounds) > idle
	return b
}

// featureBound returns an M that holds for agent n in every run.
func featureBound(outcomes []*Outcome, n int) (m float64, known bool) {
	for _, o := range outcomes {
		if len(o.FeatureBounds) == 0 {
			return 0, false
		}
		m = max(m, ofAgent(o.FeatureBounds, n))
	}
	return m, true
}
