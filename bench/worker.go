package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/gradus-go/gradus/internal/limit"
)

// A worker answers requests for one route. The error of ask is the worker's own; that of
// the route is in the reply.
type worker interface {
	ask(ctx context.Context, q request, timeout time.Duration) (reply, error)
	stop()
}

// A request asks for a route's set-up at X, or else for calls at that point with the given moves.
type request struct {
	Setup    bool
	X        []float64
	Moves    moves
	Gradient bool
	Repeat   time.Duration // go on calling for this long
}

// moves gives some entries of the point other values. Differences move few entries, and sending
// a large point whole would take far longer than the call.
type moves struct {
	Entries []int
	Values  []float64
}

func movesBetween(from, to []float64) (m moves) {
	for i, v := range to {
		if v != from[i] {
			m.Entries, m.Values = append(m.Entries, i), append(m.Values, v)
		}
	}
	return m
}

// A reply gives the time of each call and, for a single call, its result.
type reply struct {
	Times                    []time.Duration
	Allocs, Bytes, PeakBytes uint64
	Value                    float64
	Gradient                 []float64
	Precision                float64 // see Timer

	Failure   string
	NonFinite bool    // the failure is a NaN or an infinity
	TooLarge  bool    // the failure is of memory
	Residual  float64 // of the inner solve that failed, if one did

	cause error // the failure itself, which cannot cross between processes
}

func (a reply) total() (sum time.Duration) {
	for _, d := range a.Times {
		sum += d
	}
	return sum
}

func (a *reply) fail(err error) {
	if err == nil {
		return
	}
	a.cause, a.Failure = err, err.Error()
	var inner interface{ Residual() float64 }
	if errors.As(err, &inner) {
		a.Residual = inner.Residual()
	}
}

func (a reply) err() error {
	switch {
	case a.cause != nil:
		return a.cause
	case a.TooLarge:
		return fmt.Errorf("its memory grew %w of %s (%s)", ErrLimit, limit.Format(memoryLimit()), limit.Remedy())
	case a.Residual != 0:
		return innerSolveError{a.Failure, a.Residual}
	case a.Failure != "":
		return errors.New(a.Failure)
	}
	return nil
}

// An innerSolveError rebuilds the error of an inner solve that did not converge in a child process.
type innerSolveError struct {
	text     string
	residual float64
}

func (e innerSolveError) Error() string     { return e.text }
func (e innerSolveError) Residual() float64 { return e.residual }

// start returns the worker of a route, beside others whose processes hold the given bytes.
func start(ctx context.Context, r Route, held uint64) (worker, error) {
	if r.Process != nil {
		return startChild(ctx, r.Process(), held)
	}
	if r.Open != nil {
		timer, err := r.Open(ctx)
		if err != nil {
			return nil, err
		}
		return &timerWorker{Timer: timer}, nil
	}
	return &local{setup: r.Setup}, nil
}

func tooSlow(timeout time.Duration) error {
	return fmt.Errorf("it ran for %v, %w", timeout.Round(time.Millisecond), ErrLimit)
}

// A local worker calls its route in this process. It leaves nothing running, so it can only
// tell afterwards that a call took too long.
type local struct {
	setup   func() (Func, error)
	f       Func
	x, grad []float64
	moved   []float64 // x with the moves of the latest request
}

func (l *local) stop() {}

func (l *local) ask(ctx context.Context, q request, timeout time.Duration) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	a := l.answer(q)
	if a.total() > timeout {
		return a, tooSlow(a.total())
	}
	return a, nil
}

func (l *local) answer(q request) (a reply) {
	if !q.Setup {
		return l.call(q)
	}
	l.x, l.grad = slices.Clone(q.X), make([]float64, len(q.X))
	began := time.Now()
	f, err := l.setup()
	a.Times = []time.Duration{time.Since(began)}
	l.f = f
	if f == nil && err == nil {
		err = errors.New("its set-up returned no function")
	}
	a.fail(err)
	return a
}

// maxCallsPerTurn bounds a turn, so that the record of its times is allocated beforehand.
const maxCallsPerTurn = 2000

// call calls the route until q.Repeat has passed, and at least once. Nothing in the loop allocates
// but the route, so the runtime's counts of allocations are the route's own.
func (l *local) call(q request) (a reply) {
	x, grad := l.x, l.grad
	if len(q.Moves.Entries) > 0 {
		l.moved = append(l.moved[:0], l.x...)
		for k, i := range q.Moves.Entries {
			l.moved[i] = q.Moves.Values[k]
		}
		x = l.moved
	}
	if !q.Gradient {
		grad = nil
	}
	a.Times = make([]time.Duration, 0, maxCallsPerTurn)
	var err error
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for began := time.Now(); ; {
		from := time.Since(began)
		a.Value, err = l.f(grad, x)
		to := time.Since(began)
		a.Times = append(a.Times, to-from)
		if err != nil || to >= q.Repeat || len(a.Times) == maxCallsPerTurn {
			break
		}
	}
	runtime.ReadMemStats(&after)
	a.Allocs, a.Bytes = after.Mallocs-before.Mallocs, after.TotalAlloc-before.TotalAlloc
	if q.Repeat == 0 {
		a.Gradient = slices.Clone(grad)
	}
	a.NonFinite = notFinite(a.Value) || slices.ContainsFunc(grad, notFinite)
	if a.NonFinite && err == nil {
		err = errNotFinite
	}
	a.fail(err)
	return a
}

var errNotFinite = errors.New("its result is NaN or infinite")

func notFinite(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }
