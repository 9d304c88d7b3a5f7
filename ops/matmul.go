package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// MatMul returns the matrix product a·b. A vector counts as a row on the left and as a column on the
// right, and axes before the last two are a batch that broadcasts.
func MatMul(a, b *graph.Expr) *graph.Expr {
	if bad := failed(a, b); bad != nil {
		return bad
	}
	left, right := a.Shape(), b.Shape()
	if len(left) == 0 || len(right) == 0 {
		return graph.Errorf("MatMul: shapes %v and %v: a scalar has no matrix product, use Mul", left, right)
	}
	var last graph.Shape // the result's axes after the batch
	if len(left) == 1 {
		left = graph.Shape{1, left[0]}
	} else {
		last = append(last, left[len(left)-2])
	}
	if len(right) == 1 {
		right = graph.Shape{right[0], 1}
	} else {
		last = append(last, right[len(right)-1])
	}
	batch, ok := fuse.Broadcast(left[:len(left)-2], right[:len(right)-2])
	if !ok || left[len(left)-1] != right[len(right)-2] {
		return graph.Errorf("MatMul: shapes %v and %v do not align", a.Shape(), b.Shape())
	}
	batched := func(x *graph.Expr, shape graph.Shape) *graph.Expr {
		rows, cols := shape[len(shape)-2], shape[len(shape)-1]
		return Reshape(Broadcast(Reshape(x, shape...), slices.Concat(batch, graph.Shape{rows, cols})...), batch.Size(), rows, cols)
	}
	return Reshape(graph.Apply(matmul{}, batched(a, left), batched(b, right)), slices.Concat(batch, last)...)
}

// matmul multiplies two batches of matrices, either of which may be transposed.
type matmul struct {
	flipA, flipB bool
	skipA, skipB bool // the factor is a cotangent: its zeros give 0 even against NaN
}

func (matmul) String() string { return "MatMul" }

func (m matmul) Shape(args []graph.Shape) (graph.Shape, error) {
	return graph.Shape{args[0][0], matrixOf(nil, args[0], m.flipA).Rows, matrixOf(nil, args[1], m.flipB).Cols}, nil
}

func (m matmul) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	a, b := args[0], args[1]
	forA := graph.Apply(matmul{false, !m.flipB, true, m.skipB}, g, b)
	forB := graph.Apply(matmul{!m.flipA, false, m.skipA, true}, a, g)
	if m.flipA {
		forA = graph.Apply(matmul{m.flipB, true, m.skipB, true}, b, g)
	}
	if m.flipB {
		forB = graph.Apply(matmul{true, m.flipA, true, m.skipA}, g, a)
	}
	return []*graph.Expr{forA, forB}
}

func matrixOf(data []float64, batch graph.Shape, flip bool) kernel.Matrix {
	m := kernel.Matrix{Data: data, Rows: batch[1], Cols: batch[2], RowStride: batch[2], ColStride: 1}
	if flip {
		return m.T()
	}
	return m
}

// taskProducts is the number of multiplications that make a task worth a thread.
const taskProducts = 1 << 18

// Kernel cuts each product into blocks along the result's longer side.
func (m matmul) Kernel(shapes []graph.Shape) graph.Kernel {
	shape, _ := m.Shape(shapes)
	batch, rows, cols := shape[0], shape[1], shape[2]
	depth := matrixOf(nil, shapes[0], m.flipA).Cols
	if shape.Size()*depth == 0 {
		return func(dst []float64, _ [][]float64) error { clear(dst); return nil }
	}
	long := max(rows, cols)
	block := 96 * (taskProducts/(96*min(rows, cols)*depth) + 1)
	blocks := (long + block - 1) / block
	var dst, a, b []float64
	task := func(_, task int) {
		k, first := task/blocks, task%blocks*block
		d := matrixOf(dst[k*rows*cols:], shape, false)
		l, r := matrixOf(a[k*rows*depth:], shapes[0], m.flipA), matrixOf(b[k*depth*cols:], shapes[1], m.flipB)
		if rows >= cols {
			d, l = rowsOf(d, first, block), rowsOf(l, first, block)
		} else {
			d, r = rowsOf(d.T(), first, block).T(), rowsOf(r.T(), first, block).T()
		}
		kernel.Gemm(d, l, r, false)
		m.skipZeros(d, l, r)
	}
	return func(result []float64, args [][]float64) error {
		dst, a, b = result, args[0], args[1]
		kernel.Parallel(batch*blocks, task)
		return nil
	}
}

func rowsOf(m kernel.Matrix, first, count int) kernel.Matrix {
	m.Data, m.Rows = m.Data[first*m.RowStride:], min(count, m.Rows-first)
	return m
}

// skipZeros works out the NaNs of dst = a·b again, without the terms in which a cotangent is zero.
func (m matmul) skipZeros(dst, a, b kernel.Matrix) {
	for i := 0; i < dst.Rows && (m.skipA || m.skipB); i++ {
		row := dst.Data[i*dst.RowStride:][:dst.Cols]
		if kernel.Finite(row) {
			continue
		}
		for j := range row {
			row[j] = 0
			for k := range a.Cols {
				left, right := a.Data[i*a.RowStride+k*a.ColStride], b.Data[k*b.RowStride+j*b.ColStride]
				if (left != 0 || !m.skipA) && (right != 0 || !m.skipB) {
					row[j] += left * right
				}
			}
		}
	}
}
