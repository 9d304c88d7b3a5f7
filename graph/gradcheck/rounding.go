package gradcheck

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// maxPrinted is the most digits that count as a sign of rounding.
const maxPrinted = 10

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
	if significant, decimals := digits(values); significant >= 4 && 5 <= decimals && decimals <= maxPrinted {
		return math.Pow10(-decimals) / 2
	}
	return 0
}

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
	case significant < 3:
		return "", false
	case single && significant > 7 && within(0, 1e-6*maxNorm(claimed)):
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
