package check

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// The stages, in order. Those before entropyStage are tables.
const (
	valueStage = iota
	policyStage
	likelihoodStage
	posteriorStage
	entropyStage
	totalStage
	stageCount
)

var stageLabels = [stageCount]gradcheck.Stage{
	{Name: "Q*", Equation: "4, 15"},
	{Name: "policy", Equation: "5"},
	{Name: "P(y|i)", Equation: "11, 12"},
	{Name: "posterior", Equation: "10"},
	{Name: "entropy", Equation: "2, 9"},
	{Name: "total", Equation: "8"},
}

// judge compares the traces stage by stage. A mistake belongs to the first stage that fails.
func (t *tracer) judge(traces []*trace) (stages []gradcheck.Stage, err error) {
	referee, err := t.differences()
	if err != nil {
		return nil, err
	}
	t.tolerance, t.floor = t.rounding(floats.Norm(traces[0].values[valueStage], math.Inf(1)))
	t.tolerance = max(t.tolerance, t.request.Tolerance)
	firstFailure := ""
	for k, stage := range stageLabels {
		if k == entropyStage && t.Samples > 0 {
			stage.Equation = "13, 14"
		}
		t.begin(stage.Name)
		stage.Report = t.compare(k, traces, referee(k))
		if err := t.ctx.Err(); err != nil {
			return stages, err
		}
		if stage.Report, err = t.withDerivation(k, traces[0], stage.Report); err != nil {
			return stages, err
		}
		t.describe(k, stage.Report)
		if stage.Report.Verdict == gradcheck.Fail {
			if firstFailure != "" {
				stage.Report.AddNote("this may follow from the mistake in %s", firstFailure)
			}
			firstFailure = cmp.Or(firstFailure, stage.Name)
		}
		stages = append(stages, stage)
	}
	return stages, nil
}

// compare judges one stage: its values, then its slopes with f as referee, then its whole gradients.
func (t *tracer) compare(stage int, traces []*trace, f gradcheck.Func) *gradcheck.Report {
	var values, slopes, gradients []gradcheck.Route
	for _, tr := range traces {
		if name := string(tr.by); tr.values[stage] != nil {
			values = append(values, gradcheck.Route{Name: name, Values: tr.values[stage]})
			slopes = append(slopes, gradcheck.Route{Name: name, Values: tr.slopes[stage]})
			if tr.gradients[stage] != nil {
				gradients = append(gradients, gradcheck.Route{Name: name, Values: tr.gradients[stage]})
			}
		}
	}
	worst := 0.0
	agree := func(routes []gradcheck.Route, shape []int, what string) (failed *gradcheck.Report) {
		if len(routes) < 2 {
			return nil
		}
		r := gradcheck.Compare(routes, t.settings(shape))
		if r.Verdict != gradcheck.Pass {
			r.AddNote("the %s differ", what)
			return r
		}
		worst = max(worst, t.worstAboveFloor(r, routes))
		return nil
	}
	if failed := agree(values, t.stageShape(stage), "values"); failed != nil {
		return failed
	}
	if t.directions != nil {
		if failed := agree(gradients, t.shape(), "derivatives"); failed != nil {
			return failed
		}
	}
	if t.heavy() {
		if failed := agree(slopes, nil, "derivatives"); failed != nil {
			return failed
		}
	}
	r := t.refereed(stage, slopes, f)
	if r.Verdict == gradcheck.Pass {
		r.Worst = max(t.worstAboveFloor(r, slopes), worst)
	}
	return r
}

// worstAboveFloor returns the error of routes that agree, measured against no less than the size at
// which the floor takes over from the tolerance: a zero has no relative error.
func (t *tracer) worstAboveFloor(r *gradcheck.Report, routes []gradcheck.Route) float64 {
	return r.Worst * min(1, floats.Norm(routes[0].Values, math.Inf(1))*t.tolerance/t.floor)
}

// refereed compares the routes' slopes with finite differences of f.
func (t *tracer) refereed(stage int, slopes []gradcheck.Route, f gradcheck.Func) *gradcheck.Report {
	s := t.settings(nil)
	if t.directions == nil {
		s.Shape = t.shape()
	}
	if t.heavy() {
		s.Tolerance = max(s.Tolerance, quickTolerance)
	}
	if stage == totalStage {
		s.Terms = t.terms(t.frozenWeights())
		for name, term := range s.Terms {
			s.Terms[name] = t.restrict(term)
		}
	}
	r := gradcheck.CompareIndependent(f, slopes, t.origin(), s)
	if r.Verdict == gradcheck.Fail {
		r.AddNote("the values agree, but the derivatives differ")
	}
	return r
}

func (t *tracer) stageShape(stage int) []int {
	switch stage {
	case valueStage, policyStage:
		if t.Horizon > 0 {
			return []int{t.Types, t.Horizon, t.States, t.Actions}
		}
		return []int{t.Types, t.States, t.Actions}
	case likelihoodStage, posteriorStage:
		return []int{t.Types, len(t.sample.logDrawn)}
	}
	return nil
}

// describe notes what was left out of a stage, where that first matters.
func (t *tracer) describe(stage int, r *gradcheck.Report) {
	drawn := len(t.sample.logDrawn)
	switch {
	case stage == valueStage && t.directions != nil:
		r.AddNote("at every stage, analytic and finite take seeded directions (%d) in place of %d payments", len(t.directions), len(t.x))
	case stage == policyStage && t.tolerance > routeTolerance:
		r.AddNote("rounding in Q*/τ allows the routes to differ by %.0e from here on", t.tolerance)
	case stage == likelihoodStage || stage == posteriorStage:
		r.AddNote("on %d drawn sequences", drawn)
	case stage >= entropyStage && drawn < t.Samples:
		r.AddNote("on %d drawn sequences in place of %d", drawn, t.Samples)
	}
	if stage == valueStage && t.Horizon > 0 {
		r.AddNote("by backward induction, at each of %d steps", t.Horizon)
	}
	if stage == valueStage && t.heavy() {
		r.AddNote("to save time, finite is held to %g", quickTolerance)
	}
	for _, reason := range t.omitted[stage] {
		r.AddNote("%s", reason)
	}
}
