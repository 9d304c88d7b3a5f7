package table

import (
	"math"
	"strconv"
)

// digits says how finely numbers are written. The zero value describes no numbers.
type digits struct {
	significant int  // the most in any number: 3 for 0.0120
	decimals    int  // the finest decimal place written: 4 for 0.0120, and −2 for 1.5e3
	fractional  bool // whether any has a decimal mark or an exponent
	found       bool
}

// digitsOf counts the digits of a decimal number.
func digitsOf(number string) (d digits) {
	for i := range len(number) {
		switch c := number[i]; {
		case '0' <= c && c <= '9':
			d.found = true
			if c != '0' || d.significant > 0 {
				d.significant++
			}
			if d.fractional {
				d.decimals++
			}
		case c == '.', c == ',':
			d.fractional = true
		case c == 'e', c == 'E':
			exponent, _ := strconv.Atoi(number[i+1:]) // The number has been parsed.
			d.decimals, d.fractional = d.decimals-exponent, true
			return d
		case c != '+' && c != '-': // NaN, True, or hexadecimal.
			return digits{}
		}
	}
	return d
}

// merge describes the numbers of d and e together.
func (d digits) merge(e digits) digits {
	switch {
	case !d.found:
		return e
	case !e.found:
		return d
	}
	return digits{max(d.significant, e.significant), max(d.decimals, e.decimals), d.fractional || e.fractional, true}
}

// rounding returns half a unit in the last place of each value, or nil if the values are exact.
//
// A writer keeps either so many significant digits or so many decimals, and may drop trailing
// zeros. The longest number bounds the first from below and the finest the second, so the
// coarser of those two places holds for either kind of writer.
func (d digits) rounding(values []float64) []float64 {
	const exactWholeDigits = 2 // "2" and "-10" were typed; "31416" may have been rounded.
	shortIntegers := !d.fractional && d.significant <= exactWholeDigits
	if d.significant == 0 || shortIntegers {
		return nil
	}
	halves := make([]float64, len(values))
	for i, v := range values {
		place := -d.decimals
		if v != 0 && !math.IsNaN(v) && !math.IsInf(v, 0) {
			place = max(place, leadingPlace(v)+1-d.significant)
		}
		halves[i] = math.Pow10(place) / 2
	}
	return halves
}

// leadingPlace returns ⌊log₁₀|v|⌋, which the logarithm alone can miss at a power of ten.
func leadingPlace(v float64) int {
	place := int(math.Round(math.Log10(math.Abs(v))))
	if math.Abs(v) < math.Pow10(place) {
		place--
	}
	return place
}
