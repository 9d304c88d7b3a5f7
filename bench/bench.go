// Package bench times several routes to one gradient against each other.
//
// A route is a name and a function that sets up an objective. [Run] first verifies that the routes
// agree, since the speed of a wrong gradient is of no interest. It then times them in turns, so that
// a machine whose speed drifts slows all alike and the ratios hold. [Scale] repeats that over sizes.
//
// A route runs in the calling process unless it names a child that calls [Serve]. Only a child can
// be stopped in the middle of a call, and only a child has a peak memory of its own. A route in another
// language is a [Timer].
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/gradus-go/gradus/internal/limit"
)

// A Func is an objective. It returns its value at x and, unless grad is nil, stores its gradient there.
type Func = func(grad, x []float64) (float64, error)

// A Route is one way to a gradient. It needs one of Setup, Process and Open.
type Route struct {
	Name string

	// Setup builds the objective in this process.
	Setup func() (Func, error)
	// Process returns a new command, not yet started, that calls Serve on its standard input and output.
	Process func() *exec.Cmd
	// Open starts a route that times its own calls. Opening it is not timed, and its memory is not measured.
	// It is taken to be what the benchmark is for, so its failure is an error, unless it is past a limit.
	// It cannot draw the samples that the others do, so a Sampled problem leaves it unverified.
	Open func(ctx context.Context) (Timer, error)

	// Differences says that the gradient is taken by finite differences. Its cost is then predicted
	// from that of the value, and it is allowed an error of its own.
	Differences bool

	// Engine, if not empty, names code that the route shares with others of the same Engine.
	// Such routes can be wrong together, so their agreeing is not enough to verify them.
	Engine string
}

// A Problem is what is timed.
type Problem struct {
	X      []float64 // the point of every call
	Routes []Route   // the most trusted first

	// Witnesses are never timed. If only one route runs, or only routes of one Engine, the first
	// independent witness that runs verifies them. One of the same Engine is the last resort.
	Witnesses []Route

	// Sampled says that each call draws a fresh sample, so that differences of values verify
	// nothing. The n-th call of every route must draw the same one.
	Sampled bool
}

// Settings bound a benchmark. A nil pointer, like the zero value of any field, means the default.
type Settings struct {
	// Time is spent on each route's gradient, and as much on its value; the default is 500 ms.
	// Slow routes overrun it, as each is called at least three times.
	Time time.Duration
	// Limit is the longest that one call may take before its route is skipped; the default is 10 s.
	// Set-up and first calls, which may compile, have up to twice as long. Differences have three
	// times as long, and at least 30 s, to verify a lone route, which is then timed unverified.
	Limit time.Duration
	// Unverified times the routes without comparing them.
	Unverified bool
	// Progress is told of each stage as it begins, and of each call that verifies by differences.
	Progress func(stage string)
}

const (
	defaultTime  = 500 * time.Millisecond
	defaultLimit = 10 * time.Second
)

func (s *Settings) withDefaults() (Settings, error) {
	out := *cmp.Or(s, &Settings{})
	if out.Time < 0 || out.Limit < 0 {
		return out, fmt.Errorf("the time (%v) and the limit (%v) must not be negative", out.Time, out.Limit)
	}
	const forever = 1000 * time.Hour // keeps sums of these from overflowing
	out.Time = min(cmp.Or(out.Time, defaultTime), forever)
	out.Limit = min(cmp.Or(out.Limit, defaultLimit), forever)
	if out.Progress == nil {
		out.Progress = func(string) {}
	}
	return out, nil
}

// A Report is the outcome of Run.
type Report struct {
	Results []Result // in the order of the routes
	Skipped []Skip

	Verified     bool
	Verification string // how the routes were verified, or why they were not
}

// A Result describes one route that was timed.
type Result struct {
	Name string

	Value, GradientNorm float64 // of the first call with a gradient

	// Setup is the seconds in the route's Setup, plus what its first call of each kind took beyond
	// the median, which is where lazy compilation shows.
	Setup float64

	ValueOnly, WithGradient Timing

	// SelfTimed says that the route is a Timer, so that its memory and allocations are unknown.
	// If it has no value, then Value is NaN and ValueOnly has no calls.
	SelfTimed bool

	// PeakBytes is the most memory that the route's process held. It is zero without a Process.
	PeakBytes uint64
}

// A Skip is a route that was not timed.
type Skip struct{ Name, Reason string }

var (
	// ErrDisagree is wrapped by the error for routes that do not give the same value and gradient.
	ErrDisagree = errors.New("the routes disagree")
	// ErrLimit is wrapped by the error for a route that takes too long or too much memory.
	ErrLimit = errors.New("past the limit")
)

// Run verifies and times the routes of p. It skips a route that fails or is past a limit, and returns
// the first one's error if that leaves none. Routes that disagree give an error and no report.
// When ctx is done, Run returns what it has measured, with the context's error.
func Run(ctx context.Context, p Problem, settings *Settings) (*Report, error) {
	s, err := settings.withDefaults()
	if err = cmp.Or(err, p.validate()); err != nil {
		return nil, err
	}
	r := &race{Problem: p, Settings: s}
	defer r.close()
	for _, route := range p.Routes {
		e := r.enter(ctx, route)
		if r.entrants = append(r.entrants, e); e.Open != nil && e.broken() && ctx.Err() == nil {
			return nil, e.err
		}
	}
	report := new(Report)
	report.Verified, report.Verification, err = r.verify(ctx)
	if err != nil && ctx.Err() == nil {
		return nil, err
	}
	r.takeTurns(ctx)
	for _, e := range r.entrants {
		if e.timed() {
			report.Results = append(report.Results, e.result())
		} else {
			report.Skipped = append(report.Skipped, Skip{e.Name, reason(cmp.Or(e.err, ctx.Err()))})
		}
	}
	if first := r.entrants[0]; len(report.Results) == 0 && ctx.Err() == nil {
		return report, fmt.Errorf("no route could be timed: %s: %w", first.Name, first.err)
	}
	return report, ctx.Err()
}

func (p Problem) validate() error {
	if len(p.Routes) == 0 || len(p.X) == 0 {
		return fmt.Errorf("a benchmark needs a route and a point, but has %d routes and %d variables", len(p.Routes), len(p.X))
	}
	seen := map[string]bool{}
	for _, r := range slices.Concat(p.Routes, p.Witnesses) {
		if r.Name == "" || seen[r.Name] {
			return fmt.Errorf("each route needs a name of its own, unlike %q", r.Name)
		}
		if (r.Setup == nil) == (r.Process == nil) && r.Open == nil {
			return fmt.Errorf("the route %s needs either Setup or Process", r.Name)
		}
		if r.Open != nil && (r.Setup != nil || r.Process != nil) {
			return fmt.Errorf("the route %s has Open, so it takes no Setup or Process", r.Name)
		}
		seen[r.Name] = true
	}
	return nil
}

func reason(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	return err.Error()
}

// memoryLimit is the most bytes that a child may hold: its budget and as much for garbage, but not so
// much of the machine that the system would kill it first.
func memoryLimit() float64 { return min(2*limit.Memory(), 0.9*limit.Physical()) }
