//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func detect() instructionSet {
	switch x := &cpu.X86; {
	case !x.HasAVX2 || !x.HasFMA:
		return portable
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL && x.HasBMI2:
		return avx512
	}
	return avx2
}

func apply(code Code, dst, a, b, c []float64) {
	switch {
	case active == portable || code == Sin || code == Cos || code == Pow:
		mapGo(code, dst, a, b, c)
	case active == avx512:
		mapAVX512(int(code), dst, a, b, c)
	default:
		mapAVX2(int(code), dst, a, b, c)
	}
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
