package game

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/play"
	"github.com/gradus-go/gradus/problems/game/internal/sparse"
	"github.com/gradus-go/gradus/solvers"
)

// A reaction gives the agents' answer to a leader's payments, and what it is worth, by one route.
//
// Of the cost, its methods value and smoothed leave out the term L1, which has a kink of its own at zero.
type reaction struct {
	*Leader
	ctx      context.Context
	route    Route
	payments []Payment
	unpaid   *Equilibrium

	table       *table
	field       play.Field
	solver      *play.Solver
	sensitivity *analytic.Sensitivity // for the route Analytic

	// partials returns the objective at the actions x and the rates, and writes its partial derivatives
	// in them unless those are nil.
	partials func(inX, inRates, x, rates []float64) (float64, error)
	// program is the last that the route Autodiff compiled.
	program implicitProgram
}

// An answer is the equilibrium under some payments.
type answer struct {
	play.Point
	payments, rates []float64
}

// react finds the unpaid equilibrium, and returns the reaction from there.
func (l *Leader) react(ctx context.Context, route Route) (*reaction, error) {
	if err := l.Validate(); err != nil {
		return nil, err
	}
	if route != "" && !slices.Contains(l.Routes(), route) {
		return nil, fmt.Errorf("this leader has no route %q: choose from %v", string(route), l.Routes())
	}
	if count := len(l.payments()); route == Finite && count > maxDifferenced {
		return nil, fmt.Errorf("differences in %d payments are past the limit of %d; check takes them in random directions", count, maxDifferenced)
	}
	// Every route sets out from this one point, so that all follow the same equilibrium.
	unpaid, err := l.Game.Solve(ctx, nil, Autodiff, nil)
	if errors.Is(err, solvers.ErrNotConverged) && unpaid != nil && unpaid.Gains == nil { // Newton's method has stalled
		if second, again := l.Game.Solve(ctx, unpaid.X, Autodiff, &solvers.Settings{GameMethod: solvers.Extragradient}); again == nil || ctx.Err() != nil {
			unpaid, err = second, again
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the leader sets out from the equilibrium with no payments, which was not found: %w", err)
	}
	return l.reactFrom(ctx, unpaid, route)
}

func (l *Leader) reactFrom(ctx context.Context, unpaid *Equilibrium, route Route) (_ *reaction, err error) {
	r := &reaction{Leader: l, ctx: ctx, route: route, payments: l.payments(), unpaid: unpaid}
	if r.table, err = l.Game.table(route, false); err != nil {
		return nil, err
	}
	r.field = play.Field{Gradient: func(dst, x []float64) error {
		_, err := r.table.play(dst, x)
		floats.Scale(-1, dst)
		return err
	}}
	if route == Analytic {
		r.field.Jacobian, err = r.derive()
	} else {
		r.field.Jacobian, err = l.Game.costJacobian()
	}
	if err == nil && r.partials == nil {
		r.partials, err = r.compilePartials()
	}
	if err != nil {
		return nil, err
	}
	r.solver, err = play.New(ctx, l.Game.Stage, r.field, unpaid.X, unpaid.Multipliers)
	return r, err
}

// derive sets up the derivation by hand, and returns its Jacobian of the costs' pseudo-gradient.
func (r *reaction) derive() (func(dst *sparse.Matrix, x []float64) error, error) {
	rules, err := r.Game.expectation()
	if err != nil {
		return nil, err
	}
	if r.sensitivity, err = analytic.NewSensitivity(r.ctx, r.Game.Stage, parameters(r.Game.Payoff), rules); err != nil {
		return nil, err
	}
	if r.Objective == nil {
		r.partials = func(inX, inRates, x, _ []float64) (float64, error) {
			clear(inRates)
			return r.sensitivity.Welfare(inX, x)
		}
	}
	return func(dst *sparse.Matrix, x []float64) error {
		own, cross, err := r.sensitivity.Jacobian(x)
		if err == nil {
			floats.ScaleTo(dst.Own, -1, own)
			floats.ScaleTo(dst.Cross, -1, cross)
		}
		return err
	}, nil
}

// costJacobian compiles the Jacobian of the pseudo-gradient of the negated payoffs.
func (g *Game) costJacobian() (func(dst *sparse.Matrix, x []float64) error, error) {
	j, err := g.jacobian()
	if err != nil {
		return nil, err
	}
	dim := g.Stage.Dim
	interleave := func(blocks []float64, byRow [][]float64) {
		for i, rows := range byRow {
			for block := range len(rows) / dim {
				floats.ScaleTo(chunk.Row(blocks, block*dim+i, dim), -1, chunk.Row(rows, block, dim))
			}
		}
	}
	return func(dst *sparse.Matrix, x []float64) error {
		err := j.update(x)
		interleave(dst.Own, j.own)
		interleave(dst.Cross, j.cross)
		return err
	}, nil
}

// eachPlace visits every entry of the table of rates to which a payment adds.
func (r *reaction) eachPlace(visit func(payment, place int)) {
	for k, p := range r.payments {
		for _, n := range p.Agents {
			visit(k, n*r.Game.Stage.Dim+p.Coordinate)
		}
	}
}

// follow returns the equilibrium under the payments, with its constraints smoothed unless widths is nil.
func (r *reaction) follow(ctx context.Context, payments, widths []float64) (at answer, err error) {
	if len(payments) != len(r.payments) {
		return at, fmt.Errorf("the leader has %d payments, but was given %d", len(r.payments), len(payments))
	}
	if k := slices.IndexFunc(payments, notFinite); k >= 0 {
		return at, fmt.Errorf("payment %d is %v", k, payments[k])
	}
	at.payments, at.rates = slices.Clone(payments), make([]float64, len(r.unpaid.X))
	r.eachPlace(func(k, place int) { at.rates[place] += payments[k] })
	at.Point, err = r.solver.Follow(ctx, at.rates, widths)
	return at, err
}

// objective is J.
func (r *reaction) objective(grad, payments []float64) (float64, error) {
	if grad != nil && len(grad) != len(payments) {
		return 0, fmt.Errorf("there are %d payments, but the gradient has %d entries", len(payments), len(grad))
	}
	at, err := r.follow(r.ctx, payments, nil)
	if err != nil {
		return 0, err
	}
	value, err := r.value(grad, at)
	return value - r.chargeL1(grad, payments), err
}

// chargeL1 returns the cost's term L1, and subtracts its slope from grad unless that is nil. At zero
// the slope is that of the only side that the bounds allow, and otherwise zero.
func (r *reaction) chargeL1(grad, payments []float64) float64 {
	for k := range grad {
		switch p, bounds := payments[k], r.payments[k]; {
		case p > 0, p == 0 && bounds.Min >= 0:
			grad[k] -= r.Cost.L1
		case p < 0, bounds.Max <= 0:
			grad[k] += r.Cost.L1
		}
	}
	return r.Cost.L1 * floats.Norm(payments, 1)
}

// value returns J at an equilibrium that is locally unique, and writes its gradient by the route unless grad is nil.
func (r *reaction) value(grad []float64, at answer) (float64, error) {
	if grad != nil && r.route == Analytic {
		return r.chain(grad, at, func(inX []float64) ([]float64, error) {
			return r.sensitivity.Pullback(inX, at.X, r.edgeMultipliers(at), at.rates)
		})
	}
	if _, _, err := r.solver.Pullback(at.Point, nil, make([]float64, len(at.X))); err != nil {
		return 0, err
	}
	if grad == nil {
		return r.chain(nil, at, nil)
	}
	return r.implicit(grad, at)
}

func (r *reaction) edgeMultipliers(at answer) []float64 {
	return at.Multipliers[:len(r.Game.Stage.Network.Edges())]
}

// chain returns J, and writes its gradient by the chain rule unless grad is nil. pullback turns the partial
// derivative in the actions into a gradient in the rates.
func (r *reaction) chain(grad []float64, at answer, pullback func(inX []float64) ([]float64, error)) (float64, error) {
	var inX, inRates []float64
	if grad != nil {
		inX, inRates = make([]float64, len(at.X)), make([]float64, len(at.X))
	}
	objective, err := r.partials(inX, inRates, at.X, at.rates)
	value := objective - r.smoothCost(at)
	if err != nil || grad == nil {
		return value, err
	}
	floats.AddScaled(inX, -r.Cost.Paid, at.rates)
	through, err := pullback(inX)
	if err != nil {
		return 0, err
	}
	floats.ScaleTo(grad, -2*r.Cost.L2, at.payments)
	r.eachPlace(func(k, i int) { grad[k] += through[i] + inRates[i] - r.Cost.Paid*(at.X[i]-r.unpaid.X[i]) })
	return value, nil
}

// gradientScale returns the size of the terms that add up to the gradient of J. It does not vanish
// where they cancel, nor grow near the end of a branch of equilibria as the gradient does.
func (r *reaction) gradientScale(at answer) (float64, error) {
	inX, inRates := make([]float64, len(at.X)), make([]float64, len(at.X))
	_, err := r.partials(inX, inRates, at.X, at.rates)
	largest := func(v []float64) float64 { return floats.Norm(v, math.Inf(1)) }
	ofCost := r.Cost.L1 + 2*r.Cost.L2*largest(at.payments) + r.Cost.Paid*largest(at.X)
	return r.solver.Unconstrained(inX) + largest(inRates) + ofCost, err
}

// smoothCost returns the cost without its term L1.
func (r *reaction) smoothCost(at answer) float64 {
	return r.Cost.L2*floats.Dot(at.payments, at.payments) + r.Cost.Paid*r.paid(at)
}

// paid returns the money that changes hands.
func (r *reaction) paid(at answer) (sum float64) {
	for i, rate := range at.rates {
		sum += rate * (at.X[i] - r.unpaid.X[i])
	}
	return sum
}
