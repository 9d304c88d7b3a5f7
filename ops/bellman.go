package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/bellman"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// SoftBellman returns the action values Q that solve the soft Bellman equation
//
//	Q = R + γ·P·V,  V(s) = τ·log Σₐ exp(Q(s,a)/τ)
//
// for rewards R of shape (states, actions), a discount γ in [0, 1) and a temperature τ > 0. Row
// s·actions + a of the transitions P is the distribution of the next state; one whose sum is within
// 0.001 of 1 is rescaled. A reward of −∞ forbids its action. For terminal states, or for derivatives
// in P, γ and τ, see [MDP].
//
// Each run solves from zero until every state's residual is within 1e-10 of the terms in its own
// equation, or gives an error with a method Residual() float64. So a huge reward in one state costs
// the others no accuracy. A gradient costs one linear solve, which is judged likewise. Where Q is so
// large beside τ that rounding may spoil the gradient, a warning with the size goes to [log/slog].
func SoftBellman(transitions *Sparse, rewards *graph.Expr, discount, temperature float64) *graph.Expr {
	return MDP{
		Pattern: transitions, Rewards: rewards, Discount: graph.Scalar(discount), Temperature: graph.Scalar(temperature),
	}.SoftBellman()
}

// MDP is a Markov decision process whose agent chooses by softmax. Any of its expressions may vary.
type MDP struct {
	// Transitions has shape (states, actions, states). With a Pattern it holds one probability for
	// each of the pattern's Entries, or is nil if those are the pattern's own values.
	Transitions *graph.Expr

	// Pattern, if set, lists the only transitions that exist, with a row s·actions + a for each pair.
	Pattern *Sparse

	Rewards               *graph.Expr // (states, actions)
	Discount, Temperature *graph.Expr // one number each

	// Terminal lists the states in which the process has ended. Their rewards and transitions are not
	// read. They have V = 0, and so Q = −τ·log(actions).
	Terminal []int
}

// SoftBellman is the function [SoftBellman] with derivatives of all orders in the transitions, the
// rewards, the discount and the temperature. Those in the transitions include the rescaling of rows.
// The discount may be 1 if every policy reaches a terminal state; it is an error if one need not.
func (m MDP) SoftBellman() *graph.Expr {
	if bad := failed(m.Rewards, m.Discount, m.Temperature); bad != nil {
		return bad
	}
	q, err := m.solve()
	if err != nil {
		return graph.Errorf("SoftBellman: %w", err)
	}
	return q
}

func (m MDP) solve() (*graph.Expr, error) {
	if err := m.checkScalars(); err != nil {
		return nil, err
	}
	p, probabilities, err := m.sparseTransitions()
	if err != nil {
		return nil, err
	}
	states, actions := p.Cols, p.Rows/p.Cols
	rows := &stochasticRows{name: "SoftBellman", actions: actions}
	rewards, discount, temperature := m.Rewards, Reshape(m.Discount), Reshape(m.Temperature)
	var isTerminal *graph.Expr
	if len(m.Terminal) > 0 {
		if state, ok := outside(m.Terminal, states); ok {
			return nil, fmt.Errorf("the terminal state %d is not one of the %d states", state, states)
		}
		rows.ended = make([]bool, states)
		for _, state := range m.Terminal {
			rows.ended[state] = true
		}
		p, probabilities = dropRows(p, probabilities, func(row int) bool { return rows.ended[row/actions] })

		// One allowed action, with no reward and no successor, makes V exactly 0.
		isTerminal = ScatterAdd(Broadcast(graph.Scalar(1), len(m.Terminal), 1), 0, m.Terminal, states)
		onlyFirst := append([]float64{0}, slices.Repeat([]float64{math.Inf(-1)}, actions-1)...)
		rewards = Where(isTerminal, graph.Const(onlyFirst, actions), rewards)
	}
	rows.start = p.Start

	d := &dynamics{hasTerminal: isTerminal != nil, varies: probabilities != nil}
	if d.varies {
		probabilities, d.model = graph.Apply(rows, probabilities), bellman.NewVaryingModel(p, actions)
	} else {
		p.Values = slices.Clone(p.Values)
		if err := rows.rescale(p.Values, p.Values); err != nil {
			return nil, err
		}
		probabilities, d.model = graph.Scalar(0), bellman.NewModel(p, actions)
	}
	d.transitions = newSparse(p)
	q := graph.Apply(softBellman{d}, probabilities, discount, rewards, temperature)
	if isTerminal != nil {
		q = Where(isTerminal, Scale(temperature, -math.Log(float64(actions))), q)
	}
	return q, nil
}

