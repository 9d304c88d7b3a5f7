package kernel

import (
	"math"
	"math/big"
	"testing"
)

// eachVectorSet is eachSet without the portable form, which is package math's.
func eachVectorSet(t *testing.T, test func(*testing.T)) {
	eachSet(t, func(t *testing.T) {
		if active == portable {
			t.Skip()
		}
		test(t)
	})
}

// exactSinCos doubles the angle from x/2⁶⁰, where a few terms of Taylor's series are exact.
func exactSinCos(x float64) (sin, cos float64) {
	times := func(a, b *big.Float) *big.Float { return new(big.Float).Mul(a, b) }
	small := new(big.Float).SetMantExp(exact(x).SetPrec(400), -60)
	s, c := exact(1).SetPrec(400), exact(1).SetPrec(400)
	for n := 12.0; n > 0; n -= 2 {
		s.Sub(exact(1), s.Quo(times(s, times(small, small)), exact(n*(n+1))))
		c.Sub(exact(1), c.Quo(times(c, times(small, small)), exact(n*(n-1))))
	}
	s.Mul(s, small)
	for range 60 {
		s, c = times(times(s, c), exact(2)), new(big.Float).Sub(times(c, c), times(s, s))
	}
	sin, _ = s.Float64()
	cos, _ = c.Float64()
	return sin, cos
}

func TestVectorSinusoidsAreAccurate(t *testing.T) {
	eachVectorSet(t, func(t *testing.T) {
		rng := seeded()
		for trial := range 2000 {
			x := math.Ldexp(2*rng.Float64()-1, rng.IntN(60)-20)
			if trial%2 == 0 { // next to a root, where the reduction cancels
				x = math.Round(x) * (math.Pi / 2) / 2
			}
			sin, cos := exactSinCos(x)
			if s, c := one(Sin, x, 0, 0), one(Cos, x, 0, 0); ulps(s, sin) > 2 || ulps(c, cos) > 2 {
				t.Fatalf("at %v got %v and %v, want %v and %v", x, s, c, sin, cos)
			}
		}
	})
}

func TestVectorPowIsAccurate(t *testing.T) {
	eachVectorSet(t, func(t *testing.T) {
		rng := seeded()
		for trial := range 2000 {
			a := math.Ldexp(1+rng.Float64(), []int{0, -1, rng.IntN(2090) - 1070}[trial%3])
			logOfResult := []float64{1, 30, 780}[rng.IntN(3)] * (2*rng.Float64() - 1)
			b := logOfResult / log(a)
			exponent := exactLog(exact(a))
			want, _ := exactExp(exponent.Mul(exponent, exact(b))).Float64()
			// The series of the logarithm is in working precision, and the exponential magnifies its error.
			if got := one(Pow, a, b, 0); ulps(got, want) > 2+uint64(math.Abs(logOfResult)/30) {
				t.Fatalf("%v to the power %v = %v, want %v", a, b, got, want)
			}
		}
	})
}
