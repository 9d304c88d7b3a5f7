package game

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/solvers"
)

// A Leader offers the agents of a Game side payments, and maximises
//
//	J = Objective − Cost
//
// at the equilibrium that follows. A payment is a rate: with the rates pₙ, agent n earns fₙ + pₙ·(xₙ − x⁰ₙ),
// where x⁰ is the unpaid equilibrium, which [Game.Solve] finds from the homes. A negative rate pays for
// moving the other way. Payments are transfers, so the welfare Σfₙ leaves them out.
//
// A game may have several equilibria under the same payments. The one that counts is that which gradient
// play reaches from x⁰, so J depends on the payments alone. It has a kink where a constraint is only just
// active, and a jump where play tips towards another equilibrium.
//
// Each method finds x⁰ anew, and leaves the Leader unchanged.
type Leader struct {
	Game *Game

	// Payments are the leader's variables. Nil gives each agent one for each coordinate, row-major,
	// with no bounds and starting at zero.
	Payments []Payment
	Cost     PaymentCost
	// Budget, if it is positive, bounds the sum of the payments' magnitudes.
	Budget float64

	// Objective returns what the leader maximises, as one number. Nil means the welfare.
	Objective func(Play) *graph.Expr
}

// A Payment is one rate, which some agents earn on one coordinate of their actions. Rates that meet add up.
type Payment struct {
	Agents     []int
	Coordinate int
	Start      float64
	Min, Max   float64 // may be infinite
}

// A PaymentCost holds the weights of the terms that are subtracted from a leader's objective.
type PaymentCost struct {
	L1, L2 float64 // of Σ|p| and Σp², over the payments
	Paid   float64 // of the money that changes hands, Σₙ pₙ·(xₙ − x⁰ₙ)
}

// A Play holds what a leader's objective may use. All but Payoffs have the shape (agents, dim).
type Play struct {
	Actions      *graph.Expr // at the equilibrium
	Rates        *graph.Expr // the payments that each agent is offered
	Payoffs      *graph.Expr // fₙ for each agent, without its payment
	Unpaid, Home *graph.Expr // constants: x⁰, and the homes
}

// An Outcome describes the equilibrium under some payments.
type Outcome struct {
	Value, Cost float64   // J, and the cost that was subtracted to give it
	Gradient    []float64 // of J in the payments; only Evaluate gives it
	Paid        float64   // the money that changes hands

	Rates, Actions, UnpaidActions []float64 // each has a row for each agent
	Welfare, UnpaidWelfare        float64

	// Multipliers and Gains are those of an [Equilibrium] of the game with its payments.
	Multipliers, Gains []float64
	// Kinks names the constraints that are only just active. If there are any, Gradient is that of one side.
	Kinks []string
}

// payments returns the leader's payments, with the default written out.
func (l *Leader) payments() []Payment {
	if l.Payments != nil {
		return l.Payments
	}
	all, dim := make([]Payment, len(l.Game.Stage.Homes)), l.Game.Stage.Dim
	for i := range all {
		all[i] = Payment{Agents: []int{i / dim}, Coordinate: i % dim, Min: math.Inf(-1), Max: math.Inf(1)}
	}
	return all
}

// Shape returns the dimensions of the payments: (agents, dim) if they are one for each agent and coordinate
// in that order, and otherwise their number. It is nil if the Leader is not valid.
func (l *Leader) Shape() []int {
	if l.Validate() != nil {
		return nil
	}
	payments, stage := l.payments(), l.Game.Stage
	isTable := len(payments) == len(stage.Homes)
	for i, p := range payments {
		isTable = isTable && len(p.Agents) == 1 && p.Agents[0]*stage.Dim+p.Coordinate == i
	}
	if isTable {
		return []int{stage.Network.Agents(), stage.Dim}
	}
	return []int{len(payments)}
}

// Start returns the payments' starts. It is nil if the Leader is not valid.
func (l *Leader) Start() (start []float64) {
	if l.Validate() != nil {
		return nil
	}
	for _, p := range l.payments() {
		start = append(start, p.Start)
	}
	return start
}

// Routes returns the ways to the gradient of J. Analytic needs a payoff that ships. With an Objective of
// your own, it takes that function's partial derivatives from its graph, and the rest from the derivation.
func (l *Leader) Routes() []Route { return l.Game.Routes() }

// Validate returns the first fault in the leader's data or its game's.
func (l *Leader) Validate() error {
	if l == nil || l.Game == nil {
		return errors.New("the leader has no game")
	}
	if err := l.Game.Validate(); err != nil {
		return err
	}
	weights := []float64{l.Cost.L1, l.Cost.L2, l.Cost.Paid}
	if slices.ContainsFunc(weights, notFinite) || slices.Min(weights) < 0 || !(l.Budget >= 0) {
		return fmt.Errorf("the weights of the cost must be finite, and they and the budget not negative, unlike %+v and %g", l.Cost, l.Budget)
	}
	if l.Payments != nil && len(l.Payments) == 0 {
		return errors.New("the leader has no payments: give some, or nil for all")
	}
	var least float64
	for i, p := range l.Payments {
		if err := p.validate(l.Game.Stage.Network.Agents(), l.Game.Stage.Dim); err != nil {
			return fmt.Errorf("payment %d %w", i, err)
		}
		least += math.Abs(p.nearestZero())
	}
	if l.Budget > 0 && least > l.Budget {
		return fmt.Errorf("the payments' bounds keep their magnitudes at a sum of %g or more, which is past the budget of %g", least, l.Budget)
	}
	return nil
}

func (p Payment) validate(agents, dim int) error {
	switch {
	case len(p.Agents) == 0 || slices.Min(p.Agents) < 0 || slices.Max(p.Agents) >= agents:
		return fmt.Errorf("must name one or more of the agents 0 to %d", agents-1)
	case p.Coordinate < 0 || p.Coordinate >= dim:
		return fmt.Errorf("is on coordinate %d, but those of an action are 0 to %d", p.Coordinate, dim-1)
	case notFinite(p.Start) || !(p.Min <= p.Start && p.Start <= p.Max):
		return fmt.Errorf("must have a finite start from its min to its max, but has %g, from %g to %g", p.Start, p.Min, p.Max)
	}
	return nil
}

// nearestZero returns the smallest rate that the payment's bounds allow.
func (p Payment) nearestZero() float64 { return min(max(0, p.Min), p.Max) }

// Func returns J as an objective, to be maximised. It serves one goroutine at a time, and fails once ctx has
// ended. Its error says whether no equilibrium was found, which wraps [solvers.ErrNotConverged], or the one
// that was found is not locally unique.
func (l *Leader) Func(ctx context.Context, route Route) (solvers.Objective, error) {
	r, err := l.react(ctx, route)
	if err != nil {
		return nil, err
	}
	return along(route, r.objective), nil
}

// Evaluate returns J and its gradient at the given payments, with the equilibrium, which it certifies.
func (l *Leader) Evaluate(ctx context.Context, payments []float64, route Route) (*Outcome, error) {
	r, err := l.react(ctx, route)
	if err != nil {
		return nil, err
	}
	at, err := r.follow(ctx, payments, nil)
	if err != nil {
		return nil, err
	}
	outcome, err := r.describe(at)
	if err != nil {
		return nil, err
	}
	outcome.Gradient = make([]float64, len(payments))
	if route == Finite {
		_, err = along(route, r.objective)(outcome.Gradient, payments)
	} else {
		_, err = r.value(outcome.Gradient, at)
		r.chargeL1(outcome.Gradient, payments)
	}
	if err != nil {
		return nil, err
	}
	return outcome, nil
}
