package external

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/external/internal/protocol"
	"github.com/gradus-go/gradus/problems/task"
)

// A Derivation is a running program that claims to compute the gradient of a task. It serves one
// goroutine at a time, and must be closed.
type Derivation struct {
	program *protocol.Program
	of      task.Task
	layout  layout
	single  bool // some result has come in single precision
}

// Derive starts the source as a derivation of t. If the program has a function set_problem, that is given
// the numbers of t. The seed is for what the program draws. The program is killed when ctx ends.
func (s Source) Derive(ctx context.Context, t task.Task, seed uint64) (*Derivation, error) {
	program, err := s.start(ctx, seed, nil)
	if err != nil {
		return nil, err
	}
	d := &Derivation{program: program, of: t, layout: layoutOfTask(t)}
	if err := d.introduce(ctx); err != nil {
		program.Close()
		return nil, err
	}
	return d, nil
}

// introduce tells the program of the task, and settles the form of x. That is the form of the program's
// own start, for which its code was written, unless it has none or that is of another size.
func (d *Derivation) introduce(ctx context.Context) error {
	if err := d.require("gradient"); err != nil {
		return err
	}
	if problem := describe(d.of); d.TakesProblem() {
		if _, err := d.program.Call(ctx, "set_problem", problem...); err != nil {
			return err
		}
	}
	if !d.program.Has("start") {
		return nil
	}
	start, err := d.program.Call(ctx, "start")
	own, _ := layoutOfArrays(start)
	if err != nil || own.size() != d.layout.size() || len(own) > 1 && !own.named() {
		return d.program.Err() // a start that is no array is some other variable of that name
	}
	matched, ok := d.layout.match(own)
	if !ok {
		return fmt.Errorf("%s has a start of shape %v, but the problem's variables have shape %v", d.program.Name, own, d.layout)
	}
	d.layout = matched
	return nil
}

func (d *Derivation) require(function string) error {
	if !d.program.Has(function) {
		return fmt.Errorf("%s defines no function %s(x)", d.program.Name, function)
	}
	return nil
}

// Close ends the program, and any processes that it started. It returns nil.
func (d *Derivation) Close() error {
	d.program.Close()
	return nil
}

// TakesProblem reports whether the program has a function set_problem, by which it follows a change in the task.
func (d *Derivation) TakesProblem() bool { return d.program.Has("set_problem") }

// HasValue reports whether the program has an objective, as well as a gradient.
func (d *Derivation) HasValue() bool { return d.program.Has("objective") }

// singleError is the error allowed in a result in single precision, relative to its largest entry.
// It is some 500 roundings, which leaves room for long sums and for cancellation.
const singleError = 3e-5

// Precision returns the error that the type of the results so far may cause, relative to their largest
// entry. It is zero for double precision.
func (d *Derivation) Precision() float64 {
	if d.single {
		return singleError
	}
	return 0
}

// arguments returns x in the program's form.
func (d *Derivation) arguments(x []float64) ([]protocol.Array, error) {
	if len(x) != d.layout.size() {
		return nil, fmt.Errorf("%s has %d variables, but the point has %d", d.program.Name, d.layout.size(), len(x))
	}
	return d.layout.arrays(x), nil
}

func (d *Derivation) call(ctx context.Context, function string, x []float64, more ...protocol.Array) ([]protocol.Array, error) {
	args, err := d.arguments(x)
	if err != nil {
		return nil, err
	}
	return d.program.Call(ctx, function, append(args, more...)...)
}

func (d *Derivation) noteTypes(results []protocol.Array) {
	d.single = d.single || slices.ContainsFunc(results, func(a protocol.Array) bool { return a.Type == protocol.Single })
}

// asValue reads the results of objective.
func (d *Derivation) asValue(results []protocol.Array) (float64, error) {
	d.noteTypes(results)
	switch got, values := layoutOfArrays(results); {
	case len(results) == 0:
		return math.NaN(), fmt.Errorf("%s: objective(x) returned nothing", d.program.Name)
	case len(values) != 1:
		return math.NaN(), fmt.Errorf("%s: objective(x) returned shape %v; want one number", d.program.Name, got)
	default:
		return values[0], nil
	}
}

// asGradient reads the results of gradient.
func (d *Derivation) asGradient(grad []float64, results []protocol.Array) error {
	if len(grad) != d.layout.size() {
		return fmt.Errorf("%s has %d variables, but there is room for a gradient of %d", d.program.Name, d.layout.size(), len(grad))
	}
	d.noteTypes(results)
	if err := d.layout.flatten(grad, results); err != nil {
		return fmt.Errorf("%s: gradient(x) %w", d.program.Name, err)
	}
	return nil
}

func (d *Derivation) value(ctx context.Context, x []float64) (float64, error) {
	results, err := d.call(ctx, "objective", x)
	if err != nil {
		return math.NaN(), err
	}
	return d.asValue(results)
}

func (d *Derivation) gradient(ctx context.Context, grad, x []float64) error {
	results, err := d.call(ctx, "gradient", x)
	if err != nil {
		return err
	}
	return d.asGradient(grad, results)
}

