package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/graphfunc"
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

// A scriptCheck judges the derivatives of a script at one point.
type scriptCheck struct {
	checks
	job      scriptJob
	x        []float64
	f        gradcheck.Func
	autodiff []float64
	settings *gradcheck.Settings
}

func (j scriptJob) checkAt(ctx context.Context, x []float64) (c *scriptCheck, err error) {
	c = &scriptCheck{job: j, x: x, settings: j.checkSettings(x)}
	c.settings.Context, c.settings.Terms = ctx, map[string]gradcheck.Func{}
	for name, term := range j.Terms {
		if c.settings.Terms[name], err = graph.Objective(term, j.X); err != nil {
			return nil, err
		}
	}
	if c.f, err = j.function("autodiff", x); err == nil {
		_, c.autodiff, err = j.valueAndGradient(c.f, x)
	}
	return c, err
}

func (j scriptJob) check(ctx context.Context, x, claimed []float64, o *options) (*checks, error) {
	if o.asPrinted {
		return nil, errors.New("--as-printed is for the papers' formulas, and a script has none")
	}
	c, err := j.checkAt(ctx, x)
	if err != nil {
		return nil, err
	}
	c.add("autodiff", gradcheck.CompareGradients(c.f, []gradcheck.Route{{Name: "autodiff", Values: c.autodiff}}, x, c.settings))
	if c.verdict() == gradcheck.Fail {
		c.notes = append(c.notes, "If the script uses stop_gradient, autodiff is meant to differ from finite differences.")
	}
	if j.Gradient != nil {
		report, err := c.derivation()
		if err != nil {
			return nil, err
		}
		if c.add("gradient", report); report.Verdict == gradcheck.Pass {
			c.noteNearby(ctx)
		}
	}
	if claimed != nil {
		c.add("claimed", c.judge("claimed", claimed))
	}
	if err := c.constraints(); err != nil {
		return nil, err
	}
	if j.Game != nil {
		c.noteSymmetry(j.Game.Symmetry(x))
	}
	return &c.checks, nil
}

func (c *scriptCheck) add(name string, report *gradcheck.Report) {
	c.rows = append(c.rows, checkRow{name: name, report: report})
}

func (c *scriptCheck) judge(route string, claimed []float64) *gradcheck.Report {
	report := gradcheck.CheckVector(c.f, claimed, c.autodiff, c.x, c.settings)
	report.Routes = []string{route, "autodiff", "finite"}
	return report
}

// derivation judges the script's own gradient. One that is not finite is a failure, not bad input.
func (c *scriptCheck) derivation() (*gradcheck.Report, error) {
	gradient, err := graphfunc.Values(c.job.Gradient, c.job.X)
	if err != nil {
		return nil, err
	}
	claimed := make([]float64, len(c.x))
	if err := gradient(claimed, c.x); errors.As(err, new(*graph.NonFiniteError)) {
		c.notes = append(c.notes, err.Error())
	} else if err != nil {
		return nil, err
	}
	return c.judge("analytic", claimed), nil
}

// noteNearby warns of a derivation that is right only here, as many wrong ones are at zero or at one.
// The verdict stays that of the point that was asked about.
func (c *scriptCheck) noteNearby(ctx context.Context) {
	rng, x := rand.New(rand.NewPCG(c.settings.Seed, 0)), slices.Clone(c.x)
	for i, v := range x {
		x[i] += 0.1 * (1 + math.Abs(v)) * (rng.Float64() - 0.25)
	}
	nearby, err := c.job.checkAt(ctx, c.job.clip(x))
	if err != nil {
		return // the objective need not be defined there
	}
	if report, err := nearby.derivation(); err == nil && report.Verdict == gradcheck.Fail {
		c.notes = append(c.notes, fmt.Sprintf("Warning: gradient(x) is right at this point, but wrong nearby, at %s: %s", numbers(x), report.Summary()))
	}
}

func (c *scriptCheck) constraints() error {
	g, err := graphfunc.Constraints(c.job.X, c.job.Constraints)
	if g == nil {
		return err
	}
	settings := gradcheck.Settings{Lower: c.settings.Lower, Upper: c.settings.Upper, Seed: c.settings.Seed, Context: c.settings.Context}
	report := gradcheck.CheckVJP(g.Values, g.Count, func(dst, x, v []float64) {
		err = errors.Join(err, g.Gradient(dst, x, v))
	}, c.x, &settings)
	report.Routes = []string{"autodiff", "finite"}
	c.add("constraints", report)
	return err
}
