package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
)

// Cumprod returns the running products along an axis. It multiplies in order, as NumPy does, and never
// divides, so zeros have exact derivatives.
func Cumprod(x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis("Cumprod", x, axis)
	if bad != nil {
		return bad
	}
	if x.Size() == 0 {
		return x
	}
	factors := moveAxis(x, axis, 0)
	_, products := Scan(func(product, factor *graph.Expr) (next, y *graph.Expr) {
		next = Mul(product, factor)
		return next, next
	}, Broadcast(graph.Scalar(1), factors.Shape()[1:]...), factors)
	return moveAxis(products, 0, axis)
}

// SegmentSum adds row k of x into row ids[k] of a result with so many rows. As in JAX, a row whose id
// is negative or too large is left out. The ids are whole numbers, and need not be constant.
func SegmentSum(x, ids *graph.Expr, segments int) *graph.Expr {
	if bad := failed(x, ids); bad != nil {
		return bad
	}
	if len(x.Shape()) == 0 || len(ids.Shape()) != 1 || ids.Size() != x.Shape()[0] {
		return graph.Errorf("SegmentSum: ids of shape %v do not give one id to each row of shape %v", ids.Shape(), x.Shape())
	}
	if segments < 0 || segments >= math.MaxInt32 {
		return graph.Errorf("SegmentSum: there cannot be %d segments", segments)
	}
	// What is left out goes to one more row, which is then cut off.
	spare := graph.Scalar(float64(segments))
	rows := Where(Less(ids, graph.Scalar(0)), spare, Minimum(ids, spare))
	if fixed, ok := fixedPositions(rows); ok { // The graph then shows which rows meet, and so its sparsity.
		return Slice(ScatterAdd(x, 0, fixed, segments+1), 0, 0, segments)
	}
	return Slice(graph.Apply(lookup{length: segments + 1, scatters: true}, x, rows), 0, 0, segments)
}

// fixedPositions returns the elements of e, if it is a constant of whole numbers.
func fixedPositions(e *graph.Expr) (positions []int, ok bool) {
	if !e.IsConst() {
		return nil, false
	}
	values, err := e.Value()
	for _, v := range values {
		if v != math.Trunc(v) {
			return nil, false
		}
		positions = append(positions, int(v))
	}
	return positions, err == nil
}
