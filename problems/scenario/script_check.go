package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/ops/diagnose"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/problems/route"
)

// A scriptCheck judges the derivatives of a script at one point.
type scriptCheck struct {
	gradcheck.Table
	script   *Script
	request  *gradcheck.Request
	settings *gradcheck.Settings

	x        []float64
	f        gradcheck.Func
	autodiff []float64 // the gradient at x
	fault    error     // why autodiff has no finite result at x

	saturated bool // the differences miss terms of autodiff's gradient that rounding has lost
}

// CheckAll judges autodiff's gradient at x by finite differences. It then judges the script's own
// Gradient and the request's claim, where there are any, and autodiff's Jacobians of the constraints.
func (s *Script) CheckAll(ctx context.Context, x []float64, request *gradcheck.Request) (*gradcheck.Table, error) {
	request = cmp.Or(request, &gradcheck.Request{})
	if request.AsPrinted {
		return nil, errors.New("--as-printed is for the papers' formulas, and a script has none")
	}
	if len(x) != s.X.Size() {
		return nil, fmt.Errorf("the script has %d variables, but the point has %d", s.X.Size(), len(x))
	}
	defer s.CancelWith(ctx)()
	c, err := s.newCheck(ctx, x, request)
	if err != nil {
		return nil, err
	}
	if err := c.gradients(ctx); err != nil {
		return nil, err
	}
	if err := c.constraints("constraints", s.Constraints); err != nil {
		return nil, err
	}
	if err := c.constraints("equalities", s.Equalities); err != nil {
		return nil, err
	}
	return &c.Table, ctx.Err()
}

func (s *Script) newCheck(ctx context.Context, x []float64, request *gradcheck.Request) (c *scriptCheck, err error) {
	c = &scriptCheck{script: s, request: request, settings: s.differenceSettings(x, request.Seed), x: x, autodiff: make([]float64, len(x))}
	c.settings.Context, c.settings.Tolerance = ctx, request.Tolerance
	if c.f, err = s.Func(route.Autodiff, x, request.Seed); err != nil {
		return nil, err
	}
	if _, c.fault = c.f(c.autodiff, x); c.fault != nil && undecided(c.fault) == nil {
		return nil, c.fault
	}
	return c, nil
}

// begin reports that a stage begins.
func (c *scriptCheck) begin(stage string) { c.settings.Progress = c.request.Begin(stage) }

// gradients adds the rows for the gradient by autodiff, by the script's derivation and by the claim.
func (c *scriptCheck) gradients(ctx context.Context) error {
	autodiff := c.referee()
	c.Add("autodiff", "", autodiff)
	corroborate := func(agreement *gradcheck.Report) {
		if autodiff.Corroborate(agreement) {
			autodiff.Note = "finite differences are too noisy to confirm it, but it agrees with your gradient"
		}
	}
	if c.script.Gradient != nil {
		derived, err := c.derivation()
		if err != nil {
			return err
		}
		c.Add("gradient", "", derived)
		corroborate(derived)
		c.explainDerivation(derived)
		if derived.Verdict != gradcheck.Fail {
			c.noteNearby(ctx)
		}
	}
	if c.request.Claimed != nil {
		claimed := c.judge("claimed", c.request.Claimed)
		c.Add("claimed", "", claimed)
		corroborate(claimed) // before rounding is allowed for, since a rounded claim confirms too little
		claimed.AllowRounding(c.request.Rounding)
		c.explain(claimed, diagnose.Claim{Values: c.request.Claimed, Rounding: c.request.Rounding, Func: c.request.Claim})
	}
	return nil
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

// nearby returns a seeded point near x and within the bounds, which is unlikely to be special.
func (c *scriptCheck) nearby() []float64 {
	const (
		reach    = 0.1  // of an entry's size: far enough to leave a kink, and near enough to stay in the domain
		downward = 0.25 // the share of steps that go down; most go up, as many domains end at zero
	)
	rng, x := rand.New(rand.NewPCG(c.request.Seed, 0)), slices.Clone(c.x)
	for i, v := range x {
		if !math.IsInf(v, 0) {
			x[i] += reach * (1 + math.Abs(v)) * (rng.Float64() - downward)
		}
	}
	return c.script.clip(x)
}

// origin returns the point about which differences are taken. An infinite entry of x is a mask, which
// no step moves: a finite number stands for it here, and held puts it back.
func (c *scriptCheck) origin() []float64 {
	x := c.script.clip(make([]float64, len(c.x)))
	c.copyUnmasked(x, c.x)
	return x
}

// held returns f with the infinite entries of x held as they are.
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
	c.begin("autodiff")
	if c.fault != nil {
		return undecided(c.fault)
	}
	report := gradcheck.CompareGradients(c.held(c.f), []gradcheck.Route{{Name: "autodiff", Values: c.autodiff}}, c.origin(), c.settings)
	if c.saturated = report.AllowSaturation(); report.Verdict == gradcheck.Fail {
		c.Notes = append(c.Notes, "If the script uses stop_gradient, autodiff is meant to differ from finite differences.")
	}
	return report
}

