package gradcheck

import (
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck/internal/slope"
)

// The claim is the derivative under test, and the reference is the finite difference that package
// slope estimates for it, with an error bound. A trial compares the two for one entry or direction:
//
//   - The claim is refuted if it is further from the reference than the two errors allow.
//   - A refuted claim is checked again with many more step sizes, and for a kink that involves
//     several entries. It fails only if it is still refuted.
//   - A claim that agrees passes only if the reference is accurate enough to have shown a mistake.
//   - Anything else is inconclusive, with the reason.

const (
	// resolution is the relative error that a reference may have and still confirm a claim.
	// Twice this, plus the default tolerance, leaves no room for a mistake of 1e-4.
	resolution = 4e-5

	// cancellation is what rounding leaves of terms of order one that cancel, as in 1 − tanh² x.
	cancellation = 1e-15

	// maxRechecks is the number of failures that are confirmed at every step size before the rest
	// are believed. A recheck costs hundreds of evaluations, and one failure decides the verdict.
	maxRechecks = 2

	// referenceMargin is how many times more accurate than the tolerance the differences aim to be,
	// so that their error adds little to what a claim is allowed.
	referenceMargin = 10
)

// A judge compares a claimed Jacobian, of which a gradient is the one-row case, with differences.
type judge struct {
	*probe
	claimed  []float64 // row-major
	rounding float64   // the error that printing the claim to fixed decimals may have added

	trials     map[int]trial // by entry
	directions []trial
	change     []float64 // for each output, the most that one step was seen to change it
	confirmed  int       // the number of failures that a recheck has confirmed
}

// A trial is one claimed slope and the evidence on it.
type trial struct {
	slope.Estimate
	output      int     // the row of the Jacobian
	claimed     float64 // the slope under test
	allowed     float64 // the error allowed in the claim
	firstStep   float64 // a typical move of the variable, which turns a slope into a change in f
	ambiguous   bool    // different steps or directions gave different slopes
	unconverged bool    // an inner solve failed at one of the steps
	unbounded   bool    // at the domain's edge the slope never converged, so it may be infinite
}

func newJudge(p *probe, claimed []float64) *judge {
	return &judge{
		probe: p, claimed: claimed, rounding: printingError(claimed),
		trials: map[int]trial{}, change: make([]float64, len(p.y)),
	}
}

// goal is the relative accuracy asked of the differences.
func (j *judge) goal() float64 { return min(j.Tolerance, claimTolerance) / referenceMargin }

// allowed returns the error allowed in entry i of the claim.
func (j *judge) allowed(i int) float64 {
	return j.Tolerance*maxNorm(j.claimed[i:i+1]) + j.Absolute + j.rounding
}

func (t trial) agrees() bool { return math.Abs(t.claimed-t.Value) <= t.allowed+t.Error }

// refuted reports whether the evidence rules the claim out.
func (t trial) refuted() bool {
	switch {
	case !finite(t.Error):
		return false
	case !finite(t.claimed): // NaN or ∞ is wrong only where the function plainly has a slope
		return t.Smooth() && !t.Kink
	}
	return !t.agrees() && !t.ambiguous && math.Abs(t.claimed) < t.RefutableBelow
}

// try measures the slope of one output along l. It also returns the estimator, for a recheck.
func (j *judge) try(l *line, output int, claimed, allowed float64) (trial, *slope.Estimator) {
	j.unconverged = nil
	estimator := l.estimator(output)
	t := trial{
		Estimate: estimator.Measure(j.goal()),
		output:   output, claimed: claimed, allowed: allowed, firstStep: slope.FirstStep(l.origin),
	}
	t.unconverged = j.unconverged != nil
	t.unbounded = finite(t.RefutableBelow) && l.atEdge()
	if !t.Kink && t.Smooth() {
		j.change[output] = max(j.change[output], t.Secant*t.Step)
	}
	return t, estimator
}

// tryEntry judges the derivative of one output along l, an axis.
func (j *judge) tryEntry(l *line, output int) {
	j.judgeSlope(output*len(j.x)+l.entries[0], l, output)
}

// judgeSlope judges entry i of the claim, which is the slope of one output along l.
func (j *judge) judgeSlope(i int, l *line, output int) {
	t, estimator := j.try(l, output, j.claimed[i], j.allowed(i))
	if t.refuted() {
		t.Estimate = j.allowForQuantisation(t.Estimate, output)
	}
	if t.refuted() && j.confirmed < maxRechecks {
		t = j.recheck(t, estimator)
		if alongAxis := len(l.entries) == 1; t.refuted() && alongAxis && j.tied(l.entries[0], t) {
			t.Kink, t.ambiguous = true, true
		}
		if j.fails(t) {
			j.confirmed++
		}
	}
	j.trials[i] = t
}

// recheck measures the slope of a refuted claim again, with many more step sizes. If the first
// measurement looked free of noise and the second contradicts it, the function has two slopes at
// two scales, and neither can be trusted.
func (j *judge) recheck(t trial, estimator *slope.Estimator) trial {
	second := t
	second.Estimate = j.allowForQuantisation(estimator.Refine(j.goal()), t.output)
	if second.refuted() {
		return t
	}
	lookedReliable := t.NoiseFree && t.Secant > 0
	contradicted := math.Abs(t.Value-second.Value) > t.Error+second.Error
	second.ambiguous = lookedReliable && contradicted
	return second
}

