// Package mdp describes the followers of an incentive problem: Markov decision
// processes whose states are seen only through noisy symbols.
//
// A [Follower] is plain data. Fill one in from tables, or have a [Grid] build
// it from a map. [Normalize] checks a set of followers and puts them in the
// form that the rest of Gradus computes on.
package mdp

import "gonum.org/v1/gonum/mat"

// Transition is one entry P(Next | State, Action) of a follower's dynamics.
type Transition struct {
	State, Action, Next int
	Probability         float64
}

// Follower is one type of agent. All the types of a problem share their
// states, actions and symbols, and may differ in everything else.
type Follower struct {
	Name        string
	Prior       float64      // P(type)
	Discount    float64      // γ, in [0, 1), or 1 over a finite horizon
	Initial     []float64    // P(first state)
	Transitions []Transition // entries left out are zero
	Rewards     *mat.Dense   // state × action
	Emissions   *mat.Dense   // state × symbol: P(symbol | state)

	// Temperature and PolicyTemperature are the type's own τ and τ′. Zero leaves each to the problem.
	Temperature, PolicyTemperature float64
}

// Dims returns the numbers of states, actions and symbols, as Rewards and
// Emissions have them. A table that is missing counts as empty.
func (f Follower) Dims() (states, actions, symbols int) {
	if f.Rewards != nil {
		states, actions = f.Rewards.Dims()
	}
	if f.Emissions != nil {
		_, symbols = f.Emissions.Dims()
	}
	return states, actions, symbols
}
