package ops

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/dense"
)

// Cholesky returns the lower triangular L with L·Lᵀ = a, for each matrix. It reads only the lower
// triangle, so the gradient above the diagonal is zero. A matrix that is not positive definite to
// working precision is an error when the program runs.
func Cholesky(a *graph.Expr) *graph.Expr {
	if bad := checkSquare("Cholesky", a); bad != nil {
		return bad
	}
	var l *graph.Expr
	if isTiny(a) {
		l = graph.Apply(choleskyFactor{onlyChecks: true}, tinyCholesky(StopGradient(a)))
	} else {
		l = graph.Apply(choleskyFactor{}, a)
	}
	return graph.Apply(matrixRule{"Cholesky", pullBackCholesky}, l, a)
}

func pullBackCholesky(g, l *graph.Expr, _ []*graph.Expr) []*graph.Expr {
	if isTiny(l) {
		return []*graph.Expr{choleskyCotangent(g, l)}
	}
	// The kernel is the faster, and the formula gives the higher derivatives.
	rule := matrixRule{"Cholesky", func(h, _ *graph.Expr, args []*graph.Expr) []*graph.Expr {
		vars := []*graph.Expr{graph.Var("cotangent", h.Shape()...), graph.Var("factor", h.Shape()...)}
		pulled := graph.VJP([]*graph.Expr{choleskyCotangent(vars[0], vars[1])}, []*graph.Expr{h}, vars)
		return graph.Substitute(pulled, vars, args)
	}}
	return []*graph.Expr{graph.Apply(rule, graph.Apply(choleskyAdjoint{}, g, l), g, l)}
}

// choleskyCotangent is L⁻ᵀ·Φ(Lᵀ·g)·L⁻¹, where Φ keeps the lower triangle and halves the diagonal (Murray, 2016).
func choleskyCotangent(g, l *graph.Expr) *graph.Expr {
	p := MatMul(adjoint(l), Tril(g, 0))
	phi := Scale(Add(Tril(p, 0), Tril(p, -1)), 0.5)
	back := linearSystem{name: "Cholesky", triangular: true, lower: true, transposed: true}
	return lowerCotangent(back.solve(l, adjoint(back.solve(l, phi))))
}

type choleskyFactor struct {
	heldConstant
	onlyChecks bool // the argument is the factor already
}

func (choleskyFactor) String() string                                { return "Cholesky" }
func (choleskyFactor) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (c choleskyFactor) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		if copy(dst, args[0]); c.onlyChecks {
			return dense.CheckCholesky(dst, n)
		}
		return w.Cholesky(dst, n)
	})
}

// choleskyAdjoint computes choleskyCotangent.
type choleskyAdjoint struct{ heldConstant }

func (choleskyAdjoint) String() string                                { return "Cholesky" }
func (choleskyAdjoint) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (choleskyAdjoint) Kernel(args []graph.Shape) graph.Kernel {
	var w dense.Workspace
	n := columnsOf(args[0])
	return eachMatrix(batchOf(args[0]), func(dst []float64, args [][]float64) error {
		copy(dst, args[0])
		w.CholeskyAdjoint(dst, args[1], n)
		return nil
	})
}
