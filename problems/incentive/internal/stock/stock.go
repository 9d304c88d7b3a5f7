// Package stock writes the incentive problem with gorgonia's own ops, and has gorgonia.Grad
// differentiate it. It shares no arithmetic and no derivative with the other routes.
//
// As in package analytic, [New] checks a problem and [Model.At] finds the followers' answer to some
// payments. That [Point] gives each stage of the computation as a [Quantity], which has values and a
// gradient in the payments: [Point.ActionValues], [Point.Policies], [Point.Likelihoods],
// [Point.Posteriors], [Point.Loss] and [Point.Total]. [Point.TransitionAt] gives the chains from which
// the caller draws sequences. So J and its gradient are
//
//	point, err := model.At(x)
//	value, err := point.Total(point.Loss(measure, sequences)).Scalar(grad)
//
// All matrices are dense, so New refuses large problems.
package stock

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	builtin "github.com/gradus-go/gradus/internal/stock"
	"github.com/gradus-go/gradus/problems/mdp"
)

// Problem is to minimise a measure plus L1·Σx + L2·Σx² + Expected·(the discounted payments collected).
type Problem struct {
	Followers        []mdp.Follower // each with both of its temperatures
	Horizon          int            // the steps over which the followers plan; zero for no end
	Observations     int            // the length of a sequence
	Samples          int            // how many sequences will be given; zero prepares the sum over all
	Payments         [][][2]int     // the states and actions that each pays for
	L1, L2, Expected float64
}

// A Model is a checked problem. It keeps compiled graphs, so it and its points serve one goroutine.
type Model struct {
	problem                  Problem
	states, actions, symbols int
	priors                   []float64
	followers                []follower

	payments *builtin.Value // pairs × payments: 1 at the states and actions that each pays for
	byState  *builtin.Value // states × pairs: sums over the actions of each state

	beginnings, endings [][]int // of the possible sequences, if the sum is exact
	formulas
}

// A follower holds its tables as dense matrices. A pair is a state and an action.
type follower struct {
	mdp.Follower
	rewards     *builtin.Value // pairs × 1
	transitions *builtin.Value // pairs × states
	moves       *builtin.Value // states × states: 1 where some action can make the move
}

// New checks a problem. Its error wraps [ErrTooLarge] if the problem would take too long.
func New(p Problem) (m *Model, err error) {
	if p.Followers, err = mdp.NormalizeOver(p.Followers, p.Horizon); err != nil {
		return nil, err
	}
	m = &Model{problem: p, formulas: newFormulas(p)}
	m.states, m.actions, m.symbols = p.Followers[0].Dims()
	if err := cmp.Or(m.validate(), m.checkSize()); err != nil {
		return nil, err
	}
	if p.Samples == 0 {
		if err := m.listSequences(); err != nil {
			return nil, err
		}
	}
	pairs := m.states * m.actions
	m.payments = builtin.Indicator(pairs, len(p.Payments), func(pair, k int) bool {
		return slices.Contains(p.Payments[k], [2]int{pair / m.actions, pair % m.actions})
	})
	m.byState = builtin.Indicator(m.states, pairs, func(state, pair int) bool { return state == pair/m.actions })
	for _, f := range p.Followers {
		transitions, moves := make([]float64, pairs*m.states), make([]float64, m.states*m.states)
		for _, t := range f.Transitions {
			transitions[(t.State*m.actions+t.Action)*m.states+t.Next] = t.Probability
			moves[t.State*m.states+t.Next] = 1
		}
		m.priors = append(m.priors, f.Prior)
		m.followers = append(m.followers, follower{
			Follower:    f,
			rewards:     builtin.Tabulate(m.states, m.actions, f.Rewards.At).Reshape(pairs, 1),
			transitions: builtin.Matrix(transitions, pairs, m.states),
			moves:       builtin.Matrix(moves, m.states, m.states),
		})
	}
	return m, nil
}

func (m *Model) validate() error {
	p := m.problem
	switch {
	case slices.ContainsFunc(p.Followers, func(f mdp.Follower) bool { return f.Temperature == 0 || f.PolicyTemperature == 0 }):
		return errors.New("both temperatures must be positive")
	case p.Observations < 1 || p.Samples < 0:
		return errors.New("observations must be at least 1, and samples at least 0")
	case p.Horizon > 0 && p.Observations-1 > p.Horizon:
		return errors.New("the observations outlast the horizon")
	case len(p.Payments) == 0:
		return errors.New("there are no payments")
	}
	for k, pairs := range p.Payments {
		for _, pair := range pairs {
			if pair[0] < 0 || pair[0] >= m.states || pair[1] < 0 || pair[1] >= m.actions {
				return fmt.Errorf("payment %d is for %v, outside %d states and %d actions", k, pair, m.states, m.actions)
			}
		}
	}
	return nil
}

// A Point is the followers' answer to one choice of payments.
type Point struct {
	model *Model
	x     *builtin.Value
	paid  *builtin.Value // pairs × 1

	// For each type and step, of which there is one without a horizon:
	actionValues, policies [][]*builtin.Value // states × actions
	chains                 [][]*builtin.Value // states × next states
}

