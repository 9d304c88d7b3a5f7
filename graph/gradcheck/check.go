package gradcheck

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck/internal/slope"
)

var errNilFunction = errors.New("a function to check is nil")

// Check judges gradient, which stores the claimed gradient of f at x in grad, against finite
// differences. With d the difference's value and e its error bound, entry i agrees when
//
//	|grad[i] − d| ≤ Tolerance·|grad[i]| + Absolute + e
//
// and the check fails if any entry does not. It passes if all agree and each e is below 4e-5
// (or Tolerance, if larger) of the slopes that f shows around x. Otherwise it is inconclusive.
// A claim that was plainly printed to five or more decimals is also allowed half a unit in the last.
func Check(f Func, gradient func(grad, x []float64), x []float64, settings *Settings) *Report {
	if gradient == nil {
		return aborted(BadInput, errNilFunction)
	}
	s := settings.withDefaults(claimTolerance)
	if err := s.validatePoint(x); err != nil {
		return aborted(BadInput, err)
	}
	claimed := make([]float64, len(x))
	gradient(claimed, slices.Clone(x))
	return CheckVector(f, claimed, nil, x, settings)
}

// TB is the part of testing.TB that [Test] uses.
type TB interface {
	Helper()
	Errorf(format string, args ...any)
	Logf(format string, args ...any)
}

// Test runs [Check] and marks the test as failed unless the gradient passes.
// A gradient that is valid at a kink is only logged.
func Test(t TB, f Func, gradient func(grad, x []float64), x []float64, settings *Settings) {
	t.Helper()
	if r := Check(f, gradient, x, settings); r.Reason == Kink {
		t.Logf("gradient check: %v", r)
	} else if r.Verdict != Pass {
		t.Errorf("gradient check: %v", r)
	}
}

// CheckVector is [Check] for a gradient that is already computed.
//
// trusted is nil, or the gradient by another route, such as autodiff. It stands in for the
// differences wherever they are too costly or too noisy, so every entry gets a verdict.
// If the differences contradict it, it is set aside, and the report's note says so.
func CheckVector(f Func, claimed, trusted, x []float64, settings *Settings) *Report {
	s := settings.withDefaults(claimTolerance)
	r := checkVector(f, claimed, trusted, x, s)
	r.tolerance = s.Tolerance
	return r
}

func checkVector(f Func, claimed, trusted, x []float64, s Settings) *Report {
	j, failed := newGradientJudge(f, claimed, x, s)
	switch {
	case failed != nil:
		return failed
	case trusted == nil:
		j.tryAll()
		return j.gradientReport()
	case len(trusted) != len(x):
		return aborted(BadInput, fmt.Errorf("the trusted gradient has %d entries, but x has %d", len(trusted), len(x)))
	}
	return j.against(trusted)
}

func newGradientJudge(f Func, claimed, x []float64, s Settings) (*judge, *Report) {
	if f == nil {
		return nil, aborted(BadInput, errNilFunction)
	}
	if len(claimed) != len(x) {
		return nil, aborted(BadInput, fmt.Errorf("the claimed gradient has %d entries, but x has %d", len(claimed), len(x)))
	}
	if err := s.validate(len(x)); err != nil {
		return nil, aborted(BadInput, err)
	}
	p, failed := newProbe(valueOf(f), 1, x, s)
	if failed != nil {
		return nil, failed
	}
	return newJudge(p, claimed), nil
}

// gradientReport is report with the Taylor test.
func (j *judge) gradientReport() *Report {
	taylor := j.taylor()
	r := j.report()
	r.Taylor = taylor
	return r
}

// against checks the trusted gradient by differences, and the claim by both.
func (j *judge) against(trusted []float64) *Report {
	if err := reserve(len(j.x), bytesPerTrial+bytesPerEntry); err != nil {
		return aborted(Stopped, err)
	}
	referee := newJudge(j.probe, trusted)
	referee.tryAll()
	j.change = referee.change
	refuted := false
	for i, t := range referee.trials {
		refuted = refuted || referee.fails(t)
		t.claimed, t.allowed = j.claimed[i], j.allowed(i)
		j.trials[i] = t
	}
	if refuted || slices.ContainsFunc(trusted, func(v float64) bool { return !finite(v) }) {
		j.tryAll()
		r := j.gradientReport()
		r.note("the trusted gradient is itself wrong or not finite, and was set aside")
		return r
	}
	kinked := slices.ContainsFunc(referee.directions, func(t trial) bool { return t.Kink })
	j.tryDisputed(trusted)
	j.adopt(trusted, kinked)
	r := j.gradientReport()
	if r.Directions = len(referee.directions); r.Directions > 0 {
		r.note("every entry was compared with the trusted gradient, which was itself checked in %d random directions", r.Directions)
	}
	return r
}

