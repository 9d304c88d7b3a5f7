package gradcheck

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph/gradcheck/internal/slope"
)

// A Diagnosis is the simplest mistake that accounts for the entries judged.
type Diagnosis struct {
	Kind Kind
	Text string
}

// A Kind is a class of mistake.
type Kind string

// The kinds of mistake.
const (
	FlippedSign Kind = "sign"
	Factor      Kind = "factor"
	Offset      Kind = "offset"
	Transposed  Kind = "transposed"
	Permuted    Kind = "permuted"
	OneEntry    Kind = "entry"
	OneRow      Kind = "row"
	OneColumn   Kind = "column"
	OneBlock    Kind = "block"
	WrongTerm   Kind = "term" // missing, doubled, flipped or scaled
	NotANumber  Kind = "non-finite"
	Rounded     Kind = "rounding"
	Unexplained Kind = "unexplained"
)

// The kinds of mistake at one step of a derivation. Finding them takes the objective's graph; see package
// ops/diagnose. It also gives [Transposed], for a matrix in a backward product or an adjoint solve.
const (
	HeldConstant Kind = "held-constant" // a value, or one use of it, is treated as a constant
	NotImplicit  Kind = "not-implicit"  // a fixed point or an inner solve is differentiated as one step
	Horizon      Kind = "horizon"       // a recursion is one step off, or lacks its first or last step
	Overwritten  Kind = "overwritten"   // contributions that meet at one entry are not added up
	LocalRule    Kind = "local-rule"    // an op's own derivative is left out, negated, scaled or reduced to its diagonal
)

// evidence is what a diagnosis is drawn from.
type evidence struct {
	entries []Entry   // those with a usable reference
	wrong   []Entry   // those that failed
	claimed []float64 // all of the claim
	layout  layout
	factors []namedFactor
	terms   map[string]map[int]slope.Estimate // gradients, in some of the entries

	relative, absolute float64 // the error allowed in the claim when it is fitted to a mistake
}

// tightFit is the relative error of a claim that is computed in float64 and has just one mistake.
const tightFit = 1e-10

// diagnose explains entries, of which at least one has failed. It tries models of the mistake, the
// most specific first, and returns the first that fits every entry within its error.
func diagnose(entries []Entry, claimed []float64, s *Settings, terms map[string]map[int]slope.Estimate) Diagnosis {
	if err := reserve(len(entries), bytesPerDiagnosis); err != nil {
		return Diagnosis{Unexplained, "no diagnosis was made: " + err.Error()} // the verdict stands
	}
	ev := evidence{claimed: claimed, layout: s.layout(), factors: namedFactors(s.Constants, len(claimed)), terms: terms}
	for _, e := range entries {
		if e.Verdict == Fail {
			ev.wrong = append(ev.wrong, e)
		}
		if finite(e.gap() + e.Error) {
			ev.entries = append(ev.entries, e)
		}
	}
	if d, ok := ev.notANumber(); ok {
		return d
	}
	if format, ok := roundedTo(ev.entries, claimed); ok {
		return Diagnosis{Rounded, "the error looks like mere rounding to " + format + ": give the claim with more digits"}
	}
	// A tight fit comes first: it sees a pattern even in entries that are within the tolerance.
	if d, ok := ev.fitPattern(tightFit, 0); ok {
		return d
	}
	if d, ok := ev.fitPattern(s.Tolerance, s.Absolute+printingError(claimed)); ok {
		return d
	}
	// A claim with few digits is off in every entry, which would hide the pattern of its mistake.
	if significant, decimals := digits(claimed); minPrinted <= significant && significant <= maxPrinted {
		if d, ok := ev.fitPattern(s.Tolerance+5*math.Pow10(-significant), s.Absolute+math.Pow10(-decimals)/2); ok {
			return d
		}
		rounded := func(e Entry) bool { return ev.matches(e.Claimed, e) }
		if wrong := slices.DeleteFunc(slices.Clone(ev.wrong), rounded); len(wrong) > 0 {
			ev.wrong = wrong
		}
	}
	if d, ok := ev.confined(); ok {
		return d
	}
	return Diagnosis{Unexplained, fmt.Sprintf("%d of %d entries are wrong, in no simple pattern: "+
		"look for a missing term or a missing link of the chain rule", len(ev.wrong), len(entries))}
}

// fitPattern tries each mistake that would affect the claim as a whole, allowing it the given errors.
func (ev *evidence) fitPattern(relative, absolute float64) (Diagnosis, bool) {
	ev.relative, ev.absolute = relative, absolute
	for _, explain := range []func() (Diagnosis, bool){
		ev.knownFactor, ev.knownTerm, ev.rearranged, ev.anyFactor, ev.offset, ev.anyTerm, ev.shuffled,
	} {
		if d, ok := explain(); ok {
			return d, true
		}
	}
	return Diagnosis{}, false
}

func (ev *evidence) allowed(claimed float64) float64 {
	return ev.relative*math.Abs(claimed) + ev.absolute
}

// matches reports whether claimed could be the reference of e.
func (ev *evidence) matches(claimed float64, e Entry) bool {
	return math.Abs(claimed-e.Reference) <= ev.allowed(claimed)+e.Error
}

func (ev *evidence) notANumber() (Diagnosis, bool) {
	for _, e := range ev.wrong {
		if !finite(e.Claimed) || !finite(e.Reference) {
			return Diagnosis{NotANumber, fmt.Sprintf("entry %s is %g where it should be %.6g: "+
				"look for 0/0, 0·∞ or an overflow", ev.layout.name(e.Index), e.Claimed, e.Reference)}, true
		}
	}
	return Diagnosis{}, false
}

