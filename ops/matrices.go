package ops

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// This file holds what the functions of matrices share. The last two axes of an argument are a
// matrix, and those before them are a batch.

// Tril returns x with zeros above its k-th diagonal. The main diagonal is 0, and those above it are positive.
func Tril(x *graph.Expr, k int) *graph.Expr {
	return keepDiagonals("Tril", x, func(offset *graph.Expr) *graph.Expr { return Less(offset, graph.Scalar(float64(k)+1)) })
}

// Triu returns x with zeros below its k-th diagonal.
func Triu(x *graph.Expr, k int) *graph.Expr {
	return keepDiagonals("Triu", x, func(offset *graph.Expr) *graph.Expr { return Greater(offset, graph.Scalar(float64(k)-1)) })
}

// keepDiagonals takes a vector as every row of a square matrix, as NumPy does.
func keepDiagonals(name string, x *graph.Expr, kept func(offset *graph.Expr) *graph.Expr) *graph.Expr {
	if bad := failed(x); bad != nil {
		return bad
	}
	shape := x.Shape()
	if len(shape) == 0 {
		return graph.Errorf("%s: a scalar has no diagonals", name)
	}
	return keepIf(kept(diagonalOffsets(shape[max(0, len(shape)-2)], shape[len(shape)-1])), x)
}

// Kron returns the Kronecker product: blocks that are b times each element of a.
func Kron(a, b *graph.Expr) *graph.Expr {
	if bad := failed(a, b); bad != nil {
		return bad
	}
	rank := max(len(a.Shape()), len(b.Shape()))
	left, right := withLeadingOnes(a.Shape(), rank), withLeadingOnes(b.Shape(), rank)
	var outer, inner, merged []int
	for axis := range rank {
		outer, inner = append(outer, left[axis], 1), append(inner, 1, right[axis])
		merged = append(merged, left[axis]*right[axis])
	}
	return Reshape(Mul(Reshape(a, outer...), Reshape(b, inner...)), merged...)
}

func withLeadingOnes(shape graph.Shape, rank int) graph.Shape {
	return append(slices.Repeat(graph.Shape{1}, rank-len(shape)), shape...)
}

// ascending returns the vector 0, 1, …, n − 1.
func ascending(n int) *graph.Expr {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return graph.Const(values)
}

// diagonalOffsets returns the matrix of j − i.
func diagonalOffsets(rows, cols int) *graph.Expr {
	return Sub(ascending(cols), Reshape(ascending(rows), rows, 1))
}

func identityMatrix(n int) *graph.Expr { return Equal(diagonalOffsets(n, n), graph.Scalar(0)) }

// checkSquare returns an expression that carries an error unless a is a batch of square matrices.
func checkSquare(name string, a *graph.Expr) *graph.Expr {
	if bad := failed(a); bad != nil {
		return bad
	}
	if shape := a.Shape(); len(shape) < 2 || shape[len(shape)-1] != shape[len(shape)-2] {
		return graph.Errorf("%s: shape %v is not that of a square matrix, or of a batch of them", name, shape)
	}
	return nil
}

func columnsOf(shape graph.Shape) int       { return shape[len(shape)-1] }
func batchOf(shape graph.Shape) graph.Shape { return slices.Clip(shape[:len(shape)-2]) }

// adjoint transposes each matrix.
func adjoint(a *graph.Expr) *graph.Expr {
	if bad := failed(a); bad != nil {
		return bad
	}
	order := make([]int, len(a.Shape()))
	for i := range order {
		order[i] = i
	}
	slices.Reverse(order[len(order)-2:])
	return Transpose(a, order...)
}

// perMatrix gives a number for each matrix two more axes, so that it broadcasts against them.
func perMatrix(x *graph.Expr) *graph.Expr { return Reshape(x, append(x.Shape(), 1, 1)...) }

// mainDiagonal returns the diagonal of each matrix, which has at least as many rows as columns.
func mainDiagonal(a *graph.Expr) *graph.Expr {
	shape := a.Shape()
	n := columnsOf(shape)
	positions := make([]int, n)
	for k := range positions {
		positions[k] = k*n + k
	}
	return Gather(Reshape(a, append(batchOf(shape), shape[len(shape)-2]*n)...), -1, positions)
}

// lowerCotangent turns the cotangent of a symmetric matrix into that of the lower triangle that defines it.
func lowerCotangent(g *graph.Expr) *graph.Expr { return Add(Tril(g, 0), Tril(adjoint(g), -1)) }

// eachMatrix returns a kernel that calls one for each item of a batch, which the result and all the
// arguments have as their first axes.
func eachMatrix(batch graph.Shape, one graph.Kernel) graph.Kernel {
	count := batch.Size()
	var items [][]float64
	item := func(all []float64, k int) []float64 {
		size := len(all) / count
		return all[k*size:][:size]
	}
	return func(dst []float64, args [][]float64) error {
		if count == 1 {
			return one(dst, args)
		}
		for k := range count {
			items = items[:0]
			for _, a := range args {
				items = append(items, item(a, k))
			}
			if err := one(item(dst, k), items); err != nil {
				return fmt.Errorf("item %d of the batch: %w", k, err)
			}
		}
		return nil
	}
}

// A matrixRule is a composite of several arguments: it hands on the first, which is the value, and
// states the derivative in the others. They all have the same batch axes.
type matrixRule struct {
	name string
	vjp  func(g, y *graph.Expr, args []*graph.Expr) []*graph.Expr // args are those after the value
}

func (r matrixRule) String() string                              { return r.name }
func (matrixRule) Form() fuse.Form                               { return fuse.Form{Kind: fuse.Reshape} }
func (matrixRule) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }
func (r matrixRule) Kernel(args []graph.Shape) graph.Kernel      { return plain(r, args) }
func (matrixRule) TakesBatches()                                 {}

// VJP gives zeros to the arguments that the rule leaves out, such as factors that it only reuses.
func (r matrixRule) VJP(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	out := append([]*graph.Expr{zerosLike(y)}, r.vjp(g, y, args[1:])...)
	return append(out, allZeros(args[len(out):])...)
}

func allZeros(like []*graph.Expr) []*graph.Expr {
	zeros := make([]*graph.Expr, len(like))
	for i, x := range like {
		zeros[i] = zerosLike(x)
	}
	return zeros
}

// heldConstant is embedded by ops that take batches and compute a value for a matrixRule, which has
// the derivative.
type heldConstant struct{}

func (heldConstant) TakesBatches() {}

func (heldConstant) VJP(_, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return allZeros(args)
}
