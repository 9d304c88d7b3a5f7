package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/snapshot"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

// A Command is what each run of a task does.
type Command string

// The commands.
const (
	Evaluate Command = "eval"
	Solve    Command = "solve"
	Learn    Command = "learn" // for a game on a network
)

// LearningRuns is the default number of seeds for Learn, whose runs are random.
const LearningRuns = 10

// NewPlan returns the plan that repeats a command on base for every setting of the axes. An axis's key
// is one that base.Overrides may have, or "route", or "policy" for learning.policy.
//
// An empty command means Learn for a game on a network, and Solve for the rest. The plan takes one
// seed, or LearningRuns for Learn, from base.Seed on. Change its Runs for more. All runs see each file
// as it was when first read.
func NewPlan(base task.Spec, command Command, axes ...Axis) (*Plan, error) {
	if !slices.Contains([]Command{"", Evaluate, Solve, Learn}, command) {
		return nil, unknownCommand(command)
	}
	base.Files = snapshot.Record(base.Files)
	plan := &Plan{Axes: axes, Seed: base.Seed, Runs: 1, base: &base}
	first, isNetworkGame, err := plan.firstTask(base)
	if err != nil {
		return nil, err
	}
	task.Close(first) // only its kind and its routes are needed
	if isNetworkGame {
		command = cmp.Or(command, Learn)
	}
	if command = cmp.Or(command, Solve); command == Learn {
		plan.Runs = LearningRuns
	}
	plan.Command = command
	plan.Prepare = func(setting []string) (Job, error) {
		spec := specOf(base, axes, setting)
		if err := checkSetting(spec, first); err != nil {
			return nil, err
		}
		return func(ctx context.Context, seed uint64) (*Sample, error) {
			seeded := spec
			seeded.Seed = seed
			return Measure(ctx, seeded, command)
		}, nil
	}
	return plan, nil
}

func unknownCommand(command Command) error {
	return fmt.Errorf("--job is %q; choose from eval, solve and learn", string(command))
}

// firstTask loads the first setting whose file is valid, to learn its kind. If there is none, it
// returns the error of the first setting. The task is nil for a game that this seed cannot draw.
func (p Plan) firstTask(base task.Spec) (t task.Task, isNetworkGame bool, err error) {
	settings, err := p.settings()
	for _, setting := range settings {
		t, loadErr := task.Load(specOf(base, p.Axes, setting))
		if loadErr == nil || isDrawError(loadErr) {
			_, isGame := t.(*task.Game)
			return t, isGame || loadErr != nil, nil
		}
		err = cmp.Or(err, loadErr)
	}
	return nil, false, err
}

func isDrawError(err error) bool { return errors.As(err, new(*task.DrawError)) }

// checkSetting returns the error of a setting that has a bad value, which is better told before any
// run. Other faults are left to fail their own rows: a lack of memory, a game that one seed cannot
// draw, and any fault of a script or a program, since loading one runs it.
func checkSetting(spec task.Spec, first task.Task) error {
	if _, isScript := first.(*task.Script); isScript || spec.Kind != nil {
		return task.CheckRoute(first, spec.Route)
	}
	t, err := task.Load(spec)
	if task.Close(t); !errors.Is(err, limit.ErrMemory) && !isDrawError(err) {
		return err
	}
	return nil
}

// specOf returns base with one value from each axis.
func specOf(base task.Spec, axes []Axis, setting []string) task.Spec {
	spec := base
	spec.Overrides = slices.Clone(base.Overrides)
	for i, value := range setting {
		switch key := axes[i].Key; key {
		case "route":
			spec.Route = route.Route(value)
		case "policy":
			spec.Overrides = append(spec.Overrides, "learning.policy="+value)
		default:
			spec.Overrides = append(spec.Overrides, key+"="+value)
		}
	}
	return spec
}

// Measure makes one run. It loads the file anew, so that it shares nothing with another run.
//
// The measures of Evaluate and Solve are the numbers among the result's fields, and the entries of its
// short vectors as name.index. Solve adds "converged", which is 1 or 0.
func Measure(ctx context.Context, spec task.Spec, command Command) (*Sample, error) {
	if command == Learn {
		return measureLearning(ctx, spec)
	}
	t, err := task.Load(spec)
	if err != nil {
		return nil, err
	}
	defer task.Close(t)
	x, err := spec.Point(t)
	if err != nil {
		return nil, err
	}
	switch command {
	case Evaluate:
		e, err := t.Evaluate(ctx, x)
		if err != nil {
			return nil, err
		}
		return sampleOf(e.Fields()), nil
	case Solve:
		return measureSolve(ctx, spec, t, x)
	}
	return nil, unknownCommand(command)
}

func measureSolve(ctx context.Context, spec task.Spec, t task.Task, start []float64) (*Sample, error) {
	solution, err := spec.Solve(ctx, t, start, nil)
	fellShort := solution != nil && errors.Is(err, solvers.ErrNotConverged)
	if err != nil && !fellShort {
		return nil, err
	}
	sample := sampleOf(solution.Fields())
	if sample.Measures["converged"] = 0; solution.Status == solvers.Converged {
		sample.Measures["converged"] = 1
	}
	return sample, nil
}

func measureLearning(ctx context.Context, spec task.Spec) (*Sample, error) {
	s, err := scenario.LoadGameFrom(spec.Files, spec.File, spec.Overrides...)
	if err != nil {
		return nil, err
	}
	world, err := s.Game.World(spec.Seed, game.Route(spec.Route))
	if err != nil {
		return nil, err
	}
	outcome, err := learn.Assess(ctx, world, &s.Game.Learning, spec.Seed)
	if err != nil {
		return nil, err
	}
	return &Sample{Measures: outcome.Measures, Series: map[string][]float64{
		"welfare": outcome.Welfare, "violation": outcome.Violation, "stationarity": outcome.Stationarity, "regret": outcome.Regret,
	}}, nil
}

// longestMeasured is the most entries of a vector that each become a measure, and so a column.
const longestMeasured = 12

func sampleOf(fields []task.Field) *Sample {
	measures := map[string]float64{}
	for _, f := range fields {
		switch v := f.Value.(type) {
		case float64:
			measures[f.Name] = v
		case int:
			measures[f.Name] = float64(v)
		case []task.Field:
			for name, value := range sampleOf(v).Measures {
				measures[f.Name+"."+name] = value
			}
		case []float64:
			for i := 0; i < len(v) && len(v) <= longestMeasured; i++ {
				measures[fmt.Sprintf("%s.%d", f.Name, i)] = v[i]
			}
		}
	}
	return &Sample{Measures: measures}
}
