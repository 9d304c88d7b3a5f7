package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/cmd/gradus/internal/graphfunc"
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
)

// checkSettings keeps differences within the script's bounds, unless x itself is outside them.
func (j scriptJob) checkSettings(x []float64) *gradcheck.Settings {
	s := &gradcheck.Settings{Shape: j.shape(), Constants: j.Constants, Seed: j.options.seed}
	if slices.Equal(j.clip(slices.Clone(x)), x) {
		s.Lower, s.Upper = j.Bounds.Lower, j.Bounds.Upper
	}
	return s
}

func (j scriptJob) clip(x []float64) []float64 {
	_ = j.Bounds.Project(x) // loading has checked the bounds
	return x
}

// nearby returns a seeded point near x and within the bounds, which is unlikely to be special.
func (j scriptJob) nearby(x []float64) []float64 {
	rng, x := rand.New(rand.NewPCG(j.options.seed, 0)), slices.Clone(x)
	for i, v := range x {
		if !math.IsInf(v, 0) {
			x[i] += 0.1 * (1 + math.Abs(v)) * (rng.Float64() - 0.25)
		}
	}
	return j.clip(x)
}

// A scriptCheck judges the derivatives of a script at one point.
type scriptCheck struct {
	checks
	job      scriptJob
	x        []float64
	f        gradcheck.Func
	autodiff []float64
	fault    error // why autodiff has no finite result at x
	settings *gradcheck.Settings

	saturated bool // see excuseSaturation
}

func (j scriptJob) checkAt(ctx context.Context, x []float64) (c *scriptCheck, err error) {
	c = &scriptCheck{job: j, x: x, autodiff: make([]float64, len(x)), settings: j.checkSettings(x)}
	c.settings.Context = ctx
	if c.f, err = j.function("autodiff", x); err != nil {
		return nil, err
	}
	if _, c.fault = c.f(c.autodiff, x); c.fault != nil && undecided(c.fault) == nil {
		return nil, c.fault
	}
	return c, nil
}

// undecided returns the report for an error that says nothing about a derivative's being right,
// or nil for one that is bad input.
func undecided(err error) *gradcheck.Report {
	r := &gradcheck.Report{Verdict: gradcheck.Inconclusive, Err: err}
	switch {
	case errors.As(err, new(*graph.NonFiniteError)):
		r.Reason = gradcheck.NonFinite
	case errors.As(err, new(interface{ Residual() float64 })):
		r.Reason = gradcheck.NotConverged
	default:
		return nil
	}
	return r
}

func (j scriptJob) check(ctx context.Context, x, claimed []float64, o *options) (*checks, error) {
	if o.asPrinted {
		return nil, errors.New("--as-printed is for the papers' formulas, and a script has none")
	}
	c, err := j.checkAt(ctx, x)
	if err != nil {
		return nil, err
	}
	autodiff := c.referee()
	c.add("autodiff", autodiff)
	if j.Gradient != nil {
		report, err := c.derivation()
		if err != nil {
			return nil, err
		}
		if c.add("gradient", report); report.Verdict != gradcheck.Fail {
			c.noteNearby(ctx)
		}
	}
	if claimed != nil {
		c.add("claimed", c.judge("claimed", claimed))
	}
	if autodiff.Reason == gradcheck.Noise && slices.ContainsFunc(c.rows, func(row checkRow) bool { return row.report.Verdict == gradcheck.Pass }) {
		autodiff.Verdict, autodiff.Reason = gradcheck.Pass, ""
		autodiff.Note = "finite differences are too noisy to confirm it, but it agrees with your gradient"
	}
	for _, group := range j.constraintGroups() {
		if err := c.constraints(group); err != nil {
			return nil, err
		}
	}
	if j.Game != nil && c.fault == nil {
		c.noteSymmetry(j.Game.Symmetry(x))
	}
	return &c.checks, nil
}

func (c *scriptCheck) add(name string, report *gradcheck.Report) {
	c.rows = append(c.rows, checkRow{name: name, report: report})
}

// origin returns the point about which differences are taken. An infinite entry of x is a mask, which
// no step moves: a finite number stands for it here, and held puts it back.
func (c *scriptCheck) origin() []float64 {
	x := c.job.clip(make([]float64, len(c.x)))
	c.copyUnmasked(x, c.x)
	return x
}

func (c *scriptCheck) held(f gradcheck.Func) gradcheck.Func {
	full := slices.Clone(c.x)
	return func(grad, x []float64) (float64, error) {
		c.copyUnmasked(full, x)
		return f(grad, full)
	}
}

func (c *scriptCheck) copyUnmasked(dst, src []float64) {
	for i, v := range c.x {
		if !math.IsInf(v, 0) {
			dst[i] = src[i]
		}
	}
}

