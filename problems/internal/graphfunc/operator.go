package graphfunc

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/solvers"
)

// GameJacobian compiles the sparse Jacobian of a game's operator in its variables x and multipliers lambda.
// Sums over many of them become auxiliary variables. It fails if that takes more passes than maxPasses.
func GameJacobian(operator, x, lambda *graph.Expr, maxPasses int) (*solvers.GameJacobian, error) {
	w, inW := structure.Join([]*graph.Expr{operator}, []*graph.Expr{x, lambda})
	j, err := structure.CompileBordered(inW[0], w, maxPasses)
	if err != nil {
		return nil, err
	}
	return &solvers.GameJacobian{
		Rows: j.Rows, Cols: j.Cols, Auxiliary: j.Auxiliary,
		Values: func(dst, x, lambda []float64) error { return j.Values(dst, slices.Concat(x, lambda)) },
	}, nil
}

// ConstraintDerivatives compiles the sparse Jacobian of the vector g, and the sparse Hessian of λᵀg.
func ConstraintDerivatives(g, x *graph.Expr) (*solvers.Derivatives, error) {
	plan, err := planDerivatives(graph.Scalar(0), g, x)
	if err != nil {
		return nil, err
	}
	return plan.compile()
}
