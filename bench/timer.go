package bench

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A Timer is a route that times its own calls, as a program in another language must if the way
// there and back is not to count. Package problems/external provides one.
type Timer interface {
	// Time makes calls at x until the given time has passed, and at least one. It returns the time of each.
	// If grad is nil it calls for the value. Otherwise it calls for the gradient alone, and stores it there.
	// The deadline of ctx is its limit.
	Time(ctx context.Context, grad, x []float64, atLeast time.Duration) (value float64, times []time.Duration, err error)
	// HasValue reports whether it has a value, as well as a gradient.
	HasValue() bool
	// Precision returns the error that the type of its results so far may cause, relative to their
	// largest entry. It is zero for float64.
	Precision() float64
	// Close frees what the Timer holds.
	Close() error
}

// A timerWorker answers requests through a Timer.
type timerWorker struct {
	Timer
	x     []float64
	value float64 // at x, which a call for the gradient does not give
}

func (w *timerWorker) stop() { _ = w.Close() } // nothing more is wanted of it

func (w *timerWorker) ask(ctx context.Context, q request, timeout time.Duration) (a reply, err error) {
	if q.Setup {
		w.x = slices.Clone(q.X)
		return a, nil
	}
	if !q.Gradient && !w.HasValue() {
		return a, nil
	}
	x := slices.Clone(w.x)
	for k, i := range q.Moves.Entries {
		x[i] = q.Moves.Values[k]
	}
	if q.Gradient {
		a.Gradient = make([]float64, len(x))
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeout, tooSlow(timeout))
	defer cancel()
	a.Value, a.Times, err = w.Time(limited, a.Gradient, x, q.Repeat)
	switch {
	case err != nil && limited.Err() != nil:
		return reply{}, context.Cause(limited)
	case err == nil && len(a.Times) == 0:
		return reply{}, errors.New("it timed no call")
	case q.Gradient:
		a.Value = w.value
	case len(q.Moves.Entries) == 0:
		w.value = a.Value
	}
	a.Precision = w.Precision()
	if a.NonFinite = err == nil && (notFinite(a.Value) || slices.ContainsFunc(a.Gradient, notFinite)); a.NonFinite {
		err = errNotFinite
	}
	a.fail(err)
	return a, nil
}
