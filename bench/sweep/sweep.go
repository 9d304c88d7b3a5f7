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
	"runtime"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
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
	jobs := make([]Job, len(settings))
	for i, setting := range settings {
		if err = ctx.Err(); err == nil {
			jobs[i], err = p.Prepare(setting)
		}
		if err != nil {
			return nil, err
		}
	}
	rows, err := p.sample(ctx, jobs)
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

// runs holds the outcomes of one setting.
type runs struct {
	samples []*Sample // by run; nil where one failed or did not finish
	failed  int
	first   int   // the run of the lowest seed that failed
	err     error // its error
}

func (r *runs) fail(run int, err error) {
	if r.failed++; r.err == nil || run < r.first {
		r.first, r.err = run, err
	}
}

func (r runs) anyEnded() bool {
	return r.failed > 0 || slices.ContainsFunc(r.samples, func(s *Sample) bool { return s != nil })
}

// sample makes the runs of each job. It takes the seeds one by one, so that what is done at any
// moment can be compared in pairs. The error says why it stopped early.
func (p Plan) sample(ctx context.Context, jobs []Job) ([]runs, error) {
	type outcome struct {
		index  int
		sample *Sample
		err    error
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	total, outcomes := len(jobs)*p.Runs, make(chan outcome)
	seed := func(index int) uint64 { return p.Seed + uint64(index/len(jobs)) }
	go limit.RunAll(ctx, total, runtime.GOMAXPROCS(0),
		func(index int) (*Sample, error) { return jobs[index%len(jobs)](ctx, seed(index)) },
		func(index int, sample *Sample, err error) {
			if err != nil && ctx.Err() != nil {
				return // it was cut short, which is no failure
			}
			select {
			case outcomes <- outcome{index, sample, err}:
			case <-ctx.Done():
			}
		})

	rows := make([]runs, len(jobs))
	for i := range rows {
		rows[i].samples = make([]*Sample, p.Runs)
	}
	for done := 1; done <= total; done++ {
		var o outcome
		select {
		case o = <-outcomes:
		case <-ctx.Done(): // a run that is slow to notice must not hold up those that have ended
			return rows, ctx.Err()
		}
		row, run := &rows[o.index%len(jobs)], o.index/len(jobs)
		if o.err == nil && o.sample == nil {
			o.err = errors.New("the job returned no sample")
		}
		if o.err != nil {
			row.fail(run, fmt.Errorf("seed %d: %w", seed(o.index), o.err))
		} else {
			row.samples[run] = o.sample
			if err := limit.CheckSize("keeping what every run measures", float64(total)*o.sample.bytes()); err != nil {
				return rows, err
			}
		}
		if p.Progress != nil {
			p.Progress(done, total)
		}
	}
	return rows, nil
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
