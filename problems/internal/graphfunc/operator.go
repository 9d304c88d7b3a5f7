package graphfunc

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

// GameJacobian compiles the sparse Jacobian of a game's operator in its variables x and multipliers lambda.
// Sums over many of them become auxiliary variables. It fails if that takes more passes than maxPasses.
func GameJacobian(operator, x, lambda *graph.Expr, maxPasses int) (*solvers.GameJacobian, error) {
	if err := operator.Err(); err != nil {
		return nil, err
	}
	w, inW := joined([]*graph.Expr{operator}, []*graph.Expr{x, lambda})
	sums := aggregates(inW[0], w)
	restated, definitions, auxiliaries := withSumsAsVariables(inW, sums)
	variables := []*graph.Expr{w}
	for _, a := range auxiliaries {
		variables = append(variables, a.variable)
	}
	z, inZ := joined(slices.Concat(restated, definitions), variables)
	plan := planJacobian(newDependence(z), Flatten(inZ), false)
	if plan.leastPasses > maxPasses {
		return nil, fmt.Errorf("the game's Jacobian takes %d passes through the graph", plan.leastPasses)
	}
	rows, cols, entries, err := plan.compile()
	if err != nil {
		return nil, err
	}
	extend, err := Values(Flatten(append([]*graph.Expr{w}, sums...)), w)
	extended := make([]float64, z.Size())
	return &solvers.GameJacobian{
		Rows: rows, Cols: cols, Auxiliary: z.Size() - w.Size(),
		Values: func(dst, x, lambda []float64) error {
			if err := extend(extended, slices.Concat(x, lambda)); err != nil {
				return err
			}
			return entries(dst, extended)
		},
	}, err
}

// joined returns one variable that holds all the given ones, and the expressions in terms of it.
func joined(exprs, variables []*graph.Expr) (*graph.Expr, []*graph.Expr) {
	variables = slices.DeleteFunc(slices.Clone(variables), func(v *graph.Expr) bool { return v.Size() == 0 })
	z, parts, from := graph.Var("x", elements(variables)), make([]*graph.Expr, len(variables)), 0
	for i, v := range variables {
		parts[i] = ops.Reshape(ops.Slice(z, 0, from, from+v.Size()), v.Shape()...)
		from += v.Size()
	}
	return z, graph.Substitute(exprs, variables, parts)
}

// aggregates returns the reductions in e of many elements of x to few numbers, each after those that it is built on.
func aggregates(e, x *graph.Expr) (found []*graph.Expr) {
	const manyVariables = 50 // fewer are cheap to colour
	d, visited := newDependence(x), map[*graph.Expr]bool{}
	var walk func(e *graph.Expr)
	walk = func(e *graph.Expr) {
		if e.IsConst() || e.Op() == nil || visited[e] {
			return
		}
		visited[e] = true
		args, kind := e.Args(), formOf(e).Kind
		if kind == fuse.Reshape && len(args) > 1 {
			args = args[1:] // The derivative is stated, and does not pass through the first.
		}
		shrinks := false
		for _, arg := range args {
			walk(arg)
			shrinks = shrinks || arg.Size() >= manyVariables*e.Size()
		}
		isLong := func(row []int32) bool { return len(row) > manyVariables }
		if shrinks && kind != fuse.Take && slices.ContainsFunc(d.rows(e), isLong) {
			found = append(found, e)
		}
	}
	walk(e)
	return found
}

// ConstraintDerivatives compiles the sparse Jacobian of the vector g, and the sparse Hessian of λᵀg.
func ConstraintDerivatives(g, x *graph.Expr) (*solvers.Derivatives, error) {
	plan, err := planDerivatives(graph.Scalar(0), g, x)
	if err != nil {
		return nil, err
	}
	return plan.compile()
}
