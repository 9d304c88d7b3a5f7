package game

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/response"
	"github.com/gradus-go/gradus/solvers"
)

// An Equilibrium is the result of a solve, with its certificate.
type Equilibrium struct {
	solvers.Result

	// Gains holds what each player could gain by a local best response while the others keep
	// still. It is nil if the first-order conditions were not met, or if the responses could not
	// be finished, and the status is then not Converged. A point at which some gain exceeds
	// 10⁻⁶ of what that player has at stake is no equilibrium, and has the status Stalled.
	Gains []float64
}

// negligible is the share of a player's stake that it may gain at an equilibrium.
const negligible = 1e-6

// A gainsFunc returns what each player could gain at x, and its payoff or cost there.
type gainsFunc = func(x []float64) (gains, payoffs []float64, err error)

// certify is certifyPoint for the result's point, and keeps among its Optima only those that pass too.
func certify(result *solvers.Result, err error, conditions solvers.Game, sizes []int, gainsAt gainsFunc) (*Equilibrium, error) {
	e, err := certifyPoint(result, err, conditions, sizes, gainsAt)
	if e == nil {
		return nil, err
	}
	e.Optima = slices.DeleteFunc(e.Optima, func(o solvers.Optimum) bool {
		if slices.Equal(o.X, e.X) {
			return err != nil
		}
		_, err := certifyPoint(&solvers.Result{X: o.X, Multipliers: e.Multipliers}, nil, conditions, sizes, gainsAt)
		return err != nil
	})
	return e, err
}

// certifyPoint completes the result of a solver with the gains at its point. The status stays
// Converged only if the error is nil. Player i owns sizes[i] variables.
func certifyPoint(result *solvers.Result, err error, conditions solvers.Game, sizes []int, gainsAt gainsFunc) (*Equilibrium, error) {
	if result == nil {
		return nil, err
	}
	e := &Equilibrium{Result: *result}
	if err != nil {
		return e, err
	}
	gains, payoffs, err := gainsAt(e.X)
	// The gain of an unfinished response is a lower bound: it can refute, but not certify.
	if len(gains) > 0 {
		for i, stake := range stakes(conditions, sizes, e.X, e.Multipliers, payoffs) {
			if gains[i] > negligible*stake {
				e.Status, e.Gains = solvers.Stalled, gains
				return e, fmt.Errorf("%w: the first-order conditions hold, but player %d can still gain %.3g: "+
					"its problem is not convex here, so try another start", solvers.ErrNotConverged, i, gains[i])
			}
		}
	}
	switch {
	case err == nil:
		e.Gains = gains
		return e, nil
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		e.Status = solvers.Canceled
		return e, fmt.Errorf("certifying the equilibrium: %w", err)
	case !errors.Is(err, solvers.ErrNotConverged):
		err = fmt.Errorf("%w: %w", solvers.ErrNotConverged, err)
	}
	e.Status = solvers.Stalled
	return e, fmt.Errorf("the first-order conditions hold, but certifying the equilibrium failed: %w", err)
}

// stakes returns the scale of each player's payoff, on which no other player's units bear. It
// is the sum of the payoff's magnitude, the price that constraints put on the player's
// variables, and the change in the payoff as they move by their size, up to 1.
func stakes(conditions solvers.Game, sizes []int, x, multipliers, payoffs []float64) []float64 {
	const step = 1e-3 // relative: small enough to be local, and large beside rounding
	n, rng := len(x), rand.New(rand.NewPCG(1, 2))
	here, there, near := make([]float64, n), make([]float64, n), make([]float64, n)
	for i, v := range x {
		near[i] = v + step*max(1, math.Abs(v))*(0.5+rng.Float64())
	}
	measured := conditions.Gradient(here, x) == nil &&
		(conditions.Set == nil || conditions.Set.Project(near) == nil) && conditions.Gradient(there, near) == nil
	price := floats.Norm(multipliers, math.Inf(1))
	stakes, first := make([]float64, len(sizes)), 0
	for player, size := range sizes {
		var force, change float64
		for i := first; i < first+size; i++ {
			force = max(force, math.Abs(here[i]))
			change += max(math.Abs(here[i]), math.Abs(there[i]-here[i])/step) * max(1, math.Abs(x[i]))
		}
		if !measured {
			change = 1
		}
		stakes[player] = math.Abs(payoffs[player]) + min(price, force) + min(1, change)
		first += size
	}
	return stakes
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
	const offset = 1e-3 // relative: enough to leave a saddle, and too little to leave a maximum's basin
	for _, side := range []float64{offset, -offset} {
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
