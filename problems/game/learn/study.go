package learn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/model"
)

// MaxRuns is the limit on the runs of one study.
const MaxRuns = 100_000

// A Study assesses one way of learning in many worlds.
type Study struct {
	// World returns the world of the run with the given seed. It is called concurrently,
	// and worlds must not share an Evaluator that is unsafe for concurrent use.
	World    func(seed uint64) (*World, error)
	Settings *Settings
	Seed     uint64 // run i has the seed Seed + i
	Runs     int
	Progress func() // if not nil, is called after each run, possibly concurrently
}

// An Estimate is a mean over runs. Its standard error is zero if there is only one.
type Estimate struct {
	Mean   float64 `json:"mean"`
	Stderr float64 `json:"stderr"`
}

// A Curve holds an estimate for each step t = 0…T.
type Curve struct{ Mean, Stderr []float64 }

// A Summary holds the means and standard errors of a study.
type Summary struct {
	Runs                                     int // that finished
	Welfare, Violation, Stationarity, Regret Curve
	Measures                                 map[string]Estimate // those of Outcome that every run has

	// Stage and Snapshots are those of the first run, for pictures.
	Stage     *model.Stage
	Snapshots []Snapshot
}

// Run makes the runs, on as many cores as the memory limit allows. If ctx ends or a
// run fails, it returns the error with a summary of those that finished, if any did.
func (s Study) Run(ctx context.Context) (*Summary, error) {
	first, workers, err := s.plan()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	outcomes := make([]*Outcome, s.Runs)
	stage := first.Stage
	assess := func(i int) (*Outcome, error) {
		if i == 0 {
			return s.assess(ctx, i, first)
		}
		w, err := s.World(s.Seed + uint64(i))
		if err != nil {
			return nil, err
		}
		return s.assess(ctx, i, w)
	}
	limit.RunAll(ctx, s.Runs, workers, assess, func(i int, o *Outcome, err error) {
		if i == 0 {
			first = nil // the later runs need its memory
		}
		if outcomes[i] = o; err != nil {
			stop(fmt.Errorf("seed %d: %w", s.Seed+uint64(i), err))
		} else if s.Progress != nil {
			s.Progress()
		}
	})
	if outcomes = slices.DeleteFunc(outcomes, func(o *Outcome) bool { return o == nil }); len(outcomes) == 0 {
		return nil, context.Cause(ctx)
	}
	summary := summarise(outcomes)
	summary.Stage = stage
	return summary, context.Cause(ctx)
}

// plan checks the study, and returns its first world and the number of runs to make at once.
func (s Study) plan() (first *World, workers int, err error) {
	if s.World == nil {
		return nil, 0, errors.New("a study needs a function that makes its worlds")
	}
	if s.Runs < 1 || s.Runs > MaxRuns {
		return nil, 0, fmt.Errorf("a study has 1 to %d runs (the limit on runs), not %d", MaxRuns, s.Runs)
	}
	settings, err := s.Settings.complete()
	if err != nil {
		return nil, 0, err
	}
	const bytesPerStep = 4 * 8 // a float64 in each of the four curves
	if err := limit.CheckSize("recording every step of every run", bytesPerStep*float64(s.Runs)*float64(settings.Steps)); err != nil {
		return nil, 0, err
	}
	if first, err = s.World(s.Seed); err != nil {
		return nil, 0, err
	}
	if err := first.validate(settings); err != nil {
		return nil, 0, err
	}
	// The gradients and the runs for comparison take about twice as much again.
	return first, int(min(float64(runtime.GOMAXPROCS(0)), limit.Memory()/(3*first.bytes(settings)))), nil
}

// assess makes run i in its world, and keeps only what a summary needs of it.
func (s Study) assess(ctx context.Context, i int, w *World) (*Outcome, error) {
	o, err := Assess(ctx, w, s.Settings, s.Seed+uint64(i))
	if err != nil {
		return nil, err
	}
	o.Actions, o.Multipliers, o.Beliefs = nil, nil, nil
	if i > 0 {
		o.Snapshots = nil
	}
	return o, nil
}

func summarise(outcomes []*Outcome) *Summary {
	s := &Summary{
		Runs: len(outcomes), Snapshots: outcomes[0].Snapshots, Measures: map[string]Estimate{},
		Welfare:      curve(outcomes, func(o *Outcome) []float64 { return o.Welfare }),
		Violation:    curve(outcomes, func(o *Outcome) []float64 { return o.Violation }),
		Stationarity: curve(outcomes, func(o *Outcome) []float64 { return o.Stationarity }),
		Regret:       curve(outcomes, func(o *Outcome) []float64 { return o.Regret }),
	}
	for name := range outcomes[0].Measures {
		var sample []float64
		for _, o := range outcomes {
			if v, ok := o.Measures[name]; ok {
				sample = append(sample, v)
			}
		}
		if len(sample) == len(outcomes) {
			s.Measures[name] = estimate(sample)
		}
	}
	return s
}

func curve(outcomes []*Outcome, series func(*Outcome) []float64) (c Curve) {
	sample := make([]float64, len(outcomes))
	for t := range series(outcomes[0]) {
		for i, o := range outcomes {
			sample[i] = series(o)[t]
		}
		e := estimate(sample)
		c.Mean, c.Stderr = append(c.Mean, e.Mean), append(c.Stderr, e.Stderr)
	}
	return c
}

// estimate returns the mean of a sample and its standard error. A sample of equal values
// gives exactly that value and zero, which rounding in the sums would not.
func estimate(sample []float64) Estimate {
	if slices.Min(sample) == slices.Max(sample) {
		return Estimate{Mean: sample[0]}
	}
	mean, variance := stat.MeanVariance(sample, nil)
	return Estimate{mean, math.Sqrt(max(0, variance) / float64(len(sample)))}
}
