package incentive

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// CheckSettings tune [Problem.Check]. A nil pointer means the defaults.
type CheckSettings struct {
	// Seed fixes the sequences and the directions that are drawn.
	Seed uint64

	// Claimed is a gradient of J to be judged first, with one entry for each payment. If it fails,
	// nothing else is checked. The reference is the exact gradient wherever the exact sum is feasible.
	// A problem that samples fails only a claim that sampling error cannot account for.
	Claimed []float64
	// Rounding, unless nil, is the most that writing each entry of Claimed as text may have changed it.
	Rounding []float64

	// AsPrinted checks the formulas as the paper prints them, in place of the stages.
	AsPrinted bool
}

// A Stage is the verdict on one step from the payments to J.
type Stage struct {
	Name     string
	Equation string // its numbers in the paper
	Report   *gradcheck.Report
}

// Check compares the routes at x, in values and in derivatives, at each stage: Q*, policy, P(y|i),
// posterior, entropy and total. A mistake belongs to the first stage that fails. A problem that samples
// also has its estimator tested for bias, if the exact sum is feasible.
//
// Where the whole would be slow, Check takes fewer sequences, directions or routes, and the report's
// note says so. If it is interrupted, it returns the stages that it finished along with the error.
func (p *Problem) Check(ctx context.Context, x []float64, settings *CheckSettings) ([]Stage, error) {
	s := cmp.Or(settings, &CheckSettings{})
	c, err := newChecker(ctx, p, x, s.Seed)
	if err != nil {
		return nil, err
	}
	var stages []Stage
	if s.Claimed != nil {
		report, err := c.claim(s.Claimed, s.Rounding)
		if err != nil {
			return nil, err
		}
		if stages = []Stage{{"claimed", "8", report}}; report.Verdict == gradcheck.Fail {
			return stages, nil
		}
	}
	parts := []func() ([]Stage, error){c.stages, c.bias}
	if s.AsPrinted {
		parts = []func() ([]Stage, error){c.asPrinted}
	}
	for _, part := range parts {
		more, err := part()
		if stages = append(stages, more...); err != nil {
			return stages, err
		}
	}
	return stages, ctx.Err()
}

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

var stageLabels = [stageCount]Stage{
	{Name: "Q*", Equation: "4, 15"},
	{Name: "policy", Equation: "5"},
	{Name: "P(y|i)", Equation: "11, 12"},
	{Name: "posterior", Equation: "10"},
	{Name: "entropy", Equation: "2, 9"},
	{Name: "total", Equation: "8"},
}

// stages traces every route, and compares the traces.
func (c *checker) stages() ([]Stage, error) {
	t, err := c.newTracer()
	if err != nil {
		return nil, err
	}
	traces, err := t.traceAll()
	if err != nil {
		return nil, err
	}
	return t.judge(traces)
}

