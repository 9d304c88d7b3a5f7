package kernel

import "math"

// In each function here the first slice gives the length; the others may be longer.

// Sum returns Σa.
func Sum(a []float64) float64 { return sum(a) }

// Dot returns Σa·b.
func Dot(a, b []float64) float64 { return dot(a, b[:len(a)]) }

// Axpy adds alpha·a to dst.
func Axpy(dst []float64, alpha float64, a []float64) { axpy(dst, alpha, a[:len(dst)]) }

// MulSum sets dst to a·b and returns Σdst.
func MulSum(dst, a, b []float64) float64 { return mulSum(dst, a[:len(dst)], b[:len(dst)]) }

// MulAdd adds alpha·a·b to dst.
func MulAdd(dst []float64, alpha float64, a, b []float64) {
	mulAdd(dst, alpha, a[:len(dst)], b[:len(dst)])
}

// MaxAbs returns max|a|, which is NaN if any element is.
func MaxAbs(a []float64) float64 { return maxAbs(a) }

// Finite reports whether a is free of NaNs and infinities.
func Finite(a []float64) bool { return maxAbs(a) <= math.MaxFloat64 }

func sumGo(a []float64) (total float64) {
	for _, v := range a {
		total += v
	}
	return total
}

func dotGo(a, b []float64) (total float64) {
	for i, v := range a {
		total += v * b[i]
	}
	return total
}

func axpyGo(dst []float64, alpha float64, a []float64) {
	for i := range dst {
		dst[i] += alpha * a[i]
	}
}

func mulSumGo(dst, a, b []float64) (total float64) {
	for i := range dst {
		dst[i] = a[i] * b[i]
		total += dst[i]
	}
	return total
}

func mulAddGo(dst []float64, alpha float64, a, b []float64) {
	for i := range dst {
		dst[i] += alpha * a[i] * b[i]
	}
}

// maxAbsGo compares bits, which rank NaN above every magnitude.
func maxAbsGo(a []float64) float64 {
	var most uint64
	for _, v := range a {
		most = max(most, math.Float64bits(v)&^(1<<63))
	}
	return math.Float64frombits(most)
}
