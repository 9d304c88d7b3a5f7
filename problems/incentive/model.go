package incentive

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/hmm"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/mdp"
)

// model is a checked problem, with its defaults filled in and its structure worked out. Each of its
// Followers has both temperatures, and the routes read no others.
type model struct {
	Problem
	types, states, actions, symbols int

	priors []float64
	paid   [][]int // for each payment, state·actions + action of each of its pairs

	// moves lists, in order, the pairs of states between which some type can move. A type's chain
	// holds its probability for each.
	moves     []ops.Entry
	firstMove []int         // for each state, where its moves begin; and their end
	dynamics  [][]ops.Entry // for each type, P as (states·actions)×states
	mixing    [][]ops.Entry // for each type, the moves×(states·actions) matrix from its policy to its chain
}

func newModel(p *Problem) (*model, error) {
	if p == nil {
		return nil, errors.New("the problem is nil")
	}
	if err := checkSize(p.Followers); err != nil {
		return nil, err
	}
	followers, err := mdp.NormalizeOver(p.Followers, p.Horizon)
	if err != nil {
		return nil, err
	}
	m := &model{Problem: *p, types: len(followers)}
	m.Followers = followers
	m.states, m.actions, m.symbols = followers[0].Dims()
	if err := p.validate(m.states, m.actions); err != nil {
		return nil, err
	}
	if err := limit.CheckMemory("drawing so many samples", 8*float64(p.Samples)*float64(p.Observations)); err != nil {
		return nil, err
	}
	if p.Objective == nil {
		m.Objective = Entropy
	}
	for i, f := range followers {
		followers[i].Temperature, followers[i].PolicyTemperature = p.Temperatures(f)
		m.priors = append(m.priors, f.Prior)
	}
	m = m.withPayments(p.Payments)
	m.findMoves()
	const tables = 10 // the action values, the policies, their cotangents and the steps between
	if err := m.checkPlans("planning", tables); err != nil {
		return nil, err
	}
	if m.Samples > 0 {
		err = m.checkSampling()
	}
	return m, err
}

// checkSize refuses followers whose tables would not fit. The model, its graph and the solvers each
// hold the transitions in a layout of their own, so no one allocation is large enough to be refused.
func checkSize(followers []mdp.Follower) error {
	const perTransition, perState = 200, 400 // bytes
	var transitions, states int
	for _, f := range followers {
		transitions, states = transitions+len(f.Transitions), states+len(f.Initial)
	}
	what := fmt.Sprintf("a model whose %d types have %d transitions in all", len(followers), transitions)
	return limit.CheckMemory(what, perTransition*float64(transitions)+perState*float64(states))
}

func (m *model) findMoves() {
	successors := make([][]int, m.states)
	for _, f := range m.Followers {
		for _, t := range f.Transitions {
			successors[t.State] = append(successors[t.State], t.Next)
		}
	}
	first := make([]int, m.states)
	for s, next := range successors {
		slices.Sort(next)
		successors[s], first[s] = slices.Compact(next), len(m.moves)
		for _, to := range successors[s] {
			m.moves = append(m.moves, ops.Entry{Row: s, Col: to})
		}
	}
	m.firstMove = append(first, len(m.moves))
	for _, f := range m.Followers {
		dynamics, mixing := make([]ops.Entry, len(f.Transitions)), make([]ops.Entry, len(f.Transitions))
		for k, t := range f.Transitions {
			pair := t.State*m.actions + t.Action
			move, _ := slices.BinarySearch(successors[t.State], t.Next)
			dynamics[k] = ops.Entry{Row: pair, Col: t.Next, Value: t.Probability}
			mixing[k] = ops.Entry{Row: first[t.State] + move, Col: pair, Value: t.Probability}
		}
		slices.SortFunc(mixing, func(a, b ops.Entry) int { return cmp.Or(a.Row-b.Row, a.Col-b.Col) })
		m.dynamics, m.mixing = append(m.dynamics, dynamics), append(m.mixing, mixing)
	}
}

// possible marks, as [type][move], the moves that each type can make.
func (m *model) possible() []float64 {
	marks := make([]float64, m.types*len(m.moves))
	for i, mixing := range m.mixing {
		for _, e := range mixing {
			marks[i*len(m.moves)+e.Row] = 1
		}
	}
	return marks
}

// sensing returns the emissions as [type][state][symbol] and the start as [type][state].
func (m *model) sensing() (emissions, initial []float64) {
	for _, f := range m.Followers {
		initial = append(initial, f.Initial...)
		for s := range m.states {
			emissions = append(emissions, f.Emissions.RawRowView(s)...)
		}
	}
	return emissions, initial
}

// structure returns what the engines of package hmm need to know beside the chains.
func (m *model) structure() hmm.Structure {
	pattern := compressed(m.states, m.states, m.moves)
	s := hmm.Structure{Types: m.types, States: m.states, Symbols: m.symbols, Pattern: &pattern, Steps: m.chainSteps()}
	s.Fixed.Emissions, s.Fixed.Initial = m.sensing()
	return s
}

// language returns the sequences that some type can produce, or an error if they are too many to sum over.
func (m *model) language() (*hmm.Language, error) {
	var possible []bool
	for _, mark := range m.possible() {
		possible = append(possible, mark > 0)
	}
	return hmm.Enumerate(m.structure(), possible, m.Observations)
}

// priorColumn returns the priors with shape (types, 1).
func (m *model) priorColumn() *graph.Expr { return graph.Const(m.priors, m.types, 1) }
