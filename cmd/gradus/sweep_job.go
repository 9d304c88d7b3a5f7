package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/gradus-go/gradus/cmd/gradus/internal/sweep"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/solvers"
)

// sweepJob returns the runs of a command on FILE. Each run loads FILE anew, so that it shares
// nothing with another.
func (o *options) sweepJob(file, command string) sweep.Job {
	return func(ctx context.Context, seed uint64) (*sweep.Sample, error) {
		run := *o
		if run.seed = seed; command == "learn" {
			return run.sampleLearning(ctx, file)
		}
		return run.sampleAtPoint(ctx, file, command)
	}
}

func (o *options) sampleLearning(ctx context.Context, file string) (*sweep.Sample, error) {
	s, err := o.loadGame(file)
	if err != nil {
		return nil, err
	}
	world, err := s.Game.World(o.seed, game.Route(o.route))
	if err != nil {
		return nil, err
	}
	outcome, err := learn.Assess(ctx, world, &s.Game.Learning, o.seed)
	if err != nil {
		return nil, err
	}
	return &sweep.Sample{Measures: outcome.Measures, Series: map[string][]float64{
		"welfare": outcome.Welfare, "violation": outcome.Violation, "stationarity": outcome.Stationarity, "regret": outcome.Regret,
	}}, nil
}

func (o *options) sampleAtPoint(ctx context.Context, file, command string) (*sweep.Sample, error) {
	j, err := o.load(file)
	if err != nil {
		return nil, err
	}
	x, err := o.point(j)
	if err != nil {
		return nil, err
	}
	var r *result
	if command == "eval" {
		r, err = j.eval(x, o)
	} else if r, err = j.solve(ctx, x, o); r != nil && errors.Is(err, solvers.ErrNotConverged) {
		err = nil // it counts in the measure "converged"
	}
	if err != nil {
		return nil, err
	}
	return &sweep.Sample{Measures: measures(r.fields)}, nil
}

// measures returns the numbers of a result, and the entries of its short vectors as key.index.
func measures(fields record) map[string]float64 {
	found := map[string]float64{}
	for _, f := range fields {
		switch v := f.value.(type) {
		case float64:
			found[f.key] = v
		case int:
			found[f.key] = float64(v)
		case []float64:
			for i := 0; i < len(v) && len(v) <= shown; i++ {
				found[fmt.Sprintf("%s.%d", f.key, i)] = v[i]
			}
		case string:
			if f.key == "status" {
				found["converged"] = 0
			}
			if f.key == "status" && v == solvers.Converged.String() {
				found["converged"] = 1
			}
		}
	}
	return found
}
