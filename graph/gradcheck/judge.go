package gradcheck

import (
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck/internal/slope"
)

const (
	// resolution is the relative error that a reference may have and still confirm a claim.
	// With the default tolerance, it leaves no room for a mistake of 1e-4.
	resolution = 4e-5

	// cancellation is what rounding leaves of terms of order one that cancel, as in 1 − tanh² x.
	cancellation = 1e-15

	// maxAppeals is the number of failures confirmed at every step size before the rest are believed.
	maxAppeals = 2
)

// A judge weighs a claimed Jacobian, of which a gradient is the one-row case, against differences.
type judge struct {
	*probe
	claimed  []float64 // row-major
	rounding float64   // the error that printing the claim to fixed decimals may have added

	trials     map[int]trial // by entry
	directions []trial
	change     []float64 // for each output, the most that one step was seen to change it
	confirmed  int       // failures that survived an appeal
}

// A trial is one claimed slope and the evidence on it.
type trial struct {
	slope.Estimate
	output      int
	claimed     float64
	slack       float64 // the error allowed in the claim
	firstStep   float64
	ambiguous   bool // steps of different sizes gave different slopes
	unconverged bool
	steep       bool // at the domain's edge the slope never settled, so it may be infinite
}

func newJudge(p *probe, claimed []float64) *judge {
	return &judge{
		probe: p, claimed: claimed, rounding: printingError(claimed),
		trials: map[int]trial{}, change: make([]float64, len(p.y)),
	}
}

// goal is the relative accuracy asked of the differences.
func (j *judge) goal() float64 { return min(j.Tolerance, claimTolerance) / 10 }

// slack returns the error allowed in entry i of the claim.
func (j *judge) slack(i int) float64 {
	return j.Tolerance*maxNorm(j.claimed[i:i+1]) + j.Absolute + j.rounding
}

func (t trial) agrees() bool { return math.Abs(t.claimed-t.Value) <= t.slack+t.Error }

// refuted reports whether the evidence rules the claim out.
func (t trial) refuted() bool {
	if !finite(t.claimed) {
		return finite(t.Error) && t.Smooth() && !t.Kink
	}
	return finite(t.Error) && !t.agrees() && !t.ambiguous && math.Abs(t.claimed) < t.RefutableBelow
}

// try measures the slope of one output along l. It also returns the estimator, for an appeal.
func (j *judge) try(l *line, output int, claimed, slack float64) (trial, *slope.Estimator) {
	j.unconverged = nil
	estimator := l.estimator(output)
	t := trial{
		Estimate: estimator.Measure(j.goal()),
		output:   output, claimed: claimed, slack: slack, firstStep: slope.FirstStep(l.origin),
	}
	t.unconverged = j.unconverged != nil
	t.steep = finite(t.RefutableBelow) && l.atEdge()
	if !t.Kink && t.Smooth() {
		j.change[output] = max(j.change[output], t.Secant*t.Step)
	}
	return t, estimator
}

// tryEntry judges the derivative of one output along l, an axis.
func (j *judge) tryEntry(l *line, output int) {
	j.settle(output*len(j.x)+l.entries[0], l, output)
}

// settle judges entry i of the claim, which is the slope of one output along l.
func (j *judge) settle(i int, l *line, output int) {
	t, estimator := j.try(l, output, j.claimed[i], j.slack(i))
	if t.refuted() {
		t.Estimate = j.allowForQuantisation(t.Estimate, output)
	}
	if t.refuted() && j.confirmed < maxAppeals {
		if t = j.appeal(t, estimator); t.refuted() && len(l.entries) == 1 && j.tied(l.entries[0], t) {
			t.Kink, t.ambiguous = true, true
		}
		if j.fails(t) {
			j.confirmed++
		}
	}
	j.trials[i] = t
}

// appeal gives a refuted claim the benefit of every step size.
func (j *judge) appeal(t trial, estimator *slope.Estimator) trial {
	second := t
	second.Estimate = j.allowForQuantisation(estimator.Refine(j.goal()), t.output)
	if second.refuted() {
		return t
	}
	second.ambiguous = t.NoiseFree && t.Secant > 0 && math.Abs(t.Value-second.Value) > t.Error+second.Error
	return second
}

// tied reports whether entry i takes part in a kink that moving it alone does not fully show,
// such as the median of equal numbers. There, slopes along two directions do not add up.
func (j *judge) tied(i int, t trial) bool {
	gap := math.Abs(t.claimed - t.Value)
	if len(j.x) == 1 || !finite(gap) || t.Kink && gap > 4*t.Error {
		return false
	}
	forward := func(d direction) slope.Estimate {
		l := j.along(d)
		l.oneSided = true
		return l.estimator(t.output).Measure(j.goal())
	}
	all := j.anywhere().direction
	k := slices.Index(all.entries, i)
	reach := 4 * math.Abs(all.weights[k])
	all.weights[k] = 0
	others := forward(all)
	for _, weight := range []float64{reach, -reach} {
		all.weights[k] = weight
		together, alone := forward(all), forward(direction{[]int{i}, []float64{weight}})
		if math.Abs(together.Value-others.Value-alone.Value) > 4*(together.Error+others.Error+alone.Error)+gap*reach/1e3 {
			return true
		}
	}
	return false
}

// fails reports whether t is refuted by more than the roundoff that a formula leaves in a zero.
func (j *judge) fails(t trial) bool {
	roundoff := math.Abs(t.Value) <= t.Error && math.Abs(t.claimed)*t.firstStep <= 1e-15*j.change[t.output]
	return t.refuted() && !roundoff
}

// sharp reports whether agreement with t would confirm a claim: its error is small beside its own
// slope or beside the effect of the other entries, or the function is plainly constant.
func (j *judge) sharp(t trial) bool {
	fine := max(resolution, j.Tolerance)
	constant := t.Constant && math.Abs(t.claimed)*t.Step <= 1e-4*t.Noise+t.Secant*t.Step
	return t.Error <= max(fine*t.Secant, j.Absolute) || t.Error*t.firstStep <= fine*j.change[t.output] || constant
}

func (j *judge) verdict(t trial) (Verdict, Reason) {
	switch {
	case j.fails(t):
		return Fail, ""
	case t.Kink:
		return Inconclusive, Kink
	case finite(t.Error) && (t.agrees() || t.refuted()) && !t.ambiguous && j.sharp(t):
		return Pass, ""
	case t.unconverged:
		return Inconclusive, NotConverged
	case !finite(t.Error) || !finite(t.claimed) || t.steep:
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
	const sample = 16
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
