//go:build !purego

package kernel

import (
	"math"

	"golang.org/x/sys/cpu"
)

func detect() instructionSet {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA:
		return portable
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasBMI2:
		return avx512
	}
	return avx2
}

// Lanes returns how many numbers the vector instructions in use take at once, or 1 if there are none.
func Lanes() int { return [...]int{portable: 1, avx2: 4, avx512: 8}[active] }

func apply(code Code, dst, a, b, c []float64) {
	switch {
	case active == portable:
		mapGo(code, dst, a, b, c)
	case code == Pow:
		mapByRuns(code, dst, a, b, ordinaryPower)
	case (code == Sin || code == Cos) && !(maxAbs(a) <= MaxAngle):
		mapByRuns(code, dst, a, a, func(a, _ float64) bool { return !(math.Abs(a) > MaxAngle) })
	default:
		mapVector(code, dst, a, b, c)
	}
}

func mapVector(code Code, dst, a, b, c []float64) {
	if active == avx512 {
		mapAVX512(int(code), dst, a, b, c)
	} else {
		mapAVX2(int(code), dst, a, b, c)
	}
}

// mapByRuns gives each run of elements that the vector form covers to that form, and the rest to Go.
func mapByRuns(code Code, dst, a, b []float64, covered func(a, b float64) bool) {
	ma, mb := indexMask(a), indexMask(b)
	for first, end := 0, 0; first < len(dst); first = end {
		vector := covered(a[first&ma], b[first&mb])
		for end < len(dst) && covered(a[end&ma], b[end&mb]) == vector {
			end++
		}
		runOfA, runOfB := a[first&ma:(end-1)&ma+1], b[first&mb:(end-1)&mb+1]
		if vector {
			mapVector(code, dst[first:end], runOfA, runOfB, nil)
		} else {
			mapGo(code, dst[first:end], runOfA, runOfB, nil)
		}
	}
}

// ordinaryPower reports whether the vector form covers aᵇ. Whole powers and square roots are left to
// math.Pow, which is exact for them wherever the result can be.
func ordinaryPower(a, b float64) bool {
	return a > 0 && a <= math.MaxFloat64 && math.Abs(b) < MaxPower && b != math.Trunc(b) && b != 0.5
}

func sum(a []float64) float64 {
	switch active {
	case avx512:
		return sumAVX512(a)
	case avx2:
		return sumAVX2(a)
	default:
		return sumGo(a)
	}
}

func dot(a, b []float64) float64 {
	switch active {
	case avx512:
		return dotAVX512(a, b)
	case avx2:
		return dotAVX2(a, b)
	default:
		return dotGo(a, b)
	}
}

func axpy(dst []float64, alpha float64, a []float64) {
	switch active {
	case avx512:
		axpyAVX512(dst, alpha, a)
	case avx2:
		axpyAVX2(dst, alpha, a)
	default:
		axpyGo(dst, alpha, a)
	}
}

func mulSum(dst, a, b []float64) float64 {
	switch active {
	case avx512:
		return mulSumAVX512(dst, a, b)
	case avx2:
		return mulSumAVX2(dst, a, b)
	default:
		return mulSumGo(dst, a, b)
	}
}

func mulAdd(dst []float64, alpha float64, a, b []float64) {
	switch active {
	case avx512:
		mulAddAVX512(dst, alpha, a, b)
	case avx2:
		mulAddAVX2(dst, alpha, a, b)
	default:
		mulAddGo(dst, alpha, a, b)
	}
}

func maxAbs(a []float64) float64 {
	switch active {
	case avx512:
		return maxAbsAVX512(a)
	case avx2:
		return maxAbsAVX2(a)
	default:
		return maxAbsGo(a)
	}
}

func moveRows(dst, src *Rows, width int, add bool) {
	switch {
	case active == avx512 && add:
		addRowsAVX512(dst.Data, src.Data, dst.At, src.At, dst.Step, src.Step, width)
	case active == avx512:
		copyRowsAVX512(dst.Data, src.Data, dst.At, src.At, dst.Step, src.Step, width)
	case active == avx2 && add:
		addRowsAVX2(dst.Data, src.Data, dst.At, src.At, dst.Step, src.Step, width)
	case active == avx2:
		copyRowsAVX2(dst.Data, src.Data, dst.At, src.At, dst.Step, src.Step, width)
	default:
		moveRowsGo(dst, src, width, add)
	}
}

// panelWidth returns how many of the remaining columns the next panel takes.
func panelWidth(cols int) int {
	switch {
	case active == portable:
		return min(cols, portableWidth)
	case active == avx2:
		return min(cols, 8)
	case cols <= maxWidth:
		return cols
	}
	return 32
}

// multiply covers a panel with tiles of the shapes that gen provides.
func multiply(dst, a, b *Matrix, accumulate bool) {
	if active == portable {
		multiplyGo(dst, a, b, accumulate)
		return
	}
	shift := 2
	if active == avx512 {
		shift = 3
	}
	whole := (dst.Cols - 1) >> shift // vectors before the last
	edge := dst.Cols - whole<<shift
	height, count := 6, dst.Rows/6
	if whole == 4 {
		height, count = 5, dst.Rows/5
	}
	for row := 0; row < dst.Rows; height, count = dst.Rows-row, 1 {
		shape, out, left := 8*(whole+1)+height, &dst.Data[row*dst.RowStride], &a.Data[row*a.RowStride]
		if active == avx512 {
			tilesAVX512(shape, count, a.Cols, edge, out, left, &b.Data[0],
				dst.RowStride, a.RowStride, a.ColStride, b.RowStride, accumulate)
		} else {
			tilesAVX2(shape, count, a.Cols, edge, out, left, &b.Data[0],
				dst.RowStride, a.RowStride, a.ColStride, b.RowStride, accumulate)
		}
		row += height * count
	}
}

func pack(dst []float64, dstRow int, b *Matrix) {
	var rows, cols int
	if active != portable && b.RowStride == 1 {
		rows, cols = b.Rows&^3, b.Cols&^3
		for j := 0; j < cols; j += 4 {
			transposeAVX2(&dst[j], &b.Data[j*b.ColStride], dstRow, b.ColStride, rows/4)
		}
	}
	packGo(dst, dstRow, b, rows, cols)
}
