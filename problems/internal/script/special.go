package script

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	for name, op := range map[string]unaryOp{
		"sinh": ops.Sinh, "cosh": ops.Cosh, "arcsin": ops.Arcsin, "arccos": ops.Arccos, "arctan": ops.Arctan,
		"erf": ops.Erf, "ndtr": ops.Ndtr, "log_ndtr": ops.LogNdtr, "gammaln": ops.Gammaln, "digamma": ops.Digamma,
	} {
		defineValue(name, "x", numbers, unary{op: op}.apply)
	}
	define("arctan2", "y x", numbers, func(c *call) *graph.Expr { return ops.Arctan2(c.expr(0), c.expr(1)) })
	define("cumprod", "a axis?", counted, func(c *call) *graph.Expr { return c.alongAxisOrFlat(ops.Cumprod) })
	define("argmax", "a axis?", positions, func(c *call) *graph.Expr { return c.alongAxisOrFlat(ops.Argmax) })
	define("argmin", "a axis?", positions, func(c *call) *graph.Expr { return c.alongAxisOrFlat(ops.Argmin) })
	define("sort", "a axis?", promoted, func(c *call) *graph.Expr {
		if c.args[1] == nil { // unlike None, which flattens
			return ops.Sort(c.expr(0), -1)
		}
		return c.alongAxisOrFlat(ops.Sort)
	})
	define("interp", "x xp fp", numbers, func(c *call) *graph.Expr { return ops.Interp(c.expr(0), c.expr(1), c.expr(2)) })
	define("segment_sum", "data segment_ids num_segments?", counted, segmentSum)
}

// positions is the rule of functions such as argmax.
func positions(kind) kind { return integer }

// alongAxisOrFlat applies op to the first argument along the axis that the second gives, or else to all its elements.
func (c *call) alongAxisOrFlat(op func(x *graph.Expr, axis int) *graph.Expr) *graph.Expr {
	if !c.given(1) {
		return op(ravel(c.expr(0)), 0)
	}
	return op(c.expr(0), c.integer(1, 0))
}

func segmentSum(c *call) *graph.Expr {
	ids := c.convert(1, c.args[1])
	c.operands = boolean // the ids have no say in the kind of the result
	if c.given(2) {
		return ops.SegmentSum(c.expr(0), ids.graph(), c.integer(2, 0))
	}
	if len(ids.data) == 0 {
		return c.fail("give num_segments, since segment_ids are empty or not fixed")
	}
	return ops.SegmentSum(c.expr(0), ids.graph(), int(max(0, slices.Max(ids.data)+1)))
}
