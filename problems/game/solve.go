package game

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// Solve finds a variational equilibrium (Definitions 2 and 4) from start, or from the homes
// if that is nil, and certifies it. It needs no potential, and imposes the constraints
// exactly, so the penalty plays no part. The multipliers follow the edges.
//
// Unless the settings name a method, it takes Newton's up to 500 variables. Beyond that
// it maximises the potential if there is one, and takes extragradient steps if not.
// A solve that falls short returns its best point with the error.
func (g *Game) Solve(ctx context.Context, start []float64, route Route, settings *solvers.Settings) (*Equilibrium, error) {
	if route == Finite {
		return nil, errFiniteTooSlow
	}
	t, err := g.table(route, false)
	if err != nil {
		return nil, err
	}
	if start == nil {
		start = g.Stage.Homes
	}
	if err := g.checkPoint(nil, start); err != nil {
		return nil, err
	}
	conditions, err := t.conditions()
	if err != nil {
		return nil, err
	}
	var result *solvers.Result
	if potential := g.shortcut(route, settings); potential != nil {
		result, err = maximise(ctx, potential, conditions, start, settings)
	} else {
		result, err = solvers.Equilibrium(ctx, conditions, start, settings)
	}
	return certify(result, err, conditions, slices.Repeat([]int{g.Stage.Dim}, g.Stage.Network.Agents()), t.gains)
}

// newtonLimit is the most variables for which Newton's dense Jacobians pay.
const newtonLimit = 500

// maxAscentSteps is the default limit on the climb of a potential: that of the extragradient method, which it replaces.
const maxAscentSteps = 200_000

// shortcut returns the potential, with no penalty, of a game that is better solved by
// maximising it: one that is large, has one, and is not bound to a method. Otherwise it is nil.
func (g *Game) shortcut(route Route, settings *solvers.Settings) func(grad, x []float64) (float64, error) {
	if len(g.Stage.Homes) <= newtonLimit || settings != nil && settings.GameMethod != 0 {
		return nil
	}
	potential, _ := g.withPenalty(noPenalty).Potential(route) // the pseudo-gradient serves whatever the fault
	return potential
}

// maximise climbs the potential within the game's set and constraints. The conditions for
// its maximum are those for a variational equilibrium, with the same multipliers.
func maximise(ctx context.Context, potential func(grad, x []float64) (float64, error), conditions solvers.Game, start []float64, settings *solvers.Settings) (*solvers.Result, error) {
	s := *cmp.Or(settings, new(solvers.Settings))
	s.Set, s.Constraints, s.MaxIterations = conditions.Set, conditions.Constraints, cmp.Or(s.MaxIterations, maxAscentSteps)
	result, err := solvers.Minimize(ctx, func(grad, x []float64) (float64, error) {
		value, err := potential(grad, x)
		floats.Scale(-1, grad)
		return -value, err
	}, start, &s)
	if result != nil {
		result.Value, result.Optima = 0, nil
	}
	return result, err
}

// conditions states the game for the solvers, whose players minimise.
func (t *table) conditions() (conditions solvers.Game, err error) {
	conditions.Set = actionSet(t.Stage)
	conditions.Gradient = func(dst, x []float64) error {
		_, err := t.play(dst, x)
		floats.Scale(-1, dst)
		return err
	}
	compiled := sync.OnceValues(t.jacobian) // only Newton's method asks for it
	conditions.Jacobian = func(dst, x []float64) error {
		j, err := compiled()
		if err == nil {
			err = j.dense(dst, x)
			floats.Scale(-1, dst)
		}
		return err
	}
	x := graph.Var("x", t.Stage.Network.Agents(), t.Stage.Dim)
	conditions.Constraints, err = graphfunc.Constraints(x, []*graph.Expr{proximity(t.edges(x))})
	return conditions, err
}

// actionSet returns the product of the agents' regions.
func actionSet(s *model.Stage) solvers.Set {
	count := s.Network.Agents()
	switch r := s.Region.(type) {
	case model.Box:
		return solvers.Box{Lower: slices.Repeat(r.Lower, count), Upper: slices.Repeat(r.Upper, count)}
	case model.Ball:
		return slices.Repeat(solvers.Product{{Size: s.Dim, Set: solvers.Ball{Centre: r.Centre, Radius: r.Radius}}}, count)
	}
	return nil
}
