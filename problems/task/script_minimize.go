package task

import (
	"cmp"
	"context"
	"fmt"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/solvers"
)

// interiorPoint names the one method that needs a graph, and so serves only scripts.
const interiorPoint = "interior-point"

// minimize solves a script that has an objective.
func (t *Script) minimize(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error) {
	spec := t.spec
	if spec.Settings.Method == interiorPoint {
		spec.Settings.Method = ""
	}
	settings, err := spec.ForMinimize(1, monitor)
	if err != nil {
		return nil, err
	}
	program, err := t.forInteriorPoint()
	if err != nil {
		return nil, err
	}
	var best *solvers.Result
	if program != nil {
		best, err = program.Minimize(ctx, start, *settings)
	}
	// The interior-point method refuses a problem that it finds too large, or that is not defined just inside its bounds.
	if best == nil && t.spec.Settings.Method != interiorPoint {
		best, err = t.descend(ctx, start, settings)
	}
	if best == nil {
		return nil, err
	}
	solution := &Solution{Result: *best}
	if len(best.Receding) > 0 {
		const named = 5
		solution.Warnings = append(solution.Warnings, fmt.Sprintf(
			"the objective is at its limit but falls for ever as some entries of x grow, so they have no best value (%d in all, from %v)",
			len(best.Receding), best.Receding[:min(named, len(best.Receding))]))
	}
	return solution, err
}

// forInteriorPoint returns the script's program if the interior-point method is to solve it, and otherwise nil.
// That method is the default for constraints and kinks, if second derivatives exist and are affordable.
func (t *Script) forInteriorPoint() (*graphfunc.SmoothProgram, error) {
	s, method := t.Scenario.Script, t.spec.Settings.Method
	asked := method == interiorPoint
	switch by := cmp.Or(t.spec.Route, route.Autodiff); {
	case asked && by != route.Autodiff:
		return nil, fmt.Errorf("--method %s takes its derivatives by autodiff; for the route %s, use lbfgs", method, by)
	case !asked && (method != "" || by != route.Autodiff):
		return nil, nil
	}
	program := graphfunc.Program{X: s.X, Bounds: s.Bounds, Objective: s.Objective, Constraints: s.Constraints, Equalities: s.Equalities}.Smooth()
	if !asked && !program.IsConstrained() {
		return nil, nil
	}
	switch err := program.Differentiate(!asked); {
	case err == nil:
		return program, nil
	case asked:
		return nil, fmt.Errorf("--method %s cannot get the second derivatives that it needs; use lbfgs: %w", method, err)
	}
	return nil, nil
}

// descend runs a method that takes steps on the objective, or on its augmented Lagrangian.
func (t *Script) descend(ctx context.Context, start []float64, settings *solvers.Settings) (*solvers.Result, error) {
	s := t.Scenario.Script
	f, err := s.Func(t.spec.Route, start, t.spec.Seed)
	if err != nil {
		return nil, err
	}
	if settings.Constraints, err = graphfunc.Constraints(s.X, s.Constraints, s.Equalities...); err != nil {
		return nil, err
	}
	if _, newton := settings.Method.(solvers.NewtonCG); newton && cmp.Or(t.spec.Route, route.Autodiff) == route.Autodiff {
		// Where an op has no second derivative, the method takes differences of gradients.
		v := graph.Var("direction", s.X.Shape()...)
		if product, err := graphfunc.Values(graph.HVP(s.Objective, s.X, v), s.X, v); err == nil {
			settings.Method = solvers.NewtonCG{HessianProduct: func(dst, x, v []float64) error { return product(dst, x, v) }}
		}
	}
	settings.Set, settings.TestCurvature = s.Bounds, true
	return solvers.Minimize(ctx, f, start, settings)
}
