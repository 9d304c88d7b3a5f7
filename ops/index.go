package ops

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// Slice returns the positions from ≤ k < to along an axis.
func Slice(x *graph.Expr, axis, from, to int) *graph.Expr {
	axis, bad := findAxis("Slice", x, axis)
	if bad != nil {
		return bad
	}
	if from < 0 || to < from || to > x.Shape()[axis] {
		return graph.Errorf("Slice: [%d:%d] is outside axis %d of shape %v", from, to, axis, x.Shape())
	}
	return graph.Apply(gather{axis, fuse.Range(from, to-from)}, x)
}

// Index returns position k along an axis, and drops the axis.
func Index(x *graph.Expr, axis, k int) *graph.Expr {
	axis, bad := findAxis("Index", x, axis)
	if bad != nil {
		return bad
	}
	if k < 0 || k >= x.Shape()[axis] {
		return graph.Errorf("Index: %d is outside axis %d of shape %v", k, axis, x.Shape())
	}
	return Reshape(Slice(x, axis, k, k+1), slices.Delete(x.Shape(), axis, axis+1)...)
}

// Gather returns the listed positions along an axis. They may repeat.
func Gather(x *graph.Expr, axis int, positions []int) *graph.Expr {
	axis, bad := findAxis("Gather", x, axis)
	if bad != nil {
		return bad
	}
	if k, ok := outside(positions, x.Shape()[axis]); ok {
		return graph.Errorf("Gather: %d is outside axis %d of shape %v", k, axis, x.Shape())
	}
	return graph.Apply(gather{axis, fuse.List(positions)}, x)
}

// ScatterAdd is the adjoint of Gather: it adds x's k-th slice along an axis into position
// positions[k] of zeros with the given length on that axis.
func ScatterAdd(x *graph.Expr, axis int, positions []int, length int) *graph.Expr {
	axis, bad := findAxis("ScatterAdd", x, axis)
	if bad != nil {
		return bad
	}
	if len(positions) != x.Shape()[axis] {
		return graph.Errorf("ScatterAdd: %d positions for axis %d of shape %v", len(positions), axis, x.Shape())
	}
	if k, ok := outside(positions, length); ok {
		return graph.Errorf("ScatterAdd: %d is outside a length of %d", k, length)
	}
	return graph.Apply(scatter{axis, length, fuse.List(positions)}, x)
}

func outside(positions []int, length int) (int, bool) {
	for _, k := range positions {
		if k < 0 || k >= length {
			return k, true
		}
	}
	return 0, false
}

type gather struct {
	axis  int
	index fuse.Index
}

func (gather) String() string                            { return "Gather" }
func (op gather) Kernel(args []graph.Shape) graph.Kernel { return plain(op, args) }

func (op gather) Form() fuse.Form { return fuse.Form{Kind: fuse.Take, Axis: op.axis, Index: op.index} }

func (op gather) Shape(args []graph.Shape) (graph.Shape, error) {
	return resized(slices.Clone(args[0]), op.axis, op.index.Len()), nil
}

func (op gather) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Apply(scatter{op.axis, args[0].Shape()[op.axis], op.index}, g)}
}

type scatter struct {
	axis, length int
	index        fuse.Index
}

func (scatter) String() string                            { return "ScatterAdd" }
func (op scatter) Kernel(args []graph.Shape) graph.Kernel { return plain(op, args) }

func (op scatter) Form() fuse.Form {
	return fuse.Form{Kind: fuse.Scatter, Axis: op.axis, Index: op.index}
}

func (op scatter) Shape(args []graph.Shape) (graph.Shape, error) {
	return resized(slices.Clone(args[0]), op.axis, op.length), nil
}

func (op scatter) VJP(g, _ *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Apply(gather{op.axis, op.index}, g)}
}

// Take is Gather for positions that are known only when the program runs, such as the symbol at a
// step of Scan. They are whole numbers of any shape, which stands in the axis's place.
func Take(x *graph.Expr, axis int, positions *graph.Expr) *graph.Expr {
	axis, bad := findAxis("Take", x, axis)
	if bad != nil {
		return bad
	}
	shape := x.Shape()
	taken := graph.Apply(lookup{axis: axis, length: shape[axis]}, x, positions)
	return Reshape(taken, slices.Concat(shape[:axis], positions.Shape(), shape[axis+1:])...)
}

// lookup gathers from an axis of the given length, or scatters into one.
type lookup struct {
	axis, length int
	scatters     bool
}

func (lookup) String() string { return "Take" }

func (l lookup) Shape(args []graph.Shape) (graph.Shape, error) {
	if l.scatters {
		return resized(args[0], l.axis, l.length), nil
	}
	return resized(args[0], l.axis, args[1].Size()), nil
}

func (l lookup) Kernel(args []graph.Shape) graph.Kernel {
	positions := make([]int32, args[1].Size())
	outer, inner := fuse.Around(args[0], l.axis)
	return func(dst []float64, args [][]float64) error {
		for k, v := range args[1] {
			if positions[k] = int32(v); v < 0 || v >= float64(l.length) || float64(positions[k]) != v {
				return fmt.Errorf("position %v is not a whole number from 0 to %d", v, l.length-1)
			}
		}
		if l.scatters {
			fuse.ScatterRows(dst, args[0], positions, outer, inner)
		} else {
			fuse.GatherRows(dst, args[0], positions, outer, inner)
		}
		return nil
	}
}

func (l lookup) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	l.scatters = !l.scatters
	return []*graph.Expr{graph.Apply(l, g, args[1]), zerosLike(args[1])}
}
