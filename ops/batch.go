package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// A batch rewrites expressions for one step of a loop as expressions for all steps, along a new first axis.
type batch struct {
	steps   int
	stacked map[*graph.Expr]*graph.Expr // nil for what is the same at every step
}

// of returns e for all steps. Every op between it and the stacked values must have a form.
func (b batch) of(e *graph.Expr) *graph.Expr {
	if all := b.rewrite(e); all != nil {
		return all
	}
	return Broadcast(e, b.shape(e.Shape())...)
}

func (b batch) shape(one graph.Shape) graph.Shape { return append(graph.Shape{b.steps}, one...) }

func (b batch) rewrite(e *graph.Expr) *graph.Expr {
	if all, done := b.stacked[e]; done || e.IsConst() || e.Op() == nil {
		return all
	}
	form, shape, args := formOf(e), e.Shape(), e.Args()
	if form.Kind == fuse.Reshape { // which reads its first argument alone
		args = args[:1]
	}
	broadcasts := form.Kind == fuse.Map || form.Kind == fuse.MatMul
	for i, a := range args {
		switch all := b.rewrite(a); {
		case broadcasts && all != nil: // the steps must line up with the result's
			ones := slices.Repeat([]int{1}, len(shape)-len(a.Shape()))
			args[i] = Reshape(all, b.shape(slices.Concat(ones, a.Shape()))...)
		case !broadcasts || isSum(e):
			args[i] = b.of(a)
		}
	}
	form.Axis++
	perm := []int{0}
	for _, axis := range form.Perm {
		perm = append(perm, axis+1)
	}
	form.Perm = perm
	b.stacked[e] = graph.Apply(batched{form, b.shape(shape)}, args...)
	return b.stacked[e]
}

// sum returns the sum of e over the steps. It sums each term of e apart, so that a term that is an outer
// product becomes a product of matrices.
func (b batch) sum(e *graph.Expr) *graph.Expr {
	_, given := b.stacked[e]
	switch args := e.Args(); {
	case given || e.IsConst():
	case formOf(e).Kind == fuse.Reshape:
		return Reshape(b.sum(args[0]), e.Shape()...)
	case isSum(e) && e.Size() > maxSmallSize:
		total := b.sum(args[0])
		for _, term := range args[1:] {
			total = Add(total, b.sum(term))
		}
		return total
	}
	return Sum(b.of(e), 0)
}

// batched is an op that a batch has given one more axis. It is only ever run, and has no derivative.
type batched struct {
	form  fuse.Form
	shape graph.Shape
}

func (batched) String() string                             { return "Scan" }
func (b batched) Form() fuse.Form                          { return b.form }
func (b batched) Shape([]graph.Shape) (graph.Shape, error) { return b.shape, nil }
func (b batched) Kernel(args []graph.Shape) graph.Kernel   { return plain(b, args) }

func (batched) VJP(_, _ *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr { return nil }
