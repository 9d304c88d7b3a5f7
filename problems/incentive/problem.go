// Package incentive designs side payments that make a follower reveal its type.
//
// It follows Wei, Shi, Han, Hemida, Kamhoua and Fu, "Active Inference through Incentive Design in
// Markov Decision Processes"; equation numbers are the paper's. A leader adds payments x ≥ 0 to the
// rewards of followers of several types. Each answers with its soft-optimal policy, the leader sees
// noisy observations y of its states, and the leader minimises
//
//	J(x) = H(type | y) + cost(x)
//
// with H in bits. [Problem.Evaluate] gives J and its gradient by any [Route], [Problem.Solve]
// minimises it, and [Problem.Check] compares the routes. An [Objective] may take the place of H.
package incentive

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/mdp"
)

// Problem is a leader's problem. Its methods do not change it, and are safe for concurrent use.
type Problem struct {
	Followers []mdp.Follower

	// These two serve the followers that have none of their own.
	Temperature       float64 // τ, of the soft Bellman equation
	PolicyTemperature float64 // τ′, of the policy softmax(Q/τ′); zero means τ

	// Horizon, unless it is zero, is the number of steps that the followers take. They then plan by soft
	// backward induction, so their policies vary with time, and a discount may be 1. The leader sees the
	// first Observations of the Horizon+1 states that a follower passes through, and cannot see more.
	Horizon int

	Observations int // the length of a sequence, whose first symbol the start state emits
	Samples      int // sequences drawn for each evaluation; zero sums over all of them exactly

	Payments  []Payment // the variables
	Cost      Cost
	Budget    float64   // the most that the payments may add up to; zero means no limit
	Objective Objective // nil means Entropy
}

// Cost is L1·Σx + L2·Σx² + Expected·(the expected discounted sum of the payments that are collected).
type Cost struct{ L1, L2, Expected float64 }

// Start returns the starting value of each payment.
func (p *Problem) Start() []float64 {
	x := make([]float64, len(p.Payments))
	for i, payment := range p.Payments {
		x[i] = payment.Start
	}
	return x
}

// validate checks all but the followers, which have the given numbers of states and actions.
func (p *Problem) validate(states, actions int) error {
	lacksTemperature := func(f mdp.Follower) bool { return f.Temperature == 0 }
	switch {
	case p.Temperature == 0 && slices.ContainsFunc(p.Followers, lacksTemperature), !isAmount(p.Temperature), !isAmount(p.PolicyTemperature):
		return errors.New("the temperatures must be positive and finite")
	case p.Observations < 1 || p.Samples < 0:
		return errors.New("observations must be at least 1, and samples at least 0")
	case !isAmount(p.Cost.L1) || !isAmount(p.Cost.L2) || !isAmount(p.Cost.Expected) || !(p.Budget >= 0):
		return errors.New("the costs and the budget must be numbers that are not negative")
	case len(p.Payments) == 0:
		return errors.New("there are no payments")
	}
	for i, payment := range p.Payments {
		if err := payment.validate(states, actions); err != nil {
			return fmt.Errorf("payment %d %w", i, err)
		}
	}
	return p.validateHorizon()
}

// isAmount reports whether v is finite and not negative.
func isAmount(v float64) bool { return v >= 0 && !math.IsInf(v, 1) }

// Temperatures returns τ and τ′ of a follower. Each is the follower's own, or else the problem's.
// Where neither gives τ′, it is the follower's τ.
func (p *Problem) Temperatures(f mdp.Follower) (temperature, policyTemperature float64) {
	temperature = cmp.Or(f.Temperature, p.Temperature)
	return temperature, cmp.Or(f.PolicyTemperature, p.PolicyTemperature, temperature)
}

// checkPoint checks payments that are to be evaluated. They need not be feasible.
func (p *Problem) checkPoint(x []float64) error {
	if len(x) != len(p.Payments) {
		return fmt.Errorf("%d values for %d payments", len(x), len(p.Payments))
	}
	for i, v := range x {
		if math.IsNaN(v - v) {
			return fmt.Errorf("payment %d is %v", i, v)
		}
	}
	return nil
}