// checkScalars checks the discount and the temperature, as far as they are known.
func (m MDP) checkScalars() error {
	if m.Discount.Size() != 1 || m.Temperature.Size() != 1 {
		return fmt.Errorf("the discount and the temperature must be one number each, but have shapes %v and %v",
			m.Discount.Shape(), m.Temperature.Shape())
	}
	if !m.Discount.IsConst() || !m.Temperature.IsConst() {
		return nil
	}
	values, err := Stack(0, Reshape(m.Discount), Reshape(m.Temperature)).Value()
	if err != nil {
		return err
	}
	return checkDiscountAndTemperature(values[0], values[1], len(m.Terminal) > 0)
}

func checkDiscountAndTemperature(discount, temperature float64, hasTerminal bool) error {
	validDiscount := discount >= 0 && discount < 1 || discount == 1 && hasTerminal
	if validDiscount && temperature > 0 && !math.IsInf(temperature, 0) {
		return nil
	}
	problem := fmt.Sprintf("the discount must be in [0, 1) and the temperature above 0, not %v and %v", discount, temperature)
	if discount >= 1 {
		problem += "; a discount of 1 is allowed with terminal states, if every policy ends in one"
	}
	return errors.New(problem)
}

// sparseTransitions returns the transitions with a row for each state and action. If they vary, the
// matrix is only their pattern, and the probabilities are its values.
func (m MDP) sparseTransitions() (p kernel.CSR, probabilities *graph.Expr, err error) {
	shape := m.Rewards.Shape()
	if m.Pattern == nil && m.Transitions != nil {
		if err := m.Transitions.Err(); err != nil {
			return p, nil, err
		}
		if len(shape) != 2 || shape.Size() == 0 || !slices.Equal(m.Transitions.Shape(), graph.Shape{shape[0], shape[1], shape[0]}) {
			return p, nil, fmt.Errorf("transitions %v and rewards %v are not (states, actions, states) and (states, actions)",
				m.Transitions.Shape(), shape)
		}
		if m.Pattern, m.Transitions, err = sparsify(Reshape(m.Transitions, -1, shape[0])); err != nil {
			return p, nil, err
		}
	}
	if err := m.Pattern.check(); err != nil {
		return p, nil, err
	}
	p = m.Pattern.csr
	switch {
	case len(shape) != 2 || shape.Size() == 0 || p.Rows != shape.Size() || p.Cols != shape[0]:
		return p, nil, fmt.Errorf("transitions %v and rewards %v are not (states·actions, states) and (states, actions)",
			graph.Shape{p.Rows, p.Cols}, shape)
	case m.Transitions == nil:
		return p, nil, nil
	case m.Transitions.Err() != nil:
		return p, nil, m.Transitions.Err()
	case !slices.Equal(m.Transitions.Shape(), graph.Shape{len(p.Index)}):
		return p, nil, fmt.Errorf("the pattern has %d entries, but the transitions have shape %v", len(p.Index), m.Transitions.Shape())
	case !m.Transitions.IsConst():
		return p, m.Transitions, nil
	}
	p.Values, err = m.Transitions.Value()
	return p, nil, err
}

// sparsify returns the pattern of a matrix and the values of its entries. Only a constant loses its zeros.
func sparsify(matrix *graph.Expr) (pattern *Sparse, values *graph.Expr, err error) {
	const bytesPerEntry = 100 // with the solver's own layouts of the pattern
	var known []float64
	if matrix.IsConst() {
		known, err = matrix.Value()
	} else {
		values, err = Reshape(matrix, -1), limit.CheckMemory("the dense transitions", bytesPerEntry*float64(matrix.Size()))
	}
	if err != nil {
		return nil, nil, err
	}
	var entries []Entry
	rows, cols := matrix.Shape()[0], matrix.Shape()[1]
	for k := range rows * cols {
		if values != nil {
			entries = append(entries, Entry{k / cols, k % cols, 0})
		} else if known[k] != 0 {
			entries = append(entries, Entry{k / cols, k % cols, known[k]})
		}
	}
	pattern, err = NewSparse(rows, cols, entries)
	return pattern, values, err
}

// dropRows empties some rows of p, and takes their entries out of the probabilities if those vary.
func dropRows(p kernel.CSR, probabilities *graph.Expr, dropped func(row int) bool) (kernel.CSR, *graph.Expr) {
	rest := kernel.CSR{Rows: p.Rows, Cols: p.Cols, Start: make([]int32, p.Rows+1)}
	var kept []int
	for row := range p.Rows {
		for k := p.Start[row]; k < p.Start[row+1] && !dropped(row); k++ {
			kept, rest.Index, rest.Values = append(kept, int(k)), append(rest.Index, p.Index[k]), append(rest.Values, p.Values[k])
		}
		rest.Start[row+1] = int32(len(kept))
	}
	if probabilities == nil || len(kept) == 0 {
		return rest, nil
	}
	return rest, Gather(probabilities, 0, kept)
}
