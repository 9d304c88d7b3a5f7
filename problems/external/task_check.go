package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/task"
)

// Check implements [task.Task]. It judges the program's gradient, and the request's claim if there is one,
// by differences of the program's objective.
func (t *Task) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*task.Checks, error) {
	d, request := t.derivation, cmp.Or(request, &gradcheck.Request{})
	if request.AsPrinted {
		return nil, errors.New("--as-printed is for the papers' formulas, and a program of your own has none")
	}
	if err := d.require("gradient"); err != nil && request.Claimed == nil {
		return nil, fmt.Errorf("%w, so there is nothing to check", err)
	}
	if _, err := d.value(ctx, x); err != nil {
		return nil, err
	}
	var gradient []float64
	if d.program.Has("gradient") {
		gradient = make([]float64, len(x))
		if err := d.gradient(ctx, gradient, x); err != nil {
			return nil, err
		}
	}
	settings, checks := t.differenceSettings(ctx, x), new(task.Checks)
	settings.Tolerance, settings.Constants = request.Tolerance, t.constants(ctx)
	judge := func(row, by string, claimed, rounding []float64) {
		var latest error
		settings.Progress = request.Begin(row)
		report := gradcheck.CheckVector(t.probe(ctx, &latest), claimed, nil, x, settings)
		if report.Verdict == gradcheck.Fail {
			t.blameTerm(ctx, report, claimed, x, *settings)
		}
		report.AllowRounding(rounding)
		if report.Routes = []string{by, string(route.Finite)}; report.Verdict == gradcheck.Inconclusive && latest != nil {
			report.AddNote("near x, %v", latest)
		}
		checks.Add(row, "", report)
	}
	if gradient != nil {
		rounding := d.rounding(gradient, request.Tolerance)
		judge("gradient", string(route.Analytic), gradient, rounding)
		d.notePrecision(checks, rounding)
	}
	if request.Claimed != nil {
		judge("claimed", "claimed", request.Claimed, request.Rounding)
	}
	if err := d.program.Err(); err != nil {
		return nil, err
	}
	return checks, nil
}

// probe returns the objective for finite differences. An error that it raises marks the edge of its domain,
// and is stored in latest unless that is nil. The end of the program stops the differences.
func (t *Task) probe(ctx context.Context, latest *error) gradcheck.Func {
	return func(_, x []float64) (float64, error) {
		value, err := t.derivation.value(ctx, x)
		if t.derivation.program.Err() != nil {
			return value, context.Canceled
		}
		if err != nil && latest != nil {
			*latest = err
		}
		return value, err
	}
}

// differenceSettings keeps finite differences within the bounds, unless x itself is outside them.
func (t *Task) differenceSettings(ctx context.Context, x []float64) *gradcheck.Settings {
	settings := &gradcheck.Settings{Shape: t.Shape(), Seed: t.spec.Seed, Context: ctx}
	for _, v := range t.variables() {
		settings.Blocks = append(settings.Blocks, gradcheck.Block{Name: v.Name, Size: len(v.Of(x))})
		settings.BlockShapes = append(settings.BlockShapes, v.Shape)
	}
	if inside := slices.Clone(x); t.bounds.Project(inside) == nil && slices.Equal(inside, x) {
		settings.Lower, settings.Upper = t.bounds.Lower, t.bounds.Upper
	}
	return settings
}

// constants returns the program's own numbers, by which a diagnosis names a wrong factor.
func (t *Task) constants(ctx context.Context) map[string]float64 {
	if !t.derivation.program.Has("constants") {
		return nil
	}
	named := map[string]float64{}
	arrays, _ := t.derivation.program.Call(ctx, "constants") // a diagnosis can do without them
	for _, a := range arrays {
		if a.Name != "" && len(a.Values) == 1 && isFinite(a.Values[0]) {
			named[a.Name] = a.Values[0]
		}
	}
	return named
}

// blameTerm diagnoses a failure again, with the summands that the program's function terms names.
func (t *Task) blameTerm(ctx context.Context, report *gradcheck.Report, claimed, x []float64, settings gradcheck.Settings) {
	d := t.derivation
	if !d.program.Has("terms") {
		return
	}
	terms, _ := d.call(ctx, "terms", x) // a diagnosis can do without them
	settings.Terms = map[string]gradcheck.Func{}
	for k, term := range terms {
		if term.Name == "" {
			return
		}
		settings.Terms[term.Name] = func(_, x []float64) (float64, error) {
			all, err := d.call(ctx, "terms", x)
			if len(all) != len(terms) || len(all[k].Values) != 1 {
				return math.NaN(), err
			}
			return all[k].Values[0], nil
		}
	}
	if again := gradcheck.CheckVector(t.probe(ctx, nil), claimed, nil, x, &settings); again.Verdict == gradcheck.Fail {
		report.Diagnosis = again.Diagnosis
	}
}
