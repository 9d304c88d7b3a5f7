package chunk

// Row returns row i of a row-major table. Its capacity ends with the row, so
// whoever holds it cannot reach another. The rows of a nil table are nil.
func Row(table []float64, i, width int) []float64 {
	if table == nil {
		return nil
	}
	return table[i*width : (i+1)*width : (i+1)*width]
}

// SquaredDistance returns ‖x − y‖² for points of equal length.
func SquaredDistance(x, y []float64) float64 {
	var sum float64
	for j, v := range x {
		sum += (v - y[j]) * (v - y[j])
	}
	return sum
}
