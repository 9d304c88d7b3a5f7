package gradcheck

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Between these counts, a claim's significant digits are a sign of rounding. With fewer it may as
// well be exact, and with more its rounding is far below any tolerance.
const (
	minPrinted = 3
	maxPrinted = 10
)

// coarsestRounding is the most, relative to its largest entry, by which a claim may be rounded and
// still be confirmed. Three significant digits are always within it, and two never.
const coarsestRounding = 0.00501

// AllowRounding revises the report on a claim that was read from text, where entry i may have been
// rounded by up to rounding[i]. A failed entry that is within that of its reference no longer fails.
// If no other does, the claim passes, with a note of the mistake that would go unseen, or is
// inconclusive if it has under three significant digits. A nil rounding changes nothing.
func (r *Report) AllowRounding(rounding []float64) {
	if r.Verdict != Fail || len(rounding) == 0 {
		return
	}
	var largest, unseen float64
	for _, e := range r.Entries {
		if e.Index >= len(rounding) {
			return
		}
		largest, unseen = max(largest, math.Abs(e.Claimed)), max(unseen, rounding[e.Index])
	}
	r.Verdict = Pass
	for i := range r.Entries {
		e := &r.Entries[i]
		allowed := rounding[e.Index] + cmp.Or(r.tolerance, claimTolerance)*math.Abs(e.Claimed)
		beyondRounding := !finite(e.Claimed) || e.gap() > allowed+e.Error
		switch {
		case e.Verdict != Fail || beyondRounding: // the verdict stands
		case unseen > coarsestRounding*largest:
			e.Verdict, e.Reason = Inconclusive, FewDigits
		case e.Error > max(allowed, resolution*largest):
			e.Verdict, e.Reason = Inconclusive, Noise
		default:
			e.Verdict = Pass
		}
		if r.Verdict != Fail {
			r.include(e.Verdict, e.Reason)
		}
	}
	switch r.Verdict {
	case Pass:
		r.Odd, r.Diagnosis = nil, Diagnosis{Rounded, fmt.Sprintf(
			"the claim is right to the digits that it has, which could hide a mistake of up to %.1g", 2*unseen)}
	case Inconclusive:
		r.Odd, r.Diagnosis = nil, Diagnosis{}
	}
}

// digits returns the most significant digits, and the most decimal places,
// that any of the values needs in order to be written exactly. It stops counting past maxPrinted.
func digits(values []float64) (significant, decimals int) {
	for _, v := range values {
		if v == 0 || !finite(v) {
			continue
		}
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(v), 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it
		n := max(len(mantissa)-1, 1)
		significant, decimals = max(significant, n), max(decimals, n-1-power)
		if min(significant, decimals) > maxPrinted {
			break
		}
	}
	return significant, decimals
}

// printingError returns half a unit in the last place of values that were plainly printed to a
// fixed number of decimals, or else zero. Short numbers such as 2 or 1e-6 are taken as exact.
func printingError(values []float64) float64 {
	// Constants that people write seldom have this many digits, and printed results nearly always do.
	const minSignificant, minDecimals = 4, 5
	significant, decimals := digits(values)
	if significant >= minSignificant && minDecimals <= decimals && decimals <= maxPrinted {
		return math.Pow10(-decimals) / 2
	}
	return 0
}

const (
	// float32Digits is the decimal precision of float32. A value that is a float32 and needs
	// more digits than this is unlikely to be one by chance.
	float32Digits = 7

	// float32Error is the relative error of a short computation in float32: some sixteen roundings.
	float32Error = 1e-6
)

// roundedTo names the rounding of the claim that accounts for every entry's error, if one does.
func roundedTo(entries []Entry, claimed []float64) (string, bool) {
	// within reports whether each error is at most relative times its entry's decade, plus absolute.
	within := func(relative, absolute float64) bool {
		return !slices.ContainsFunc(entries, func(e Entry) bool {
			decade := math.Pow(10, math.Floor(math.Log10(e.size())))
			return e.gap() > e.Error+relative*decade+absolute
		})
	}
	significant, decimals := digits(claimed)
	single := !slices.ContainsFunc(claimed, func(v float64) bool { return float64(float32(v)) != v })
	switch {
	case significant < minPrinted:
		return "", false
	case single && significant > float32Digits && within(0, float32Error*maxNorm(claimed)):
		return "float32", true
	case significant <= maxPrinted && within(5*math.Pow10(-significant), 0):
		return fmt.Sprintf("%d significant digits", significant), true
	case decimals <= maxPrinted && within(0, math.Pow10(-decimals)/2):
		return fmt.Sprintf("%d decimals", decimals), true
	}
	return "", false
}

// noteRounding says so if a claim that passed differs measurably from the reference by rounding.
func noteRounding(entries []Entry, claimed []float64) Diagnosis {
	if slices.ContainsFunc(entries, func(e Entry) bool { return e.gap() > e.Error }) {
		if format, ok := roundedTo(entries, claimed); ok {
			return Diagnosis{Rounded, "the claim is right, and rounded to " + format}
		}
	}
	return Diagnosis{}
}

// ApparentRounding returns, for a claim whose entries all have few digits, the most that rounding may
// have changed each. It returns nil for a claim that shows no sign of rounding.
func ApparentRounding(claimed []float64) []float64 {
	significant, decimals := digits(claimed)
	if significant < minPrinted || significant > maxPrinted {
		return nil
	}
	rounding := make([]float64, len(claimed))
	for i, v := range claimed { // to so many decimals or so many significant digits, whichever loses more
		decade := math.Pow(10, math.Floor(math.Log10(math.Abs(v))))
		rounding[i] = max(math.Pow10(-decimals)/2, 5*math.Pow10(-significant)*decade)
	}
	return rounding
}
