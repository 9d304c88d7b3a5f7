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

// Overlap reports whether two slices share an element.
func Overlap(a, b []float64) bool {
	if len(a) == 0 || len(b) == 0 {
		return false
	}
	address := func(p *float64) uintptr { return uintptr(unsafe.Pointer(p)) }
	return address(&a[0]) <= address(&b[len(b)-1]) && address(&b[0]) <= address(&a[len(a)-1])
}
