package structure

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// A vectorOp is one of the few primitives from which this package builds graphs, since package ops
// stands above it. None broadcasts, and all but a reshape take vectors or arguments of one shape.
type vectorOp struct {
	name  string // that of its counterpart in package ops
	form  fuse.Form
	shape graph.Shape // of the result, unless it is elementwise
}

func (op vectorOp) String() string  { return op.name }
func (op vectorOp) Form() fuse.Form { return op.form }

func (op vectorOp) Shape(args []graph.Shape) (graph.Shape, error) {
	if op.form.Kind == fuse.Map {
		return args[0], nil
	}
	return op.shape, nil
}

func (op vectorOp) Kernel(args []graph.Shape) graph.Kernel {
	shape, _ := op.Shape(args)
	return fuse.Plain(op.form, shape, args)
}

func (op vectorOp) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	switch form := op.form; {
	case form.Kind == fuse.Reshape:
		return []*graph.Expr{reshape(g, args[0].Shape())}
	case form.Kind == fuse.Take:
		return []*graph.Expr{scatter(g, form.Index, args[0].Size())}
	case form.Kind == fuse.Scatter:
		return []*graph.Expr{gather(g, form.Index)}
	case form.Kind == fuse.Concat:
		return split(g, args)
	case form.Code == kernel.Add:
		return []*graph.Expr{g, g}
	case form.Code == kernel.Sub:
		return []*graph.Expr{g, sub(graph.Zeros(g.Shape()...), g)}
	}
	// As in package ops, a zero cotangent contributes zero even against NaN.
	return []*graph.Expr{binary("Mul", kernel.MulZero, g, args[1]), binary("Mul", kernel.MulZero, g, args[0])}
}

func binary(name string, code kernel.Code, a, b *graph.Expr) *graph.Expr {
	return graph.Apply(vectorOp{name: name, form: fuse.Form{Kind: fuse.Map, Code: code}}, a, b)
}

func add(a, b *graph.Expr) *graph.Expr { return binary("Add", kernel.Add, a, b) }
func sub(a, b *graph.Expr) *graph.Expr { return binary("Sub", kernel.Sub, a, b) }
func mul(a, b *graph.Expr) *graph.Expr { return binary("Mul", kernel.Mul, a, b) }

func divided(vector *graph.Expr, by float64) *graph.Expr {
	if by == 1 {
		return vector
	}
	return mul(vector, graph.Const(slices.Repeat([]float64{1 / by}, vector.Size())))
}

func reshape(x *graph.Expr, shape graph.Shape) *graph.Expr {
	if slices.Equal(x.Shape(), shape) {
		return x
	}
	return graph.Apply(vectorOp{"Reshape", fuse.Form{Kind: fuse.Reshape}, shape}, x)
}

// gather returns the listed elements of x, which may have any shape.
func gather(x *graph.Expr, index fuse.Index) *graph.Expr {
	return graph.Apply(vectorOp{"Gather", fuse.Form{Kind: fuse.Take, Index: index}, graph.Shape{index.Len()}}, flatten(x))
}

// scatter adds the elements of a vector into the listed positions of so many zeros.
func scatter(x *graph.Expr, index fuse.Index, length int) *graph.Expr {
	return graph.Apply(vectorOp{"ScatterAdd", fuse.Form{Kind: fuse.Scatter, Index: index}, graph.Shape{length}}, x)
}

// flatten joins the elements of the expressions into a vector.
func flatten(exprs ...*graph.Expr) *graph.Expr {
	flat, size := make([]*graph.Expr, len(exprs)), 0
	for i, e := range exprs {
		flat[i], size = reshape(e, graph.Shape{e.Size()}), size+e.Size()
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return graph.Apply(vectorOp{"Concat", fuse.Form{Kind: fuse.Concat}, graph.Shape{size}}, flat...)
}

// split undoes flatten: it cuts a vector into parts with the shapes of the given expressions.
func split(vector *graph.Expr, like []*graph.Expr) []*graph.Expr {
	parts, from := make([]*graph.Expr, len(like)), 0
	for i, e := range like {
		parts[i] = reshape(gather(vector, fuse.Range(from, e.Size())), e.Shape())
		from += e.Size()
	}
	return parts
}

// Join returns one vector that holds the elements of all the given variables, and the expressions in terms of it.
func Join(exprs, variables []*graph.Expr) (*graph.Expr, []*graph.Expr) {
	joint := graph.Var("x", flatten(variables...).Size())
	return joint, graph.Substitute(exprs, variables, split(joint, variables))
}