// ratio fits claimed = α·reference.
func (ev *evidence) ratio(entries []Entry) proportion {
	p := newProportion(1)
	for _, e := range entries {
		p.add(e.Claimed, ev.allowed(e.Claimed), e.Reference, e.Error)
	}
	return p
}

// shift fits claimed = reference + α.
func (ev *evidence) shift(entries []Entry) proportion {
	p := newProportion(0)
	for _, e := range entries {
		p.add(e.Claimed-e.Reference, ev.allowed(e.Claimed)+e.Error, 1, 0)
	}
	return p
}

func (ev *evidence) knownFactor() (Diagnosis, bool) {
	p := ev.ratio(ev.entries)
	if p.admits(-1) {
		return Diagnosis{FlippedSign, "the claim has the wrong sign: look for a lost minus, or ascent taken for descent"}, true
	}
	text, recognised := describeFactor(p, ev.factors)
	return Diagnosis{Factor, "the claim " + text}, recognised && !p.admits(0)
}

// anyFactor needs two entries that agree on the factor, unless there is only one to be had.
func (ev *evidence) anyFactor() (Diagnosis, bool) {
	p := ev.ratio(ev.entries)
	text, _ := describeFactor(p, ev.factors)
	_, isTerm := ev.anyTerm()
	corroborated := p.informative > 1
	onlyExplanation := len(ev.claimed) == 1 && !isTerm
	claimIsZero := p.admits(0)
	return Diagnosis{Factor, "the claim " + text}, p.holds() && (corroborated || onlyExplanation || claimIsZero)
}

func (ev *evidence) offset() (Diagnosis, bool) {
	p := ev.shift(ev.entries)
	text := fmt.Sprintf("every entry has the same offset, %+.6g: look for a linear term or a normalisation left out", p.value)
	return Diagnosis{Offset, text}, p.holds() && (p.informative > 1 || len(ev.claimed) == 1)
}

// termFits yields, for each named term, the fit of claimed = reference + α·∇term.
func (ev *evidence) termFits(yield func(string, proportion) bool) {
	for _, name := range slices.Sorted(maps.Keys(ev.terms)) {
		p := newProportion(0)
		for _, e := range ev.entries {
			if g, ok := ev.terms[name][e.Index]; ok && finite(g.Error) {
				p.add(e.Claimed-e.Reference, ev.allowed(e.Claimed)+e.Error, g.Value, g.Error)
			}
		}
		if p.holds() && !yield(name, p) {
			return
		}
	}
}

func (ev *evidence) knownTerm() (Diagnosis, bool) {
	for name, p := range ev.termFits {
		switch {
		case p.admits(-1):
			return Diagnosis{WrongTerm, fmt.Sprintf("the term %q is missing", name)}, true
		case p.admits(1):
			return Diagnosis{WrongTerm, fmt.Sprintf("the term %q is counted twice", name)}, true
		case p.admits(-2):
			return Diagnosis{WrongTerm, fmt.Sprintf("the term %q has the wrong sign", name)}, true
		}
	}
	return Diagnosis{}, false
}

func (ev *evidence) anyTerm() (Diagnosis, bool) {
	for name, p := range ev.termFits {
		p.low, p.high, p.value = p.low+1, p.high+1, p.value+1
		if text, recognised := describeFactor(p, ev.factors); recognised || p.informative > 1 {
			return Diagnosis{WrongTerm, fmt.Sprintf("the term %q %s", name, text)}, true
		}
	}
	return Diagnosis{}, false
}

func (ev *evidence) rearranged() (Diagnosis, bool) {
	for _, r := range ev.layout.rearrangements(len(ev.claimed)) {
		if !slices.ContainsFunc(ev.entries, func(e Entry) bool { return !ev.matches(ev.claimed[r.place(e.Index)], e) }) {
			return Diagnosis{r.kind, r.text}, true
		}
	}
	return Diagnosis{}, false
}

// shuffled looks for the right values in any other order.
func (ev *evidence) shuffled() (Diagnosis, bool) {
	misplaced := slices.DeleteFunc(slices.Clone(ev.entries), func(e Entry) bool { return ev.matches(e.Claimed, e) })
	slices.SortFunc(misplaced, func(a, b Entry) int { return cmp.Compare(a.Reference, b.Reference) })
	byClaim := slices.SortedFunc(slices.Values(misplaced), func(a, b Entry) int { return cmp.Compare(a.Claimed, b.Claimed) })
	if len(misplaced) < 2 || !slices.EqualFunc(byClaim, misplaced, func(c, e Entry) bool { return ev.matches(c.Claimed, e) }) {
		return Diagnosis{}, false
	}
	return Diagnosis{Permuted, fmt.Sprintf("the values are right, but %d are out of place: entry %s belongs at %s",
		len(misplaced), ev.layout.name(byClaim[0].Index), ev.layout.name(misplaced[0].Index))}, true
}

// confined finds the smallest region that holds every wrong entry, and what is wrong within it.
func (ev *evidence) confined() (d Diagnosis, found bool) {
	smallest := len(ev.entries)
	for _, r := range ev.layout.regions(ev.wrong[0].Index) {
		outside := func(e Entry) bool { return !r.contains(e.Index) }
		inside := slices.DeleteFunc(slices.Clone(ev.entries), outside)
		if len(inside) >= smallest || slices.ContainsFunc(ev.wrong, outside) {
			continue
		}
		smallest, found = len(inside), true
		d = Diagnosis{r.kind, "only " + r.name + " is wrong"}
		if p := ev.ratio(inside); p.holds() {
			text, _ := describeFactor(p, ev.factors)
			d.Text += ", and it " + text
		} else if p := ev.shift(inside); p.holds() {
			d.Text += fmt.Sprintf(", and it is off by %+.6g", p.value)
		}
	}
	return d, found
}
