package stock

import (
	"errors"
	"fmt"

	"github.com/gradus-go/gradus/internal/limit"
	builtin "github.com/gradus-go/gradus/internal/stock"
)

// ErrTooLarge is wrapped by the error for a problem that is refused for its size.
var ErrTooLarge = errors.New("the problem is too large for the route gorgonia")

const (
	// maxTypes bounds the graph of a loss, which has nodes for each type; gorgonia compiles in quadratic time.
	maxTypes = 32

	// maxWork bounds the multiplications of the Bellman sweeps, and again of the operator products, so
	// that a gradient takes seconds and not minutes.
	maxWork = 4e9

	// runWork is the fixed cost of one run of the tape machine, in multiplications.
	runWork = 5e4

	// runsPerStep counts the runs for one step of a horizon: its values, its policy and its chain.
	runsPerStep = 4

	// maxTerms bounds the pairs of a beginning and an ending in an exact sum, counted for each type.
	maxTerms = 2e7

	// maxHalves bounds the beginnings, and the endings, so that listing them ends soon.
	maxHalves = 1 << 15
)

func tooLarge(format string, args ...any) error {
	return fmt.Errorf("%w, whose matrices are dense: %s; use the route autodiff", ErrTooLarge, fmt.Sprintf(format, args...))
}

// checkSize refuses a problem whose sweeps or samples would take too long.
func (m *Model) checkSize() error {
	p := m.problem
	types, states, pairs := float64(len(p.Followers)), float64(m.states), float64(m.states*m.actions)
	if types > maxTypes {
		return tooLarge("it has %d types, and the limit is %d", len(p.Followers), maxTypes)
	}
	horizon := float64(p.Horizon)
	if types*horizon*(pairs*states*states+runsPerStep*runWork) > maxWork {
		return tooLarge("it plans %d steps on %d states and %d actions", p.Horizon, m.states, m.actions)
	}
	var sweeps float64
	for _, f := range p.Followers {
		if p.Horizon == 0 {
			sweeps += builtin.Sweeps(f.Discount)
		}
	}
	if sweeps*(pairs*states+runWork) > maxWork {
		return tooLarge("at these discounts, the Bellman equations may need %.0f sweeps of %d states and %d actions", sweeps, m.states, m.actions)
	}
	tables := pairs*((types+1)*states+float64(len(p.Payments))) + types*horizon*4*(states*states+pairs)
	if err := limit.CheckMemory("the route gorgonia, whose matrices are dense,", 8*tables); err != nil {
		return fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return m.checkProducts(p.Samples, p.Observations)
}

// checkProducts refuses to run the operators along so many words of a length.
func (m *Model) checkProducts(words, length int) error {
	steps, beliefs := float64(len(m.problem.Followers))*float64(length), float64(words)*float64(m.states)
	if steps*(beliefs*float64(m.states)+runWork) > maxWork {
		return tooLarge("it scores %d sequences of %d symbols on %d states", words, length, m.states)
	}
	// The backward pass needs the beliefs and the emissions of every step.
	if err := limit.CheckSize("the beliefs of the route gorgonia", 2*8*steps*beliefs); err != nil {
		return fmt.Errorf("%w: %w", ErrTooLarge, err)
	}
	return nil
}

// checkExactSum refuses to join so many halves of sequences with so many other halves.
func (m *Model) checkExactSum(halves, partners int) error {
	types, terms := float64(len(m.problem.Followers)), float64(halves)*float64(partners)
	tooMany := halves > maxHalves || types*terms > maxTerms || types*terms*float64(m.states) > maxWork
	if tooMany || m.checkProducts(halves, (m.problem.Observations+1)/2) != nil {
		return fmt.Errorf("%w: there are too many sequences of %d symbols to sum; set samples, such as 2000, or use the route autodiff",
			ErrTooLarge, m.problem.Observations)
	}
	return nil
}
