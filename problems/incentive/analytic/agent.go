package analytic

import (
	"slices"

	"github.com/gradus-go/gradus/problems/mdp"
)

// An agent is a follower with the zeros of its hidden Markov model worked out.
type agent struct {
	mdp.Follower
	states, actions int
	horizon         int // zero if there is none

	// The moves out of state s are numbered from first[s] up to first[s+1], and lead to target[move].
	first, target []int
	moveOf        []int       // for each of Transitions
	emitters      [][]emitter // for each symbol
}

// An emitter is a state that can show a given symbol.
type emitter struct {
	state       int
	probability float64
}

func newAgent(f mdp.Follower, horizon int) *agent {
	states, actions, symbols := f.Dims()
	a := &agent{Follower: f, states: states, actions: actions, horizon: horizon, first: []int{0}, emitters: make([][]emitter, symbols)}
	targets := make([][]int, states)
	for _, t := range f.Transitions {
		targets[t.State] = append(targets[t.State], t.Next)
	}
	for s := range states {
		slices.Sort(targets[s])
		a.target = append(a.target, slices.Compact(targets[s])...)
		a.first = append(a.first, len(a.target))
		for symbol, p := range f.Emissions.RawRowView(s) {
			if p > 0 {
				a.emitters[symbol] = append(a.emitters[symbol], emitter{s, p})
			}
		}
	}
	for _, t := range f.Transitions {
		move, _ := a.move(t.State, t.Next)
		a.moveOf = append(a.moveOf, move)
	}
	return a
}

// move returns the number of the move between two states, and whether there is one.
func (a *agent) move(state, next int) (int, bool) {
	k, ok := slices.BinarySearch(a.target[a.first[state]:a.first[state+1]], next)
	return a.first[state] + k, ok
}

// markovChain returns T(s′,s) = Σₐ π(a|s)·P(s′|s,a) for each step and move.
func (a *agent) markovChain(policies []float64) []float64 {
	steps, pairs := max(1, a.horizon), a.states*a.actions
	chains := make([]float64, steps*len(a.target))
	for step := range steps {
		chain, policy := a.atStep(chains, step), policies[step*pairs:]
		for k, t := range a.Transitions {
			chain[a.moveOf[k]] += policy[t.State*a.actions+t.Action] * t.Probability
		}
	}
	return chains
}

// toActionValues turns a gradient in T, at the first few steps, into one in θ = Q*.
func (r *response) toActionValues(inChains []float64) []float64 {
	inPolicies := make([]float64, len(r.policy))
	for step := range len(inChains) / len(r.target) {
		inChain, inPolicy := r.atStep(inChains, step), inPolicies[step*r.states*r.actions:]
		for k, t := range r.Transitions {
			inPolicy[t.State*r.actions+t.Action] += inChain[r.moveOf[k]] * t.Probability
		}
	}
	return r.policyDerivative(inPolicies)
}
