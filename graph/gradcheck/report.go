package gradcheck

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
)

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

func (v Verdict) String() string { return string(v) }

// A Reason says why a check is inconclusive. It is empty for the other verdicts.
type Reason string

// The reasons.
const (
	Kink         Reason = "kink"
	Noise        Reason = "rounding noise"
	NotConverged Reason = "inner solve not converged"
	NonFinite    Reason = "non-finite"
	Sampling     Reason = "sampling noise"
	FewDigits    Reason = "too few digits" // see Report.AllowRounding
	Stopped      Reason = "stopped"        // by the context or a callback's error; see Report.Err
	BadInput     Reason = "bad input"      // see Report.Err
)

var advice = map[Reason]string{
	Kink:         "the slopes on the two sides differ, and the claim does not contradict them; check at a nearby point",
	Noise:        "the function's values are too coarse to confirm the claim; remove large constants or tighten inner tolerances",
	NotConverged: "an inner solve missed its tolerance; allow it more iterations",
	NonFinite:    "the function or its slope is not finite, or it has no room to move, around this point; check further inside its domain",
	FewDigits:    "the claim is right as far as it is written, which is too short to confirm it; give three significant digits or more",
	Sampling:     "the draws neither show a bias nor rule one out; take more, or larger, samples",
}

// A Report is the result of a check.
type Report struct {
	Verdict   Verdict
	Reason    Reason
	Diagnosis Diagnosis // set on failure, and on a pass that allowed for rounding
	Err       error     // what kept the check from running or finishing

	// Explanation, unless nil, holds the faulty steps of a derivation that reproduce a failed claim.
	Explanation *Explanation

	// Worst is the largest error relative to its entry, among those that exceed the reference's
	// own error, or else relative to the largest entry. Between routes it is always the latter.
	Worst float64
	// Entries holds the entries that were judged, in order: all, unless the problem is large.
	Entries []Entry
	// Taylor is the Taylor test, which only checks of a gradient run.
	Taylor Taylor

	Routes []string // the routes compared
	Odd    []string // those found wrong; empty if there is no telling

	Evaluations int    // calls of the function
	Directions  int    // random directions that stood in for entries
	Note        string // what was sampled or assumed, if anything

	layout    layout
	tolerance float64 // that was asked for a claim, or zero for the default
}

// An Entry is one number of a claim beside its reference.
type Entry struct {
	Index              int // row-major
	Claimed, Reference float64
	Error              float64 // bounds the error of Reference; at a kink it reaches both slopes
	Verdict            Verdict
	Reason             Reason
}

// gap returns the distance from the claim to the reference, which is infinite if either is NaN.
func (e Entry) gap() float64 {
	if e.Claimed == e.Reference {
		return 0
	}
	if gap := math.Abs(e.Claimed - e.Reference); !math.IsNaN(gap) {
		return gap
	}
	return math.Inf(1)
}

func (e Entry) size() float64 { return maxNorm([]float64{e.Claimed, e.Reference}) }

// Summary explains the verdict in a sentence. It is empty for a plain pass.
func (r *Report) Summary() string {
	switch {
	case r.Verdict == Inconclusive && r.Err != nil:
		return fmt.Sprintf("%s: %v", r.Reason, r.Err)
	case r.Verdict == Inconclusive:
		return fmt.Sprintf("%s: %s", r.Reason, advice[r.Reason])
	}
	return r.Diagnosis.Text
}

// String gives the verdict, its explanation and the worst few entries that did not pass.
func (r *Report) String() string {
	var b strings.Builder
	b.WriteString(string(r.Verdict))
	if summary := r.Summary(); summary != "" {
		b.WriteString(": " + summary)
	}
	if len(r.Entries)+r.Directions > 0 {
		fmt.Fprintf(&b, "\nworst relative error %.2g", r.Worst)
	}
	if r.Taylor.Order > 0 {
		fmt.Fprintf(&b, ", Taylor remainder of order %.1f", r.Taylor.Order)
	}
	if r.Note != "" {
		b.WriteString("\n" + r.Note)
	}
	r.writeEntries(&b)
	r.Explanation.write(&b, r.layout, r.Diagnosis.Text)
	return b.String()
}

func (r *Report) writeEntries(b *strings.Builder) {
	const shown = 5
	entries := slices.DeleteFunc(slices.Clone(r.Entries), func(e Entry) bool { return e.Verdict != r.Verdict })
	if r.Verdict == Pass || len(entries) == 0 {
		return
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(b.gap(), a.gap()) })
	w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "\nentry\tclaimed\treference")
	for _, e := range entries[:min(shown, len(entries))] {
		fmt.Fprintf(w, "\n%s\t%.8g\t%.8g ± %.0e", r.layout.name(e.Index), e.Claimed, e.Reference, e.Error)
	}
	_ = w.Flush() // a strings.Builder takes every write
	if len(entries) > shown {
		fmt.Fprintf(b, "\nand %d more", len(entries)-shown)
	}
}

// include lowers the report's verdict to that of one of its parts.
func (r *Report) include(v Verdict, reason Reason) {
	// Any other reason for doubt says more than a kink, at which the claim may well be valid.
	moreDoubtful := v == Inconclusive && (r.Verdict == Pass || r.Reason == Kink)
	if v == Fail || moreDoubtful {
		r.Verdict, r.Reason = v, reason
	}
}

// AddNote appends a remark to the report's note.
func (r *Report) AddNote(format string, args ...any) { r.note(format, args...) }

func (r *Report) note(format string, args ...any) {
	if r.Note != "" {
		r.Note += "; "
	}
	r.Note += fmt.Sprintf(format, args...)
}

// newReport returns the report on the given entries.
func newReport(entries []Entry, l layout) *Report {
	r := &Report{Verdict: Pass, Entries: entries, Taylor: Taylor{Order: math.NaN()}, layout: l}
	var largest float64
	for _, e := range entries {
		r.include(e.Verdict, e.Reason)
		largest = max(largest, e.size(), maxNorm([]float64{e.Error}))
	}
	for _, e := range entries {
		switch gap := e.gap(); {
		case gap == 0 || e.Verdict == Inconclusive:
		case gap > e.Error:
			r.Worst = max(r.Worst, gap/e.size())
		default:
			r.Worst = max(r.Worst, gap/largest)
		}
	}
	return r
}

// aborted returns the report of a check that err kept from reaching a verdict.
func aborted(reason Reason, err error) *Report {
	if unconverged(err) {
		reason = NotConverged
	}
	r := newReport(nil, layout{})
	r.Verdict, r.Reason, r.Err = Inconclusive, reason, err
	return r
}

func unconverged(err error) bool {
	var solve interface{ Residual() float64 }
	return errors.As(err, &solve)
}
