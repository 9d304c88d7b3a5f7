package kernel

// CSR is a sparse matrix in compressed rows. Row i holds the entries
// Start[i] ≤ k < Start[i+1], with columns Index[k] in ascending order.
// Values is nil in a bare pattern.
type CSR struct {
	Rows, Cols   int
	Start, Index []int32
	Values       []float64
}

// MulVec sets dst to m·x.
func (m CSR) MulVec(dst, x []float64) {
	if m.Rows == 0 {
		return
	}
	index, values := m.Index, m.Values[:len(m.Index)]
	if len(index) == m.Rows*m.Cols {
		Gemm(RowMajor(dst, m.Rows, 1), RowMajor(values, m.Rows, m.Cols), RowMajor(x, m.Cols, 1), false)
		return
	}
	k := int(m.Start[0])
	for i, end := range m.Start[1 : m.Rows+1] {
		var sum float64
		for ; k < int(end); k++ {
			sum += values[k] * x[index[k]]
		}
		dst[i] = sum
	}
}

// Transpose returns mᵀ, whose entry k is entry source[k] of m.
func (m CSR) Transpose() (t CSR, source []int32) {
	t = CSR{Rows: m.Cols, Cols: m.Rows, Start: make([]int32, m.Cols+1), Index: make([]int32, len(m.Index))}
	for _, j := range m.Index {
		t.Start[j+1]++
	}
	next := make([]int32, t.Rows)
	for j := range next {
		next[j] = t.Start[j]
		t.Start[j+1] += t.Start[j]
	}
	source = make([]int32, len(m.Index))
	for i := range m.Rows {
		for k := m.Start[i]; k < m.Start[i+1]; k++ {
			j := m.Index[k]
			t.Index[next[j]], source[next[j]] = int32(i), k
			next[j]++
		}
	}
	if m.Values != nil {
		t.Values = make([]float64, len(source))
		for k, from := range source {
			t.Values[k] = m.Values[from]
		}
	}
	return t, source
}
