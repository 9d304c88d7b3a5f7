package solvers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// A Game is given by the first-order conditions of players who minimise costs.
// Each function writes to dst, which it receives zeroed, and is called only at
// points of Set.
type Game struct {
	// Gradient writes the pseudo-gradient F(x): for each variable, the
	// derivative of the cost of the player who owns it.
	Gradient func(dst, x []float64) error
	// Jacobian, which is optional, writes the row-major n×n matrix ∂F/∂x for
	// Newton. Differences stand in for a derivative that is missing or fails.
	Jacobian func(dst, x []float64) error
	// Set confines x. Nil is the whole space.
	Set Set
	// Constraints are shared by all players, and may be nil.
	Constraints *Constraints
	// Sparse is the Jacobian that SparseNewton needs. With that method a constraint may bind only some
	// players: leave the others' variables out of its term of Jgᵀλ, here and in Constraints.Gradient.
	Sparse *GameJacobian
}

// A GameMethod takes the steps of [Equilibrium]. The zero value picks Newton for
// up to 500 variables and 1,500 variables and constraints, and Extragradient beyond.
type GameMethod int

const (
	// Newton is a semismooth Newton method on dense Jacobians, made global by
	// proximal regularisation. It ends at a point that gradient play would
	// return to, and not at a saddle or maximum, if it can find one.
	Newton GameMethod = iota + 1
	// Extragradient needs no Jacobians, and costs a few evaluations and O(n + m)
	// a step. Its steps grow in number with the game's condition number.
	Extragradient
	// SparseNewton is a smoothing Newton method on the game's Sparse Jacobian, for
	// a set that is a box. It ends at a stable or an unstable point alike.
	SparseNewton
	// LocalNewton is Newton without its preference for stable points, and with full steps
	// from the first. From a start near an equilibrium it ends there, stable or not.
	LocalNewton
)

// Equilibrium finds a variational equilibrium: an x, and multipliers λ common to all players, with
//
//	x = P(x − F(x) − Jg(x)ᵀλ)   and   min(λ, −g(x)) = 0,
//
// where P projects onto the set. An equality has g(x) = 0 and a multiplier of either sign.
// It has converged when every entry of both holds to Tolerance, as written and also in its own
// units, as for [Minimize]: neither scaling a game down nor a huge player fakes convergence.
// Where rounding stops all progress, it is enough that each holds in its own units.
//
// These conditions are sufficient for an equilibrium if each player's problem is
// convex. Otherwise [Gains] tells whether it is a local one. A start at which
// the game is undefined, such as a market with no supply, is moved slightly.
func Equilibrium(ctx context.Context, game Game, start []float64, settings *Settings) (*Result, error) {
	s, err := settings.checked(start)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(game.check(), s.completeForGame(len(start), game.Constraints.count())); err != nil {
		return nil, err
	}
	d := &driver{ctx: ctx, Settings: s}
	return d.multistart(game.Set, start, true, func(x []float64) (search, error) {
		switch {
		case s.GameStepper != nil:
			return newStepperSearch(d, game, x)
		case s.GameMethod == Newton, s.GameMethod == LocalNewton:
			return newNewton(d, game, x)
		case s.GameMethod == SparseNewton:
			return newSmoothing(d, game, x)
		}
		return newExtragradient(d, game, x)
	})
}

func (g Game) check() error {
	if g.Gradient == nil {
		return errors.New("solvers: the game's Gradient is nil")
	}
	return g.Constraints.check()
}

func (s *Settings) completeForGame(n, m int) error {
	const (
		// Newton's factorisations cost (n + m)³, so it is the default for small games only.
		newtonVariables, newtonUnknowns = 500, 1500
		// A step of Extragradient is far cheaper than one of Newton, and gains far less.
		newtonIterations, extragradientIterations = 2000, 200_000
	)
	if s.Set != nil || s.Constraints != nil {
		return errors.New("solvers: Settings.Set and Settings.Constraints are for Minimize: put them in the Game")
	}
	if s.Method != nil || s.Sampled || s.Score != nil {
		return errors.New("solvers: Settings.Method, Sampled and Score are for Minimize: a game takes GameMethod")
	}
	if s.GameStepper != nil && s.GameMethod != 0 {
		return errors.New("solvers: give a GameMethod or a GameStepper, but not both")
	}
	if small := n <= newtonVariables && n+m <= newtonUnknowns; s.GameMethod == 0 && s.GameStepper == nil && small {
		s.GameMethod = Newton
	}
	switch s.GameMethod {
	case Newton, SparseNewton, LocalNewton:
		s.complete(nil, defaultTolerance, newtonIterations)
	case 0, Extragradient:
		s.complete(nil, defaultTolerance, extragradientIterations)
	default:
		return fmt.Errorf("solvers: GameMethod %d is neither Newton nor Extragradient, nor SparseNewton or LocalNewton", s.GameMethod)
	}
	return nil
}
