package script

import (
	"math"
	"math/big"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/ops"
)

type (
	unaryOp  = func(x *graph.Expr) *graph.Expr
	binaryOp = func(a, b *graph.Expr) *graph.Expr
)

// A unary function may have a plain form, which spares a graph for each number of a comprehension.
type unary struct {
	op    unaryOp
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
		"exp": {ops.Exp, plainExp}, "expm1": {ops.Expm1, math.Expm1}, "log": {ops.Log, plainLog}, "log1p": {ops.Log1p, math.Log1p},
		"sqrt": {ops.Sqrt, math.Sqrt}, "sin": {ops.Sin, math.Sin}, "cos": {ops.Cos, math.Cos}, "tanh": {ops.Tanh, math.Tanh},
		"sigmoid expit": {op: ops.Sigmoid}, "softplus": {op: ops.Softplus},
		"tan": {op: func(x *graph.Expr) *graph.Expr { return ops.Div(ops.Sin(x), ops.Cos(x)) }},
	} {
		defineValue(names, "x", numbers, f.apply)
	}
	for name, op := range map[string]unaryOp{"square": ops.Square, "negative": ops.Neg, "sign": sign} {
		defineValue(name, "x", counted, unary{op: op}.apply)
	}
	defineValue("stop_gradient", "x", promoted, unary{op: ops.StopGradient}.apply)
	defineValue("log2", "x", numbers, logarithm{math.Ln2, func(n int) float64 { return math.Ldexp(1, n) }}.apply)
	defineValue("log10", "x", numbers, logarithm{math.Ln10, math.Pow10}.apply)

	define("add", "a b", promoted, func(c *call) *graph.Expr { return c.orIfBoolean(ops.Add(c.expr(0), c.expr(1))) })
	defineBinary(counted, map[string]binaryOp{"subtract": ops.Sub})
	defineBinary(numbers, map[string]binaryOp{"divide": ops.Div, "xlogy": ops.XLogY, "logaddexp": logAddExp})
	defineBinary(promoted, map[string]binaryOp{"multiply": ops.Mul, "maximum": ops.Maximum, "minimum": ops.Minimum})
	defineBinary(truths, map[string]binaryOp{
		"greater": ops.Greater, "less": ops.Less, "equal": ops.Equal,
		"not_equal":     func(a, b *graph.Expr) *graph.Expr { return not(ops.Equal(a, b)) },
		"greater_equal": func(a, b *graph.Expr) *graph.Expr { return ops.Add(ops.Greater(a, b), ops.Equal(a, b)) },
		"less_equal":    func(a, b *graph.Expr) *graph.Expr { return ops.Add(ops.Less(a, b), ops.Equal(a, b)) },
		"logical_and":   func(a, b *graph.Expr) *graph.Expr { return not(ops.Add(not(a), not(b))) },
		"logical_or":    func(a, b *graph.Expr) *graph.Expr { return not(ops.Mul(not(a), not(b))) },
	})
	define("where", "condition x y", promoted, where)
	define("clip", "a min? max?", promoted, clip)
	defineValue("abs absolute", "x", promoted, abs)
	defineValue("pow power", "a b", counted, power)
}

func defineBinary(rule kindRule, functions map[string]binaryOp) {
	for name, op := range functions {
		define(name, "a b", rule, func(c *call) *graph.Expr { return op(c.expr(0), c.expr(1)) })
	}
}

// viaKernel computes one number as an op would. Package math is wrong near the ends of the range on
// some processors, and the kernels are not.
func viaKernel(code kernel.Code, a, b float64) float64 {
	result := []float64{a}
	kernel.Map(code, result, result, []float64{b}, nil)
	return result[0]
}

func plainExp(x float64) float64 { return viaKernel(kernel.Exp, x, 0) }
func plainLog(x float64) float64 { return viaKernel(kernel.Log, x, 0) }

// A logarithm is log2 or log10. For fixed values it is exact at the powers of its base, since those
// may go on to floor or ceil.
type logarithm struct {
	logOfBase float64
	power     func(n int) float64 // of the base
}

func (l logarithm) apply(c *call) starlark.Value {
	if x, ok := starlark.AsFloat(c.args[0]); ok && x >= 0 {
		return starlark.Float(l.of(x))
	}
	x := c.convert(0, c.args[0])
	if x.varies || slices.ContainsFunc(x.data, func(v float64) bool { return !(v >= 0) }) { // an op can be blamed for a NaN
		return c.wrap(ops.Div(ops.Log(x.graph()), graph.Scalar(l.logOfBase)))
	}
	return c.wrap(c.mapKnown(x, l.of))
}

// of splits off the nearest power of the base: log_b x = n + log_b(x/bⁿ).
func (l logarithm) of(x float64) float64 {
	const logOfRange = 707 // keeps bⁿ a normal number
	n := math.Round(max(-logOfRange, min(plainLog(x), logOfRange)) / l.logOfBase)
	return n + plainLog(x/l.power(int(n)))/l.logOfBase
}

func not(x *graph.Expr) *graph.Expr { return ops.Equal(x, graph.Scalar(0)) }

// sign is −1, 0 or 1, and NaN for NaN.
func sign(x *graph.Expr) *graph.Expr {
	zero := graph.Scalar(0)
	return ops.Where(ops.Equal(x, x), ops.Sub(ops.Greater(x, zero), ops.Less(x, zero)), x)
}

func logAddExp(a, b *graph.Expr) *graph.Expr {
	shape := ops.Add(a, b).Shape()
	return ops.LogSumExp(ops.Stack(0, ops.Broadcast(a, shape...), ops.Broadcast(b, shape...)), 0)
}

func where(c *call) *graph.Expr {
	condition := c.expr(0)
	c.operands = boolean // the condition has no say in the kind of the result
	return ops.Where(condition, c.expr(1), c.expr(2))
}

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
	if x := boolAsInt(c.args[0]); isNumber(x) {
		return c.starlarks("abs", starlark.Tuple{x}, nil)
	}
	return c.wrap(ops.Abs(c.expr(0)))
}

func power(c *call) starlark.Value {
	if v := plainPower(c.args[0], c.args[1]); v != nil {
		return v
	}
	return c.wrap(ops.Pow(c.expr(0), c.expr(1)))
}

// plainPower returns x to the power y if both are numbers and so is the result, and otherwise nil.
func plainPower(x, y starlark.Value) starlark.Value {
	base, ok := starlark.AsFloat(x)
	exponent, alsoOK := starlark.AsFloat(y)
	result := viaKernel(kernel.Pow, base, exponent)
	if !ok || !alsoOK || math.IsNaN(result) {
		return nil
	}
	m, ok := x.(starlark.Int)
	n, alsoOK := y.(starlark.Int)
	if ok && alsoOK && exponent >= 0 && float64(m.BigInt().BitLen())*exponent <= maxIntBits {
		return starlark.MakeBigInt(new(big.Int).Exp(m.BigInt(), n.BigInt(), nil))
	}
	return starlark.Float(result)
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
