// Package sweep repeats a job over settings and seeds, and compares the settings in pairs.
package sweep

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gradus-go/gradus/internal/limit"
)

// Limits on a sweep.
const (
	MaxSettings = 10_000
	MaxRuns     = 1_000_000 // over all settings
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

	// Prepare returns the job of a setting, which holds a value for each axis. All
	// settings are prepared before any is run, so that a bad one is found at once.
	Prepare func(setting []string) (Job, error)
	// Consecutive compares each row with the one before, and not with the first.
	Consecutive bool
	// Progress, if not nil, is called after each run, one call at a time.
	Progress func(done, total int)
}

// Run carries out the plan on all cores. If ctx ends or a run fails, it returns the
// error with a summary of the runs that finished, if any did.
func (p Plan) Run(ctx context.Context) (*Result, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	settings := product(p.Axes)
	jobs := make([]Job, len(settings))
	for i, setting := range settings {
		var err error
		if err = ctx.Err(); err == nil {
			jobs[i], err = p.Prepare(setting)
		}
		if err != nil {
			return nil, err
		}
	}
	samples, err := p.sample(ctx, settings, jobs)
	if !slices.ContainsFunc(slices.Concat(samples...), func(s *Sample) bool { return s != nil }) {
		return nil, err
	}
	return p.summarise(settings, samples), err
}

func (p Plan) check() error {
	count, keys := 1, map[string]bool{}
	for _, axis := range p.Axes {
		if keys[axis.Key] {
			return fmt.Errorf("the key %s is set twice: list all its values in one --set", axis.Key)
		}
		keys[axis.Key] = true
		if count *= len(axis.Values); count > MaxSettings {
			return fmt.Errorf("the sweep is past the limit of %d settings", MaxSettings)
		}
	}
	if p.Runs < 1 || p.Runs > MaxRuns/count {
		return fmt.Errorf("%d runs of %d settings: give at least one run, and keep within the limit of %d in all", p.Runs, count, MaxRuns)
	}
	return nil
}

// sample returns each setting's samples by run, nil where one did not finish. It takes
// the seeds one by one, so that what is done at any moment can be compared in pairs.
func (p Plan) sample(ctx context.Context, settings [][]string, jobs []Job) ([][]*Sample, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	samples := make([][]*Sample, len(jobs))
	for i := range samples {
		samples[i] = make([]*Sample, p.Runs)
	}
	var (
		next    atomic.Int64
		workers sync.WaitGroup
		mutex   sync.Mutex
		done    int
	)
	total := len(jobs) * p.Runs
	work := func() {
		for task := int(next.Add(1)) - 1; task < total && ctx.Err() == nil; task = int(next.Add(1)) - 1 {
			i, run := task%len(jobs), task/len(jobs)
			sample, err := jobs[i](ctx, p.Seed+uint64(run))
			if err == nil {
				err = limit.CheckMemory("keeping what every run measured", float64(total)*sample.bytes())
			}
			if err != nil {
				stop(fmt.Errorf("%sseed %d: %w", p.describe(settings[i]), p.Seed+uint64(run), err))
				return
			}
			mutex.Lock()
			if samples[i][run], done = sample, done+1; p.Progress != nil {
				p.Progress(done, total)
			}
			mutex.Unlock()
		}
	}
	for range min(total, runtime.GOMAXPROCS(0)) {
		workers.Go(work)
	}
	workers.Wait()
	return samples, context.Cause(ctx)
}

func (s *Sample) bytes() float64 {
	bytes := 64 * len(s.Measures)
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
