package script

import (
	"math"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	defineValue("array asarray copy", "object dtype?", promoted, array)
	define("reshape", "a *shape", promoted, func(c *call) *graph.Expr { return ops.Reshape(c.expr(0), c.integers(1)...) })
	define("transpose", "a *axes", promoted, func(c *call) *graph.Expr { return ops.Transpose(c.expr(0), c.integers(1)...) })
	define("ravel flatten", "a", promoted, func(c *call) *graph.Expr { return ravel(c.expr(0)) })
	define("broadcast_to", "array shape", promoted, func(c *call) *graph.Expr { return ops.Broadcast(c.expr(0), c.integers(1)...) })
	define("expand_dims", "a axis", promoted, func(c *call) *graph.Expr { return ops.Stack(c.integer(1, 0), c.expr(0)) })
	define("stack", "arrays axis?", promoted, func(c *call) *graph.Expr { return ops.Stack(c.integer(1, 0), c.exprs(0)...) })
	define("concatenate", "arrays axis?", promoted, concatenate)
	define("roll", "a shift axis?", promoted, roll)
	define("diff", "a n? axis?", promoted, diff)

	define("matmul", "a b", promoted, func(c *call) *graph.Expr { return c.orIfBoolean(ops.MatMul(c.expr(0), c.expr(1))) })
	define("dot", "a b", promoted, func(c *call) *graph.Expr { return c.orIfBoolean(dot(c.expr(0), c.expr(1))) })
	define("outer", "a b", promoted, func(c *call) *graph.Expr { return ops.Mul(ops.Stack(1, ravel(c.expr(0))), ravel(c.expr(1))) })
	define("diag", "v", promoted, diag)
	define("trace", "a", counted, func(c *call) *graph.Expr { return ops.Sum(diagonal(c, c.expr(0))) })

	for name, v := range map[string]float64{"zeros": 0, "ones": 1} {
		define(name, "shape", numbers, func(c *call) *graph.Expr { return ops.Broadcast(graph.Scalar(v), c.integers(0)...) })
		define(name+"_like", "a", promoted, func(c *call) *graph.Expr { return ops.Broadcast(graph.Scalar(v), c.expr(0).Shape()...) })
	}
	define("full", "shape fill_value", promoted, func(c *call) *graph.Expr { return ops.Broadcast(c.expr(1), c.integers(0)...) })
	define("eye", "N M?", numbers, func(c *call) *graph.Expr { return c.eye(c.integer(0, 0), c.integer(1, c.integer(0, 0))) })
	define("arange", "start stop? step?", counted, arange)
	define("linspace", "start stop num?", numbers, linspace)
	defineValue("shape", "a", numbers, func(c *call) starlark.Value { return shapeTuple(c.expr(0).Shape()) })
}

func array(c *call) starlark.Value {
	x := c.expr(0)
	if c.given(1) && c.args[1] != starlark.Universe["float"] {
		c.fail("dtype can only be float; whole floats serve as positions, and a != 0 as a mask")
	}
	// An array without axes is a plain number here. As an integer it would repeat a list, not scale it.
	if c.given(1) || isInt(c.args[0]) {
		return c.wrapAs(x, floating)
	}
	return c.wrap(x)
}

func ravel(x *graph.Expr) *graph.Expr { return ops.Reshape(x, x.Size()) }

func concatenate(c *call) *graph.Expr {
	parts := c.exprs(0)
	if c.args[1] == starlark.None {
		for i, part := range parts {
			parts[i] = ravel(part)
		}
	}
	return ops.Concat(c.integer(1, 0), parts...)
}

func roll(c *call) *graph.Expr {
	x := c.expr(0)
	original := x.Shape()
	if !c.given(2) {
		x = ravel(x)
	}
	axis, ok := c.axis(c.integer(2, 0), len(x.Shape()), original)
	if !ok || x.Size() == 0 {
		return ops.Reshape(x, original...)
	}
	n := x.Shape()[axis]
	cut := (n - c.integer(1, 0)%n) % n
	return ops.Reshape(ops.Concat(axis, ops.Slice(x, axis, cut, n), ops.Slice(x, axis, 0, cut)), original...)
}

