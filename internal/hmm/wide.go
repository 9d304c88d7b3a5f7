package hmm

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// wide is the number m·2^(512·e), whose range has no practical bound.
// Unless m is zero or not finite, 2⁻²⁵⁶ ≤ |m| < 2²⁵⁶.
type wide struct {
	m float64
	e int
}

func widen(x float64) wide { return wide{m: x}.normal() }

// wideExp returns eˣ. It rounds as the graph's Exp does, so that their quotient is exactly 1.
func wideExp(x float64) wide {
	e := math.Round(x / (512 * math.Ln2))
	m := []float64{x - e*512*math.Ln2}
	kernel.Map(kernel.Exp, m, m, nil, nil)
	return wide{m[0], int(e)}.normal()
}

func (a wide) normal() wide {
	for math.Abs(a.m) < 0x1p-256 && a.m != 0 {
		a = wide{a.m * 0x1p512, a.e - 1}
	}
	for math.Abs(a.m) >= 0x1p256 && !math.IsInf(a.m, 0) {
		a = wide{a.m * 0x1p-512, a.e + 1}
	}
	return a
}

func (a wide) times(b wide) wide { return wide{a.m * b.m, a.e + b.e}.normal() }

func (a wide) over(b wide) wide { return wide{a.m / b.m, a.e - b.e}.normal() }

func (a wide) plus(b wide) wide {
	if a.m == 0 || b.m != 0 && a.e < b.e {
		a, b = b, a
	}
	switch a.e - b.e {
	case 0:
		a.m += b.m
	case 1:
		a.m += b.m * 0x1p-512
	}
	return a.normal()
}

func (a wide) float() float64 { return math.Ldexp(a.m, 512*max(-4, min(a.e, 4))) }

func (a wide) log() float64 { return math.Log(a.m) + float64(a.e)*512*math.Ln2 }
