package game

import (
	"cmp"
	"context"
	"errors"

	"github.com/gradus-go/gradus/solvers"
)

// Solve finds an equilibrium from start, or from zero if that is nil, and certifies it on each player's own
// feasible set. The players have common multipliers for the shared constraints, but for their Weights.
// The multipliers follow the elements of Constraints, PlayerConstraints, Equalities and PlayerEqualities.
//
// Unless the settings name a method, a game with constraints of a player's own takes sparse Newton steps.
// So does one of more than 500 variables, which goes on to the extragradient method if they fail.
// A solve that falls short returns its best point with the error.
func (g *General) Solve(ctx context.Context, start []float64, settings *solvers.Settings) (*Equilibrium, error) {
	c, err := g.build()
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = make([]float64, len(c.Owners))
	}
	if err := c.checkPoint(start); err != nil {
		return nil, err
	}
	k, err := g.kktGraph(c)
	if err != nil {
		return nil, err
	}
	solve := func(compile func() (solvers.Game, error), settings *solvers.Settings) (*Equilibrium, error) {
		conditions, err := compile()
		if err != nil {
			return nil, err
		}
		result, err := solvers.Equilibrium(ctx, conditions, start, settings)
		return k.certify(ctx, result, err)
	}
	sparse := *cmp.Or(settings, new(solvers.Settings))
	asked, automatic := sparse.GameMethod, choosesMethod(settings)
	sparse.GameMethod = solvers.SparseNewton
	switch {
	case asked == solvers.SparseNewton, automatic && k.hasOwnConstraints():
		return solve(k.sparseConditions, &sparse)
	case k.hasOwnConstraints():
		return nil, errors.New("only the sparse Newton method takes constraints of a player's own: name no method")
	case automatic && len(start) > denseLimit:
		if e, err := solve(k.sparseConditions, onTrial(sparse, sparseTrial)); isFinal(e, err, sparse.MaxIterations) {
			return e, err
		}
	}
	return solve(k.denseConditions, settings)
}

// choosesMethod reports whether the settings leave the method to Solve.
func choosesMethod(s *solvers.Settings) bool {
	return s == nil || s.GameMethod == 0 && s.GameStepper == nil
}

// sparseTrial is the most sparse Newton steps that are taken before a first-order method takes over.
// They solve a monotone game in tens, and may wander for long in another.
const sparseTrial = 100

// onTrial returns the settings with a limit on the steps, unless they have a lower one.
func onTrial(s solvers.Settings, steps int) *solvers.Settings {
	s.MaxIterations = min(steps, cmp.Or(s.MaxIterations, steps))
	return &s
}

// isFinal reports whether a solve has succeeded or has met a limit of its caller's, so that no other method should be tried.
func isFinal(e *Equilibrium, err error, limit int) bool {
	return err == nil || e != nil && (e.Status == solvers.Canceled || e.Status == solvers.IterationLimit && e.Iterations == limit)
}
