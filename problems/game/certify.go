package game

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/problems/game/internal/response"
	"github.com/gradus-go/gradus/solvers"
)

// An Equilibrium is the result of a solve, with its certificate.
type Equilibrium struct {
	solvers.Result

	// Gains holds what each player could gain by a local best response while the others
	// keep still. It is nil if the first-order conditions were not met. A point at which
	// some gain exceeds 10⁻⁶·(1 + |the player's payoff| + the largest multiplier) is
	// no equilibrium, and has the status Stalled.
	Gains []float64
}

// certify completes the result of a solver with the gains at its point.
func certify(result *solvers.Result, err error, gains func(x []float64) (gains, payoffs []float64, err error)) (*Equilibrium, error) {
	if result == nil {
		return nil, err
	}
	e := &Equilibrium{Result: *result}
	if err != nil {
		return e, err
	}
	var payoffs []float64
	e.Gains, payoffs, err = gains(e.X)
	price := slices.Max(append([]float64{0}, e.Multipliers...))
	for i, gain := range e.Gains {
		if gain > 1e-6*(1+math.Abs(payoffs[i])+price) {
			e.Status = solvers.Stalled
			return e, fmt.Errorf("%w: the first-order conditions hold, but player %d can still gain %.3g: "+
				"its problem is not convex here, so try another start", solvers.ErrNotConverged, i, gain)
		}
	}
	if err != nil {
		return e, fmt.Errorf("certifying the equilibrium: %w", err)
	}
	return e, nil
}

// gains returns what each agent's best response would add to its payoff at x, and those
// payoffs. The responses start a little to either side of x, so that an agent who sits
// on a minimum or a saddle is found out.
func (t *table) gains(x []float64) (gains, payoffs []float64, err error) {
	if _, err := t.play(nil, x); err != nil {
		return nil, nil, err
	}
	gains, start := make([]float64, len(t.payoffs)), make([]float64, len(x))
	responses := response.New(t.Stage, t.evaluate)
	responses.Lenient = true
	for _, side := range []float64{1e-3, -1e-3} {
		rng := rand.New(rand.NewPCG(1, 1))
		for i, v := range x {
			start[i] = v + side*t.unit(v)*rng.NormFloat64()
		}
		if err := responses.Solve(t.at, start, 1); err != nil {
			return nil, nil, err
		}
		for n, best := range responses.Payoffs {
			gains[n] = max(gains[n], best-t.payoffs[n])
		}
	}
	return gains, t.payoffs, nil
}
