package incentive

import (
	"fmt"
	"slices"
)

// Payment is a variable that is added to every type's reward for one action in one state or, if it is
// shared, for several. Payments that cover the same pair add up there.
type Payment struct {
	State, Action int
	Start         float64
	Max           float64 // math.Inf(1) for no cap

	Name   string   // for people to read; it may be empty
	Shared *Sharing // nil unless the same amount is also paid elsewhere
}

// A Pair is an action in a state.
type Pair struct{ State, Action int }

// Sharing extends a Payment to more pairs. The payment is still one variable, so Cost.L1, Cost.L2 and
// the budget count it once. Cost.Expected counts it whenever it is collected.
type Sharing struct {
	With []Pair // besides the payment's own
}

// Pairs returns all that the payment pays for, its own state and action first.
func (p Payment) Pairs() []Pair {
	own := []Pair{{p.State, p.Action}}
	if p.Shared == nil {
		return own
	}
	return append(own, p.Shared.With...)
}

// validate checks a payment in a model of so many states and actions. Its error is a predicate.
func (p Payment) validate(states, actions int) error {
	for _, pair := range p.Pairs() {
		if pair.State < 0 || pair.State >= states || pair.Action < 0 || pair.Action >= actions {
			return fmt.Errorf("is for state %d and action %d, of %d states and %d actions", pair.State, pair.Action, states, actions)
		}
	}
	places := slices.Sorted(slices.Values(p.places(actions)))
	for k, place := range places[1:] {
		if place == places[k] {
			return fmt.Errorf("names state %d and action %d twice", place/actions, place%actions)
		}
	}
	if !isAmount(p.Start) || !(p.Start <= p.Max) {
		return fmt.Errorf("starts at %v, outside [0, %v]", p.Start, p.Max)
	}
	return nil
}

// places returns state·actions + action for each of the payment's pairs.
func (p Payment) places(actions int) []int {
	pairs := p.Pairs()
	places := make([]int, len(pairs))
	for k, pair := range pairs {
		places[k] = pair.State*actions + pair.Action
	}
	return places
}

// withPayments returns a copy of the model with other payments, which must be valid.
func (m *model) withPayments(payments []Payment) *model {
	changed := *m
	changed.Payments, changed.paid = payments, make([][]int, len(payments))
	for k, payment := range payments {
		changed.paid[k] = payment.places(m.actions)
	}
	return &changed
}

// addPayments adds the amounts x to a table over states and actions.
func (m *model) addPayments(table, x []float64) {
	for k, places := range m.paid {
		for _, place := range places {
			table[place] += x[k]
		}
	}
}

// paidPairs returns the state and the action of each pair of each payment.
func (m *model) paidPairs() [][][2]int {
	pairs := make([][][2]int, len(m.paid))
	for k, places := range m.paid {
		for _, place := range places {
			pairs[k] = append(pairs[k], [2]int{place / m.actions, place % m.actions})
		}
	}
	return pairs
}
