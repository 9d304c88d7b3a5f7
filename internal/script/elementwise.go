package script

import (
	"math"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

type binaryOp = func(a, b *graph.Expr) *graph.Expr

// A unary function may have a plain form, which spares a graph for each number of a comprehension.
type unary struct {
	op    func(x *graph.Expr) *graph.Expr
	plain func(x float64) float64
}

func (f unary) apply(c *call) starlark.Value {
	if x, ok := starlark.AsFloat(c.args[0]); ok && f.plain != nil {
		if y := f.plain(x); !math.IsNaN(y) {
			return starlark.Float(y)
		}
	}
	return c.wrap(f.op(c.expr(0)))
}

func init() {
	for names, f := range map[string]unary{
		"exp": {ops.Exp, math.Exp}, "log": {ops.Log, math.Log}, "log2": {ops.Log2, math.Log2}, "log1p": {ops.Log1p, math.Log1p},
		"sqrt": {ops.Sqrt, math.Sqrt}, "sin": {ops.Sin, math.Sin}, "cos": {ops.Cos, math.Cos}, "tanh": {ops.Tanh, math.Tanh},
		"square": {op: ops.Square}, "sigmoid expit": {op: ops.Sigmoid}, "softplus": {op: ops.Softplus},
		"negative": {op: ops.Neg}, "stop_gradient": {op: ops.StopGradient},
		"log10": {op: func(x *graph.Expr) *graph.Expr { return ops.Div(ops.Log(x), graph.Scalar(math.Ln10)) }},
		"tan":   {op: func(x *graph.Expr) *graph.Expr { return ops.Div(ops.Sin(x), ops.Cos(x)) }},
		"sign": {op: func(x *graph.Expr) *graph.Expr {
			return ops.Sub(ops.Greater(x, graph.Scalar(0)), ops.Less(x, graph.Scalar(0)))
		}},
	} {
		defineValue(names, "x", numbers, f.apply)
	}
	defineBinary(numbers, map[string]binaryOp{
		"add": ops.Add, "subtract": ops.Sub, "divide": ops.Div, "xlogy": ops.XLogY,
		"logaddexp": func(a, b *graph.Expr) *graph.Expr {
			shape := ops.Add(a, b).Shape()
			return ops.LogSumExp(ops.Stack(0, ops.Broadcast(a, shape...), ops.Broadcast(b, shape...)), 0)
		},
	})
	defineBinary(rearranged, map[string]binaryOp{"multiply": ops.Mul, "maximum": ops.Maximum, "minimum": ops.Minimum})
	defineBinary(truths, map[string]binaryOp{
		"greater": ops.Greater, "less": ops.Less, "equal": ops.Equal,
		"not_equal":     func(a, b *graph.Expr) *graph.Expr { return not(ops.Equal(a, b)) },
		"greater_equal": func(a, b *graph.Expr) *graph.Expr { return ops.Add(ops.Greater(a, b), ops.Equal(a, b)) },
		"less_equal":    func(a, b *graph.Expr) *graph.Expr { return ops.Add(ops.Less(a, b), ops.Equal(a, b)) },
		"logical_and":   func(a, b *graph.Expr) *graph.Expr { return not(ops.Add(not(a), not(b))) },
		"logical_or":    func(a, b *graph.Expr) *graph.Expr { return not(ops.Mul(not(a), not(b))) },
	})
	define("where", "condition x y", rearranged, func(c *call) *graph.Expr { return ops.Where(c.expr(0), c.expr(1), c.expr(2)) })
	define("clip", "a min? max?", numbers, clip)
	define("floor_divide", "a b", numbers, func(c *call) *graph.Expr { return floorDivide(c) })
	define("mod", "a b", numbers, func(c *call) *graph.Expr { return ops.Sub(c.expr(0), ops.Mul(floorDivide(c), c.expr(1))) })
	for name, f := range map[string]func(float64) float64{"floor": math.Floor, "ceil": math.Ceil, "round": math.RoundToEven} {
		define(name, "x", numbers, func(c *call) *graph.Expr { return c.mapKnown(c.known(0).graph(), f) })
	}
	defineValue("abs absolute", "x", numbers, abs)
	defineValue("pow power", "a b", numbers, power)
}

func defineBinary(kind resultKind, functions map[string]binaryOp) {
	for name, op := range functions {
		define(name, "a b", kind, func(c *call) *graph.Expr { return op(c.expr(0), c.expr(1)) })
	}
}

func not(x *graph.Expr) *graph.Expr { return ops.Equal(x, graph.Scalar(0)) }

func clip(c *call) *graph.Expr {
	x := c.expr(0)
	if c.given(1) {
		x = ops.Maximum(x, c.expr(1))
	}
	if c.given(2) {
		x = ops.Minimum(x, c.expr(2))
	}
	return x
}

func abs(c *call) starlark.Value {
	if isNumber(c.args[0]) {
		return c.starlarks("abs", c.args, nil)
	}
	return c.wrap(ops.Abs(c.expr(0)))
}

func power(c *call) starlark.Value {
	if v := plainPower(c.args[0], c.args[1]); v != nil {
		return v
	}
	return c.wrap(ops.Pow(c.expr(0), c.expr(1)))
}

func floorDivide(c *call) *graph.Expr {
	return c.mapKnown(ops.Div(c.known(0).graph(), c.known(1).graph()), math.Floor)
}

// mapKnown applies a function that has no op to a constant expression.
func (c *call) mapKnown(x *graph.Expr, f func(float64) float64) *graph.Expr {
	if x.Err() != nil || !c.check(c.spendNumbers(float64(x.Size()))) {
		return x
	}
	data, err := x.Value()
	if !c.check(err) {
		return x
	}
	for i, v := range data {
		data[i] = f(v)
	}
	return c.constant(data, x.Shape()...).graph()
}

// starlarks calls the function of Starlark's own that one of the library hides.
func (c *call) starlarks(name string, args starlark.Tuple, kwargs []starlark.Tuple) starlark.Value {
	if !c.check(c.spend(surveyOf(args...).steps)) {
		return nil
	}
	v, err := starlark.Call(c.thread, starlark.Universe[name], args, kwargs)
	c.check(err)
	return v
}
