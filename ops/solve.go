package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/dense"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Solve returns the x with a·x = b, by LU factorisation with partial pivoting. A b with one axis is a
// vector; any other is a matrix of right-hand sides. Axes before the last two are a batch that
// broadcasts. A matrix that is singular to working precision is an error when the program runs.
//
// A program factorises a once, for all its solves, determinants and their derivatives.
func Solve(a, b *graph.Expr) *graph.Expr { return linearSystem{name: "Solve"}.solve(a, b) }

// SolveTriangular is Solve for the lower or the upper triangle of a. It does not read the rest.
func SolveTriangular(a, b *graph.Expr, lower bool) *graph.Expr {
	return linearSystem{name: "SolveTriangular", triangular: true, lower: lower}.solve(a, b)
}

// Inv returns the inverse of each matrix. Solve is faster and more accurate than a product with it.
func Inv(a *graph.Expr) *graph.Expr {
	if bad := checkSquare("Inv", a); bad != nil {
		return bad
	}
	return linearSystem{name: "Inv"}.solve(a, identityMatrix(columnsOf(a.Shape())))
}

// A linearSystem is a kind of equation a·x = b, or aᵀ·x = b. As an op it is substitution: it takes
// the factors of a, their checked pivots and b, and gives x.
type linearSystem struct {
	heldConstant
	name                          string
	triangular, lower, transposed bool
}

func (s linearSystem) solve(a, b *graph.Expr) *graph.Expr {
	if bad := checkSquare(s.name, a); bad != nil {
		return bad
	}
	if bad := failed(b); bad != nil {
		return bad
	}
	n, right := columnsOf(a.Shape()), b.Shape()
	isVector := len(right) == 1
	if isVector {
		right = append(right, 1)
	}
	if len(right) == 0 || right[len(right)-2] != n {
		return graph.Errorf("%s: shapes %v and %v do not align; a batch of vectors needs a last axis of length 1", s.name, a.Shape(), b.Shape())
	}
	batch, ok := fuse.Broadcast(batchOf(a.Shape()), batchOf(right))
	if !ok {
		return graph.Errorf("%s: the batches of shapes %v and %v do not broadcast", s.name, a.Shape(), b.Shape())
	}
	factors := a
	if !s.triangular {
		factors = factorLU(a)
	}
	pivots := graph.Apply(checkedPivots{triangular: s.triangular}, factors)
	if bad := failed(pivots); bad != nil {
		return bad
	}
	spread := func(x *graph.Expr) *graph.Expr {
		if shape := x.Shape(); !slices.Equal(batchOf(shape), batch) {
			return Broadcast(x, slices.Concat(batch, shape[len(shape)-2:])...)
		}
		return x
	}
	b = Reshape(b, right...)
	var x *graph.Expr
	if rank := len(right); len(a.Shape()) == 2 && rank > 2 { // one matrix: the batch becomes further columns
		columns := Reshape(Transpose(b, rowsFirst(rank)...), n, batch.Size()*columnsOf(right))
		x = Reshape(s.apply(a, columns, factors, pivots), slices.Concat([]int{n}, batch, right[rank-1:])...)
		x = Transpose(x, inversePermutation(rowsFirst(rank))...)
	} else {
		x = s.apply(spread(a), spread(b), spread(factors), spread(pivots))
	}
	if isVector {
		return Reshape(x, slices.Concat(batch, []int{n})...)
	}
	return x
}

// rowsFirst returns the order of axes that puts the rows of a batch of matrices before the batch.
func rowsFirst(rank int) []int {
	order := []int{rank - 2}
	for axis := range rank - 2 {
		order = append(order, axis)
	}
	return append(order, rank-1)
}

func inversePermutation(order []int) []int {
	inverse := make([]int, len(order))
	for i, axis := range order {
		inverse[axis] = i
	}
	return inverse
}

// apply solves for arguments that have the same batch axes.
func (s linearSystem) apply(a, b, factors, pivots *graph.Expr) *graph.Expr {
	if bad := failed(a, b, factors, pivots); bad != nil {
		return bad
	}
	var x *graph.Expr
	if isTiny(a) {
		x = s.substituteTiny(factors, pivots, b)
	} else {
		x = graph.Apply(s, factors, pivots, b)
	}
	return graph.Apply(matrixRule{s.name, s.pullBack}, x, a, b, factors, pivots)
}

// pullBack gives b̄ = a⁻ᵀ·g, from the same factors, and ā = −b̄·xᵀ.
func (s linearSystem) pullBack(g, x *graph.Expr, args []*graph.Expr) []*graph.Expr {
	back := s
	back.transposed = !s.transposed
	gb := back.apply(args[0], g, args[2], args[3])
	left, right := Neg(gb), x
	if s.transposed {
		left, right = right, left
	}
	ga := MatMul(left, adjoint(right))
	switch {
	case s.triangular && s.lower:
		ga = Tril(ga, 0)
	case s.triangular:
		ga = Triu(ga, 0)
	}
	return []*graph.Expr{ga, gb}
}

func (s linearSystem) String() string                              { return s.name }
func (linearSystem) Shape(args []graph.Shape) (graph.Shape, error) { return args[2], nil }

func (s linearSystem) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n, columns := columnsOf(args[0]), columnsOf(args[2])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		copy(dst, args[2])
		x, t := kernel.RowMajor(dst, n, columns), kernel.RowMajor(args[0], n, n)
		switch {
		case !s.triangular:
			w.SolveLU(args[0], s.transposed, x)
		case s.transposed:
			w.SolveTriangular(t.T(), dense.Triangle{Lower: !s.lower}, x)
		default:
			w.SolveTriangular(t, dense.Triangle{Lower: s.lower}, x)
		}
		return nil
	})
}

// factorLU returns the factors of a, laid out as by [dense.Workspace.LU]. They have no derivative of their own.
func factorLU(a *graph.Expr) *graph.Expr {
	if isTiny(a) {
		return tinyLU(StopGradient(a))
	}
	return graph.Apply(luFactors{}, a)
}

type luFactors struct{ heldConstant }

func (luFactors) String() string { return "LU" }

func (luFactors) Shape(args []graph.Shape) (graph.Shape, error) {
	n := columnsOf(args[0])
	return append(batchOf(args[0]), n+1, n), nil
}

func (luFactors) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		copy(dst, args[0])
		w.LU(dst, n)
		return nil
	})
}

// checkedPivots gives the diagonal of LU factors, or of a triangular matrix, as a row. It fails if
// the matrix is singular.
type checkedPivots struct {
	heldConstant
	triangular bool
}

func (checkedPivots) String() string { return "Solve" }

func (checkedPivots) Shape(args []graph.Shape) (graph.Shape, error) {
	return append(batchOf(args[0]), 1, columnsOf(args[0])), nil
}

func (c checkedPivots) Kernel(args []graph.Shape) graph.Kernel {
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		for k := range dst {
			if dst[k] = args[0][k*n+k]; dst[k] == 0 {
				return dense.ErrSingular
			}
		}
		if c.triangular {
			return nil
		}
		return dense.CheckLU(args[0], n)
	})
}
