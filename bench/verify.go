package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// Two results agree within a share of their largest entry. Samples leave no referee to appeal to,
// so there the gradients have a floor too, relative to the value.
const (
	tolerance            = 1e-6
	sampledFloor         = 1e-9
	differencesAllowance = 100 // multiplies both, for differences of a sample
	valueFloor           = 1e-12
	refereeBudget        = 100 // calls of the value
)

// verify compares the first calls of the routes that run, and says how it went.
func (r *race) verify(ctx context.Context) (verified bool, how string, err error) {
	running := r.running()
	switch {
	case ctx.Err() != nil || len(running) == 0:
		return false, "nothing was verified", ctx.Err()
	case r.Unverified:
		return false, "not verified, as asked", nil
	}
	r.Progress("verifying")
	var ownSamples []string
	running = slices.DeleteFunc(running, func(e *entrant) bool {
		if r.Sampled && e.Open != nil {
			ownSamples = append(ownSamples, e.Name)
		}
		return r.Sampled && e.Open != nil
	})
	if len(ownSamples) == 0 {
		return r.verifyAmong(ctx, running)
	}
	if len(running) > 0 {
		_, how, err = r.verifyAmong(ctx, running)
		how += "; "
	}
	return false, how + "not verified, for want of the same samples: " + strings.Join(ownSamples, ", "), err
}

// verifyAmong is verify for one or more routes that can be compared.
func (r *race) verifyAmong(ctx context.Context, running []*entrant) (verified bool, how string, err error) {
	running = r.addWitness(ctx, running)
	first := running[0]
	for _, e := range r.entrants {
		if !e.Differences && (e.value.first.NonFinite || e.both.first.NonFinite) {
			return false, "", fmt.Errorf("%w: %s is finite, but %s is not: %s", ErrDisagree, first.Name, e.Name, e.err.Error())
		}
	}
	if len(running) == 1 {
		return r.verifyAlone(ctx, first)
	}
	var names, remarks []string
	for _, e := range running[1:] {
		remark, err := r.compare(ctx, first, e)
		if err != nil {
			return false, "", err
		}
		if names = append(names, e.Name); remark != "" {
			remarks = append(remarks, "; "+remark)
		}
	}
	if !hasIndependentPair(running) {
		remarks = append(remarks, "; they share their engines, and no independent route ran")
	}
	return true, fmt.Sprintf("%s agrees with %s%s", first.Name, strings.Join(names, ", "), strings.Join(remarks, "")), nil
}

func sharesEngine(a, b Route) bool { return a.Engine != "" && a.Engine == b.Engine }

// hasIndependentPair reports whether some route is independent of the first.
func hasIndependentPair(running []*entrant) bool {
	return slices.ContainsFunc(running[1:], func(e *entrant) bool { return !sharesEngine(running[0].Route, e.Route) })
}

// addWitness appends the first witness that runs, if the running routes cannot verify each other.
func (r *race) addWitness(ctx context.Context, running []*entrant) []*entrant {
	if hasIndependentPair(running) {
		return running
	}
	var independent, related []Route
	for _, witness := range r.Witnesses {
		if !sharesEngine(running[0].Route, witness) {
			independent = append(independent, witness)
		} else if len(running) == 1 {
			related = append(related, witness)
		}
	}
	for _, witness := range append(independent, related...) {
		w := r.enter(ctx, witness)
		if w.drop(nil); w.err == nil { // its first calls are all that is needed
			return append(running, w)
		}
	}
	return running
}

// verifyAlone judges the only route that ran by differences of its own value.
func (r *race) verifyAlone(ctx context.Context, e *entrant) (verified bool, how string, err error) {
	if r.Sampled || e.Differences || !e.hasValue() {
		return false, "not verified: no second route ran", nil
	}
	const callsOfPatience = 3 // differences get the time of a few of the slowest calls allowed
	patience := callsOfPatience * max(r.Limit, defaultLimit)
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch report := r.referee(ctx, limited, e, e); {
	case report.Verdict == gradcheck.Pass:
		return true, e.Name + " agrees with differences of its value", nil
	case report.Verdict == gradcheck.Fail:
		return false, "", fmt.Errorf("%w: %s and differences of its value: %s", ErrDisagree, e.Name, report.Summary())
	case limited.Err() != nil && ctx.Err() == nil:
		return false, fmt.Sprintf("not verified: differences of its value reached no verdict in %v", patience), nil
	default:
		return false, "not verified: " + report.Summary(), nil
	}
}

