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
// Unless the settings name a method, it takes dense Newton steps up to 500 variables, and sparse ones beyond:
// those of the interior-point method if there is a potential, and of [solvers.SparseNewton] if not. If they
// fail, or the agents' region is a ball, it climbs the potential by L-BFGS or takes extragradient steps.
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
	s := *cmp.Or(settings, new(solvers.Settings))
	solve := func(potential solvers.Objective, s solvers.Settings) (e *Equilibrium, err error) {
		conditions := conditions
		if s.GameMethod == solvers.SparseNewton {
			conditions.Sparse, err = g.sparseJacobian()
		}
		if isSparse := conditions.Sparse != nil || s.Derivatives != nil; isSparse {
			conditions.Constraints, err = g.edgeConstraints(smoothProximity)
		}
		if err != nil {
			return nil, err
		}
		var result *solvers.Result
		if potential != nil {
			result, err = maximise(ctx, potential, conditions, start, &s)
		} else {
			result, err = solvers.Equilibrium(ctx, conditions, start, &s)
		}
		return certify(result, err, conditions, slices.Repeat([]int{g.Stage.Dim}, g.Stage.Network.Agents()), t.gains)
	}
	if len(start) <= denseLimit || !choosesMethod(settings) {
		return solve(nil, s)
	}
	potential, _ := g.withPenalty(noPenalty).Potential(route) // the pseudo-gradient serves whatever the fault
	sparse := s
	if potential == nil {
		sparse = *onTrial(s, sparseTrial)
		sparse.GameMethod = solvers.SparseNewton
	} else {
		sparse.Derivatives, err = g.sparseDerivatives(true)
	}
	if err == nil {
		if e, err := solve(potential, sparse); isFinal(e, err, s.MaxIterations) {
			return e, err
		}
	}
	return solve(potential, s)
}

// denseLimit is the most variables for which Newton's dense Jacobians pay.
const denseLimit = 500

// maxAscentSteps is the default limit on the climb of a potential: that of the extragradient method, which it replaces.
const maxAscentSteps = 200_000

// maximise climbs the potential within the game's set and constraints. The conditions for
// its maximum are those for a variational equilibrium, with the same multipliers.
func maximise(ctx context.Context, potential func(grad, x []float64) (float64, error), conditions solvers.Game, start []float64, settings *solvers.Settings) (*solvers.Result, error) {
	s := *cmp.Or(settings, new(solvers.Settings))
	s.Set, s.Constraints = conditions.Set, conditions.Constraints
	if s.Derivatives == nil {
		s.MaxIterations = cmp.Or(s.MaxIterations, maxAscentSteps)
	}
	result, err := solvers.Minimize(ctx, func(grad, x []float64) (float64, error) {
		value, err := potential(grad, x)
		floats.Scale(-1, grad)
		return -value, err
	}, start, &s)
	if result != nil {
		result.Value = 0
		for k := range result.Optima {
			result.Optima[k].Value = 0
		}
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
	conditions.Constraints, err = t.edgeConstraints(proximity)
	return conditions, err
}

// edgeConstraints compiles the constraints of all edges, in the given form.
func (g *Game) edgeConstraints(form func(Pairs) *graph.Expr) (*solvers.Constraints, error) {
	x := graph.Var("x", g.Stage.Network.Agents(), g.Stage.Dim)
	return graphfunc.Constraints(x, []*graph.Expr{form(g.edges(x))})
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
