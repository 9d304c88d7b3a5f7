package ops

import (
	"fmt"
	"strings"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// formed is an op that the fusing planner understands.
type formed interface {
	graph.Op
	fuse.Former
}

// plain returns the unfused kernel of an op whose shapes have been checked.
func plain(op formed, args []graph.Shape) graph.Kernel {
	result, _ := op.Shape(args)
	return fuse.Plain(op.Form(), result, args)
}

// cotangents builds the cotangent of each wanted argument.
func cotangents(wanted []bool, of func(i int) *graph.Expr) []*graph.Expr {
	out := make([]*graph.Expr, len(wanted))
	for i := range out {
		if wanted[i] {
			out[i] = of(i)
		}
	}
	return out
}

func zerosLike(x *graph.Expr) *graph.Expr { return graph.Zeros(x.Shape()...) }

// failed returns an expression with the first error among exprs, or nil. A function that reads
// shapes calls it first.
func failed(exprs ...*graph.Expr) *graph.Expr {
	for _, e := range exprs {
		if e.Err() != nil {
			return StopGradient(e)
		}
	}
	return nil
}

// findAxis returns an axis of x counted from the front, or an expression that carries an error.
func findAxis(op string, x *graph.Expr, axis int) (int, *graph.Expr) {
	if bad := failed(x); bad != nil {
		return 0, bad
	}
	rank := len(x.Shape())
	if axis < -rank || axis >= rank {
		return 0, graph.Errorf("%s: shape %v has no axis %d", op, x.Shape(), axis)
	}
	return (axis + rank) % rank, nil
}

// resized returns shape with one axis set to a new length. It changes shape.
func resized(shape graph.Shape, axis, length int) graph.Shape {
	shape[axis] = length
	return shape
}

func listed(shapes []graph.Shape) string {
	const most = 4
	var names []string
	for _, s := range shapes[:min(len(shapes), most)] {
		names = append(names, s.String())
	}
	if len(shapes) > most {
		names = append(names, fmt.Sprintf("%d more", len(shapes)-most))
	}
	return strings.Join(names, " and ")
}

// failing returns a kernel that could not be set up.
func failing(err error) graph.Kernel {
	return func([]float64, [][]float64) error { return err }
}
