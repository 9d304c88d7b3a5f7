package game

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/game/internal/sparse"
)

// CheckAll compares the routes at the given payments, stage by stage: the equilibrium, the Jacobian of the
// pseudo-gradient there, J, and the gradient of J, with finite differences as the referee. Where a constraint is only
// just active, a gradient that does not fail is inconclusive, with the reason [gradcheck.Kink].
//
// If the check is interrupted, it returns the stages that it finished along with the error.
func (l *Leader) CheckAll(ctx context.Context, payments []float64, request *gradcheck.Request) (*gradcheck.Table, error) {
	request = cmp.Or(request, &gradcheck.Request{})
	request.Begin("the equilibrium")
	r, err := l.react(ctx, Autodiff)
	if err != nil {
		return nil, err
	}
	reactions := []*reaction{r}
	if slices.Contains(l.Routes(), Analytic) {
		byHand, err := l.reactFrom(ctx, r.unpaid, Analytic)
		if err != nil {
			return nil, err
		}
		reactions = append(reactions, byHand)
	}
	var actions, jacobians, values, gradients []gradcheck.Route
	var kinks []string
	var scale float64
	for _, r := range reactions {
		at, err := r.follow(ctx, payments, nil)
		if err != nil {
			return nil, err
		}
		outcome, err := r.describe(at)
		if err != nil {
			return nil, err
		}
		grad, jacobian := make([]float64, len(payments)), sparse.NewMatrix(l.Game.Stage)
		value, err := r.value(grad, at)
		if err := cmp.Or(err, r.field.Jacobian(jacobian, at.X)); err != nil {
			return nil, err
		}
		if scale, err = r.gradientScale(at); err != nil {
			return nil, err
		}
		add := func(routes *[]gradcheck.Route, values ...float64) {
			*routes = append(*routes, gradcheck.Route{Name: string(r.route), Values: values})
		}
		add(&actions, at.X...)
		add(&jacobians, slices.Concat(jacobian.Own, jacobian.Cross)...)
		add(&values, value-r.chargeL1(grad, payments))
		add(&gradients, grad...)
		kinks = append(kinks, outcome.Kinks...)
	}
	table := new(gradcheck.Table)
	if len(reactions) > 1 {
		table.Add("equilibrium", "", gradcheck.Compare(actions, nil))
		table.Add("pseudo-gradient's Jacobian", "", gradcheck.Compare(jacobians, nil))
		table.Add("value", "", gradcheck.Compare(values, nil))
	}
	slices.Sort(kinks)
	kinks = slices.Compact(kinks)

	settings := r.checkSettings(payments, request)
	// Where constraints hold all agents still, the gradient is nothing but the rounding of its terms.
	const rounding = 1e-13
	settings.Absolute = rounding * scale
	settings.Progress, settings.Tolerance = request.Begin("gradient"), max(routeTolerance, request.Tolerance)
	table.Add("gradient", "", r.judge(gradients, payments, kinks, settings))
	if request.Claimed != nil && ctx.Err() == nil {
		settings.Progress, settings.Tolerance = request.Begin("claimed"), request.Tolerance
		trusted := gradients[0].Values
		if len(kinks) > 0 {
			trusted = nil // the claim may be the other side's
		}
		report := gradcheck.CheckVector(r.objective, request.Claimed, trusted, payments, settings)
		report.AllowRounding(request.Rounding)
		if len(kinks) == 0 {
			r.explain(report, payments, request, settings)
		}
		table.Add("claimed", "", atKinks(report, kinks))
	}
	if request.AsPrinted {
		table.Skipped = append(table.Skipped, gradcheck.Skip{Name: "as printed", Reason: "the paper has no leader; check the game without it"})
	}
	if err := ctx.Err(); err != nil {
		table.Stop(err)
	}
	return table, ctx.Err()
}

func (r *reaction) checkSettings(payments []float64, request *gradcheck.Request) *gradcheck.Settings {
	const stepsOfPlay = 20 // evaluations of the game for each of J, about
	s := &gradcheck.Settings{
		Shape: r.Shape(), Seed: request.Seed, Context: r.ctx, Budget: max(100, r.Game.differenceBudget()/stepsOfPlay),
		Lower: make([]float64, len(payments)), Upper: make([]float64, len(payments)),
	}
	for k, p := range r.payments {
		// J is defined beyond the bounds, which serve only to keep differences on one side of the kink in |p|.
		s.Lower[k], s.Upper[k] = math.Inf(-1), math.Inf(1)
		switch {
		case r.Cost.L1 > 0 && p.Min >= 0 && payments[k] >= 0:
			s.Lower[k] = 0
		case r.Cost.L1 > 0 && p.Max <= 0 && payments[k] <= 0:
			s.Upper[k] = 0
		}
	}
	return s
}

// judge compares the routes' gradients. At a kink they may take different sides, so each is judged alone.
func (r *reaction) judge(gradients []gradcheck.Route, payments []float64, kinks []string, settings *gradcheck.Settings) *gradcheck.Report {
	if len(kinks) == 0 {
		report := gradcheck.CompareGradients(r.objective, gradients, payments, settings)
		if independent := len(gradients) > 1 && r.Objective == nil; independent {
			report.Corroborate(gradcheck.Compare(gradients, &gradcheck.Settings{Absolute: settings.Absolute}))
		}
		if report.Reason == gradcheck.Kink && r.Cost.L1 > 0 && slices.Contains(payments, 0) {
			report.AddNote("The cost L1 has a kink wherever a payment is zero.")
		}
		return report
	}
	var report *gradcheck.Report
	var names []string
	for _, route := range gradients {
		if report = gradcheck.CompareGradients(r.objective, []gradcheck.Route{route}, payments, settings); report.Verdict == gradcheck.Fail {
			return atKinks(report, kinks)
		}
		names = append(names, route.Name)
	}
	report.Routes = append(names, string(Finite))
	return atKinks(report, kinks)
}

// atKinks notes the constraints that are only just active, if any, and withholds a pass.
func atKinks(report *gradcheck.Report, kinks []string) *gradcheck.Report {
	const named = 3
	if len(kinks) == 0 {
		return report
	}
	if report.Verdict == gradcheck.Pass {
		report.Verdict, report.Reason = gradcheck.Inconclusive, gradcheck.Kink
	}
	list := strings.Join(kinks[:min(named, len(kinks))], "; ")
	if len(kinks) > named {
		list += fmt.Sprintf("; and %d more", len(kinks)-named)
	}
	report.AddNote("The equilibrium has a kink here, since a constraint is only just active: %s.", list)
	return report
}