// tied reports whether entry i takes part in a kink that moving it alone does not fully show,
// such as the median of equal numbers. Where f is differentiable, its directional derivatives add:
// D(u + v) = D(u) + D(v). The test takes u along entry i, in either sense, and v at random in the rest.
func (j *judge) tied(i int, t trial) bool {
	const (
		margin = 4 // a difference counts when it is this many times its error bound

		// A random weight varies threefold, so with this factor entry i outruns others of its size.
		lead = 4

		// A failure to add that is this many times smaller than the claim's error cannot excuse it.
		negligible = 1e3
	)
	gap := math.Abs(t.claimed - t.Value)
	farOutsideKink := t.Kink && gap > margin*t.Error
	if len(j.x) == 1 || !finite(gap) || farOutsideKink {
		return false
	}
	forward := func(d direction) slope.Estimate {
		l := j.along(d)
		l.oneSided = true
		return l.estimator(t.output).Measure(j.goal())
	}
	all := j.randomLine().direction
	k := slices.Index(all.entries, i)
	reach := lead * math.Abs(all.weights[k])
	all.weights[k] = 0
	others := forward(all)
	for _, weight := range []float64{reach, -reach} {
		all.weights[k] = weight
		together, alone := forward(all), forward(direction{[]int{i}, []float64{weight}})
		defect := math.Abs(together.Value - others.Value - alone.Value)
		if defect > margin*(together.Error+others.Error+alone.Error)+gap*reach/negligible {
			return true
		}
	}
	return false
}

// fails reports whether t is refuted by more than the roundoff that a formula leaves in a zero.
func (j *judge) fails(t trial) bool {
	couldBeZero := math.Abs(t.Value) <= t.Error
	claimIsRoundoff := math.Abs(t.claimed)*t.firstStep <= cancellation*j.change[t.output]
	if couldBeZero && claimIsRoundoff {
		return false
	}
	return t.refuted()
}

// conclusive reports whether the reference of t is accurate enough for agreement to confirm a claim.
func (j *judge) conclusive(t trial) bool {
	// Where the function is constant, a claim counts as zero if it predicts this fraction of the
	// noise. One that merely hides in the noise could be wrong by any factor.
	const belowNoise = 1e-4

	relative := max(resolution, j.Tolerance)
	smallBesideOwnSlope := t.Error <= max(relative*t.Secant, j.Absolute)
	smallBesideOtherEntries := t.Error*t.firstStep <= relative*j.change[t.output]
	bothConstant := t.Constant && math.Abs(t.claimed)*t.Step <= belowNoise*t.Noise+t.Secant*t.Step
	return smallBesideOwnSlope || smallBesideOtherEntries || bothConstant
}

func (j *judge) verdict(t trial) (Verdict, Reason) {
	// A claim that is refuted but does not fail is the roundoff in a zero, and counts as agreeing.
	agrees := finite(t.Error) && (t.agrees() || t.refuted())
	switch {
	case j.fails(t):
		return Fail, ""
	case t.Kink:
		return Inconclusive, Kink
	case agrees && !t.ambiguous && j.conclusive(t):
		return Pass, ""
	case t.unconverged:
		return Inconclusive, NotConverged
	case !finite(t.Error) || !finite(t.claimed) || t.unbounded:
		return Inconclusive, NonFinite
	}
	return Inconclusive, Noise
}

// report gives the verdict on all that was tried, and diagnoses a failure.
func (j *judge) report() *Report {
	if j.stopped != nil {
		return aborted(Stopped, j.stopped)
	}
	entries := make([]Entry, 0, len(j.trials))
	for _, i := range slices.Sorted(maps.Keys(j.trials)) {
		t := j.trials[i]
		verdict, reason := j.verdict(t)
		entries = append(entries, Entry{i, t.claimed, t.Value, t.Error, verdict, reason})
	}
	r := newReport(entries, j.layout())
	if len(entries)+len(j.directions) == 0 {
		return aborted(BadInput, errors.New("the bounds fix every entry, so there is nothing to check"))
	}
	j.includeDirections(r)
	switch r.Verdict {
	case Fail:
		r.Diagnosis = diagnose(entries, j.claimed, &j.Settings, j.termGradients(entries))
	case Pass:
		r.Diagnosis = noteRounding(entries, j.claimed)
	}
	r.Evaluations = j.evaluations
	return r
}

// termGradients differentiates each named term in a sample of the entries, the wrong ones first.
func (j *judge) termGradients(entries []Entry) map[string]map[int]slope.Estimate {
	const sample = 16 // of each sort: plenty to fit one factor, at a few hundred evaluations a term
	var wrong, others []int
	for _, k := range j.rng.Perm(len(entries)) {
		if e := entries[k]; e.Verdict == Fail {
			wrong = append(wrong, e.Index)
		} else {
			others = append(others, e.Index)
		}
	}
	chosen := append(wrong[:min(sample, len(wrong))], others[:min(sample, len(others))]...)
	gradients := map[string]map[int]slope.Estimate{}
	for name, term := range j.Terms {
		p, failed := newProbe(valueOf(term), 1, j.x, j.Settings)
		if failed != nil {
			continue // a term that cannot be evaluated explains nothing
		}
		gradients[name] = map[int]slope.Estimate{}
		for _, i := range chosen {
			gradients[name][i] = p.axis(i).estimator(0).Measure(j.goal())
		}
	}
	return gradients
}
