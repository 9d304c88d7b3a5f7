package kernel

// Rows is an array of rows that begin Step elements apart, and a list of some of them.
type Rows struct {
	Data []float64
	Step int
	At   []int32
}

// MoveRows copies, or adds, the first width elements of each listed row of src to the row that dst lists
// in the same place. The caller must know the rows to lie within their arrays: the vector form does not check.
func MoveRows(dst, src Rows, width int, add bool) {
	src.At = src.At[:len(dst.At)]
	moveRows(&dst, &src, width, add)
}

func moveRowsGo(dst, src *Rows, width int, add bool) {
	for e, k := range dst.At {
		to, from := dst.Data[int(k)*dst.Step:][:width], src.Data[int(src.At[e])*src.Step:][:width]
		if add {
			axpyGo(to, 1, from)
		} else {
			copy(to, from)
		}
	}
}
