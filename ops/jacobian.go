package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
)

// Jacobian returns ∂y/∂x for a variable x. Its shape is y's followed by x's. It computes y once, and
// then one VJP for each element of y.
func Jacobian(y, x *graph.Expr) *graph.Expr {
	if bad := failed(y, x); bad != nil {
		return bad
	}
	if y.Size() > maxJacobianRows {
		return graph.Errorf("Jacobian: shape %v is past the limit of %d rows: use VJP or JVP", y.Shape(), maxJacobianRows)
	}
	counting := make([]float64, y.Size())
	for k := range counting {
		counting[k] = float64(k)
	}
	elements := graph.Const(counting)
	rows := scan(loop{steps: y.Size()}, nil, []*graph.Expr{elements}, func(_, k []*graph.Expr) []*graph.Expr {
		unit := Reshape(Equal(elements, k[0]), y.Shape()...)
		return graph.VJP([]*graph.Expr{y}, []*graph.Expr{unit}, []*graph.Expr{x})
	})
	return Reshape(rows[0], slices.Concat(y.Shape(), x.Shape())...)
}

const maxJacobianRows = 1 << 20

// Hessian returns the second derivatives of y, which has one element. Its shape is x's, twice.
func Hessian(y, x *graph.Expr) *graph.Expr { return Jacobian(graph.Grad(y, x)[0], x) }