func diff(c *call) *graph.Expr {
	x, order := c.expr(0), c.integer(1, 1)
	shape := x.Shape()
	axis, ok := c.axis(c.integer(2, -1), len(shape), shape)
	if !ok || order < 0 || order > maxAxes {
		return c.fail("n is %d, but must be from 0 to %d", order, maxAxes)
	}
	for n := shape[axis]; n > max(0, shape[axis]-order); n-- {
		x = ops.Sub(ops.Slice(x, axis, 1, n), ops.Slice(x, axis, 0, n-1))
		x = c.orIfBoolean(x) // booleans differ or do not
	}
	return x
}

// dot sums over the last axis of a and the last but one of b. Unlike matmul it has no batches.
func dot(a, b *graph.Expr) *graph.Expr {
	left, right := a.Shape(), b.Shape()
	switch inner := len(right) - 2; {
	case len(left) == 0 || len(right) == 0:
		return ops.Mul(a, b)
	case inner <= 0 || len(left) == 1:
		return ops.MatMul(a, b)
	default: // a's rows become a batch of their own, ahead of b's
		rows := ops.Reshape(a, slices.Insert(slices.Clone(left), len(left)-1, slices.Repeat([]int{1}, inner+1)...)...)
		return ops.Reshape(ops.MatMul(rows, b), slices.Concat(left[:len(left)-1], right[:inner], right[inner+1:])...)
	}
}

func diag(c *call) *graph.Expr {
	v := c.expr(0)
	if n := v.Size(); len(v.Shape()) == 1 {
		return ops.Where(c.eye(n, n), v, graph.Scalar(0))
	}
	return diagonal(c, v)
}

func diagonal(c *call, matrix *graph.Expr) *graph.Expr {
	shape := matrix.Shape()
	if len(shape) != 2 {
		return c.fail("shape %v is not that of a matrix", shape)
	}
	return take(ravel(matrix), 0, c.steps(0, float64(shape[1]+1), float64(slices.Min(shape))))
}

func (c *call) eye(rows, columns int) *graph.Expr {
	return ops.Equal(ops.Stack(1, c.steps(0, 1, float64(rows))), c.steps(0, 1, float64(columns)))
}

// steps returns start, start + step, and so on.
func (c *call) steps(start, step, count float64) *graph.Expr {
	if !(count >= 0) {
		return c.fail("there would be %v numbers", count)
	}
	if !c.check(c.spendNumbers(count)) {
		return graph.Scalar(0)
	}
	return ops.Add(graph.Scalar(start), ops.Scale(graph.Const(counting(int(count))), step))
}

func arange(c *call) *graph.Expr {
	start, stop, step := 0.0, c.number(0, 0), c.number(2, 1)
	if c.given(1) {
		start, stop = stop, c.number(1, 0)
	}
	if step == 0 || math.IsInf(step, 0) {
		return c.fail("the step is %v, but must be finite and not zero", step)
	}
	// NumPy spaces all the numbers as the first two are, after rounding.
	return c.steps(start, (start+step)-start, max(0, math.Ceil((stop-start)/step)))
}

// linspace ends exactly on stop, which the sum of its steps may overshoot.
func linspace(c *call) *graph.Expr {
	start, stop, count := c.number(0, 0), c.number(1, 0), float64(c.integer(2, 50))
	if len(c.known(0).shape)+len(c.known(1).shape) > 0 { // NumPy would add their axes to the result
		return c.fail("start and stop must be numbers, not arrays")
	}
	if count < 2 {
		return c.steps(start, 0, count)
	}
	return ops.Concat(0, c.steps(start, (stop-start)/(count-1), count-1), graph.Const([]float64{stop}))
}
