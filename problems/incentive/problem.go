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
	"errors"
	"fmt"
	"math"

	"github.com/gradus-go/gradus/problems/mdp"
)

// Problem is a leader's problem. Its methods do not change it, and are safe for concurrent use.
type Problem struct {
	Followers []mdp.Follower

	Temperature       float64 // τ, of the soft Bellman equation
	PolicyTemperature float64 // τ′, of the policy softmax(Q/τ′); zero means τ

	Observations int // the length of a sequence, whose first symbol the start state emits
	Samples      int // sequences drawn for each evaluation; zero sums over all of them exactly

	Payments  []Payment // the variables
	Cost      Cost
	Budget    float64   // the most that the payments may add up to; zero means no limit
	Objective Objective // nil means Entropy
}

// Payment is a variable that is added to every type's reward for one action in one state.
type Payment struct {
	State, Action int
	Start         float64
	Max           float64 // math.Inf(1) for no cap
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
	amount := func(v float64) bool { return v >= 0 && !math.IsInf(v, 1) }
	switch {
	case p.Temperature == 0 || !amount(p.Temperature) || !amount(p.PolicyTemperature):
		return errors.New("the temperatures must be positive and finite")
	case p.Observations < 1 || p.Samples < 0:
		return errors.New("observations must be at least 1, and samples at least 0")
	case !amount(p.Cost.L1) || !amount(p.Cost.L2) || !amount(p.Cost.Expected) || !(p.Budget >= 0):
		return errors.New("the costs and the budget must be numbers that are not negative")
	case len(p.Payments) == 0:
		return errors.New("there are no payments")
	}
	for i, x := range p.Payments {
		if x.State < 0 || x.State >= states || x.Action < 0 || x.Action >= actions {
			return fmt.Errorf("payment %d is for state %d and action %d, of %d states and %d actions",
				i, x.State, x.Action, states, actions)
		}
		if !amount(x.Start) || !(x.Start <= x.Max) {
			return fmt.Errorf("payment %d starts at %v, outside [0, %v]", i, x.Start, x.Max)
		}
	}
	return nil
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
