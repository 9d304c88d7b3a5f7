package sweep

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/task"
)

// A Remote makes count runs elsewhere, as [Measure] would, and calls done once for each that ends, one
// call at a time. It returns when all have ended or ctx has, and that promptly.
type Remote func(ctx context.Context, command Command, count int, spec func(i int) task.Spec, done func(i int, sample *Sample, err error)) error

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

// A sampler is one call of Run. An index counts the runs over the settings first and then the seeds,
// so that what is done at any moment can be compared in pairs.
type sampler struct {
	Plan
	settings [][]string
	jobs     []Job
	rows     []runs

	checkpoint *checkpoint // nil if the plan has none
	done       int
}

func (s *sampler) total() int            { return len(s.jobs) * s.Runs }
func (s *sampler) seed(index int) uint64 { return s.Seed + uint64(index/len(s.jobs)) }

// slot returns the place of a run's sample.
func (s *sampler) slot(index int) **Sample {
	return &s.rows[index%len(s.jobs)].samples[index/len(s.jobs)]
}

// sample makes the runs of each job that the checkpoint lacks. The error says why it stopped early.
func (p Plan) sample(ctx context.Context, settings [][]string, jobs []Job) (_ []runs, err error) {
	s := &sampler{Plan: p, settings: settings, jobs: jobs, rows: make([]runs, len(jobs))}
	for i := range s.rows {
		s.rows[i].samples = make([]*Sample, p.Runs)
	}
	if p.Checkpoint != "" {
		if s.checkpoint, err = p.openCheckpoint(s.total(), s.keep); err != nil {
			return nil, err
		}
		defer func() {
			if unsaved := s.checkpoint.close(); err == nil && unsaved != nil {
				err = fmt.Errorf("--checkpoint: %w", unsaved)
			}
		}()
	}
	var pending []int
	for index := range s.total() {
		if *s.slot(index) == nil {
			pending = append(pending, index)
		}
	}
	if s.done = s.total() - len(pending); s.done > 0 && p.Progress != nil {
		p.Progress(s.done, s.total())
	}
	switch {
	case len(pending) == 0:
		return s.rows, nil
	case p.Remote != nil:
		return s.rows, s.runRemotely(ctx, pending)
	}
	return s.rows, s.runLocally(ctx, pending)
}

func (s *sampler) runLocally(ctx context.Context, pending []int) error {
	type outcome struct {
		index  int
		sample *Sample
		err    error
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	outcomes := make(chan outcome)
	go limit.RunAll(ctx, len(pending), runtime.GOMAXPROCS(0),
		func(i int) (*Sample, error) { return s.jobs[pending[i]%len(s.jobs)](ctx, s.seed(pending[i])) },
		func(i int, sample *Sample, err error) {
			if err != nil && ctx.Err() != nil {
				return // it was cut short, which is no failure
			}
			select {
			case outcomes <- outcome{pending[i], sample, err}:
			case <-ctx.Done():
			}
		})
	for range pending {
		select {
		case o := <-outcomes:
			if err := s.ended(o.index, o.sample, o.err); err != nil {
				return err
			}
		case <-ctx.Done(): // a run that is slow to notice must not hold up those that have ended
			return ctx.Err()
		}
	}
	return nil
}

func (s *sampler) runRemotely(ctx context.Context, pending []int) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	specOfRun := func(i int) task.Spec {
		spec := specOf(*s.base, s.Axes, s.settings[pending[i]%len(s.jobs)])
		spec.Seed = s.seed(pending[i])
		return spec
	}
	var fault error
	err := s.Remote(ctx, s.Command, len(pending), specOfRun, func(i int, sample *Sample, err error) {
		if fault != nil {
			return
		}
		if fault = s.ended(pending[i], sample, err); fault != nil {
			stop()
		}
	})
	if fault != nil {
		return fault
	}
	return err
}

// ended takes the outcome of a run. It returns an error if the sweep cannot go on.
func (s *sampler) ended(index int, sample *Sample, err error) error {
	if err == nil && sample == nil {
		err = errors.New("the job returned no sample")
	}
	if err != nil {
		// A failure is not recorded, since it may lie with the machine: the run is tried again on resuming.
		s.rows[index%len(s.jobs)].fail(index/len(s.jobs), fmt.Errorf("seed %d: %w", s.seed(index), err))
	} else if err := s.keep(index, sample); err != nil {
		return err
	} else if s.checkpoint != nil {
		if err := s.checkpoint.record(index, sample); err != nil {
			return fmt.Errorf("--checkpoint: %w", err)
		}
	}
	if s.done++; s.Progress != nil {
		s.Progress(s.done, s.total())
	}
	return nil
}

func (s *sampler) keep(index int, sample *Sample) error {
	*s.slot(index) = sample
	return limit.CheckSize("keeping what every run measures", float64(s.total())*sample.bytes())
}
