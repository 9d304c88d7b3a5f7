package kernel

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

// Gemm sets dst to a·b, or adds a·b to it if accumulate is set, on the calling
// goroutine. dst has ColStride 1 and overlaps neither factor.
func Gemm(dst, a, b Matrix, accumulate bool) {
	for i := range dst.Rows {
		row := dst.Data[i*dst.RowStride:][:dst.Cols]
		if !accumulate {
			clear(row)
		}
		for k := range a.Cols {
			v := a.Data[i*a.RowStride+k*a.ColStride]
			for j := range row {
				row[j] += v * b.Data[k*b.RowStride+j*b.ColStride]
			}
		}
	}
}
