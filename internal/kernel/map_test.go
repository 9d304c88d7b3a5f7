package kernel

import (
	"math"
	"math/big"
	"slices"
	"testing"
)

var special = []float64{
	0, math.Copysign(0, -1), 1, -1, 0.5, -0.3, 2, 1e-20, -1e-20, 5e-324, -5e-324, 1e-310, 0x1p-1022, 19.5, -40,
	709.7, 709.8, -708.5, -745.1, -745.2, -746.5, 1e17, -1e300, math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
}

// one applies code to single values.
func one(code Code, a, b, c float64) float64 {
	dst := []float64{0}
	Map(code, dst, []float64{a}, []float64{b}, []float64{c})
	return dst[0]
}

func TestMapAgreesWithPortable(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for code := range Where + 1 {
			var allowed uint64
			if Exp <= code && code <= Softplus {
				allowed = 3
			}
			want := []float64{0}
			for _, a := range special {
				for _, b := range special {
					mapGo(code, want, []float64{a}, []float64{b}, []float64{7})
					got := one(code, a, b, 7)
					if code == Pow && a > 0 && b != math.Trunc(b) && Finite([]float64{a, b}) {
						continue // math.Pow is itself inexact here; TestVectorPowIsAccurate has the reference
					}
					if ulps(got, want[0]) > allowed || math.IsInf(got, 0) != math.IsInf(want[0], 0) {
						t.Fatalf("code %d of (%v, %v) = %v, want %v", code, a, b, got, want[0])
					}
				}
			}
		}
	})
}

func TestMapByDefinition(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	eachSet(t, func(t *testing.T) {
		for _, c := range []struct {
			code       Code
			a, b, want float64
		}{
			{Sign, -3, 0, -1}, {Sign, 0, 0, 0}, {Sign, nan, 0, nan}, {Sub, 5, 3, 2}, {Div, 6, 3, 2},
			{Exp, 0, 0, 1}, {Exp, -inf, 0, 0}, {Exp, 710, 0, inf}, {Exp, -745.1, 0, 5e-324},
			{Log, 1, 0, 0}, {Log, 0, 0, -inf}, {Log, -1, 0, nan}, {Log, inf, 0, inf}, {Log1p, -1, 0, -inf},
			{Sigmoid, 0, 0, 0.5}, {Sigmoid, inf, 0, 1}, {Sigmoid, -inf, 0, 0}, {Softplus, 1e300, 0, 1e300},
			{Pow, 0x1p-1074, 0.5, 0x1p-537}, {Max, inf, nan, nan}, {Min, nan, -inf, nan}, {Max, 1, 2, 2}, {Min, 1, 2, 1},
			{Greater, 2, 1, 1}, {Greater, nan, 1, 0}, {Equal, nan, nan, 0}, {Equal, 2, 2, 1},
			{MulZero, 0, nan, 0}, {MulZero, inf, 0, nan}, {DivZero, 0, 0, 0}, {DivZero, 1, 0, inf},
			{Where, 0, nan, 7}, {Where, nan, 3, 3},
		} {
			if got := one(c.code, c.a, c.b, 7); ulps(got, c.want) != 0 {
				t.Errorf("code %d of (%v, %v) = %v, want %v", c.code, c.a, c.b, got, c.want)
			}
		}
	})
}

// Every length and every choice of broadcast operands, in place where possible.
func TestMapIgnoresPosition(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		rng := seeded()
		for code := range Where + 1 {
			for trial := range 26 << code.Arity() {
				n, broadcast := 1+trial%26, trial/26
				var x [3][]float64
				for i := range x {
					for range n + 8 {
						x[i] = append(x[i], choose(rng.IntN(3) == 0, special[rng.IntN(len(special))], rng.NormFloat64()))
					}
				}
				got, want := x[0], slices.Clone(x[0])
				for i := range x {
					if x[i] = x[i][:n]; broadcast>>i&1 == 1 {
						x[i] = []float64{x[i][0]}
					}
				}
				for i := range n {
					want[i] = one(code, x[0][i%len(x[0])], x[1][i%len(x[1])], x[2][i%len(x[2])])
				}
				clear(x[code.Arity():])
				Map(code, got[:n], x[0], x[1], x[2])
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return ulps(a, b) == 0 }) {
					t.Fatalf("code %d, length %d, broadcast %03b:\n got %v\nwant %v", code, n, broadcast, got, want)
				}
			}
		}
	})
}

