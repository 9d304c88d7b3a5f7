package structure

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// LongSums returns the sums of many variables that some nonlinear op takes, each after those that it is built on.
// Such an op makes the Hessian dense, though with a low rank, unless the sum is a variable of its own.
func LongSums(x *graph.Expr, exprs []*graph.Expr) (sums []*graph.Expr) {
	const manyVariables = 50
	d := newDependence(x)
	isLong := func(row []int32) bool { return len(row) > manyVariables }
	type visit struct {
		e         *graph.Expr
		nonlinear bool
	}
	visited := map[visit]bool{}
	var walk func(e *graph.Expr, nonlinear bool)
	walk = func(e *graph.Expr, nonlinear bool) {
		if e.IsConst() || e.Op() == nil || visited[visit{e, nonlinear}] {
			return
		}
		visited[visit{e, nonlinear}] = true
		name, args := e.Op().String(), e.Args()
		if name == "Mean" { // Its first argument is its value, computed from the second.
			args = args[1:]
		}
		isSum := name == "Sum" || name == "Mean" || name == "MatMul"
		chosen := isSum && nonlinear && 2*e.Size() < x.Size() && slices.ContainsFunc(d.rows(e), isLong)
		for _, arg := range args {
			if !statesItsDerivative(e) {
				walk(arg, !chosen && nonlinear || !isLinear(e))
			}
		}
		if chosen {
			sums = append(sums, e)
		}
	}
	for _, e := range exprs {
		walk(e, false)
	}
	return sums
}

// statesItsDerivative reports whether e is differentiated by a rule of its own, and not through the ops that give its value.
func statesItsDerivative(e *graph.Expr) bool {
	former, ok := e.Op().(fuse.Former)
	return ok && former.Form().Kind == fuse.Reshape && len(e.Args()) > 1 && e.Op().String() != "Mean"
}

// SumsAsVariables returns the expressions with a variable in place of each sum, the equalities that define those, and the variables.
func SumsAsVariables(exprs, sums []*graph.Expr) (restated, equalities, variables []*graph.Expr) {
	for k, sum := range sums {
		v := graph.Var("sum", sum.Shape()...)
		equalities = append(equalities, sub(graph.Substitute(sums[k:k+1], sums[:k], variables)[0], v))
		variables = append(variables, v)
	}
	return graph.Substitute(exprs, sums, variables), equalities, variables
}

// isLinear reports whether e is linear in its arguments that are not constant.
func isLinear(e *graph.Expr) bool {
	switch e.Op().String() {
	case "Add", "Sub", "Neg", "Sum", "Mean", "Reshape", "Broadcast", "Transpose", "Concat", "Gather", "ScatterAdd":
		return true
	case "Mul", "MatMul":
		return slices.ContainsFunc(e.Args(), (*graph.Expr).IsConst)
	case "Div":
		return e.Args()[1].IsConst()
	default:
		return false
	}
}
