package external

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

// A Task is the [task.Task] of a program that has a start, an objective and perhaps a gradient.
// It must be closed. A context that ends during a call kills the program, so that later calls fail.
type Task struct {
	derivation *Derivation
	name       string
	spec       task.Spec
	life       context.Context // of the program, for the calls that bring no context of their own
	start      []float64
	bounds     solvers.Box
}

// Kind returns the loader for [task.Spec.Kind]. Each load starts the source anew, whatever the Spec's File.
// The programs are killed when ctx ends.
func (s Source) Kind(ctx context.Context) task.Kind {
	return func(spec task.Spec) (task.Task, error) {
		program, err := s.start(ctx, spec.Seed, spec.Overrides)
		if err != nil {
			return nil, err
		}
		t := &Task{name: s.Name(), spec: spec, life: ctx}
		t.derivation = &Derivation{program: program, of: t}
		if err := t.read(ctx); err != nil {
			program.Close()
			return nil, err
		}
		return t, nil
	}
}

// read asks the program for its start and its bounds.
func (t *Task) read(ctx context.Context) error {
	d, name := t.derivation, t.derivation.program.Name
	for _, needed := range []string{"start", "objective"} {
		if !d.program.Has(needed) {
			return fmt.Errorf("%s defines no %s: a problem of its own needs start, objective(x) and gradient(x), "+
				"and a gradient alone is judged against a script or a scenario, with --claimed", name, needed)
		}
	}
	start, err := d.program.Call(ctx, "start")
	if err != nil {
		return err
	}
	switch d.layout, t.start = layoutOfArrays(start); {
	case len(t.start) == 0:
		return fmt.Errorf("%s: start has no numbers", name)
	case len(start) > 1 && d.layout.index("") >= 0:
		return fmt.Errorf("%s: start is a list of arrays of shapes %v; give one array, or a dictionary of them", name, d.layout)
	case slices.ContainsFunc(t.start, func(v float64) bool { return !isFinite(v) }):
		return fmt.Errorf("%s: start is not finite: %s", name, table.Brief(t.start))
	}
	if t.bounds.Lower, err = t.bound(ctx, "lower", math.Inf(-1)); err != nil {
		return err
	}
	if t.bounds.Upper, err = t.bound(ctx, "upper", math.Inf(1)); err != nil {
		return err
	}
	if err := t.bounds.Project(t.Start()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (t *Task) bound(ctx context.Context, name string, none float64) ([]float64, error) {
	program := t.derivation.program
	if !program.Has(name) {
		return nil, nil
	}
	arrays, err := program.Call(ctx, name)
	if err != nil {
		return nil, err
	}
	bound, err := t.derivation.layout.broadcast(arrays, none)
	if err != nil {
		return nil, fmt.Errorf("%s: %s %w; rename it if it is no bound on x", program.Name, name, err)
	}
	return bound, nil
}

// Close ends the program, and any processes that it started. It returns nil.
func (t *Task) Close() error { return t.derivation.Close() }

// Name returns that of the task's Source.
func (t *Task) Name() string { return t.name }

// Derivation returns the task's own program, to be timed. Closing either closes both.
func (t *Task) Derivation() *Derivation { return t.derivation }

// Shape implements [task.Task]. Named variables make one vector, and so does a single number.
func (t *Task) Shape() []int {
	if l := t.derivation.layout; !l.named() && len(l[0].Shape) > 0 {
		return slices.Clone(l[0].Shape)
	}
	return []int{len(t.start)}
}

// Start implements [task.Task].
func (t *Task) Start() []float64 { return slices.Clone(t.start) }

// Bounds serves [task.CheckPoints].
func (t *Task) Bounds() solvers.Box { return t.bounds }

// Routes implements [task.Task]. Analytic is the program's gradient, and Finite takes differences of its objective.
func (t *Task) Routes() []route.Route {
	if t.derivation.program.Has("gradient") {
		return []route.Route{route.Analytic, route.Finite}
	}
	return []route.Route{route.Finite}
}

// variables returns the names of the entries of x, if they have any.
func (t *Task) variables() layout {
	if l := t.derivation.layout; l.named() {
		return l
	}
	return nil
}

// Func implements [task.Task].
func (t *Task) Func(by route.Route) (solvers.Objective, error) { return t.objective(t.life, by) }

func (t *Task) objective(ctx context.Context, by route.Route) (solvers.Objective, error) {
	if err := task.CheckRoute(t, by); err != nil {
		return nil, err
	}
	d, byDifferences := t.derivation, cmp.Or(by, t.Routes()[0]) == route.Finite
	return func(grad, x []float64) (float64, error) {
		value, err := d.value(ctx, x)
		switch {
		case err != nil || grad == nil:
			return value, err
		case !isFinite(value): // x is outside the domain, where the gradient may well raise an error
			for i := range grad {
				grad[i] = math.NaN()
			}
			return value, nil
		case byDifferences:
			_, err = gradcheck.Finite(grad, nil, t.probe(ctx, nil), x, t.differenceSettings(ctx, x))
			return value, cmp.Or(d.program.Err(), err)
		}
		return value, d.gradient(ctx, grad, x)
	}, nil
}

// Evaluate implements [task.Task].
func (t *Task) Evaluate(ctx context.Context, x []float64) (*task.Evaluation, error) {
	f, err := t.objective(ctx, t.spec.Route)
	if err != nil {
		return nil, err
	}
	e := &task.Evaluation{X: slices.Clone(x), Gradient: make([]float64, len(x)), Variables: t.variables()}
	if e.Value, err = f(e.Gradient, x); err != nil {
		return nil, err
	}
	name := t.derivation.program.Name
	if !isFinite(e.Value) {
		return nil, fmt.Errorf("%s: objective(x) is %v at x = %s", name, e.Value, table.Brief(x))
	}
	if i := slices.IndexFunc(e.Gradient, func(v float64) bool { return !isFinite(v) }); i >= 0 {
		return nil, fmt.Errorf("%s: entry %d of gradient(x) is %v at x = %s", name, i, e.Gradient[i], table.Brief(x))
	}
	e.Warnings = t.warnings()
	return e, nil
}

func (t *Task) warnings() (warnings []string) {
	if d := t.derivation; !d.program.Has("gradient") && t.spec.Route == "" {
		warnings = append(warnings, d.program.Name+" defines no gradient(x), so finite differences stand in for it")
	}
	return warnings
}

// Solve implements [task.Task]. It minimises the objective within the bounds.
func (t *Task) Solve(ctx context.Context, start []float64, monitor *task.Monitor) (*task.Solution, error) {
	d := t.derivation
	for _, function := range []string{"constraints", "equalities"} {
		if d.program.Has(function) {
			return nil, fmt.Errorf("%s defines %s(x), which a solve would ignore: state the problem as a script, or rename a helper of that name", d.program.Name, function)
		}
	}
	settings, err := t.spec.ForMinimize(1, monitor)
	if err != nil {
		return nil, err
	}
	f, err := t.objective(ctx, t.spec.Route)
	if err != nil {
		return nil, err
	}
	settings.Set, settings.TestCurvature = t.bounds, true
	var latest error // the solver steps back from a point that fails, and says no more of it
	best, err := solvers.Minimize(ctx, func(grad, x []float64) (float64, error) {
		value, err := f(grad, x)
		latest = cmp.Or(err, latest)
		return value, err
	}, start, settings)
	if best == nil {
		return nil, cmp.Or(latest, err)
	}
	solution := &task.Solution{Result: *best, Variables: t.variables(), Warnings: t.warnings()}
	switch {
	case best.Status == solvers.Converged || ctx.Err() != nil:
	case latest != nil:
		err = latest
	case d.single:
		solution.Warnings = append(solution.Warnings, d.program.Name+" computes in float32, which is too coarse for the default tolerance: use float64, or try --tolerance 1e-4")
	case d.program.Has("gradient"):
		solution.Warnings = append(solution.Warnings, "a wrong gradient can stall a solve; \"gradus check\" tests it")
	}
	if ended := d.program.Err(); ended != nil && ctx.Err() == nil {
		err = ended
	}
	return solution, err
}
