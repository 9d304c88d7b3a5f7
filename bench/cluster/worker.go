package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/bench/sweep"
)

// A Worker makes the runs that clients hand out, one at a time. A run sees only the files that were
// sent with it, which stay in memory: it writes nothing, and starts no program. A kind of problem that
// the worker's own program has registered must read through the Spec's Files to keep to that.
//
// A Worker is also a [slog.Handler]. As the default logger's, it sends what a run warns of to that run's client.
type Worker struct {
	// Ready, unless nil, is called once the worker is taking runs.
	Ready func()
	// Made, unless nil, is called after each run, with a description of it and its error.
	Made func(run string, err error)

	mutex    sync.Mutex
	warnings []string // of the run in progress
}

// Work takes runs from the server until ctx ends. It then gives back the run in progress and returns
// nil at once, though that run may take a moment to notice.
func (w *Worker) Work(ctx context.Context, c *Conn) error {
	return c.queue.Work(ctx, func(ctx context.Context, run *queue.Run) ([]byte, error) {
		var r request
		decoder := json.NewDecoder(bytes.NewReader(run.Request))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&r); err != nil {
			return nil, fmt.Errorf("the worker cannot read the request: %w", err)
		}
		w.takeWarnings()
		outcome, err := r.make(ctx, c.queue, run)
		if w.Made != nil && !run.Failed() {
			w.Made(r.String(), err)
		}
		outcome.Err, outcome.Warnings = toRemote(err), w.takeWarnings()
		return encode(outcome)
	}, func() {
		if w.Ready != nil {
			w.Ready()
		}
	})
}

func (r request) make(ctx context.Context, c *queue.Conn, run *queue.Run) (outcome reply, err error) {
	switch r.Spec.Files = sentFiles(ctx, run); {
	case r.Restart != nil:
		outcome.Restart, err = r.Restart.make(ctx, r.Spec, run)
	case r.Learn != nil:
		outcome.Outcome, err = r.Learn.make(ctx, c, r.Spec)
	default:
		outcome.Sample, err = sweep.Measure(ctx, r.Spec, r.Measure)
	}
	return outcome, err
}

// String describes the run for a worker's log. It quotes what another user wrote.
func (r request) String() string {
	what := fmt.Sprintf("%.20q", string(r.Measure))
	switch {
	case r.Restart != nil:
		what = fmt.Sprint("run ", r.Restart.Index+1, " of a solve")
	case r.Learn != nil && r.Learn.Seat != nil:
		what = fmt.Sprint("part ", r.Learn.Seat.Member, " of a run of learn")
	case r.Learn != nil:
		what = "a run of learn"
	}
	return fmt.Sprintf("%.200q, seed %d, %s", r.Spec.File, r.Spec.Seed, what)
}

func (w *Worker) takeWarnings() (warnings []string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	warnings, w.warnings = w.warnings, nil
	return warnings
}

// maxWarnings bounds those of one run, which may warn anew at every step.
const maxWarnings = 100

// Handle implements slog.Handler.
func (w *Worker) Handle(_ context.Context, r slog.Record) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if len(w.warnings) < maxWarnings && !slices.Contains(w.warnings, r.Message) {
		w.warnings = append(w.warnings, r.Message)
	}
	return nil
}

// Enabled implements slog.Handler.
func (w *Worker) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithAttrs implements slog.Handler. Only the message of a warning travels.
func (w *Worker) WithAttrs([]slog.Attr) slog.Handler { return w }

// WithGroup implements slog.Handler.
func (w *Worker) WithGroup(string) slog.Handler { return w }
