package script

import (
	"math"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

type reduction = func(x *graph.Expr, axes ...int) *graph.Expr

func init() {
	const params = "a axis? keepdims?"
	for name, op := range map[string]reduction{"mean": ops.Mean, "logsumexp": ops.LogSumExp, "var": variance, "std": deviation} {
		define(name, params, numbers, func(c *call) *graph.Expr { return c.reduce(op, c.expr(0), 1) })
	}
	for name, op := range map[string]reduction{"amax": ops.Max, "amin": ops.Min} {
		define(name, params, promoted, func(c *call) *graph.Expr { return c.reduce(op, c.expr(0), 1) })
	}
	defineValue("sum", params, counted, func(c *call) starlark.Value { return total(c, ops.Sum, starlark.Int.Add, 0) })
	defineValue("prod", params, counted, func(c *call) starlark.Value { return total(c, ops.Prod, starlark.Int.Mul, 1) })
	defineValue("max", "*a axis? keepdims? key?", promoted, func(c *call) starlark.Value { return extreme(c, ops.Max, ops.Maximum) })
	defineValue("min", "*a axis? keepdims? key?", promoted, func(c *call) starlark.Value { return extreme(c, ops.Min, ops.Minimum) })
	defineValue("all", params, truths, func(c *call) starlark.Value { return quantify(c, allTrue) })
	defineValue("any", params, truths, func(c *call) starlark.Value { return quantify(c, anyTrue) })
	define("norm", "x ord? axis? keepdims?", numbers, norm)
	define("softmax", "x axis?", numbers, func(c *call) *graph.Expr { return normalise(c, ops.Softmax) })
	define("log_softmax", "x axis?", numbers, func(c *call) *graph.Expr { return normalise(c, ops.LogSoftmax) })
	define("cumsum", "a axis?", counted, cumsum)
}

// reduce applies op along the axes of argument i, and keeps them if the next argument says so.
func (c *call) reduce(op reduction, x *graph.Expr, i int) *graph.Expr {
	const third = 2 // NumPy has dtype or out in this place, and SciPy has the weights b
	if i+1 == third && c.positional > third && c.given(third) && !isBool(c.args[third]) {
		return c.fail("a third argument can only be True or False, for keepdims: there is no dtype, out or b")
	}
	axes := c.integers(i)
	if c.given(i) && len(axes) == 0 { // axis=() reduces nothing
		if c.args[i].Type() != "tuple" { // as in Python's sum(lists, [])
			return c.fail("axis must be a whole number or a tuple; to join lists, use concatenate")
		}
		return op(ops.Stack(0, x), 0)
	}
	if c.flag(i + 1) {
		return keepAxes(op(x, axes...), x.Shape(), axes)
	}
	return op(x, axes...)
}

// keepAxes gives a reduction of the shape its axes back, with length 1.
func keepAxes(reduced *graph.Expr, shape graph.Shape, axes []int) *graph.Expr {
	for axis := range shape {
		if len(axes) == 0 || slices.Contains(axes, axis) || slices.Contains(axes, axis-len(shape)) {
			shape[axis] = 1
		}
	}
	return ops.Reshape(reduced, shape...)
}

func centred(x *graph.Expr, axes []int) *graph.Expr {
	return ops.Sub(x, keepAxes(ops.Mean(x, axes...), x.Shape(), axes))
}

func variance(x *graph.Expr, axes ...int) *graph.Expr {
	return ops.Mean(ops.Square(centred(x, axes)), axes...)
}

// deviation is the standard deviation, even where the variance overflows or underflows.
func deviation(x *graph.Expr, axes ...int) *graph.Expr {
	rootMeanSquare := func(x *graph.Expr, axes ...int) *graph.Expr { return ops.Sqrt(ops.Mean(ops.Square(x), axes...)) }
	return rescaled(rootMeanSquare)(centred(x, axes), axes...)
}

// rescaled takes a reduction with f(s·x) = s·f(x) for s > 0, and computes it as s·f(x/s), where s is
// the largest |x|. Powers of x/s do not overflow, and underflow only where they do not matter. The
// result does not depend on s, which therefore needs no derivative.
func rescaled(f reduction) reduction {
	return func(x *graph.Expr, axes ...int) *graph.Expr {
		if x.Size() == 0 {
			return f(x, axes...)
		}
		largest := ops.StopGradient(ops.Max(ops.Abs(x), axes...))
		usable := ops.Mul(ops.Greater(largest, graph.Scalar(0)), ops.Less(largest, graph.Scalar(math.Inf(1))))
		s := ops.Where(usable, largest, graph.Scalar(1))
		return ops.Mul(s, f(ops.Div(x, keepAxes(s, x.Shape(), axes)), axes...))
	}
}

func allTrue(x *graph.Expr, axes ...int) *graph.Expr { return not(ops.Sum(not(x), axes...)) }
func anyTrue(x *graph.Expr, axes ...int) *graph.Expr { return not(allTrue(not(x), axes...)) }

// quantify is all or any, which are Python's on plain values and NumPy's on arrays. A table of lists
// could be either, so the two must agree on it.
func quantify(c *call, op reduction) starlark.Value {
	if c.given(1) || c.given(2) || surveyOf(c.args[0]).tensors || isNumber(boolAsInt(c.args[0])) {
		x := c.convert(0, c.args[0])
		if x.varies {
			c.check(errBranch)
		}
		return c.wrap(c.reduce(op, x.graph(), 1))
	}
	byItems := c.starlarks(c.name, c.args[:1], nil)
	if list, ok := asList(c.args[0]); ok && list.Len() > 0 && starlark.Len(list.Index(0)) > 0 {
		if table, err := c.asTensor(list); err == nil {
			byElements, err := op(table.graph()).Value()
			if c.check(err) && byItems != starlark.Bool(byElements[0] != 0) {
				c.fail("of nested lists, Python tests the rows and NumPy the elements: write %s(array(a)) for the elements", c.name)
			}
		}
	}
	return byItems
}

// total is sum or prod. A list of integers gives an integer, as range and subscripts need.
func total(c *call, op reduction, fold func(a, b starlark.Int) starlark.Int, unit int) starlark.Value {
	list, whole := asList(c.args[0])
	whole = whole && !c.given(1) && !c.given(2) && c.check(c.spend(length(list)))
	result := starlark.MakeInt(unit)
	for i := 0; whole && i < list.Len(); i++ {
		var n starlark.Int
		if n, whole = list.Index(i).(starlark.Int); whole {
			result = fold(result, n)
			whole = !isHuge(result)
		}
	}
	if whole {
		return result
	}
	return c.wrap(c.reduce(op, c.expr(0), 1))
}

// extreme is max or min, which are Python's on plain values and NumPy's on arrays.
func extreme(c *call, op reduction, pairwise binaryOp) starlark.Value {
	args, _ := c.args[0].(starlark.Tuple)
	switch {
	case c.given(3) && (c.given(1) || c.given(2)):
		return c.wrap(c.fail("key cannot go with axis or keepdims"))
	case c.given(3):
		return c.starlarks(c.name, args, []starlark.Tuple{{starlark.String("key"), c.args[3]}})
	case len(args) == 0 || !c.given(1) && !c.given(2) && !holdsArray(args):
		return c.starlarks(c.name, args, nil)
	case len(args) == 1:
		return c.wrap(c.reduce(op, c.convert(0, args[0]).graph(), 1))
	}
	x := c.convert(0, args[0]).graph()
	couldBeAxis := len(x.Shape()) > 0 && isInt(args[1]) || args[1].Type() == "tuple"
	if couldBeAxis || c.given(1) || c.given(2) {
		c.fail("a second argument could be an axis or a value: write %s(a, axis=%.40s) or %[1]simum(a, %.40[2]s)", c.name, args[1].String())
	}
	for _, arg := range args[1:] {
		x = pairwise(x, c.convert(0, arg).graph())
	}
	return c.wrap(x)
}

// holdsArray reports whether the arguments of max or min need NumPy's rules: they include a tensor
// or a NaN, which must not be lost, are a table of lists, or mean nothing in Python.
func holdsArray(args starlark.Tuple) bool {
	if list, ok := args[0].(*starlark.List); ok && list.Len() > 0 && list.Index(0).Type() == "list" {
		return true
	}
	_, firstIsList := asList(args[0])
	seen := surveyOf(args...)
	oneNumber := len(args) == 1 && isNumber(boolAsInt(args[0]))
	listAndNumber := len(args) > 1 && firstIsList && isNumber(args[1])
	return seen.tensors || seen.nans || oneNumber || listAndNumber
}

// norm is numpy.linalg.norm: of a vector in any order, and of more axes the Frobenius norm.
func norm(c *call) *graph.Expr {
	x := c.expr(0)
	if !c.given(1) || c.args[1] == starlark.String("fro") {
		return c.reduce(ops.Norm, x, 2)
	}
	if axes := c.integers(2); len(axes) > 1 || len(axes) == 0 && len(x.Shape()) > 1 {
		return c.fail("ord, the second argument, is only for vectors, and the shape is %v: give one axis=", x.Shape())
	}
	switch p := c.number(1, 2); {
	case p == 2:
		return c.reduce(ops.Norm, x, 2)
	case p == 1:
		return c.reduce(ops.Sum, ops.Abs(x), 2)
	case math.IsInf(p, 1):
		return c.reduce(ops.Max, ops.Abs(x), 2)
	case p > 1:
		return c.reduce(rescaled(pNorm(p)), x, 2)
	case p > 0: // these powers stay in range
		return c.reduce(pNorm(p), x, 2)
	default:
		return c.fail("ord, the second argument, is %v but must be positive; for an axis, write axis=", p)
	}
}

// pNorm returns (Σ|x|ᵖ)^(1/p), with a gradient of zero at zero.
func pNorm(p float64) reduction {
	return func(x *graph.Expr, axes ...int) *graph.Expr {
		sum := ops.Sum(ops.Pow(ops.Abs(x), graph.Scalar(p)), axes...)
		return ops.Where(sum, ops.Pow(sum, graph.Scalar(1/p)), graph.Scalar(0))
	}
}

// normalise is softmax or log_softmax. As in SciPy, it runs over all axes unless given some.
func normalise(c *call, op func(x *graph.Expr, axis int) *graph.Expr) *graph.Expr {
	x, axes := c.expr(0), c.integers(1)
	shape := x.Shape()
	if len(axes) == 1 {
		return op(x, axes[0])
	}
	if !c.given(1) {
		return ops.Reshape(op(ravel(x), 0), shape...)
	}
	var kept, merged []int // axes
	for axis := range shape {
		if slices.Contains(axes, axis) || slices.Contains(axes, axis-len(shape)) {
			merged = append(merged, axis)
		} else {
			kept = append(kept, axis)
		}
	}
	if len(merged) != len(axes) {
		return c.fail("%v are not different axes of shape %v", graph.Shape(axes), shape)
	}
	order, back := append(kept, merged...), make([]int, len(shape))
	for k, axis := range order {
		back[axis] = k
	}
	moved := ops.Transpose(x, order...)
	rows := ops.Reshape(moved, moved.Shape()[:len(kept)].Size(), moved.Shape()[len(kept):].Size())
	return ops.Transpose(ops.Reshape(op(rows, 1), moved.Shape()...), back...)
}

// cumsum doubles the reach of partial sums, so its graph has logarithmic size.
func cumsum(c *call) *graph.Expr {
	x := c.expr(0)
	if !c.given(1) {
		x = ravel(x)
	}
	shape := x.Shape()
	axis, ok := c.axis(c.integer(1, 0), len(shape), shape)
	for reach := 1; ok && reach < shape[axis]; reach *= 2 {
		n := shape[axis]
		x = ops.Concat(axis, ops.Slice(x, axis, 0, reach), ops.Add(ops.Slice(x, axis, reach, n), ops.Slice(x, axis, 0, n-reach)))
	}
	return x
}
