package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

// A Script is the Task of a .star file, which states an objective or a game.
type Script struct {
	Scenario *scenario.Scenario // as it was loaded; do not change it
	spec     Spec
}

// ScriptDetails are the Details of a Script. Each field is nil if the script has no such thing.
type ScriptDetails struct {
	Costs       []float64 // of each player
	Constraints []float64 // values, which must be at most zero
	Equalities  []float64 // values, which must be zero
}

// Fields implements Details.
func (d *ScriptDetails) Fields() []Field {
	fields := appendVector(nil, "costs", d.Costs)
	fields = appendVector(fields, "constraints", d.Constraints)
	return appendVector(fields, "equalities", d.Equalities)
}

// Shape implements Task.
func (t *Script) Shape() []int { return slices.Clone(t.Scenario.Script.Shape()) }

// Start implements Task.
func (t *Script) Start() []float64 { return slices.Clone(t.Scenario.Script.Start) }

// Routes implements Task.
func (t *Script) Routes() []route.Route { return t.Scenario.Script.Routes() }

// Traits serves [TraitsOf]. A script's own gradient is under test, so it is no witness.
func (t *Script) Traits() Traits {
	return Traits{AllowsInfinity: true, Witnesses: []route.Route{route.Autodiff}}
}

// Func implements Task. For a game, it holds the other players at the first point that it is given.
func (t *Script) Func(by route.Route) (solvers.Objective, error) {
	s := t.Scenario.Script
	f, err := s.Func(by, s.Start, t.spec.Seed)
	if err != nil || s.Game == nil {
		return f, err
	}
	var first sync.Once
	return func(grad, x []float64) (float64, error) {
		first.Do(func() {
			if !slices.Equal(x, s.Start) {
				f, err = s.Func(by, x, t.spec.Seed)
			}
		})
		if err != nil {
			return 0, err
		}
		return f(grad, x)
	}, nil
}

// Evaluate implements Task. A game's value is the total cost. An infinite value, as that of a
// logsumexp in which all is masked, is only a warning if the gradient is finite.
func (t *Script) Evaluate(ctx context.Context, x []float64) (*Evaluation, error) {
	defer t.Scenario.Script.CancelWith(ctx)()
	f, err := t.Scenario.Script.Func(t.spec.Route, x, t.spec.Seed)
	if err != nil {
		return nil, err
	}
	e := &Evaluation{X: slices.Clone(x), Gradient: make([]float64, len(x)), Variables: t.Scenario.Script.Variables}
	e.Value, err = f(e.Gradient, x)
	finiteGradient := !math.IsNaN(0 * floats.Norm(e.Gradient, 1))
	if isNonFinite(err) && math.IsInf(e.Value, 0) && finiteGradient {
		e.Warnings = append(e.Warnings, err.Error())
	} else if err != nil {
		return nil, err
	}
	if e.Details, err = t.describe(x); err != nil {
		return nil, err
	}
	return e, nil
}

func isNonFinite(err error) bool { return errors.As(err, new(*graph.NonFiniteError)) }

// describe returns the details at x. With an error, it returns those that it has found.
func (t *Script) describe(x []float64) (d *ScriptDetails, err error) {
	s, d := t.Scenario.Script, new(ScriptDetails)
	if s.Game != nil {
		costs, err := s.Game.Costs(x)
		if err != nil {
			return d, err
		}
		d.Costs = costs
	}
	if d.Constraints, err = t.valuesOf(slices.Concat(s.Constraints, slices.Concat(s.PlayerConstraints...)), x); err != nil {
		return d, err
	}
	d.Equalities, err = t.valuesOf(t.equalities(), x)
	return d, err
}

// equalities returns the shared equalities, followed by each player's own.
func (t *Script) equalities() []*graph.Expr {
	s := t.Scenario.Script
	return slices.Concat(s.Equalities, slices.Concat(s.PlayerEqualities...))
}

// valuesOf returns the elements of some constraints at x.
func (t *Script) valuesOf(exprs []*graph.Expr, x []float64) ([]float64, error) {
	constraints, err := graphfunc.Constraints(t.Scenario.Script.X, exprs)
	if constraints == nil {
		return nil, err
	}
	values := make([]float64, constraints.Count)
	return values, constraints.Values(values, x)
}

// Solve implements Task.
func (t *Script) Solve(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error) {
	s, solve := t.Scenario.Script, t.minimize
	if s.Game != nil {
		solve = t.equilibrium
	}
	release := s.CancelWith(ctx)
	solution, solveErr := solve(ctx, start, monitor)
	release() // A solve that was cut short still describes its best point.
	if solution == nil {
		return nil, solveErr
	}
	solution.Variables = s.Variables
	details, err := t.describe(solution.X)
	if solution.Details = details; err != nil {
		solution.warnUndescribed(err)
	} else if s.Game != nil {
		solution.Value = floats.Sum(details.Costs)
	}

	// The solvers list the multipliers of the equalities last.
	all, inequalities := solution.Multipliers, len(solution.Multipliers)
	for _, h := range t.equalities() {
		inequalities -= h.Size()
	}
	if 0 <= inequalities && inequalities < len(all) {
		solution.Multipliers, solution.EqualityMultipliers = slices.Clip(all[:inequalities]), all[inequalities:]
	}
	return solution, solveErr
}

func (t *Script) equilibrium(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error) {
	settings, err := t.spec.ForEquilibrium(1, monitor)
	if err != nil {
		return nil, err
	}
	if by := cmp.Or(t.spec.Route, route.Autodiff); by != route.Autodiff {
		return nil, fmt.Errorf("a script's game is solved by autodiff; the route %s is for eval and bench", by)
	}
	e, err := t.Scenario.Script.Game.Solve(ctx, start, settings)
	if e == nil {
		return nil, err
	}
	for k, o := range e.Optima {
		costs, err := t.Scenario.Script.Game.Costs(o.X)
		if err != nil {
			return nil, err
		}
		e.Optima[k].Value = floats.Sum(costs)
	}
	return &Solution{Result: e.Result, Gains: e.Gains}, err
}

// Check implements Task.
func (t *Script) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*Checks, error) {
	s := t.Scenario.Script
	results, err := s.CheckAll(ctx, x, t.spec.request(request))
	checks := newChecks(results)
	if err != nil || s.Game == nil {
		return checks, err
	}
	// The first row is that of autodiff. Without a pseudo-gradient at x there is no Jacobian to test.
	if checks.Stages[0].Report.Err == nil {
		checks.noteSymmetry(s.Game.Symmetry(x))
	}
	return checks, nil
}
