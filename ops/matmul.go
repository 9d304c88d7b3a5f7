package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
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
	return Reshape(graph.Apply(matmul{}, Reshape(a, left...), Reshape(b, right...)), slices.Concat(batch, last)...)
}

// matmul multiplies two batches of matrices, which broadcast against each other.
type matmul struct {
	transposed [2]bool
	skipsZeros [2]bool // the factor is a cotangent: its zeros give 0 even against NaN
}

func (matmul) String() string                           { return "MatMul" }
func (m matmul) Kernel(args []graph.Shape) graph.Kernel { return plain(m, args) }

func (m matmul) Form() fuse.Form {
	return fuse.Form{Kind: fuse.MatMul, Transposed: m.transposed, SkipsZeros: m.skipsZeros}
}

func (m matmul) Shape(args []graph.Shape) (graph.Shape, error) {
	var batches [2]graph.Shape
	var matrices [2][2]int
	for i, shape := range args {
		batches[i], matrices[i] = shape[:len(shape)-2], [2]int(shape[len(shape)-2:])
		if m.transposed[i] {
			slices.Reverse(matrices[i][:])
		}
	}
	batch, _ := fuse.Broadcast(batches[:]...)
	return append(batch, matrices[0][0], matrices[1][1]), nil
}

// VJP gives g·bᵀ and aᵀ·g, each transposed if its factor is, and summed over a batch that it does not have.
func (m matmul) VJP(g, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	return cotangents(wanted, func(i int) *graph.Expr {
		other := 1 - i
		// The cotangent takes the factor's own place in the product, unless all of that is transposed.
		place, flip := i, m.transposed[i]
		if flip {
			place = other
		}
		var pulled matmul
		var factors [2]*graph.Expr
		factors[place], pulled.transposed[place], pulled.skipsZeros[place] = g, flip, true
		factors[1-place], pulled.skipsZeros[1-place] = args[other], m.skipsZeros[other]
		pulled.transposed[1-place] = m.transposed[other] == flip
		return sumTo(graph.Apply(pulled, factors[:]...), args[i].Shape())
	})
}
