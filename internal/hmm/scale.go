package hmm

import "math"

// A belief is rescaled when its total leaves this range.
const (
	smallTotal = 0x1p-64
	largeTotal = 0x1p64
)

func inRange(total float64) bool { return total >= smallTotal && total <= largeTotal }

// rescaling returns the exact factor 2⁻ᵉ that brings total near 1. It is 1 for zero, NaN and ±Inf.
func rescaling(total float64) (factor float64, e int) {
	const maxExponent = 1000 // keeps the factor itself a normal number
	_, e = math.Frexp(total)
	e = max(-maxExponent, min(e, maxExponent))
	return math.Float64frombits(uint64(1023-e) << 52), e
}

// weight returns the cotangent of a likelihood, given that of its logarithm.
// Where the likelihood is zero, Batch.Backward has the last word.
func weight(cotangent, likelihood float64) float64 {
	if cotangent == 0 || likelihood == 0 {
		return 0
	}
	return cotangent / likelihood
}
