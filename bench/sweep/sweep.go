// Package sweep repeats a job over settings and seeds, and compares the settings in pairs.
//
//	plan, err := sweep.NewPlan(task.Spec{File: "fire-rescue", Seed: 1}, sweep.Solve,
//		sweep.Axis{Key: "cost.l1", Values: []string{"0.05", "0.1", "0.2"}})
//	result, err := plan.Run(ctx)
//
// A setting is one choice of a value from each axis, and a run is one setting with one seed. All
// settings take the same seeds (common random numbers), so that rows can be compared seed by seed.
// [NewPlan] sweeps a task; a [Plan] with a Prepare of your own sweeps anything else.
package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/problems/task"
)

// These limits catch a mistyped sweep, whose results alone would fill the memory.
const (
	maxSettings = 10_000
	maxRuns     = 1_000_000 // over all settings
)

// A Sample is what one run measured.
type Sample struct {
	Measures map[string]float64
	Series   map[string][]float64 // over steps
}

// A Job makes one run of one setting. It is called concurrently.
type Job func(ctx context.Context, seed uint64) (*Sample, error)

// A Plan says what to run.
type Plan struct {
	Axes []Axis
	Seed uint64 // run i of every setting has the seed Seed + i
	Runs int

	// Command is what NewPlan chose to repeat. It only informs: Prepare decides what is run.
	Command Command

	// Prepare returns the job of a setting, which holds a value for each axis. All
	// settings are prepared before any is run, so that a bad one is found at once.
	Prepare func(setting []string) (Job, error)
	// Consecutive compares each row with the one before, and not with the first.
	Consecutive bool
	// Progress, if not nil, is called after each run, one call at a time.
	Progress func(done, total int)

	// Checkpoint, unless empty, names a file that records each run as it finishes. Run skips the runs
	// that are there already, and refuses the record of another job. The plan must come from NewPlan.
	Checkpoint string
	// Remote, unless nil, makes the runs in place of this process; package bench/cluster has one.
	// The plan must come from NewPlan.
	Remote Remote

	base *task.Spec // of NewPlan
}

// Run carries out the plan on all cores. A run that fails is recorded in its row, and the others go
// on; the error then wraps the first failure. If ctx ends, Run returns at once with its error and
// a summary of the runs that have ended, if any have.
func (p Plan) Run(ctx context.Context) (*Result, error) {
	settings, err := p.settings()
	if err != nil {
		return nil, err
	}
	if p.Prepare == nil {
		return nil, errors.New("the plan has no Prepare; NewPlan gives it one")
	}
	if p.base == nil && (p.Checkpoint != "" || p.Remote != nil) {
		return nil, errors.New("only a plan from NewPlan can have a Checkpoint or a Remote")
	}
	jobs := make([]Job, len(settings))
	for i, setting := range settings {
		if err = ctx.Err(); err == nil {
			jobs[i], err = p.Prepare(setting)
		}
		if err != nil {
			return nil, err
		}
	}
	rows, err := p.sample(ctx, settings, jobs)
	if !slices.ContainsFunc(rows, runs.anyEnded) {
		return nil, err
	}
	return p.summarise(settings, rows), cmp.Or(err, p.failure(settings, rows))
}

// settings returns the setting of each row, or an error if the plan is past the limits.
func (p Plan) settings() ([][]string, error) {
	count, keys := 1, map[string]bool{}
	for _, axis := range p.Axes {
		if keys[axis.Key] {
			return nil, fmt.Errorf("the key %s is set twice: list all its values in one --set", axis.Key)
		}
		if len(axis.Values) == 0 {
			return nil, fmt.Errorf("the key %s has no values", axis.Key)
		}
		keys[axis.Key] = true
		if count *= len(axis.Values); count > maxSettings {
			return nil, fmt.Errorf("the sweep is past the limit of %d settings", maxSettings)
		}
	}
	if p.Runs < 1 || p.Runs > maxRuns/count {
		return nil, fmt.Errorf("%d runs of %d settings: give at least one run, and keep within the limit of %d in all", p.Runs, count, maxRuns)
	}
	return product(p.Axes), nil
}

// failure returns an error that counts the failed runs and wraps the first, or nil if none failed.
func (p Plan) failure(settings [][]string, rows []runs) error {
	first := slices.IndexFunc(rows, func(r runs) bool { return r.failed > 0 })
	if first < 0 {
		return nil
	}
	failed := 0
	for _, row := range rows {
		failed += row.failed
	}
	return fmt.Errorf("%d of %d runs failed, first %s%w", failed, len(rows)*p.Runs, p.describe(settings[first]), rows[first].err)
}

func (s *Sample) bytes() float64 {
	const perMeasure = 64 // a map entry, with its name
	bytes := perMeasure * len(s.Measures)
	for _, series := range s.Series {
		bytes += 8 * len(series)
	}
	return float64(bytes)
}

// describe gives the setting as a prefix for a message.
func (p Plan) describe(setting []string) (text string) {
	for i, value := range setting {
		text += fmt.Sprintf("%s=%.40s, ", p.Axes[i].Key, value)
	}
	return text
}
