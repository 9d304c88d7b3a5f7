package kernel

import "math"

// Sum returns Σa.
func Sum(a []float64) float64 {
	var sum float64
	for _, v := range a {
		sum += v
	}
	return sum
}

// Dot returns Σa·b.
func Dot(a, b []float64) float64 {
	var sum float64
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

// Axpy adds alpha·a to dst.
func Axpy(dst []float64, alpha float64, a []float64) {
	for i := range dst {
		dst[i] += alpha * a[i]
	}
}

// MulSum sets dst to a·b and returns Σdst.
func MulSum(dst, a, b []float64) float64 {
	var sum float64
	for i := range dst {
		dst[i] = a[i] * b[i]
		sum += dst[i]
	}
	return sum
}

// MulAdd adds alpha·a·b to dst.
func MulAdd(dst []float64, alpha float64, a, b []float64) {
	for i := range dst {
		dst[i] += alpha * a[i] * b[i]
	}
}

// MaxAbs returns max|a|, which is NaN if any element is.
func MaxAbs(a []float64) float64 {
	var most float64
	for _, v := range a {
		most = max(most, math.Abs(v))
	}
	return most
}

// Finite reports whether a is free of NaNs and infinities.
func Finite(a []float64) bool { return MaxAbs(a) <= math.MaxFloat64 }
