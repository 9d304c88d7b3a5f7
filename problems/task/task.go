// Package task gives every kind of problem one interface, so that a program can load, evaluate,
// check and solve a file without knowing what it holds.
//
//	t, err := task.Load(task.Spec{File: "fire-rescue", Seed: 1})
//	checks, err := t.Check(ctx, t.Start(), nil)
//	solution, err := t.Solve(ctx, t.Start(), nil)
//
// A [Spec] names one run, and can be sent elsewhere as JSON. [Load] turns it into a [Task], which is
// a [*Script], a [*Game], a [*Leader], an [*Incentive], or a kind that another package has added with [Register].
// Results have typed fields for what all kinds share, and [Details] for the rest.
// Package bench/sweep repeats a Spec over settings and seeds.
package task

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

// A Task is a loaded problem, bound to the seed, the route and the settings of its Spec. It serves one
// goroutine at a time. Points are flat, in row-major order, and no method modifies one.
//
// The interface is complete and will gain no method. What only some kinds can do is a further
// interface that they implement, such as [Resizable], and the structs that it passes may gain fields.
type Task interface {
	// Shape returns the dimensions of the variables, and Start the file's own starting point.
	Shape() []int
	Start() []float64

	// Routes lists the ways to the gradient, the default first.
	Routes() []route.Route
	// Func returns the function that Evaluate evaluates, by any of the routes. It is compiled
	// once, so it suits repeated calls.
	Func(route.Route) (solvers.Objective, error)

	// Evaluate returns the value and the gradient at x. For a game that is the pseudo-gradient.
	Evaluate(ctx context.Context, x []float64) (*Evaluation, error)

	// Solve finds an optimum, or a game's variational equilibrium. The monitor may be nil.
	// A solve that is interrupted or does not converge returns its best point with its error.
	Solve(ctx context.Context, start []float64, monitor *Monitor) (*Solution, error)

	// Check compares the routes at x. The request may be nil, and its Seed is replaced by the Spec's.
	// A wrong gradient is no error, but a verdict. An interrupted check may return both.
	Check(ctx context.Context, x []float64, request *gradcheck.Request) (*Checks, error)
}

// A Kind loads the files of one kind of problem. It returns nil and no error for any other file.
type Kind func(Spec) (Task, error)

// kinds holds the registered kinds, in the order in which Load asks them.
var kinds []Kind

// Register adds a kind of problem. Load asks it before the kinds that are built in or were registered
// earlier. Call it from an init function, since it must not run beside Load.
func Register(kind Kind) { kinds = slices.Insert(kinds, 0, kind) }

// Load reads the problem that a Spec names, and checks that it has the Spec's route.
// It is safe for concurrent use, and its results share nothing.
func Load(spec Spec) (Task, error) {
	asked := append(slices.Clip(kinds), loadScenario)
	if spec.Kind != nil {
		asked = []Kind{spec.Kind}
	}
	for _, kind := range asked {
		t, err := kind(spec)
		if err != nil {
			return nil, err
		}
		if t == nil {
			continue
		}
		if err := CheckRoute(t, spec.Route); err != nil {
			Close(t)
			return nil, err
		}
		return t, nil
	}
	return nil, fmt.Errorf("%s is of a kind that no task takes", spec.File)
}

// Close frees what a task holds, such as a process, if it is an [io.Closer]. No built-in kind is,
// and t may be nil.
func Close(t Task) {
	if closer, ok := t.(io.Closer); ok {
		_ = closer.Close() // a task has no results to lose
	}
}

// loadScenario is the Kind of all that package scenario reads.
func loadScenario(spec Spec) (Task, error) {
	s, err := scenario.LoadFrom(spec.Files, spec.File, spec.Seed, spec.Overrides...)
	switch {
	case err != nil:
		return nil, err
	case s.Script != nil:
		return &Script{s, spec}, nil
	case s.Incentive != nil:
		return &Incentive{s, spec}, nil
	case s.Game != nil && s.Game.HasLeader():
		return drawLeader(s, spec)
	case s.Game != nil:
		return drawGame(s, spec)
	}
	return nil, nil
}

// CheckRoute returns an error that lists the choices, unless r is empty or one of the task's routes.
func CheckRoute(t Task, r route.Route) error {
	if r == "" || slices.Contains(t.Routes(), r) {
		return nil
	}
	var choices []string
	for _, choice := range t.Routes() {
		choices = append(choices, string(choice))
	}
	return fmt.Errorf("there is no route %q here: choose from %s", string(r), strings.Join(choices, ", "))
}

// commonRoutes converts routes from the type that a problem's own package gives them.
func commonRoutes[R ~string](routes []R) (common []route.Route) {
	for _, r := range routes {
		common = append(common, route.Route(r))
	}
	return common
}

// Traits are facts about a task that tools need. The zero value suits a plain objective.
type Traits struct {
	// Sampled says that each call of a Func draws a fresh sample.
	Sampled bool
	// AllowsInfinity says that a point may have infinite entries, as the masks of a logsumexp are.
	AllowsInfinity bool

	// Witnesses lists the routes that can vouch for another, the most independent first.
	Witnesses []route.Route
	// SharedEngines lists routes that run on the same code, so that their agreeing shows little.
	SharedEngines []route.Route
}

// TraitsOf returns what the task's method Traits does, or the zero value if it has no such method.
func TraitsOf(t Task) Traits {
	if described, ok := t.(interface{ Traits() Traits }); ok {
		return described.Traits()
	}
	return Traits{}
}
