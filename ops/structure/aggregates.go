package structure

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// A BorderedJacobian is the sparse Jacobian of a square system y(x), with a further row and column for each
// auxiliary quantity s = S(x, earlier such quantities). The column holds the partial derivatives in s, and the
// row those of S − s. It is the form that solvers.GameJacobian has.
type BorderedJacobian struct {
	Rows, Cols []int
	Auxiliary  int
	// Values writes the entries, given x and the other variables. They are written even if some are not finite.
	Values func(dst []float64, at ...[]float64) error
}

// CompileBordered compiles ∂y/∂x for vectors y and x of one length. Sums over many elements of x become auxiliary
// quantities. It fails if one evaluation takes more passes through the graph than maxPasses.
func CompileBordered(y, x *graph.Expr, maxPasses int, others ...*graph.Expr) (*BorderedJacobian, error) {
	if err := y.Err(); err != nil {
		return nil, err
	}
	sums := aggregates(y, x)
	restated, definitions, variables := SumsAsVariables([]*graph.Expr{y}, sums)
	z, inZ := Join(slices.Concat(restated, definitions), append([]*graph.Expr{x}, variables...))
	plan := PlanJacobian(flatten(inZ...), z, false)
	if plan.Passes() > maxPasses {
		return nil, fmt.Errorf("the Jacobian is dense: it takes %d passes through the graph, and the limit is %d", plan.Passes(), maxPasses)
	}
	rows, cols, entries, err := plan.Compile(others...)
	j := &BorderedJacobian{Rows: rows, Cols: cols, Auxiliary: z.Size() - x.Size(), Values: entries}
	if err != nil || len(sums) == 0 {
		return j, err
	}
	extend, err := graph.CompileBody(append([]*graph.Expr{x}, others...), []*graph.Expr{flatten(append([]*graph.Expr{x}, sums...)...)})
	j.Values = func(dst []float64, at ...[]float64) error {
		extended, err := extend.Run(at...)
		if err != nil {
			return err
		}
		return entries(dst, slices.Concat(extended, at[1:])...)
	}
	return j, err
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
		if isFew := 2*e.Size() <= x.Size(); shrinks && isFew && kind != fuse.Take && slices.ContainsFunc(d.rows(e), isLong) {
			found = append(found, e)
		}
	}
	walk(e)
	return found
}
