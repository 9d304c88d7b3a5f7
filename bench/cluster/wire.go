package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/gradus-go/gradus/bench/cluster/internal/queue"
	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

// A request names a run, as JSON: a Spec, and one of the things to do with it. Package queue adds the version.
type request struct {
	Spec task.Spec `json:"spec"`

	Measure sweep.Command `json:"measure,omitempty"`
	Restart *restart      `json:"restart,omitempty"`
	Learn   *learning     `json:"learn,omitempty"`
}

// A reply is the outcome of a run. It travels as a gob, which unlike JSON has NaN and the infinities.
type reply struct {
	Sample  *sweep.Sample
	Restart *restarted
	Outcome *learn.Outcome

	Err      *remoteError
	Warnings []string
}

func encode(value any) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func decode(data []byte, value any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(value) }

// sentinels lists the errors that callers test for, and that errors.Is finds in an error from a worker.
var sentinels = [...]error{solvers.ErrNotConverged, limit.ErrMemory, context.Canceled, context.DeadlineExceeded}

// A remoteError is an error of a run, with its text and its kind.
type remoteError struct {
	Text  string
	Wraps [len(sentinels)]bool
	Inner []float64 // the residual of the inner solve that failed, if one did
}

// innerSolve is the error of a fixed point or another solve within a graph.
type innerSolve interface{ Residual() float64 }

func toRemote(err error) *remoteError {
	if err == nil {
		return nil
	}
	e := &remoteError{Text: err.Error()}
	for i, sentinel := range sentinels {
		e.Wraps[i] = errors.Is(err, sentinel)
	}
	if inner := innerSolve(nil); errors.As(err, &inner) {
		e.Inner = []float64{inner.Residual()}
	}
	return e
}

func (e *remoteError) Error() string { return e.Text }

func (e *remoteError) Unwrap() (wrapped []error) {
	for i, sentinel := range sentinels {
		if e.Wraps[i] {
			wrapped = append(wrapped, sentinel)
		}
	}
	for _, r := range e.Inner {
		wrapped = append(wrapped, innerResidual(r))
	}
	return wrapped
}

// orNil keeps a nil pointer from becoming an error that is not nil.
func (e *remoteError) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

type innerResidual float64

func (r innerResidual) Error() string {
	return fmt.Sprint("an inner solve has the residual ", float64(r))
}
func (r innerResidual) Residual() float64 { return float64(r) }

// A batch is a number of runs on one set of files.
type batch struct {
	*files
	count   int
	request func(run int) request
	done    func(run int, r *reply, err error) // err is the reply's, or says why there is none
}

// job returns the batch as the queue takes it.
func (b batch) job() queue.Job {
	return queue.Job{
		Runs:     b.count,
		Request:  func(run int) ([]byte, error) { return json.Marshal(b.request(run)) },
		Objects:  b.objects,
		Discover: func(run int) { b.discover(b.request(run)) },
		Done: func(run int, data []byte, err error) {
			r, err := open(data, err)
			b.done(run, r, err)
		},
	}
}

// open decodes a reply, unless err says why there is none, and repeats its warnings here.
func open(data []byte, err error) (*reply, error) {
	r := new(reply)
	if err == nil {
		err = decode(data, r)
	}
	for _, warning := range r.Warnings {
		slog.Warn(warning)
	}
	return r, cmp.Or(err, r.Err.orNil())
}

// ErrProgram is the error of a job whose Spec has a Kind of its own.
var ErrProgram = errors.New("workers never start a program, so a Python file or a command cannot be handed to them: run it without --nats")

var errEmptyReply = errors.New("the worker's reply holds no result")

// Sweep is a [sweep.Remote].
func (c *Conn) Sweep(ctx context.Context, command sweep.Command, count int, spec func(i int) task.Spec, done func(i int, sample *sweep.Sample, err error)) error {
	if count == 0 {
		return nil
	}
	b := batch{count: count, request: func(run int) request { return request{Spec: spec(run), Measure: command} }}
	b.done = func(run int, r *reply, err error) {
		if err == nil || ctx.Err() == nil { // a run that was cut short is no failure
			done(run, r.Sample, err)
		}
	}
	var err error
	if b.files, err = filesOf(b.request(0)); err != nil {
		return err
	}
	return c.queue.Run(ctx, b.job())
}
