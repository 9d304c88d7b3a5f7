package table

import (
	"encoding/binary"
	"math"
	"slices"
)

// half converts IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
func half(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	var v float64
	switch {
	case exponent == 0:
		v = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		v = math.Ldexp(0x400+fraction, exponent-25)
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
	significand, top := binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint16(b[8:])
	exponent := int(top & 0x7fff)
	if exponent == 0x7fff && significand<<1 != 0 {
		return math.NaN()
	}
	return withSign(math.Ldexp(float64(significand), exponent-16383-63), top)
}

// withSign gives v the sign in the top bit of bits.
func withSign(v float64, bits uint16) float64 { return math.Copysign(v, float64(int16(bits))) }

// mayBeQuadruple reports whether longdoubles could be those of ARM, which have
// the same dtype as x86's and keep the exponent where x86 pads.
func mayBeQuadruple(body []byte) bool {
	found := false
	for element := range slices.Chunk(body[:len(body)&^15], 16) {
		exponent := binary.LittleEndian.Uint16(element[14:]) & 0x7fff
		switch {
		case exponent == 0x7fff || 16383-1074 <= exponent && exponent <= 16383+1023:
			found = true
		case exponent != 0 || binary.LittleEndian.Uint64(element) != 0:
			return false
		}
	}
	return found
}
