// Package analytic computes the gradient of the incentive problem as Wei et al. derive it, with one
// function for each of their equations. It is the derivation under test: it stands on gonum alone,
// and shares no arithmetic with the routes that it is compared with.
//
// [New] checks a problem, and [Model.At] finds the followers' answer to some payments (eqs. 4 and 5).
// From that [Point], [Point.ExactEntropy] or [Point.SampledEntropy] gives H and its gradient in the
// action values (eqs. 9 to 14), which [Entropy.Total] carries on to the payments (eqs. 8 and 15).
// [Point.Along] shows the stages in between.
//
// Nothing here limits time or memory. Without a horizon, each type needs a dense matrix of states × states.
package analytic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/mdp"
)

// Problem is to minimise J(x) = H(type | y) + L1·Σx + L2·Σx².
type Problem struct {
	Followers         []mdp.Follower
	Temperature       float64  // τ, of eq. 4, for the followers that have none
	PolicyTemperature float64  // τ′, of eq. 5, likewise
	Payments          [][2]int // the state and the action that each pays for
	L1, L2            float64

	// SharedWith, unless it is nil, lists for each payment the further states and actions that it pays for.
	SharedWith [][][2]int

	// Horizon, unless it is zero, is the number of steps over which the followers plan. Every table of
	// a type then has a first axis of steps, and a sequence has at most Horizon+1 symbols.
	Horizon int
}

// A Model is a checked problem. It never changes, and is safe for concurrent use.
type Model struct {
	problem                  Problem
	states, actions, symbols int
	priors                   []float64
	paid                     [][]int // for each payment, state·actions + action of all that it pays for
	agents                   []*agent
}

// New checks a problem.
func New(p Problem) (*Model, error) {
	followers, err := mdp.NormalizeOver(p.Followers, p.Horizon)
	if err != nil {
		return nil, err
	}
	if p.SharedWith == nil {
		p.SharedWith = make([][][2]int, len(p.Payments))
	}
	if len(p.SharedWith) != len(p.Payments) {
		return nil, fmt.Errorf("SharedWith has %d lists for %d payments", len(p.SharedWith), len(p.Payments))
	}
	m := &Model{problem: p, paid: make([][]int, len(p.Payments))}
	m.states, m.actions, m.symbols = followers[0].Dims()
	for k, own := range p.Payments {
		for _, pair := range append([][2]int{own}, p.SharedWith[k]...) {
			if pair[0] < 0 || pair[0] >= m.states || pair[1] < 0 || pair[1] >= m.actions {
				return nil, fmt.Errorf("payment %d is for %v, outside %d states and %d actions", k, pair, m.states, m.actions)
			}
			m.paid[k] = append(m.paid[k], pair[0]*m.actions+pair[1])
		}
	}
	for _, f := range followers {
		f.Temperature, f.PolicyTemperature = cmp.Or(f.Temperature, p.Temperature), cmp.Or(f.PolicyTemperature, p.PolicyTemperature)
		if !(f.Temperature > 0 && f.PolicyTemperature > 0) {
			return nil, errors.New("both temperatures must be positive")
		}
		m.priors, m.agents = append(m.priors, f.Prior), append(m.agents, newAgent(f, p.Horizon))
	}
	return m, nil
}

// A Point is the followers' answer to one choice of payments. It is for one goroutine.
type Point struct {
	model     *Model
	x         []float64
	responses []*response
}

// At returns the followers' answer to the payments x.
func (m *Model) At(x []float64) (*Point, error) {
	paid, err := m.spread(x)
	if err != nil {
		return nil, err
	}
	p := &Point{model: m, x: slices.Clone(x)}
	for _, a := range m.agents {
		r, err := a.respond(paid)
		if err != nil {
			return nil, err
		}
		p.responses = append(p.responses, r)
	}
	return p, nil
}

// spread lays payments out over states and actions. It is DR·x, since eq. 1 is linear.
func (m *Model) spread(x []float64) ([]float64, error) {
	if len(x) != len(m.paid) {
		return nil, fmt.Errorf("%d values for %d payments", len(x), len(m.paid))
	}
	if math.IsNaN(0 * floats.Sum(x)) {
		return nil, errors.New("the payments are not finite")
	}
	table := make([]float64, m.states*m.actions)
	for k, places := range m.paid {
		for _, place := range places {
			table[place] += x[k]
		}
	}
	return table, nil
}

// Transition returns T(next, state) = Σₐ π(a|state)·P(next|state,a) for type i, or 0 out of range.
// With a horizon, it is that of the first step.
func (p *Point) Transition(i, state, next int) float64 { return p.TransitionAt(0, i, state, next) }

// TransitionAt is [Point.Transition] at a step, counted from 0. Without a horizon, all steps are alike.
func (p *Point) TransitionAt(step, i, state, next int) float64 {
	pastTheEnd := p.model.problem.Horizon > 0 && step >= p.model.problem.Horizon
	if step < 0 || pastTheEnd || i < 0 || i >= len(p.responses) || state < 0 || state >= p.model.states {
		return 0
	}
	r := p.responses[i]
	if move, ok := r.move(state, next); ok {
		return r.atStep(r.chain, step)[move]
	}
	return 0
}

// Total returns J. Unless grad is nil, it receives eq. 8, DJ = DJ₁·DQ*·DR + Dh, at the price of one
// solve of eq. 15 for each payment and type.
func (e *Entropy) Total(grad []float64) (float64, error) {
	p, x := e.point.model.problem, e.point.x
	if grad != nil && len(grad) != len(x) {
		return 0, fmt.Errorf("room for %d derivatives of %d payments", len(grad), len(x))
	}
	axis := make([]float64, len(x))
	for k := range grad {
		clear(axis)
		axis[k] = 1
		_, slope, err := e.Along(axis)
		if err != nil {
			return 0, err
		}
		grad[k] = slope
	}
	return e.Value + p.L1*floats.Sum(x) + p.L2*floats.Dot(x, x), nil
}

// Along is eq. 8 in one direction: it returns the derivatives of H and of J as the payments move along v.
func (e *Entropy) Along(v []float64) (dH, dJ float64, err error) {
	m := e.point.model
	dR, err := m.spread(v)
	if err != nil {
		return 0, 0, err
	}
	for i, r := range e.point.responses {
		dH += floats.Dot(e.gradient[i], r.actionValueDerivative(dR))
	}
	return dH, dH + m.problem.L1*floats.Sum(v) + 2*m.problem.L2*floats.Dot(e.point.x, v), nil
}