func (t *tracer) judge(traces []*trace) (stages []Stage, err error) {
	referee, err := t.differences()
	if err != nil {
		return nil, err
	}
	t.tolerance, t.floor = t.rounding(floats.Norm(traces[0].values[valueStage], math.Inf(1)))
	firstFailure := ""
	for k, stage := range stageLabels {
		if k == entropyStage && t.Samples > 0 {
			stage.Equation = "13, 14"
		}
		stage.Report = t.compare(k, traces, referee(k))
		if err := t.ctx.Err(); err != nil {
			return stages, err
		}
		t.describe(k, stage.Report)
		if stage.Report.Verdict == gradcheck.Fail {
			if firstFailure != "" {
				addNote(stage.Report, "this may follow from the mistake in %s", firstFailure)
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
		if name := string(tr.route); tr.values[stage] != nil {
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
			addNote(r, "the %s differ", what)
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

// refereed compares slopes with differences. Where those cannot tell, routes that agree decide.
func (t *tracer) refereed(stage int, slopes []gradcheck.Route, f gradcheck.Func) *gradcheck.Report {
	s := t.settings(nil)
	if t.directions == nil {
		s.Shape = t.shape()
	}
	if t.heavy() {
		s.Tolerance = max(s.Tolerance, quickTolerance)
	}
	if stage == totalStage {
		s.Terms = t.response.terms(t.frozenWeights())
		for name, term := range s.Terms {
			s.Terms[name] = t.restrict(term)
		}
	}
	r := gradcheck.CompareGradients(f, slopes, t.origin(), s)
	switch {
	case r.Verdict == gradcheck.Fail:
		addNote(r, "the values agree, but the derivatives differ")
	case len(slopes) > 1 && (r.Reason == gradcheck.Noise || r.Reason == gradcheck.Kink):
		if among := gradcheck.Compare(slopes, s); among.Verdict == gradcheck.Pass {
			addNote(among, "finite differences neither confirm nor contradict the routes here (%s)", r.Reason)
			return among
		}
	}
	return r
}

func (t *tracer) stageShape(stage int) []int {
	switch stage {
	case valueStage, policyStage:
		return []int{t.types, t.states, t.actions}
	case likelihoodStage, posteriorStage:
		return []int{t.types, len(t.sample.logDrawn)}
	}
	return nil
}

// describe notes what was left out of a stage, where that first matters.
func (t *tracer) describe(stage int, r *gradcheck.Report) {
	drawn := len(t.sample.logDrawn)
	switch {
	case stage == valueStage && t.directions != nil:
		addNote(r, "at every stage, analytic and finite take seeded directions (%d) in place of %d payments", len(t.directions), len(t.x))
	case stage == policyStage && t.tolerance > routeTolerance:
		addNote(r, "rounding in Q*/τ allows the routes to differ by %.0e from here on", t.tolerance)
	case stage == likelihoodStage || stage == posteriorStage:
		addNote(r, "on %d drawn sequences", drawn)
	case stage >= entropyStage && drawn < t.Samples:
		addNote(r, "on %d drawn sequences in place of %d", drawn, t.Samples)
	}
	if stage == valueStage && t.heavy() {
		addNote(r, "to save time, finite is held to %g", quickTolerance)
	}
	for _, reason := range t.omitted[stage] {
		addNote(r, "%s", reason)
	}
}

func addNote(r *gradcheck.Report, format string, args ...any) {
	if r.Note != "" {
		r.Note += "; "
	}
	r.Note += fmt.Sprintf(format, args...)
}

// shape returns (states, actions) if the payments are those of all actions in some states, or else nil.
func (m *model) shape() []int {
	if m.actions == 1 || len(m.Payments) <= m.actions || len(m.Payments)%m.actions != 0 {
		return nil
	}
	for k, payment := range m.Payments {
		if payment.Action != k%m.actions || payment.State != m.Payments[k-k%m.actions].State {
			return nil
		}
	}
	return []int{len(m.Payments) / m.actions, m.actions}
}

// constants names the numbers by which a derivation may be off.
func (m *model) constants() map[string]float64 {
	named := map[string]float64{"τ": m.Temperature, "K": float64(m.Samples)}
	if m.PolicyTemperature != m.Temperature {
		named["τ′"] = m.PolicyTemperature
	}
	byType := func(shared, own string, values []float64) {
		if slices.Min(values) == slices.Max(values) {
			named[shared] = values[0]
			return
		}
		for i, f := range m.Followers {
			named[fmt.Sprintf(own, f.Name)] = values[i]
		}
	}
	byType("γ", "γ(%s)", m.discounts())
	byType("P(i)", "P(%s)", m.priors)
	for name, value := range named {
		if value == 0 || value == 1 {
			delete(named, name)
		}
	}
	return named
}

func (m *model) discounts() []float64 {
	discounts := make([]float64, m.types)
	for i, f := range m.Followers {
		discounts[i] = f.Discount
	}
	return discounts
}
