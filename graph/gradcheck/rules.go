package gradcheck

import (
	"math"
	"slices"
)

// This file holds the rules by which the check of a whole problem may revise a verdict, given
// evidence that one comparison alone lacks. Report.AllowRounding is another.

// saturationError is four units in the last place of 1. A term that small is lost when it is added
// to a number near 1, as it is inside a saturated softmax or sigmoid.
const saturationError = 0x1p-50

// AllowSaturation makes a failure inconclusive if every wrong entry is off by less than the rounding
// of a number near 1, and reports whether it did. Use it for a function that may saturate: its value
// has lost such terms, so its differences cannot judge them.
func (r *Report) AllowSaturation() bool {
	measurablyWrong := func(e Entry) bool {
		return e.Verdict == Fail && !(math.Abs(e.Claimed-e.Reference) <= saturationError)
	}
	if r.Verdict != Fail || slices.ContainsFunc(r.Entries, measurablyWrong) {
		return false
	}
	r.Verdict, r.Reason, r.Diagnosis, r.Odd = Inconclusive, Noise, Diagnosis{}, nil
	return true
}

// Corroborate passes a gradient that finite differences were too noisy to confirm, if an independent
// derivation agrees with it, and reports whether it did. agreement is the report on those two.
func (r *Report) Corroborate(agreement *Report) bool {
	if r.Reason != Noise || agreement.Verdict != Pass {
		return false
	}
	r.Verdict, r.Reason = Pass, ""
	return true
}

// CompareIndependent is [CompareGradients] for routes that share no derivative code, to the gradient
// of a function that is known to be smooth. Where the differences are too noisy to judge, or take a
// sharp bend for a kink, routes that agree with each other pass.
func CompareIndependent(f Func, routes []Route, x []float64, settings *Settings) *Report {
	r := CompareGradients(f, routes, x, settings)
	differencesCannotTell := r.Reason == Noise || r.Reason == Kink
	if len(routes) < 2 || !differencesCannotTell {
		return r
	}
	among := Compare(routes, settings)
	if among.Verdict != Pass {
		return r
	}
	among.AddNote("finite differences neither confirm nor contradict the routes here (%s)", r.Reason)
	return among
}

// AllowSmallGradient passes a report of [CheckBias] that is inconclusive only because the gradient
// is too near zero for a wrong factor to show, while every single entry has passed.
func (r *Report) AllowSmallGradient() {
	doubted := slices.ContainsFunc(r.Entries, func(e Entry) bool { return e.Verdict != Pass })
	if r.Reason == Sampling && !doubted {
		r.Verdict, r.Reason = Pass, ""
		r.AddNote("no entry shows a bias, but the gradient is too small beside its sampling error to bound one in scale")
	}
}
