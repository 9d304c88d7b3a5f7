package learn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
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

	// Parts, if above 1, splits the agents of each run as AssessInParts does.
	Parts int

	// Assess, if not nil, makes each run in place of this process, say on other machines.
	// It is called for AtOnce seeds at a time; zero means one.
	Assess func(ctx context.Context, seed uint64) (*Outcome, error)
	AtOnce int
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
	stage, theta := first.Stage, first.Theta
	assess := func(i int) (*Outcome, error) {
		if i == 0 {
			return s.assess(ctx, i, first)
		}
		return s.assess(ctx, i, nil)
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
	summary.Stage, summary.Theta = stage, theta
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
	if err := first.validateForParts(settings, cmp.Or(s.Parts, 1)); err != nil {
		return nil, 0, err
	}
	const bytesPerAgent = 2 * 8 // its regret and its information
	if settings.ReferenceSteps > 0 {
		if err := limit.CheckSize("recording every agent's regret in every run", bytesPerAgent*float64(s.Runs)*float64(first.Stage.Network.Agents())); err != nil {
			return nil, 0, err
		}
	}
	if s.Assess != nil {
		return first, max(1, s.AtOnce), nil
	}
	// The gradients and the runs for comparison take about twice as much again.
	return first, int(min(float64(runtime.GOMAXPROCS(0)), limit.Memory()/(3*first.bytes(settings)))), nil
}

// assess makes run i, in the world w if that is already made, and keeps only what a summary needs of it.
func (s Study) assess(ctx context.Context, i int, w *World) (o *Outcome, err error) {
	seed := s.Seed + uint64(i)
	if w == nil && s.Assess == nil {
		if w, err = s.World(seed); err != nil {
			return nil, err
		}
	}
	switch {
	case s.Assess != nil:
		o, err = s.Assess(ctx, seed)
	case s.Parts > 1:
		o, err = AssessInParts(ctx, w, s.Settings, seed, s.Parts)
	default:
		o, err = Assess(ctx, w, s.Settings, seed)
	}
	if err != nil {
		return nil, err
	}
	o.Actions, o.Beliefs, o.earnings, o.payoffs = nil, nil, nil, nil
	if o.AgentRegret == nil {
		o.AgentInformation, o.FeatureBounds = nil, nil
	}
	if i > 0 {
		o.Snapshots, o.Multipliers, o.BeliefMeans, o.BeliefDeviations = nil, nil, nil, nil
	}
	return o, nil
}