// judge compares a gradient with autodiff's, and with finite differences.
func (c *scriptCheck) judge(name string, claimed []float64) *gradcheck.Report {
	c.begin(name)
	trusted, routes := c.autodiff, []string{name, "autodiff", "finite"}
	if c.fault != nil {
		trusted, routes = nil, []string{name, "finite"}
	}
	check := func(s *gradcheck.Settings) *gradcheck.Report {
		return gradcheck.CheckVector(c.held(c.f), claimed, trusted, c.origin(), s)
	}
	report := check(c.settings)
	if c.saturated {
		report.AllowSaturation()
	}
	c.blameTerm(report, check)
	report.Routes = routes
	return report
}

// derivation judges the script's own gradient. One that is not finite is judged like any other.
func (c *scriptCheck) derivation() (*gradcheck.Report, error) {
	gradient, err := graphfunc.Values(c.script.Gradient, c.script.X)
	if err != nil {
		return nil, err
	}
	claimed := make([]float64, len(c.x))
	if err := gradient(claimed, c.x); errors.As(err, new(*graph.NonFiniteError)) {
		c.Notes = append(c.Notes, err.Error())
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
	nearby, err := c.script.newCheck(ctx, c.nearby(), c.request)
	if err != nil || nearby.fault != nil {
		return // the objective need not be defined there
	}
	nearby.saturated = c.saturated
	if report, err := nearby.derivation(); err == nil && report.Verdict == gradcheck.Fail {
		nearby.explainDerivation(report)
		c.Notes = append(c.Notes, fmt.Sprintf("Warning: gradient(x) is not refuted at this point, but is wrong nearby, at %s: %s", table.Brief(nearby.x), report.Summary()))
	}
}

// constraints judges autodiff's Jacobian of some constraints. The user claims nothing about it, so
// where x is special, as zero is for a norm, a point nearby serves as well.
func (c *scriptCheck) constraints(name string, exprs []*graph.Expr) error {
	g, err := graphfunc.Constraints(c.script.X, exprs)
	if g == nil {
		return err
	}
	at := func(x []float64) *gradcheck.Report {
		bounds := c.script.differenceSettings(x, c.request.Seed)
		settings := gradcheck.Settings{Lower: bounds.Lower, Upper: bounds.Upper, Tolerance: c.request.Tolerance, Seed: c.settings.Seed, Context: c.settings.Context, Progress: c.request.Begin(name)}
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
		x := c.nearby()
		if second := at(x); second.Verdict != gradcheck.Inconclusive {
			second.Note = fmt.Sprintf("checked nearby, at %s, since x itself is inconclusive (%s)", table.Brief(x), report.Reason)
			report = second
		}
	}
	report.Routes = []string{"autodiff", "finite"}
	c.Add(name, "", report)
	return err
}
