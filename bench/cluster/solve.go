package cluster

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/thin"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

// These are the Details that the runs of the built-in kinds have.
func init() {
	gob.Register(new(game.Outcome))
	gob.Register(new(incentive.Design))
}

// A restart names one run of a solve. The client and the worker both begin the same solve. Where the
// client's asks its Distributor for the runs, the worker's makes this one and stops.
type restart struct {
	// Round counts the earlier calls of the Distributor. A solve that falls back on another method makes several.
	Round    int  `json:"round"`
	Index    int  `json:"index"`
	Iterates bool `json:"iterates,omitempty"` // are wanted
}

// restarted is a solvers.Run on the wire.
type restarted struct {
	Result *solvers.Result
	// Exact repeats the result's Value and Residual, since gob drops the sign of a zero in a field.
	Exact       [2]float64
	Err         *remoteError
	Evaluations int
	Details     any
	Iterates    []solvers.Progress
}

// startObject holds the start of a solve, which may be too long to repeat in every request.
const startObject = "start"

// lastWords is how long a solve that is interrupted, or out of time, waits for the best points of the runs in progress.
const lastWords = time.Second

// Solve is spec.Solve with its runs made by workers: the restarts of a script, a game or a leader, and
// the independent searches of an incentive problem. t must have been loaded from spec.
//
// The monitor may be nil. Its Step is given a run's iterates, thinned out, when that run has ended.
// ended, unless nil, is then called too.
func (c *Conn) Solve(ctx context.Context, spec task.Spec, t task.Task, start []float64, monitor *task.Monitor, ended func(done, total int)) (*task.Solution, error) {
	s := &solver{Conn: c, spec: spec, ended: ended}
	if monitor != nil {
		s.monitor = *monitor
	}
	var err error
	if s.files, err = filesOf(request{Spec: spec}); err != nil {
		return nil, err
	}
	s.sources[startObject] = func() ([]byte, error) { return encode(start) }
	s.monitor.Distribute = s.distribute
	solution, err := spec.Solve(ctx, t, start, &s.monitor)
	if s.fault != nil {
		return nil, s.fault
	}
	return solution, err
}

// A solver is one call of Solve.
type solver struct {
	*Conn
	*files
	spec    task.Spec
	monitor task.Monitor
	ended   func(done, total int)

	rounds int
	// crowded is the last round's refusal of its first run for memory, on which a solve may try a leaner method.
	crowded error
	// fault is the first that lay with the workers and not with the problem. The solve must not take
	// it for a start at which the problem is undefined, or for a reason to try another method.
	fault error
}

// distribute is a solvers.Distributor.
func (s *solver) distribute(ctx context.Context, count int, _ func(int) solvers.Run) ([]solvers.Run, error) {
	runs, round, done := make([]solvers.Run, count), s.rounds, 0
	if s.rounds++; s.fault != nil || ctx.Err() != nil {
		return runs, s.fault
	}
	if s.crowded != nil {
		slog.Warn(fmt.Sprintf("the solve goes on with another method, which a machine with more memory might not, since on a worker %v", s.crowded))
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	job := batch{
		files: s.files, count: count,
		request: func(k int) request {
			return request{Spec: s.spec, Restart: &restart{round, k, s.monitor.Step != nil}}
		},
		done: func(k int, r *reply, err error) {
			if err == nil {
				runs[k], err = s.unpack(k, r.Restart)
			}
			if err != nil && running.Err() == nil {
				s.fault = fmt.Errorf("run %d of %d: %w", k+1, count, err)
				stop()
			}
			if done++; s.ended != nil {
				s.ended(done, count)
			}
		},
	}.job()
	job.Grace = lastWords
	if err := s.queue.Run(running, job); err != nil && running.Err() == nil {
		s.fault = err
	}
	return runs, s.fault
}

func (s *solver) unpack(k int, r *restarted) (solvers.Run, error) {
	switch {
	case r == nil:
		return solvers.Run{}, errEmptyReply
	case r.Result != nil:
		r.Result.Value, r.Result.Residual = r.Exact[0], r.Exact[1]
	case errors.Is(r.Err.orNil(), limit.ErrMemory) && k > 0:
		return solvers.Run{}, r.Err
	case errors.Is(r.Err.orNil(), limit.ErrMemory):
		s.crowded = r.Err
	}
	for _, p := range r.Iterates {
		s.monitor.Step(p)
	}
	return solvers.Run{Result: r.Result, Err: r.Err.orNil(), Evaluations: r.Evaluations, Details: r.Details}, nil
}

var errElsewhere = errors.New("these runs are made elsewhere")

// make makes the run on a worker.
func (r restart) make(ctx context.Context, spec task.Spec, run *queue.Run) (*restarted, error) {
	var start []float64
	data, err := run.Object(ctx, startObject)
	if err == nil {
		err = decode(data, &start)
	}
	if err != nil {
		return nil, err
	}
	t, err := task.Load(spec)
	if err != nil {
		return nil, err
	}
	defer task.Close(t)

	var made *restarted
	var iterates []solvers.Progress
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	round := -1
	monitor := &task.Monitor{Distribute: func(_ context.Context, count int, run func(int) solvers.Run) ([]solvers.Run, error) {
		if round++; round == r.Round && 0 <= r.Index && r.Index < count {
			outcome := run(r.Index)
			made = &restarted{Result: outcome.Result, Err: toRemote(outcome.Err), Evaluations: outcome.Evaluations, Details: outcome.Details, Iterates: iterates}
			stop()
		}
		return nil, errElsewhere
	}}
	if r.Iterates {
		monitor.Step = func(p solvers.Progress) {
			if thin.Keeps(p.Iteration, len(p.X)) {
				p.X = slices.Clone(p.X)
				iterates = append(iterates, p)
			}
		}
	}
	switch _, err = t.Solve(ctx, start, monitor); {
	case made == nil && (err == nil || errors.Is(err, errElsewhere)):
		return nil, errors.New("the solve takes another course on the worker: give it as much memory as the client has")
	case made == nil:
		return nil, err
	case made.Result != nil:
		made.Exact = [2]float64{made.Result.Value, made.Result.Residual}
	}
	return made, nil
}
