// Package special computes the special functions of one number that package math lacks.
package special

import "math"

const logSqrt2Pi = 0.91893853320467274178

// lowerTail is where the formulas in Φ give way to a continued fraction. Above it they lose under two
// digits, and below it the fraction needs under 140 terms.
const lowerTail = -2

// Ndtr returns Φ(x), the standard normal distribution function.
func Ndtr(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

// LogNdtr returns log Φ(x), even where Φ(x) underflows or rounds to 1.
func LogNdtr(x float64) float64 {
	switch {
	case x > 0:
		return math.Log1p(-Ndtr(-x))
	case x < lowerTail:
		return -x/2*x - logSqrt2Pi - math.Log(InverseMills(x))
	}
	return math.Log(Ndtr(x))
}

// InverseMills returns φ(x)/Φ(x), the derivative of LogNdtr.
func InverseMills(x float64) float64 {
	if x < lowerTail {
		return MomentRatio(1, x) - x
	}
	return math.Exp(-x/2*x-logSqrt2Pi) / Ndtr(x)
}

// MomentRatio returns rₖ = E[Uᵏ]/E[Uᵏ⁻¹] for k ≥ 1, where U is normal about x with variance 1 and is
// truncated to U > 0. Integration by parts gives r₁ = x + φ(x)/Φ(x) and rₖ₊₁ = x + k/rₖ. In the lower
// tail those sums cancel, and the recurrence is run downwards as Laplace's continued fraction.
func MomentRatio(k int, x float64) (r float64) {
	if x < lowerTail {
		terms := 14 + int(500/(x*x)) // enough for float64
		for j := k + terms; j >= k; j-- {
			r = float64(j) / (r - x)
		}
		return r
	}
	r = x + InverseMills(x)
	for j := 1; j < k; j++ {
		r = x + float64(j)/r
	}
	return r
}

// bernoulli holds B₂, B₄, …, B₁₆.
var bernoulli = [...]float64{1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6, -3617.0 / 510}

// Polygamma returns ψₙ(x), the derivative of order n + 1 of log |Γ(x)|. It is NaN at the negative integers.
func Polygamma(n int, x float64) float64 {
	sign := float64(2*(n%2) - 1) // (−1)ⁿ⁺¹
	switch {
	case x < 0 && x == math.Floor(x):
		return math.NaN()
	case x < 0: // the reflection formula, ψ(1 − x) − ψ(x) = π cot πx, differentiated n times
		return -sign*Polygamma(n, 1-x) - math.Pow(math.Pi, float64(n+1))*cotDerivative(n, math.Pi*(x-math.Round(x)))
	}
	// ψₙ(x) = ψₙ(x + 1) + (−1)ⁿ⁺¹·n!/xⁿ⁺¹ leads up to where the asymptotic series is exact in float64.
	order, sum := float64(n), 0.0
	for ; x < 10+2*order; x++ {
		sum += math.Pow(x, -order-1)
	}
	// The series, over (−1)ⁿ⁺¹·n!, is 1/(n·xⁿ) + 1/(2xⁿ⁺¹) + Σ B₂ₖ·(2k + n − 1)!/((2k)!·n!·x²ᵏ⁺ⁿ).
	power := math.Pow(x, -order)
	sum += power / (2 * x)
	term := power / (x * x) * (order + 1) / 2
	for i, b := range bernoulli {
		sum += b * term
		twoK := float64(2*i + 2)
		term *= (twoK + order) * (twoK + order + 1) / ((twoK + 1) * (twoK + 2) * x * x)
	}
	if n == 0 {
		return math.Log(x) - sum
	}
	return sign * math.Gamma(order+1) * (sum + power/order)
}

// cotDerivative returns the n-th derivative of cot at t. Each is a polynomial in c = cot t, since c′ = −(1 + c²).
func cotDerivative(n int, t float64) (value float64) {
	coefficients := []float64{0, 1}
	for range n {
		next := make([]float64, len(coefficients)+1)
		for k := 1; k < len(coefficients); k++ {
			next[k-1] -= float64(k) * coefficients[k]
			next[k+1] -= float64(k) * coefficients[k]
		}
		coefficients = next
	}
	c := 1 / math.Tan(t)
	for k := len(coefficients) - 1; k > 0; k-- {
		value = (value + coefficients[k]) * c
	}
	return value + coefficients[0]
}
