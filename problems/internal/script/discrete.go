package script

// This file has the functions that no op computes: rounding, remainders and bits. They need fixed
// values, except where masks allow otherwise.

import (
	"math"
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	for name, f := range map[string]func(float64) float64{"floor": math.Floor, "ceil": math.Ceil, "round": math.RoundToEven} {
		defineValue(name, "x", promoted, func(c *call) starlark.Value { return rounded(c, f) })
	}
	define("floor_divide", "a b", counted, func(c *call) *graph.Expr { return divideKnown(c, floorQuotient) })
	define("mod", "a b", counted, func(c *call) *graph.Expr { return divideKnown(c, floorRemainder) })
	define("bitwise_and", "a b", promoted, func(c *call) *graph.Expr {
		return bitwise(c, "logical_and", func(m, n int64) int64 { return m & n }, func(mask, n *graph.Expr) *graph.Expr {
			return ops.Where(mask, not(isEven(n)), graph.Scalar(0))
		})
	})
	define("bitwise_or", "a b", promoted, func(c *call) *graph.Expr {
		return bitwise(c, "logical_or", func(m, n int64) int64 { return m | n }, func(mask, n *graph.Expr) *graph.Expr {
			return ops.Add(n, ops.Mul(mask, isEven(n)))
		})
	})
}

// rounded keeps the kind of an array, as NumPy does. One number becomes an integer, as with Python's
// round, math.floor and math.ceil.
func rounded(c *call, f func(float64) float64) starlark.Value {
	x := c.known(0)
	y := c.mapKnown(x, f)
	if len(x.shape) == 0 {
		return c.wrapAs(y, integer)
	}
	return c.wrap(y)
}

// floorRemainder is Python's a % b: exact, and with the sign of b.
func floorRemainder(a, b float64) float64 {
	switch r := math.Mod(a, b); {
	case r == 0:
		return math.Copysign(0, b)
	case (r < 0) != (b < 0):
		return r + b
	default:
		return r
	}
}

// floorQuotient is Python's a // b, which goes with the remainder. It is not floor(a/b), since a/b
// may round up to a whole number: 1 // 0.1 is 9.
func floorQuotient(a, b float64) float64 {
	if b == 0 {
		return a / b
	}
	r := math.Mod(a, b)
	q := math.Round((a - r) / b)
	if r != 0 && (r < 0) != (b < 0) {
		q--
	}
	if q == 0 {
		return math.Copysign(0, a/b)
	}
	return q
}

func divideKnown(c *call, f func(a, b float64) float64) *graph.Expr {
	if c.tracingPlayers > 0 {
		if e := c.dividePlayer(f); e != nil {
			return e
		}
	}
	a, b := c.known(0), c.known(1)
	if c.operands != floating && slices.Contains(b.data, 0) {
		return c.fail("an integer is divided by zero")
	}
	return c.zipKnown(a, b, f)
}

// bitwise is & or |. Known integers go through onBits, and a mask with integers through onLowestBit.
func bitwise(c *call, logical string, onBits func(m, n int64) int64, onLowestBit binaryOp) *graph.Expr {
	a, b := c.convert(0, c.args[0]).flagsAsMask(), c.convert(1, c.args[1]).flagsAsMask()
	c.operands = promote(a.kind, b.kind)
	switch {
	case c.operands == floating:
		return c.fail("& and | take masks or integers, not floats: compare first, as in (a != 0) & (b != 0), or use %s", logical)
	case !a.varies && !b.varies:
		return c.zipKnown(a, b, func(m, n float64) float64 { return float64(onBits(int64(m), int64(n))) })
	case a.kind == boolean:
		return onLowestBit(a.graph(), b.graph())
	case b.kind == boolean:
		return onLowestBit(b.graph(), a.graph())
	}
	return c.fail("& and | of two integers need fixed values, but one depends on the variables: for truth values, use %s", logical)
}

// flagsAsMask returns known floats that are all 0 or 1 as a mask, since a table is loaded as floats
// whatever it holds. Anything else is returned as it is.
func (t *tensor) flagsAsMask() *tensor {
	if t.kind != floating || t.varies || slices.ContainsFunc(t.data, func(v float64) bool { return v != 0 && v != 1 }) {
		return t
	}
	mask := *t
	mask.kind = boolean
	return &mask
}

// isEven tests whether half of a whole number is whole.
func isEven(n *graph.Expr) *graph.Expr {
	rounder := graph.Scalar(0x1.8p52) // floats of this size have no fraction, so adding it rounds
	half := ops.Scale(n, 0.5)
	return ops.Equal(half, ops.Sub(ops.Add(half, rounder), rounder))
}

// mapKnown applies f to each element of a known tensor.
func (c *call) mapKnown(x *tensor, f func(float64) float64) *graph.Expr {
	if !c.check(c.spendNumbers(float64(len(x.data)))) {
		return graph.Scalar(0)
	}
	data := make([]float64, len(x.data))
	for i, v := range x.data {
		data[i] = f(v)
	}
	return c.constant(data, x.shape...).graph()
}

// zipKnown applies f to each pair of elements of two known tensors, which broadcast. Its results
// depend on the last digits of integers, so it refuses those that a float64 may have rounded.
func (c *call) zipKnown(a, b *tensor, f func(a, b float64) float64) *graph.Expr {
	inexact := func(v float64) bool { return math.Abs(v) >= maxExactInteger }
	if c.operands == integer && (slices.ContainsFunc(a.data, inexact) || slices.ContainsFunc(b.data, inexact)) {
		return c.fail("an array holds integers exactly only below 2⁵³: use a list of plain integers")
	}
	both := ops.Add(a.graph(), b.graph())
	if both.Err() != nil || !c.check(c.spendNumbers(2*float64(both.Size()))) {
		return both
	}
	shape := both.Shape()
	pairs, err := ops.Stack(0, ops.Broadcast(a.graph(), shape...), ops.Broadcast(b.graph(), shape...)).Value()
	if !c.check(err) {
		return both
	}
	data := make([]float64, both.Size())
	for i := range data {
		data[i] = f(pairs[i], pairs[len(data)+i])
	}
	return c.constant(data, shape...).graph()
}
