package check

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/mdp"
)

// This file gives gradcheck the names that it uses in a diagnosis.

// shape returns (states, actions) if the payments are those of all actions in some states, or else nil.
func (m *model) shape() []int {
	if m.Actions == 1 || len(m.Payments) <= m.Actions || len(m.Payments)%m.Actions != 0 {
		return nil
	}
	for k, pairs := range m.Payments {
		if state := m.Payments[k-k%m.Actions][0][0]; len(pairs) > 1 || pairs[0] != [2]int{state, k % m.Actions} {
			return nil
		}
	}
	return []int{len(m.Payments) / m.Actions, m.Actions}
}

// constants names the numbers by which a derivation may be off.
func (m *model) constants() map[string]float64 {
	named := map[string]float64{"K": float64(m.Samples)}
	byType := func(shared, own string, values []float64) {
		if slices.Min(values) == slices.Max(values) {
			named[shared] = values[0]
			return
		}
		for i, f := range m.Followers {
			named[fmt.Sprintf(own, f.Name)] = values[i]
		}
	}
	temperatures := m.each(func(f mdp.Follower) float64 { return f.Temperature })
	byType("τ", "τ(%s)", temperatures)
	if ofPolicy := m.each(func(f mdp.Follower) float64 { return f.PolicyTemperature }); !slices.Equal(ofPolicy, temperatures) {
		byType("τ′", "τ′(%s)", ofPolicy)
	}
	byType("γ", "γ(%s)", m.discounts())
	byType("P(i)", "P(%s)", m.Priors)
	for name, value := range named {
		if value == 0 || value == 1 {
			delete(named, name)
		}
	}
	return named
}

func (m *model) discounts() []float64 {
	return m.each(func(f mdp.Follower) float64 { return f.Discount })
}

// each returns a number for each type.
func (m *model) each(number func(mdp.Follower) float64) []float64 {
	numbers := make([]float64, m.Types)
	for i, f := range m.Followers {
		numbers[i] = number(f)
	}
	return numbers
}

// terms names the summands of J, given the weights of the sequences.
func (c *checker) terms(weights *graph.Expr) map[string]gradcheck.Func {
	terms := map[string]gradcheck.Func{}
	for name, term := range c.response.Terms(weights) {
		terms[name] = c.function(term)
	}
	return terms
}
