package game

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/solvers"
)

// justActive is the slack, and the movement that a multiplier holds back, below which a constraint is a kink.
// It is relative to the size of the actions, and about the least step that differences can resolve.
const justActive = 1e-8

// describe returns the outcome of an answer, without its gradient, or an error if it fails its certificate.
func (r *reaction) describe(at answer) (*Outcome, error) {
	value, errValue := r.value(nil, at)
	unpaidWelfare, errUnpaid := r.table.play(nil, r.unpaid.X)
	kinks, errKinks := r.solver.Kinks(at.Point, justActive)
	welfare, err := r.table.play(nil, at.X)
	if err := cmp.Or(errValue, errUnpaid, errKinks, err); err != nil {
		return nil, err
	}
	l1 := r.chargeL1(nil, at.payments)
	o := &Outcome{
		Value: value - l1, Cost: l1 + r.smoothCost(at), Paid: r.paid(at),
		Rates: at.rates, Actions: at.X, UnpaidActions: r.unpaid.X, Welfare: welfare, UnpaidWelfare: unpaidWelfare,
		Multipliers: r.edgeMultipliers(at), Kinks: kinks, Gains: r.unpaid.Gains,
	}
	if floats.Norm(at.rates, math.Inf(1)) > 0 {
		o.Gains, err = r.certify(at)
	}
	return o, err
}

// certify returns what each agent could gain at an answer, with its payment, or an error if that is not negligible.
func (r *reaction) certify(at answer) ([]float64, error) {
	stage, paid := r.Game.Stage, *r.table
	paid.payoffs = make([]float64, len(paid.payoffs))
	paid.evaluate = func(payoffs, gradient []float64, v model.Views) error {
		err := r.table.evaluate(payoffs, gradient, v)
		for i, rate := range at.rates {
			payoffs[i/stage.Dim] += rate * (v.Own[i] - at.X[i])
		}
		floats.Add(gradient, at.rates[:len(gradient)])
		return err
	}
	conditions := solvers.Game{Set: actionSet(stage), Gradient: func(dst, x []float64) error {
		_, err := paid.play(dst, x)
		return err
	}}
	result := &solvers.Result{X: at.X, Multipliers: r.edgeMultipliers(at)}
	e, err := certifyPoint(result, nil, conditions, slices.Repeat([]int{stage.Dim}, stage.Network.Agents()), paid.gains)
	if err != nil {
		return nil, fmt.Errorf("the point that the agents reach under these payments is no equilibrium: %w", err)
	}
	return e.Gains, nil
}
