package table

import (
	"encoding/binary"
	"math"
	"slices"
)

// The layout of IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
const (
	halfFractionBits = 10
	halfImplicitOne  = 1 << halfFractionBits
	halfMaxExponent  = 0x1f // marks infinities and NaN
	halfBias         = 15
)

// A longdouble takes 16 bytes and has 15 bits of exponent, on x86 and on ARM.
const (
	longSize        = 16
	longMaxExponent = 0x7fff // marks infinities and NaN
	longBias        = 16383
)

// half converts a number in half precision.
func half(bits uint16) float64 {
	exponent, fraction := int(bits>>halfFractionBits&halfMaxExponent), float64(bits%halfImplicitOne)
	var v float64
	switch {
	case exponent == 0: // subnormal
		v = math.Ldexp(fraction, 1-halfBias-halfFractionBits)
	case exponent < halfMaxExponent:
		v = math.Ldexp(halfImplicitOne+fraction, exponent-halfBias-halfFractionBits)
	case fraction == 0:
		v = math.Inf(1)
	default:
		v = math.NaN()
	}
	return withSign(v, bits)
}

// extended converts NumPy's longdouble on x86: 64 bits of significand, 15 of
// exponent and a sign, then six bytes of padding that may hold anything.
func extended(b []byte) float64 {
	const fractionBits = 63 // the leading one of the significand is stored too
	significand, top := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint16(b[8:])
	exponent := int(top & longMaxExponent)
	if exponent == longMaxExponent && significand<<1 != 0 {
		return math.NaN()
	}
	return withSign(math.Ldexp(float64(significand), exponent-longBias-fractionBits), top)
}

// withSign gives v the sign in the top bit of bits.
func withSign(v float64, bits uint16) float64 { return math.Copysign(v, float64(int16(bits))) }

// mayBeQuadruple reports whether longdoubles could be those of ARM, which have the same dtype as
// x86's and keep the exponent where x86 pads. They could if, read as ARM's, every element is zero
// or has an exponent that a float64 can have, and not all are zero.
func mayBeQuadruple(body []byte) bool {
	const minFloat64Exponent, maxFloat64Exponent = -1074, 1023
	found := false
	for element := range slices.Chunk(body[:len(body)/longSize*longSize], longSize) {
		exponent := binary.LittleEndian.Uint16(element[longSize-2:]) & longMaxExponent
		inRange := longBias+minFloat64Exponent <= exponent && exponent <= longBias+maxFloat64Exponent
		isZero := exponent == 0 && binary.LittleEndian.Uint64(element) == 0
		switch {
		case inRange || exponent == longMaxExponent:
			found = true
		case !isZero:
			return false
		}
	}
	return found
}
