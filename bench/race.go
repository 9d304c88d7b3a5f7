package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
)

const (
	rounds            = 10 // in each, every route has a turn
	fewestTurns       = 3  // of a route too slow for every round
	valuesPerVariable = 10 // about what extrapolated differences take
	gradientCompiling = 3  // a gradient takes about this many times as long to compile as its value
)

// A race is one Run: the routes are set up and verified, and then timed in turns.
type race struct {
	Problem
	Settings
	entrants []*entrant
}

// An entrant is a route in a race.
type entrant struct {
	Route
	worker worker // nil once it has stopped
	err    error  // why it is out

	setup       time.Duration
	value, both series // of calls without and with the gradient
	peak        uint64
}

// A series holds the calls of one kind.
type series struct {
	first reply
	turns []reply
	spent time.Duration
}

// enter starts a route and makes its first calls. Every route makes the same ones, so that
// those that sample stay in step.
func (r *race) enter(ctx context.Context, route Route) *entrant {
	e := &entrant{Route: route}
	if e.err = ctx.Err(); e.err != nil {
		return e
	}
	r.Progress("setting up " + route.Name)
	var held uint64
	for _, other := range r.running() {
		held += other.peak
	}
	if e.worker, e.err = start(ctx, route, held); e.err != nil {
		return e
	}
	e.setup = e.ask(ctx, request{Setup: true, X: r.X}, 2*r.Limit).total()
	e.value.first = e.ask(ctx, request{}, 2*r.Limit)
	warm := e.ask(ctx, request{}, r.Limit).total()
	if cost := warm.Seconds() * valuesPerVariable * float64(len(r.X)); e.Differences && cost > r.Limit.Seconds() {
		e.drop(fmt.Errorf("differences in %d variables would take about %.0f s a call, %w of %v", len(r.X), math.Ceil(cost), ErrLimit, r.Limit))
	}
	compiling := min(r.Limit, gradientCompiling*max(0, e.value.first.total()-warm))
	e.both.first = e.ask(ctx, request{Gradient: true}, r.Limit+compiling)
	return e
}

// ask has the route answer a request within the patience. Any failure puts it out of the race.
func (e *entrant) ask(ctx context.Context, q request, patience time.Duration) reply {
	if e.err != nil {
		return reply{}
	}
	a, err := e.worker.ask(ctx, q, patience)
	if err == nil {
		err = a.err()
	}
	if err != nil {
		e.drop(err)
	}
	e.peak = max(e.peak, a.PeakBytes)
	return a
}

// hasValue reports whether the route has given a value. A Timer may have only a gradient.
func (e *entrant) hasValue() bool { return len(e.value.first.Times) > 0 }

// broken reports whether the route is out for a fault of its own, and not for a limit or a result that is not finite.
func (e *entrant) broken() bool {
	return e.err != nil && !errors.Is(e.err, ErrLimit) && !errors.Is(e.err, errNotFinite)
}

// drop stops the route's worker, and keeps the first reason given.
func (e *entrant) drop(err error) {
	if e.err == nil {
		e.err = err
	}
	if e.worker != nil {
		e.worker.stop()
		e.worker = nil
	}
}

func (r *race) close() {
	for _, e := range r.entrants {
		e.drop(nil)
	}
}

func (r *race) running() []*entrant {
	return slices.DeleteFunc(slices.Clone(r.entrants), func(e *entrant) bool { return e.err != nil })
}

// takeTurns gives each route a slice of its time in each round. The order is reversed from one round
// to the next, and a route that has overrun its time sits rounds out.
func (r *race) takeTurns(ctx context.Context) {
	order, slice := r.running(), r.Time/rounds
	for round := 1; round <= rounds && ctx.Err() == nil; round++ {
		r.Progress(fmt.Sprintf("timing, round %d of %d", round, rounds))
		turn := func(e *entrant, s *series, gradient bool) {
			overran := s.spent >= time.Duration(round+1)*slice
			hasEnoughTurns := len(s.turns)*rounds >= round*fewestTurns
			if overran && hasEnoughTurns {
				return
			}
			if a := e.ask(ctx, request{Gradient: gradient, Repeat: max(slice, 1)}, slice+r.Limit); e.err == nil {
				s.turns, s.spent = append(s.turns, a), s.spent+a.total()
			}
		}
		for _, e := range order {
			if e.hasValue() {
				turn(e, &e.value, false)
			}
			turn(e, &e.both, true)
		}
		slices.Reverse(order)
	}
}

// timed reports whether the route has a result: it ran to the end, or until the race was called off.
func (e *entrant) timed() bool {
	calledOff := errors.Is(e.err, context.Canceled) || errors.Is(e.err, context.DeadlineExceeded)
	return len(e.both.turns) > 0 && (e.err == nil || calledOff)
}

func (e *entrant) result() Result {
	r := Result{
		Name: e.Name, Value: e.both.first.Value, GradientNorm: floats.Norm(e.both.first.Gradient, 2),
		WithGradient: e.both.timing(), PeakBytes: e.peak, SelfTimed: e.Open != nil,
	}
	if e.hasValue() {
		r.ValueOnly = e.value.timing()
	} else {
		r.Value = math.NaN()
	}
	r.Setup = e.setup.Seconds() + r.ValueOnly.excess() + r.WithGradient.excess()
	return r
}
