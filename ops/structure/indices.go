package structure

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// stridedIndex lists, in row-major order over a shape, the offsets that the given strides lead to.
func stridedIndex(shape graph.Shape, strides []int) []int {
	offsets := []int{0}
	for axis, length := range shape {
		longer := make([]int, 0, len(offsets)*length)
		for _, offset := range offsets {
			for k := range length {
				longer = append(longer, offset+k*strides[axis])
			}
		}
		offsets = longer
	}
	return offsets
}

// broadcastIndex returns, for each element of the shape to, the element of the shape from that broadcasts to it.
func broadcastIndex(from, to graph.Shape) []int {
	strides := make([]int, len(to))
	for axis, length := range from {
		if length > 1 {
			strides[len(to)-len(from)+axis] = from[axis+1:].Size()
		}
	}
	return stridedIndex(to, strides)
}

// transposeIndex returns the source of each element of a transpose.
func transposeIndex(from graph.Shape, perm []int) []int {
	shape, strides := make(graph.Shape, len(perm)), make([]int, len(perm))
	for i, axis := range perm {
		shape[i], strides[i] = from[axis], from[axis+1:].Size()
	}
	return stridedIndex(shape, strides)
}

// takeIndex returns the elements of a shape that a Take reads, or a Scatter adds to.
func takeIndex(shape graph.Shape, form fuse.Form) []int {
	outer, inner := fuse.Around(shape, form.Axis)
	length := shape[form.Axis]
	positions := positionsOf(form.Index, length)
	elements := make([]int, 0, outer*len(positions)*inner)
	for block := range outer {
		for _, position := range positions {
			for k := range inner {
				elements = append(elements, (block*length+int(position))*inner+k)
			}
		}
	}
	return elements
}

// positionsOf lists an index into an axis of the given length, by taking from 0, 1, 2, ….
func positionsOf(index fuse.Index, length int) []float64 {
	count := func(first, length int) []float64 {
		numbers := make([]float64, length)
		for k := range numbers {
			numbers[k] = float64(first + k)
		}
		return numbers
	}
	if first, consecutive := index.First(); consecutive {
		return count(first, index.Len())
	}
	positions := make([]float64, index.Len())
	take := fuse.Plain(fuse.Form{Kind: fuse.Take, Index: index}, graph.Shape{len(positions)}, []graph.Shape{{length}})
	_ = take(positions, [][]float64{count(0, length)}) // the op has checked its positions
	return positions
}

// A strided is a row or a column of a matrix.
type strided struct{ first, stride int }

func (s strided) at(k int) int { return s.first + k*s.stride }

// lines locates the rows, or the columns, of each matrix in a factor of a batched product.
type lines struct {
	matrix              []int // of the factor, for each one of the batch
	size                int   // of a matrix
	length, step, along int   // of a line; the strides between lines and within one
}

func newLines(factor *graph.Expr, batch graph.Shape, columns bool) lines {
	shape := factor.Shape()
	rows, cols := shape[len(shape)-2], shape[len(shape)-1]
	l := lines{matrix: broadcastIndex(shape[:len(shape)-2], batch), size: rows * cols, length: cols, step: cols, along: 1}
	if columns {
		l.length, l.step, l.along = rows, 1, cols
	}
	return l
}

func (l lines) line(batch, k int) strided { return strided{l.matrix[batch]*l.size + k*l.step, l.along} }
