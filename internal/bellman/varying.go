package bellman

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// NewVaryingModel is NewModel for transitions whose probabilities each Solver
// is given by SetProbabilities. It does not read the values of the pattern.
func NewVaryingModel(pattern kernel.CSR, actions int) *Model {
	// Each entry carries its own number through the reordering.
	pattern.Values = make([]float64, len(pattern.Index))
	for k := range pattern.Values {
		pattern.Values[k] = float64(k)
	}
	m := NewModel(pattern, actions)
	m.source = make([]int32, len(m.p.Values))
	for k, number := range m.p.Values {
		m.source[k] = int32(number)
	}
	m.p.Values = nil
	return m
}

// SetProbabilities takes a value for each entry of the pattern that was given
// to NewVaryingModel.
func (s *Solver) SetProbabilities(values []float64) {
	if s.p.Values == nil {
		own := *s.Model // the rest of the model stays shared
		own.p.Values = make([]float64, len(s.source))
		s.Model = &own
	}
	for k, from := range s.source {
		s.p.Values[k] = values[from]
	}
}

// SetDiscount replaces the discount.
func (s *Solver) SetDiscount(discount float64) {
	s.discount, s.linear.maxRelaxation = discount, steps(discount)
}

// CheckEveryPolicyEnds returns an error if some policy can go on for ever, so
// that a discount of 1 may give no finite value. An action ends the process if
// it has no transitions, and is forbidden if its reward is −∞.
//
// It searches backward from those actions. A state leads to the end once each
// of its allowed actions may end or reach such a state. From any state that is
// left over, some action stays among those left over.
func (s *Solver) CheckEveryPolicyEnds(reward []float64) error {
	s.gather(s.given, reward)
	mayStay := make([]bool, len(s.given)) // by state and action
	staying := make([]int, s.states)      // how many of a state's actions may stay
	for row, r := range s.given {
		if !math.IsInf(r, -1) && s.p.Start[row] < s.p.Start[row+1] {
			mayStay[row] = true
			staying[row/s.actions]++
		}
	}
	var ending []int
	for state, n := range staying {
		if n == 0 {
			ending = append(ending, state)
		}
	}
	arrivals, _ := s.p.Transpose()
	for ; len(ending) > 0; ending = ending[1:] {
		for k := arrivals.Start[ending[0]]; k < arrivals.Start[ending[0]+1]; k++ {
			row := int(arrivals.Index[k])
			if !mayStay[row] || arrivals.Values[k] == 0 {
				continue
			}
			state := row / s.actions
			mayStay[row] = false
			if staying[state]--; staying[state] == 0 {
				ending = append(ending, state)
			}
		}
	}
	row := slices.Index(mayStay, true)
	if row < 0 {
		return nil
	}
	return fmt.Errorf("a discount of 1 needs every policy to end, but one that takes action %d in state %d "+
		"can avoid the terminal states for ever; lower the discount, or forbid the action with a reward of -inf",
		row%s.actions, s.order[row/s.actions])
}
