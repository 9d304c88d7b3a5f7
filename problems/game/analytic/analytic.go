// Package analytic holds the hand-derived gradients of the payoffs in package model, of the
// penalties, and of an equilibrium in a leader's payments. It uses no graph, so it can be set
// against package game, which gets the same numbers by automatic differentiation.
package analytic

import (
	"errors"
	"fmt"
	"math"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// errNotFinite reports a payoff or gradient that came out NaN or infinite.
var errNotFinite = errors.New("the hand-derived payoff or its gradient is NaN or infinite: look at the size of the actions and of θ")

// A payoff values one agent's action.
type payoff interface {
	// local returns fₙ at x and sets grad, unless it is nil, to ∇ₙfₙ, given the neighbours' actions.
	local(grad []float64, n int, x, neighbours, theta []float64) float64
	// addSeconds adds weight times the further derivatives of fₙ to d.
	addSeconds(d seconds, weight float64, n int, x, neighbours, theta []float64)
}

// A radial payoff is uₙ(xₙ; θ) + Σₘ ψₙ(‖xₙ − xₘ‖²), a case of eq. 8.
type radial interface {
	// own returns uₙ and sets grad, unless it is nil, to its gradient.
	own(grad []float64, n int, x, theta []float64) float64
	// pair returns ψₙ and its derivative at a squared distance.
	pair(n int, squared float64) (value, slope float64)
	// addOwnHessian adds weight·∇²uₙ to a block, and pairCurvature returns ψₙ″.
	addOwnHessian(block []float64, weight float64, n int, x, theta []float64)
	pairCurvature(n int, squared float64) float64
}

// separable sums a radial payoff over an agent's neighbours.
type separable struct{ radial }

// local uses ∇ₙfₙ = ∇uₙ + 2 Σₘ ψₙ′·(xₙ − xₘ).
func (p separable) local(grad []float64, n int, x, neighbours, theta []float64) float64 {
	f := p.own(grad, n, x, theta)
	for y := neighbours; len(y) > 0; y = y[len(x):] {
		value, slope := p.pair(n, chunk.SquaredDistance(x, y))
		f += value
		addAway(grad, 2*slope, x, y)
	}
	return f
}

// addAway adds scale·(x − y) to grad, unless it is nil.
func addAway(grad []float64, scale float64, x, y []float64) {
	for j := range grad {
		grad[j] += scale * (x[j] - y[j])
	}
}

func logistic(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

// derivation returns the hand-derived form of p, with k entries of θ.
func derivation(s *model.Stage, p model.Parameters, k int) (payoff, error) {
	switch p := p.(type) {
	case model.Coverage:
		return separable{&coverage{p, s}}, p.Validate(s, k)
	case model.Engagement:
		return &engagement{p, s}, p.Validate(s, k)
	case model.Quadratic:
		return separable{&quadratic{p, s}}, p.Validate(s, k)
	}
	return nil, fmt.Errorf("no gradient was derived by hand for the payoff %T: use the route autodiff", p)
}

// Evaluator returns the payoffs fₙ and the pseudo-gradient (∇ₙfₙ) of p on s, for a θ of k
// entries. It is safe for concurrent use.
func Evaluator(s *model.Stage, p model.Parameters, k int) (model.Evaluator, error) {
	f, err := derivation(s, p, k)
	if err != nil {
		return nil, err
	}
	return func(payoffs, gradient []float64, v model.Views) error {
		if err := v.Fits(s, k, payoffs, gradient); err != nil {
			return err
		}
		return checkFinite(chunk.Sum(len(payoffs), func(lo, hi int) (tainted float64) {
			for n := lo; n < hi; n++ {
				first, last := s.Network.Arcs(n)
				grad := chunk.Row(gradient, n, s.Dim)
				payoffs[n] = f.local(grad, n, chunk.Row(v.Own, n, s.Dim), v.Neighbours[first*s.Dim:last*s.Dim], chunk.Row(v.Theta, n, k))
				tainted += taint(grad)
			}
			return tainted + taint(payoffs[lo:hi])
		}))
	}, nil
}

// taint returns 0 if all values are finite, and NaN otherwise.
func taint(values []float64) (sum float64) {
	for _, v := range values {
		sum += 0 * v
	}
	return sum
}

func checkFinite(v float64) error {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return errNotFinite
	}
	return nil
}
