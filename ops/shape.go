package ops

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Reshape returns x's elements in another shape. One length may be −1, to take what is left.
func Reshape(x *graph.Expr, shape ...int) *graph.Expr {
	if x.Err() != nil || slices.Equal(x.Shape(), shape) {
		return x
	}
	to := graph.Shape(slices.Clone(shape))
	if free := slices.Index(to, -1); free >= 0 {
		if rest := -to.Size(); rest > 0 && x.Size()%rest == 0 {
			to[free] = x.Size() / rest
		}
	}
	return graph.Apply(reshape{to}, x)
}

type reshape struct{ to graph.Shape }

func (reshape) String() string                           { return "Reshape" }
func (reshape) Form() fuse.Form                          { return fuse.Form{Kind: fuse.Reshape} }
func (r reshape) Kernel(args []graph.Shape) graph.Kernel { return plain(r, args) }

func (r reshape) Shape(args []graph.Shape) (graph.Shape, error) {
	if r.to.Size() != args[0].Size() {
		return nil, fmt.Errorf("shape %v does not fit into %v", args[0], r.to)
	}
	return r.to, nil
}

func (reshape) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{Reshape(g, args[0].Shape()...)}
}

// Broadcast repeats x up to a shape.
func Broadcast(x *graph.Expr, shape ...int) *graph.Expr {
	return graph.Apply(broadcast{slices.Clone(shape)}, x)
}

type broadcast struct{ to graph.Shape }

func (broadcast) String() string                           { return "Broadcast" }
func (broadcast) Form() fuse.Form                          { return fuse.Form{Kind: fuse.Map, Code: kernel.Copy} }
func (b broadcast) Kernel(args []graph.Shape) graph.Kernel { return plain(b, args) }

func (b broadcast) Shape(args []graph.Shape) (graph.Shape, error) {
	if both, ok := fuse.Broadcast(args[0], b.to); !ok || !slices.Equal(both, b.to) {
		return nil, fmt.Errorf("shape %v does not broadcast to %v", args[0], b.to)
	}
	return b.to, nil
}

func (broadcast) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{sumTo(g, args[0].Shape())}
}

// Transpose returns x with its axes in the given order, or reversed if none is given.
func Transpose(x *graph.Expr, axes ...int) *graph.Expr {
	order := make([]int, len(axes))
	for i, given := range axes {
		var bad *graph.Expr
		if order[i], bad = findAxis("Transpose", x, given); bad != nil {
			return bad
		}
	}
	for axis := len(x.Shape()) - 1; axis >= 0 && len(axes) == 0; axis-- {
		order = append(order, axis)
	}
	moved := graph.Apply(transpose{order}, x)
	if moved.Err() == nil && slices.IsSorted(order) {
		return x
	}
	return moved
}

type transpose struct{ order []int }

func (transpose) String() string                           { return "Transpose" }
func (t transpose) Form() fuse.Form                        { return fuse.Form{Kind: fuse.Transpose, Perm: t.order} }
func (t transpose) Kernel(args []graph.Shape) graph.Kernel { return plain(t, args) }

func (t transpose) Shape(args []graph.Shape) (shape graph.Shape, err error) {
	for i := range args[0] {
		if len(t.order) != len(args[0]) || !slices.Contains(t.order, i) {
			return nil, fmt.Errorf("%v is not an order of the axes of shape %v", t.order, args[0])
		}
		shape = append(shape, args[0][t.order[i]])
	}
	return shape, nil
}

func (t transpose) VJP(g, _ *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr {
	inverse := make([]int, len(t.order))
	for i, axis := range t.order {
		inverse[axis] = i
	}
	return []*graph.Expr{graph.Apply(transpose{inverse}, g)}
}

// Concat joins expressions along an axis that they have.
func Concat(axis int, parts ...*graph.Expr) *graph.Expr {
	if len(parts) == 0 {
		return graph.Errorf("Concat: there is nothing to join")
	}
	axis, bad := findAxis("Concat", parts[0], axis)
	if bad != nil {
		return bad
	}
	return graph.Apply(concat{axis}, parts...)
}

// Stack joins expressions of one shape along a new axis.
func Stack(axis int, parts ...*graph.Expr) *graph.Expr {
	if bad := failed(parts...); bad != nil {
		return bad
	}
	if len(parts) == 0 {
		return graph.Errorf("Stack: there is nothing to join")
	}
	shape := parts[0].Shape()
	rank := len(shape) + 1
	if axis < -rank || axis >= rank {
		return graph.Errorf("Stack: shape %v has no place for a new axis %d", shape, axis)
	}
	axis = (axis + rank) % rank
	raised := make([]*graph.Expr, len(parts))
	for i, part := range parts {
		if !slices.Equal(part.Shape(), shape) {
			return graph.Errorf("Stack: shapes %v and %v differ", shape, part.Shape())
		}
		raised[i] = Reshape(part, slices.Insert(part.Shape(), axis, 1)...)
	}
	return Concat(axis, raised...)
}

type concat struct{ axis int }

func (concat) String() string                           { return "Concat" }
func (c concat) Form() fuse.Form                        { return fuse.Form{Kind: fuse.Concat, Axis: c.axis} }
func (c concat) Kernel(args []graph.Shape) graph.Kernel { return plain(c, args) }

func (c concat) Shape(args []graph.Shape) (graph.Shape, error) {
	length := 0
	for _, s := range args {
		if len(s) != len(args[0]) || !slices.Equal(resized(slices.Clone(s), c.axis, args[0][c.axis]), args[0]) {
			return nil, fmt.Errorf("shapes %v and %v differ on another axis than %d", args[0], s, c.axis)
		}
		length += s[c.axis]
	}
	return resized(slices.Clone(args[0]), c.axis, length), nil
}

func (c concat) VJP(g, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	starts := []int{0}
	for i, a := range args {
		starts = append(starts, starts[i]+a.Shape()[c.axis])
	}
	return cotangents(wanted, func(i int) *graph.Expr { return Slice(g, c.axis, starts[i], starts[i+1]) })
}
