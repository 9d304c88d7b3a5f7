// Package graphfunc compiles vector expressions into the plain functions that package
// solvers takes. Each function that it returns serves one goroutine at a time.
package graphfunc

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

// Flatten joins the elements of the expressions, of which there is at least one, into a vector.
func Flatten(exprs []*graph.Expr) *graph.Expr {
	flat := make([]*graph.Expr, len(exprs))
	for i, e := range exprs {
		if e == nil {
			return graph.Errorf("expression %d of the list is nil", i)
		}
		flat[i] = ops.Reshape(e, e.Size())
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return ops.Concat(0, flat...)
}

// Values compiles y into a function of the variables that writes y to dst.
func Values(y *graph.Expr, vars ...*graph.Expr) (func(dst []float64, at ...[]float64) error, error) {
	program, err := graph.Compile(vars, []*graph.Expr{y})
	if err != nil {
		return nil, err
	}
	return func(dst []float64, at ...[]float64) error {
		if len(dst) != y.Size() {
			return fmt.Errorf("the result has %d entries, but its destination has %d", y.Size(), len(dst))
		}
		results, err := program.Run(at...)
		if len(results) > 0 {
			copy(dst, results[0])
		}
		return err
	}, nil
}

// Jacobian compiles ∂y/∂x into a function of x and the other variables that writes it
// to dst, row-major. It takes one reverse pass a row, so the graph does not grow with y.
func Jacobian(y, x *graph.Expr, others ...*graph.Expr) (func(dst []float64, at ...[]float64) error, error) {
	cotangent := graph.Var("cotangent", y.Shape()...)
	product := graph.VJP([]*graph.Expr{y}, []*graph.Expr{cotangent}, []*graph.Expr{x})[0]
	row, err := Values(product, append([]*graph.Expr{cotangent, x}, others...)...)
	if err != nil {
		return nil, err
	}
	unit, n := make([]float64, y.Size()), x.Size()
	return func(dst []float64, at ...[]float64) error {
		if len(dst) != len(unit)*n {
			return fmt.Errorf("the Jacobian is %d×%d, but its destination has %d entries", len(unit), n, len(dst))
		}
		inputs := append([][]float64{unit}, at...)
		for i := range unit {
			clear(unit)
			unit[i] = 1
			if err := row(dst[i*n:(i+1)*n], inputs...); err != nil {
				return err
			}
		}
		return nil
	}, nil
}

// Constraints compiles the requirement that every element of the expressions, which depend
// on the variable x alone, be at most zero, and every element of the equalities be zero. It returns
// nil if there are none. The Hessian is left out where an op has no second derivative,
// and solvers then take differences.
func Constraints(x *graph.Expr, exprs []*graph.Expr, equalities ...*graph.Expr) (*solvers.Constraints, error) {
	if len(exprs)+len(equalities) == 0 {
		return nil, nil
	}
	g := Flatten(slices.Concat(exprs, equalities))
	if g.Err() != nil || g.Size() == 0 {
		return nil, g.Err()
	}
	values, err := Values(g, x)
	if err != nil {
		return nil, err
	}
	lambda := graph.Var("multipliers", g.Size())
	weighted := graph.VJP([]*graph.Expr{g}, []*graph.Expr{lambda}, []*graph.Expr{x})[0]
	gradient, err := Values(weighted, x, lambda)
	if err != nil {
		return nil, err
	}
	c := &solvers.Constraints{
		Count:    g.Size(),
		Values:   func(dst, x []float64) error { return values(dst, x) },
		Gradient: func(dst, x, lambda []float64) error { return gradient(dst, x, lambda) },
	}
	for _, h := range equalities {
		c.Equalities += h.Size()
	}
	if hessian, err := Jacobian(weighted, x, lambda); err == nil {
		c.Hessian = func(dst, x, lambda []float64) error { return hessian(dst, x, lambda) }
	}
	return c, nil
}