// At returns the followers' answer to the payments x.
func (m *Model) At(x []float64) (*Point, error) {
	if len(x) != m.payments.Cols {
		return nil, fmt.Errorf("%d values for %d payments", len(x), m.payments.Cols)
	}
	if !builtin.Finite(x) {
		return nil, errors.New("the payments are not finite")
	}
	p := &Point{model: m, x: builtin.Column(slices.Clone(x))}
	p.paid = m.product.Call(m.payments, p.x)
	for _, f := range m.followers {
		values := m.solveBellman(f, p.paid)
		var policies, chains []*builtin.Value
		for _, q := range values {
			if q.Err != nil {
				return nil, q.Err
			}
			policy := m.policy.Call(q, rowMaxima(q), scalar(f.PolicyTemperature))
			chain := m.chain.Call(policy.Reshape(m.states*m.actions, 1), f.transitions, m.byState)
			if chain.Err != nil {
				return nil, chain.Err
			}
			policies, chains = append(policies, policy), append(chains, chain)
		}
		p.actionValues, p.policies, p.chains = append(p.actionValues, values), append(p.policies, policies), append(p.chains, chains)
	}
	return p, nil
}

// solveBellman returns Q* of eq. 4, as states × actions: the fixed point, or one for each step of a horizon.
func (m *Model) solveBellman(f follower, paid *builtin.Value) []*builtin.Value {
	discount, temperature := scalar(f.Discount), scalar(f.Temperature)
	actionValues := func(v *builtin.Value) *builtin.Value {
		return m.lookAhead.Call(v, f.rewards, paid, f.transitions, discount).Reshape(m.states, m.actions)
	}
	softValue := func(q *builtin.Value) *builtin.Value { return m.softValue.Call(q, rowMaxima(q), temperature) }
	if m.problem.Horizon == 0 {
		v := builtin.FixedPoint(func(v *builtin.Value) *builtin.Value { return softValue(actionValues(v)) }, m.states, f.Discount)
		return []*builtin.Value{actionValues(v)}
	}
	values, v := make([]*builtin.Value, m.problem.Horizon), builtin.Column(make([]float64, m.states))
	for t := range slices.Backward(values) {
		values[t] = actionValues(v)
		v = softValue(values[t])
	}
	return values
}

// rowMaxima returns the largest entry of each row, as a constant.
func rowMaxima(q *builtin.Value) *builtin.Value {
	if q.Err != nil {
		return q
	}
	return builtin.Tabulate(q.Rows, 1, func(r, _ int) float64 { return slices.Max(q.Data[r*q.Cols:][:q.Cols]) })
}

func scalar(v float64) *builtin.Value { return builtin.Column([]float64{v}) }

// TransitionAt returns T(next, state) = Σₐ π(a|state)·P(next|state,a) for type i at a step, or 0 out of range.
func (p *Point) TransitionAt(step, i, state, next int) float64 {
	if min(step, i, state, next) < 0 || i >= len(p.chains) || max(state, next) >= p.model.states {
		return 0
	}
	return p.chainAfter(i, step).At(state, next)
}

// chainAfter returns the chain by which type i moves after observation t. No likelihood depends on the
// move after the last observation, so past the horizon the last chain serves.
func (p *Point) chainAfter(i, t int) *builtin.Value { return p.chains[i][min(t, len(p.chains[i])-1)] }

// ActionValues returns Q* of eq. 4, as [type][step][state][action].
func (p *Point) ActionValues() Quantity { return p.quantity(slices.Concat(p.actionValues...)...) }

// Policies returns π of eq. 5, as [type][step][state][action].
func (p *Point) Policies() Quantity { return p.quantity(slices.Concat(p.policies...)...) }

// Total returns J: a result of [Point.Loss] plus the cost of the payments.
func (p *Point) Total(loss Quantity) Quantity {
	m := p.model
	total := m.cost.Call(p.x)
	for _, part := range loss.parts {
		total = m.add.Call(total, part)
	}
	if m.problem.Expected != 0 {
		for i, f := range m.followers {
			total = m.addProduct.Call(total, scalar(m.problem.Expected*f.Prior), p.collected(i))
		}
	}
	return p.quantity(total)
}

// collected returns the discounted payments that type i expects. From each state they are v = c + γTv,
// where c is what the policy collects there in one step.
func (p *Point) collected(i int) *builtin.Value {
	m, f := p.model, p.model.followers[i]
	stepBack := func(t int) func(v *builtin.Value) *builtin.Value {
		oneStep := m.rowDots.Call(p.policies[i][t], p.paid.Reshape(m.states, m.actions))
		discounted := m.scale.Call(p.chains[i][t], scalar(f.Discount))
		return func(v *builtin.Value) *builtin.Value { return m.addProduct.Call(oneStep, discounted, v) }
	}
	v := builtin.Column(make([]float64, m.states))
	if m.problem.Horizon == 0 {
		v = builtin.FixedPoint(stepBack(0), m.states, f.Discount)
	}
	for t := m.problem.Horizon - 1; t >= 0; t-- {
		v = stepBack(t)(v)
	}
	return m.product.Call(builtin.Matrix(f.Initial, 1, m.states), v)
}