// compare returns an error unless b agrees with a, and a remark if that took the referee.
func (r *race) compare(ctx context.Context, a, b *entrant) (remark string, err error) {
	values := func(e *entrant) []float64 { return []float64{e.value.first.Value, e.both.first.Value} }
	judge := func(u, v []float64, relative, absolute float64) *gradcheck.Report {
		return gradcheck.Compare([]gradcheck.Route{{Name: a.Name, Values: u}, {Name: b.Name, Values: v}},
			&gradcheck.Settings{Tolerance: relative, Absolute: absolute})
	}
	relative := max(tolerance, a.both.first.Precision, b.both.first.Precision)
	if a.hasValue() && b.hasValue() && judge(values(a), values(b), relative, valueFloor).Verdict != gradcheck.Pass {
		return "", fmt.Errorf("%w: without and with the gradient, the value is %v by %s and %v by %s",
			ErrDisagree, values(a), a.Name, values(b), b.Name)
	}
	differences, absolute := a.Differences || b.Differences, 0.0
	if r.Sampled {
		absolute = sampledFloor * max(1, math.Abs(a.both.first.Value))
		if differences {
			relative, absolute = differencesAllowance*relative, differencesAllowance*absolute
		}
	}
	report := judge(a.both.first.Gradient, b.both.first.Gradient, relative, absolute)
	if report.Verdict == gradcheck.Pass {
		return "", nil
	}
	// At an optimum a gradient is all rounding, and at a kink several are right.
	excused := func(e *entrant) bool {
		found := r.referee(ctx, ctx, a, e)
		validSubgradient := found.Reason == gradcheck.Kink
		differencesAreCoarse := differences && found.Verdict == gradcheck.Inconclusive
		return found.Verdict == gradcheck.Pass || validSubgradient || differencesAreCoarse
	}
	canAppeal := !r.Sampled && a.hasValue() && (differences || len(r.X) <= refereeEntries)
	if canAppeal && excused(a) && excused(b) {
		return fmt.Sprintf("with %s only within the error of differences", b.Name), nil
	}
	return "", cmp.Or(ctx.Err(), fmt.Errorf("%w: the gradients by %s and %s: %s", ErrDisagree, a.Name, b.Name, report.Summary()))
}

// refereeEntries is the most variables that the referee judges one by one. Random directions
// could miss a small entry, so they do not overrule a comparison of whole gradients.
const refereeEntries = 500

// referee judges the gradient of claimant by differences of the value of judge. It makes no more
// calls once limited has ended, but only the end of ctx stops a call, and with it the judge's process.
func (r *race) referee(ctx, limited context.Context, judge, claimant *entrant) *gradcheck.Report {
	calls := 0
	f := func(_, x []float64) (float64, error) {
		calls++
		r.Progress(fmt.Sprintf("verifying %s by differences, call %d", claimant.Name, calls))
		if judge.err != nil {
			return 0, context.Canceled
		}
		a, err := judge.worker.ask(ctx, request{Moves: movesBetween(r.X, x)}, r.Limit)
		if err != nil {
			judge.drop(err)
			return 0, context.Canceled
		}
		return a.Value, a.err() // which only marks the edge of the domain
	}
	settings := &gradcheck.Settings{Budget: refereeBudget, Context: limited}
	if len(r.running()) > 1 && len(r.X) <= refereeEntries {
		settings.Budget = 0 // the default, which covers every entry
	}
	claimed := claimant.both.first
	report := gradcheck.CheckVector(f, claimed.Gradient, nil, r.X, settings)
	if claimed.Precision > 0 {
		report.AllowRounding(slices.Repeat([]float64{claimed.Precision * floats.Norm(claimed.Gradient, math.Inf(1))}, len(r.X)))
	}
	return report
}