// Gradient stores the program's gradient at x in grad. If the program has an objective, that is called
// first, since a backward pass often uses what a forward pass has left.
func (d *Derivation) Gradient(ctx context.Context, grad, x []float64) error {
	if d.HasValue() {
		_, _ = d.value(ctx, x) // only the gradient is asked for, and it fails too if the program has ended
	}
	return d.gradient(ctx, grad, x)
}

// Time calls the objective at x or, unless grad is nil, the gradient alone, until the given time has passed.
// It returns the time of each call by the program's own clock, so the pipe is not counted.
// With HasValue, Precision and Close, it makes a Derivation a Timer for package bench.
func (d *Derivation) Time(ctx context.Context, grad, x []float64, atLeast time.Duration) (value float64, times []time.Duration, err error) {
	function := "gradient"
	if grad == nil {
		function = "objective"
	}
	args, err := d.arguments(x)
	if err = cmp.Or(err, d.require(function)); err != nil {
		return 0, nil, err
	}
	results, times, err := d.program.Time(ctx, atLeast, function, args...)
	switch {
	case err != nil:
		return 0, nil, err
	case grad != nil:
		return 0, times, d.asGradient(grad, results)
	}
	value, err = d.asValue(results)
	return value, times, err
}

// Check is the task's Check at x, with the program's gradient as the claim, and its functions for the
// stages beside the task's own. The request may be nil.
func (d *Derivation) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*task.Checks, error) {
	r := *cmp.Or(request, &gradcheck.Request{})
	r.Claim = func(grad, x []float64) error { return d.Gradient(ctx, grad, x) }
	r.Claimed, r.Stages = make([]float64, len(x)), d.stages(ctx)
	if err := r.Claim(r.Claimed, x); err != nil {
		return nil, err
	}
	r.Rounding = d.rounding(r.Claimed, r.Tolerance)
	checks, err := d.of.Check(ctx, x, &r)
	if err = cmp.Or(err, d.program.Err()); err != nil {
		return checks, err
	}
	d.notePrecision(checks, r.Rounding)
	if _, hasStages := d.of.(*task.Incentive); len(r.Stages) > 0 && !hasStages {
		checks.Notes = append(checks.Notes, "The functions for stages were not used, since only an incentive problem has stages.")
	}
	if checks.Verdict() == gradcheck.Fail {
		d.noteOtherObjective(ctx, checks, x)
	}
	return checks, d.program.Err()
}

// rounding returns what single precision may have changed in each entry of a gradient. It is nil for
// double precision, and where the user has said what error to allow.
func (d *Derivation) rounding(gradient []float64, tolerance float64) []float64 {
	if !d.single || tolerance != 0 {
		return nil
	}
	var largest float64
	for _, v := range gradient {
		if isFinite(v) {
			largest = max(largest, math.Abs(v))
		}
	}
	return slices.Repeat([]float64{singleError * largest}, len(gradient))
}

func (d *Derivation) notePrecision(checks *task.Checks, rounding []float64) {
	if rounding != nil {
		checks.Notes = append(checks.Notes, fmt.Sprintf(
			"%s computes in float32, so its gradient is allowed an error of %g of its largest entry. A check in float64 is sharper.", d.program.Name, singleError))
	}
}

// noteOtherObjective says so if the program's objective is not the task's, which would explain a wrong gradient.
func (d *Derivation) noteOtherObjective(ctx context.Context, checks *task.Checks, x []float64) {
	const tolerance = 1e-5 // as for a claim
	if !d.HasValue() || task.TraitsOf(d.of).Sampled {
		return
	}
	theirs, errTheirs := d.value(ctx, x)
	ours, errOurs := d.of.Evaluate(ctx, x)
	if errTheirs == nil && errOurs == nil && math.Abs(theirs-ours.Value) > (tolerance+d.Precision())*math.Abs(ours.Value) {
		checks.Notes = append(checks.Notes, fmt.Sprintf(
			"The objective of %s is %.8g here, and the problem's is %.8g, so its gradient may be that of another function.", d.program.Name, theirs, ours.Value))
	}
}

// stagePrefix sets the functions for stages apart from a user's own helpers, such as policy(q).
const stagePrefix = "stage_"

// stages returns the program's functions for the stages of its derivation.
func (d *Derivation) stages(ctx context.Context) map[string]gradcheck.ArrayFunc {
	stages := map[string]gradcheck.ArrayFunc{}
	for _, function := range d.program.Functions {
		if !strings.HasPrefix(function, stagePrefix) {
			continue
		}
		stages[function] = func(x []float64, data ...gradcheck.Array) (gradcheck.Array, error) {
			var more []protocol.Array
			for _, a := range data {
				more = append(more, protocol.Array{Type: protocol.Double, Shape: a.Shape, Values: a.Values})
				if a.Integer {
					more[len(more)-1].Type = protocol.Integer
				}
			}
			results, err := d.call(ctx, function, x, more...)
			if err == nil && len(results) != 1 {
				err = fmt.Errorf("%s: %s returned %d arrays; want one", d.program.Name, function, len(results))
			}
			if err != nil {
				return gradcheck.Array{}, err
			}
			return gradcheck.Array{Shape: results[0].Shape, Values: results[0].Values}, nil
		}
	}
	return stages
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