// referee judges autodiff by finite differences.
func (c *scriptCheck) referee() *gradcheck.Report {
	if c.fault != nil {
		return undecided(c.fault)
	}
	report := gradcheck.CompareGradients(c.held(c.f), []gradcheck.Route{{Name: "autodiff", Values: c.autodiff}}, c.origin(), c.settings)
	if c.saturated = excuseSaturation(report); report.Verdict == gradcheck.Fail {
		c.notes = append(c.notes, "If the script uses stop_gradient, autodiff is meant to differ from finite differences.")
	}
	return report
}

// excuseSaturation withdraws a failure in which every error is below the rounding of a number near 1.
// Where a softmax or a sigmoid saturates, the value itself has lost such terms, so its differences
// are no referee.
func excuseSaturation(r *gradcheck.Report) bool {
	if r.Verdict != gradcheck.Fail || slices.ContainsFunc(r.Entries, func(e gradcheck.Entry) bool {
		return e.Verdict == gradcheck.Fail && !(math.Abs(e.Claimed-e.Reference) <= 0x1p-50)
	}) {
		return false
	}
	r.Verdict, r.Reason, r.Diagnosis, r.Odd = gradcheck.Inconclusive, gradcheck.Noise, gradcheck.Diagnosis{}, nil
	return true
}

func (c *scriptCheck) judge(route string, claimed []float64) *gradcheck.Report {
	trusted, routes := c.autodiff, []string{route, "autodiff", "finite"}
	if c.fault != nil {
		trusted, routes = nil, []string{route, "finite"}
	}
	check := func(s *gradcheck.Settings) *gradcheck.Report {
		return gradcheck.CheckVector(c.held(c.f), claimed, trusted, c.origin(), s)
	}
	report := check(c.settings)
	if c.saturated {
		excuseSaturation(report)
	}
	c.blameTerm(report, check)
	report.Routes = routes
	return report
}

// derivation judges the script's own gradient. One that is not finite is judged like any other.
func (c *scriptCheck) derivation() (*gradcheck.Report, error) {
	gradient, err := graphfunc.Values(c.job.Gradient, c.job.X)
	if err != nil {
		return nil, err
	}
	claimed := make([]float64, len(c.x))
	if err := gradient(claimed, c.x); errors.As(err, new(*graph.NonFiniteError)) {
		c.notes = append(c.notes, err.Error())
	} else if report := undecided(err); report != nil {
		return report, nil
	} else if err != nil {
		return nil, err
	}
	return c.judge("analytic", claimed), nil
}

// noteNearby warns of a derivation that holds only here, as many wrong ones do at zero, at one or at a kink.
// The verdict stays that of the point that was asked about.
func (c *scriptCheck) noteNearby(ctx context.Context) {
	nearby, err := c.job.checkAt(ctx, c.job.nearby(c.x))
	if err != nil || nearby.fault != nil {
		return // the objective need not be defined there
	}
	nearby.saturated = c.saturated
	if report, err := nearby.derivation(); err == nil && report.Verdict == gradcheck.Fail {
		c.notes = append(c.notes, fmt.Sprintf("Warning: gradient(x) is not refuted at this point, but is wrong nearby, at %s: %s", numbers(nearby.x), report.Summary()))
	}
}

// constraints judges autodiff's Jacobian of some constraints. The user claims nothing about it, so
// where x is special, as zero is for a norm, a point nearby serves as well.
func (c *scriptCheck) constraints(group constraintGroup) error {
	g, err := graphfunc.Constraints(c.job.X, group.exprs)
	if g == nil {
		return err
	}
	at := func(x []float64) *gradcheck.Report {
		bounds := c.job.checkSettings(x)
		settings := gradcheck.Settings{Lower: bounds.Lower, Upper: bounds.Upper, Seed: c.settings.Seed, Context: c.settings.Context}
		var fault error
		report := gradcheck.CheckVJP(g.Values, g.Count, func(dst, x, v []float64) {
			fault = cmp.Or(fault, g.Gradient(dst, x, v))
		}, x, &settings)
		if excused := undecided(fault); excused != nil {
			return excused
		}
		err = cmp.Or(err, fault)
		return report
	}
	report := at(c.x)
	if report.Verdict == gradcheck.Inconclusive {
		x := c.job.nearby(c.x)
		if second := at(x); second.Verdict != gradcheck.Inconclusive {
			second.Note = fmt.Sprintf("checked nearby, at %s, since x itself is inconclusive (%s)", numbers(x), report.Reason)
			report = second
		}
	}
	report.Routes = []string{"autodiff", "finite"}
	c.add(group.name, report)
	return err
}
