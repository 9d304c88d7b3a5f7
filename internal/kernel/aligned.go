package kernel

import "unsafe"

// LineLength is the number of elements in a cache line.
const LineLength = 8

// Aligned returns n zeros that begin on a cache line. A vector that straddles two lines costs two
// loads or stores.
func Aligned(n int) []float64 {
	const lineBytes = 8 * LineLength
	padded := make([]float64, n+LineLength-1)
	skip := int(-uintptr(unsafe.Pointer(&padded[0]))%lineBytes) / 8
	return padded[skip : skip+n : skip+n]
}