// tryDisputed measures the entries in which the claim is furthest from trusted.
func (j *judge) tryDisputed(trusted []float64) {
	excess := func(i int) float64 {
		return Entry{Claimed: j.claimed[i], Reference: trusted[i]}.gap() / j.allowed(i)
	}
	disputed := slices.DeleteFunc(j.rng.Perm(len(j.x)), func(i int) bool { return !(excess(i) > 1) })
	slices.SortFunc(disputed, func(a, b int) int { return cmp.Compare(excess(b), excess(a)) })
	for _, i := range disputed[:min(len(disputed), maxBisected)] {
		j.tryEntry(j.axis(i), 0)
	}
}

// adopt puts trusted in place of each difference that is missing, or agrees but is less accurate.
// If f has kinks that were not traced to entries, a claim may differ from trusted and be valid.
func (j *judge) adopt(trusted []float64, kinked bool) {
	// A small entry of trusted may be what larger terms leave over,
	// so its error is taken to be at least that of an entry this many times below the largest.
	const smallEntry = 10

	largest := maxNorm(trusted)
	for i, v := range trusted {
		t, measured := j.trials[i]
		scale := max(largest, j.change[0]/slope.FirstStep(j.x[i]))
		err := routeTolerance * max(math.Abs(v), scale/smallEntry)
		if measured && t.prevailsOver(v, err) {
			continue
		}
		t = trial{claimed: j.claimed[i], allowed: j.allowed(i)}
		t.Estimate = slope.Estimate{Value: v, Error: err, Secant: scale, RefutableBelow: math.Inf(1)}
		t.Kink = kinked && !measured && !t.agrees()
		t.ambiguous = t.Kink
		j.trials[i] = t
	}
}

// prevailsOver reports whether the finite difference of t should be kept as the reference,
// in preference to a trusted value with the given error.
func (t trial) prevailsOver(trusted, err float64) bool {
	noDerivative := t.Kink || t.unbounded
	moreAccurate := t.Error <= err
	contradictsTrusted := math.Abs(t.Value-trusted) > t.Error+err
	// Either formula may have lost these digits, and the differences cannot say which.
	gap := math.Abs(t.claimed - trusted)
	withinCancellation := t.allowed+err < gap && gap <= cancellation
	return noDerivative || moreAccurate || t.refuted() || contradictsTrusted || withinCancellation
}

// Finite stores in grad the gradient of f at x by extrapolated differences, and returns f(x).
// Unless errs is nil, it receives a bound on each entry's error; at a kink, grad lies midway
// between the two slopes and the bound reaches both. An entry whose bounds leave no room to move is
// NaN, with an error. Of the settings, only the bounds, Seed, Context and Progress matter.
func Finite(grad, errs []float64, f Func, x []float64, settings *Settings) (float64, error) {
	if errs == nil {
		errs = make([]float64, len(x))
	}
	if len(grad) != len(x) || len(errs) != len(x) {
		return math.NaN(), fmt.Errorf("grad and errs have %d and %d entries, but x has %d", len(grad), len(errs), len(x))
	}
	j, failed := newGradientJudge(f, grad, x, settings.withDefaults(routeTolerance))
	if failed != nil {
		return math.NaN(), failed.Err
	}
	for i := range x {
		e := j.allowForQuantisation(j.axis(i).estimator(0).Measure(routeTolerance/referenceMargin), 0)
		if j.stopped != nil {
			return j.y[0], j.stopped
		}
		grad[i], errs[i] = e.Value, e.Error
	}
	if i := slices.IndexFunc(grad, math.IsNaN); i >= 0 {
		cause := cmp.Or(j.unconverged, errors.New("the function has no finite value on either side, within the bounds"))
		return j.y[0], fmt.Errorf("no finite difference in entry %d: %w", i, cause)
	}
	return j.y[0], nil
}