func TestMapRefusesShortOperands(t *testing.T) {
	long, short := make([]float64, 9), make([]float64, 2)
	for _, x := range [][3][]float64{{short, long, long}, {long, nil, long}, {long, long, short}} {
		if panics(func() { Map(Where, long, x[0], x[1], x[2]) }) == nil {
			t.Errorf("lengths %d, %d, %d passed", len(x[0]), len(x[1]), len(x[2]))
		}
	}
}

func exact(x float64) *big.Float { return big.NewFloat(x).SetPrec(200) }

// exactExp squares Taylor's series at x/2²⁰ twenty times.
func exactExp(x *big.Float) *big.Float {
	small, y := new(big.Float).SetMantExp(x, -20), exact(1)
	for n := 14.0; n > 0; n-- {
		y.Mul(y, small).Quo(y, exact(n)).Add(y, exact(1))
	}
	for range 20 {
		y.Mul(y, y)
	}
	return y
}

// exactLog takes Newton's steps y ← y + x·e⁻ʸ − 1.
func exactLog(x *big.Float) *big.Float {
	mantissa := new(big.Float)
	exponent := x.MantExp(mantissa)
	m, _ := mantissa.Float64()
	y := exact(math.Log(m) + float64(exponent)*math.Ln2)
	for range 3 {
		step := exactExp(new(big.Float).Neg(y))
		y.Add(y, step.Mul(step, x).Sub(step, exact(1)))
	}
	return y
}

func TestTranscendentalsAreWithinThreeUlps(t *testing.T) {
	plus := func(x *big.Float, y float64) *big.Float { return new(big.Float).Add(x, exact(y)) }
	wide := [][2]float64{{-1e-9, 1e-9}, {-1, 1}, {-40, 40}}
	for _, c := range []struct {
		code   Code
		ranges [][2]float64
		f      func(x *big.Float) *big.Float
	}{
		{Exp, append(wide, [2]float64{-746, -700}, [2]float64{-700, 700}, [2]float64{709, 709.78}), exactExp},
		{Log, [][2]float64{{0, 1e-320}, {0, 5e-308}, {0, 3}, {0.999, 1.001}, {0, 1e308}}, exactLog},
		{Log1p, [][2]float64{{-1e-15, 1e-15}, {-1, 2}, {0, 1e17}}, func(x *big.Float) *big.Float { return exactLog(plus(x, 1)) }},
		{Softplus, wide, func(x *big.Float) *big.Float { return exactLog(plus(exactExp(x), 1)) }},
		{Sigmoid, append(wide, [2]float64{-746, -700}), func(x *big.Float) *big.Float {
			e := exactExp(x)
			return e.Quo(e, plus(e, 1))
		}},
		{Tanh, wide, func(x *big.Float) *big.Float {
			e := exactExp(x.Add(x, x))
			return e.Quo(plus(e, -1), plus(e, 1))
		}},
	} {
		var x, want []float64
		rng := seeded()
		for _, r := range c.ranges {
			for range 500 {
				a := r[0] + (r[1]-r[0])*rng.Float64()
				y, _ := c.f(exact(a)).Float64()
				x, want = append(x, a), append(want, y)
			}
		}
		eachSet(t, func(t *testing.T) {
			got := make([]float64, len(x))
			Map(c.code, got, x, nil, nil)
			for i := range x {
				if ulps(got[i], want[i]) > 3 {
					t.Fatalf("code %d of %v = %v, want %v", c.code, x[i], got[i], want[i])
				}
			}
		})
	}
}

func BenchmarkMap256(b *testing.B) {
	x, dst := slices.Repeat([]float64{0.3, 1.7}, 128), make([]float64, 256)
	for name, code := range map[string]Code{"Add": Add, "Div": Div, "Exp": Exp, "Log": Log, "Sigmoid": Sigmoid} {
		b.Run(name, func(b *testing.B) {
			eachSet(b, func(b *testing.B) {
				for b.Loop() {
					Map(code, dst, x, x, nil)
				}
			})
		})
	}
}
