package kernel

import "sync"

// Matrix is a view whose element (i, j) is Data[i*RowStride+j*ColStride].
type Matrix struct {
	Data                             []float64
	Rows, Cols, RowStride, ColStride int
}

// RowMajor views data as a matrix stored row after row.
func RowMajor(data []float64, rows, cols int) Matrix {
	return Matrix{Data: data, Rows: rows, Cols: cols, RowStride: cols, ColStride: 1}
}

// T returns the transpose of m, which shares its data.
func (m Matrix) T() Matrix {
	return Matrix{Data: m.Data, Rows: m.Cols, Cols: m.Rows, RowStride: m.ColStride, ColStride: m.RowStride}
}

// inBounds reports whether every element of a matrix that is not empty lies in its data.
func (m *Matrix) inBounds() bool {
	return m.RowStride >= 0 && m.ColStride >= 0 && (m.Rows-1)*m.RowStride+(m.Cols-1)*m.ColStride < len(m.Data)
}

// block returns the part of m that has its corner at (i, j).
func (m *Matrix) block(i, j, rows, cols int) Matrix {
	return Matrix{m.Data[i*m.RowStride+j*m.ColStride:], rows, cols, m.RowStride, m.ColStride}
}

// A panel of b stays in the first-level cache while a block of a, in the
// second, passes by it.
const (
	maxWidth      = 40  // columns of a panel
	portableWidth = 32  // the same without vector instructions
	maxDepth      = 128 // rows of a panel
	maxHeight     = 480 // rows of a block
)

// The rows of a panel that lie far apart evict each other from the first-level cache, above all if
// their distance is a power of two. They are then copied together, if enough rows of a will use them.
const maxUnpackedStride, minPackedHeight = 2 * maxWidth, 24

var panels = sync.Pool{New: func() any { return (*[maxDepth * maxWidth]float64)(Aligned(maxDepth * maxWidth)) }}

// Gemm sets dst to a·b, or adds a·b to it if accumulate is set, on the calling
// goroutine. dst has ColStride 1 and overlaps neither factor. Splitting dst into
// blocks of rows, or into views of its columns, does not change its bits.
func Gemm(dst, a, b Matrix, accumulate bool) {
	switch {
	case dst.Rows != a.Rows || a.Cols != b.Rows || b.Cols != dst.Cols:
		panic("kernel: matrix shapes do not agree")
	case dst.Rows <= 0 || dst.Cols <= 0:
	case a.Cols <= 0:
		for i := 0; i < dst.Rows && !accumulate; i++ {
			clear(dst.Data[i*dst.RowStride:][:dst.Cols])
		}
	case !dst.inBounds() || !a.inBounds() || !b.inBounds() || dst.ColStride != 1 && dst.Cols > 1:
		panic("kernel: matrix strides do not fit")
	case dst.Cols == 1 && dst.RowStride == 1 && b.RowStride == 1 && a.ColStride == 1 && a.Cols >= 16:
		dots(dst.Data[:dst.Rows], &a, b.Data[:b.Rows], accumulate)
	case dst.Cols == 1 && dst.RowStride == 1 && a.RowStride == 1:
		// A row fills vectors where a column would take one lane.
		dst, a, b = dst.T(), b.T(), a.T()
		fallthrough
	default:
		blocks(&dst, &a, &b, accumulate)
	}
}

// dots is Gemm for a vector b and an a with contiguous rows.
func dots(dst []float64, a *Matrix, b []float64, accumulate bool) {
	if !accumulate {
		clear(dst)
	}
	for i := range dst {
		dst[i] += Dot(b, a.Data[i*a.RowStride:])
	}
}

func blocks(dst, a, b *Matrix, accumulate bool) {
	var packed *[maxDepth * maxWidth]float64
	if b.ColStride != 1 && b.Cols > 1 || b.RowStride > maxUnpackedStride && dst.Rows >= minPackedHeight {
		packed = panels.Get().(*[maxDepth * maxWidth]float64)
		defer panels.Put(packed)
	}
	for i := 0; i < dst.Rows; i += maxHeight {
		height := min(maxHeight, dst.Rows-i)
		for k := 0; k < a.Cols; k += maxDepth {
			left := a.block(i, k, height, min(maxDepth, a.Cols-k))
			for j := 0; j < dst.Cols; j += panelWidth(dst.Cols - j) {
				out := dst.block(i, j, height, panelWidth(dst.Cols-j))
				right := b.block(k, j, left.Cols, out.Cols)
				if packed != nil {
					row := (right.Cols + 7) &^ 7
					pack(packed[:], row, &right)
					right.Data, right.RowStride, right.ColStride = packed[:], row, 1
				}
				multiply(&out, &left, &right, accumulate || k > 0)
			}
		}
	}
}

// packGo copies b to rows that lie dstRow apart, except for its top left
// corner of doneRows×doneCols.
func packGo(dst []float64, dstRow int, b *Matrix, doneRows, doneCols int) {
	if b.ColStride == 1 && doneRows*doneCols == 0 {
		for k := range b.Rows {
			copy(dst[k*dstRow:], b.Data[k*b.RowStride:][:b.Cols])
		}
		return
	}
	for j := range b.Cols {
		first := 0
		if j < doneCols {
			first = doneRows
		}
		for k := first; k < b.Rows; k++ {
			dst[k*dstRow+j] = b.Data[k*b.RowStride+j*b.ColStride]
		}
	}
}

// multiplyGo is Gemm for a b with contiguous rows, four of which it takes at a time.
func multiplyGo(dst, a, b *Matrix, accumulate bool) {
	for i := range dst.Rows {
		out := dst.Data[i*dst.RowStride:][:dst.Cols]
		if !accumulate {
			clear(out)
		}
		term := func(k int) (float64, []float64) {
			return a.Data[i*a.RowStride+k*a.ColStride], b.Data[k*b.RowStride:][:len(out)]
		}
		k := 0
		for ; k+4 <= a.Cols; k += 4 {
			a0, b0 := term(k)
			a1, b1 := term(k + 1)
			a2, b2 := term(k + 2)
			a3, b3 := term(k + 3)
			for j, v := range out {
				out[j] = v + a0*b0[j] + a1*b1[j] + a2*b2[j] + a3*b3[j]
			}
		}
		for ; k < a.Cols; k++ {
			alpha, row := term(k)
			axpyGo(out, alpha, row)
		}
	}
}
