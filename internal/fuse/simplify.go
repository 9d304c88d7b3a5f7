package fuse

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// knownNumbers holds the operands of an elementwise function that are constants.
type knownNumbers struct {
	value [3]float64
	known [3]bool
}

func (k knownNumbers) is(i int, number float64) bool { return k.known[i] && k.value[i] == number }

// A simplified function is a number, a Copy of one operand, or a code on the same operands.
type simplified struct {
	isNumber bool
	number   float64
	code     kernel.Code
	operand  int
}

// simplify uses only identities that hold for every float64, NaN included, but for the sign of a zero.
func simplify(code kernel.Code, k knownNumbers) simplified {
	operand := func(i int) simplified { return simplified{code: kernel.Copy, operand: i} }
	all := true
	for _, known := range k.known[:code.Arity()] {
		all = all && known
	}
	if all {
		return simplified{isNumber: true, number: kernel.Apply(code, k.value[0], k.value[1], k.value[2])}
	}
	if code == kernel.MulZero || code == kernel.DivZero {
		if k.is(0, 0) {
			return simplified{isNumber: true}
		}
		// The test for zero is idle if the first operand is not zero, or the second is harmless.
		if harmless := k.known[1] && k.value[1] > 0 && k.value[1] <= math.MaxFloat64; harmless || k.known[0] {
			code = map[kernel.Code]kernel.Code{kernel.MulZero: kernel.Mul, kernel.DivZero: kernel.Div}[code]
		}
	}
	switch {
	case code == kernel.Where && k.is(0, 0):
		return operand(2)
	case code == kernel.Where && k.known[0]:
		return operand(1)
	case code == kernel.Add && k.is(0, 0), code == kernel.Mul && k.is(0, 1):
		return operand(1)
	case (code == kernel.Add || code == kernel.Sub) && k.is(1, 0):
		return operand(0)
	case (code == kernel.Mul || code == kernel.Div || code == kernel.Pow) && k.is(1, 1):
		return operand(0)
	}
	return simplified{code: code}
}

// isSmallPower reports whether an exponent is a multiple of ½ that a few multiplications reach. Their
// rounding errors grow with the exponent, to a few units in the last place at this bound.
func isSmallPower(exponent float64) bool {
	const largest = 8
	return math.Abs(exponent) <= largest && math.Mod(exponent, 0.5) == 0
}

// hasExactReciprocal reports whether dividing by x gives the same bits as multiplying by 1/x.
func hasExactReciprocal(x float64) bool {
	fraction, exponent := math.Frexp(math.Abs(x))
	return fraction == 0.5 && -1000 < exponent && exponent < 1000
}
