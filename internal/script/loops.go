package script

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	define("fixed_point", "step start *params max_steps? tolerance?", numbers, fixedPoint)
	defineValue("scan", "step init xs? length? reverse?", numbers, scan)
}

// step calls the first argument, which is a loop's step. After a fault it returns None.
func (c *call) step(args ...starlark.Value) starlark.Value {
	if c.thread.CallStackDepth() > maxCallDepth {
		c.check(errRecursion)
	}
	if c.err != nil {
		return starlark.None
	}
	result, err := starlark.Call(c.thread, c.args[0], args, nil)
	if !c.check(err) {
		return starlark.None
	}
	return result
}

func fixedPoint(c *call) *graph.Expr {
	params, _ := c.args[2].(starlark.Tuple)
	settings := &ops.FixedPointSettings{MaxSteps: c.integer(3, 0), Tolerance: c.number(4, 0)}
	if c.given(3) && settings.MaxSteps <= 0 || c.given(4) && !(settings.Tolerance > 0) {
		return c.fail("max_steps and tolerance must be positive")
	}
	var shape graph.Shape // of the step's result
	step := func(z *graph.Expr) *graph.Expr {
		next := c.convert(0, c.step(append(starlark.Tuple{c.symbolic(z)}, params...)...)).graph()
		shape = next.Shape()
		return next
	}
	start := c.expr(1)
	z := ops.FixedPoint(step, start, settings)
	if len(start.Shape()) == 0 && len(shape) > 0 { // one number starts every entry
		return ops.FixedPoint(step, ops.Broadcast(start, shape...), settings)
	}
	return z
}

// A bundle is the layout of a tensor, or of a tuple of tensors that travel through a loop as one.
type bundle struct {
	tuple  bool
	shapes []graph.Shape // less the leading axes
}

// pack joins a tuple's tensors along one axis, after so many leading axes that they share.
func (c *call) pack(param int, v starlark.Value, leading int) (*graph.Expr, bundle) {
	tuple, ok := v.(starlark.Tuple)
	if !ok {
		return c.convert(param, v).graph(), bundle{}
	}
	b := bundle{tuple: true}
	var parts []*graph.Expr
	for _, item := range tuple {
		part := c.convert(param, item).graph()
		shape := part.Shape()
		if len(shape) < leading {
			return c.fail("each array in the tuple %s needs an axis to run along; a list is one array", c.params[param]), bundle{}
		}
		b.shapes = append(b.shapes, shape[leading:])
		parts = append(parts, ops.Reshape(part, append(slices.Clone(shape[:leading]), shape[leading:].Size())...))
	}
	return ops.Concat(-1, parts...), b
}

// unpack undoes pack, and makes a value of each tensor.
func (b bundle) unpack(packed *graph.Expr, value func(*graph.Expr) starlark.Value) starlark.Value {
	if !b.tuple || packed.Err() != nil {
		return value(packed)
	}
	tuple, from := make(starlark.Tuple, len(b.shapes)), 0
	leading := packed.Shape()[:len(packed.Shape())-1]
	for i, shape := range b.shapes {
		tuple[i] = value(ops.Reshape(ops.Slice(packed, -1, from, from+shape.Size()), slices.Concat(leading, shape)...))
		from += shape.Size()
	}
	return tuple
}

// scan is jax.lax.scan. If the step returns the carry alone, so does scan.
func scan(c *call) starlark.Value {
	start, carry := c.pack(1, c.args[1], 0)
	xs, inputs := scanInputs(c)
	symbolic := func(e *graph.Expr) starlark.Value { return c.symbolic(e) }
	var outputs bundle
	var output starlark.Value
	last, ys := ops.Scan(func(packed, x *graph.Expr) (next, y *graph.Expr) {
		var result starlark.Value
		input := starlark.Value(starlark.None)
		if c.given(2) {
			input = inputs.unpack(x, symbolic)
		}
		result, output = c.splitStep(c.step(carry.unpack(packed, symbolic), input), carry, packed.Shape())
		if list, ok := result.(*starlark.List); ok && carry.tuple {
			result = starlark.Tuple(slices.Collect(list.Elements()))
		}
		next, after := c.pack(0, result, 0)
		if carry.tuple && !slices.EqualFunc(after.shapes, carry.shapes, slices.Equal) {
			c.fail("the step turns a carry of shapes %v into %v", carry.shapes, after.shapes)
		}
		if output != nil && output != starlark.None {
			y, outputs = c.pack(0, output, 0)
		}
		return next, y
	}, start, c.reverseIfAsked(xs))
	switch {
	case c.err != nil:
		return nil
	case output == nil:
		return carry.unpack(last, c.wrap)
	case ys == nil:
		return starlark.Tuple{carry.unpack(last, c.wrap), starlark.None}
	}
	return starlark.Tuple{carry.unpack(last, c.wrap), outputs.unpack(c.reverseIfAsked(ys), c.wrap)}
}

func scanInputs(c *call) (*graph.Expr, bundle) {
	steps := c.integer(3, -1)
	if !c.given(2) {
		if steps < 0 {
			return c.fail("give xs to run along, or a length"), bundle{}
		}
		return graph.Zeros(steps), bundle{}
	}
	xs, b := c.pack(2, c.args[2], 1)
	if shape := xs.Shape(); c.given(3) && len(shape) > 0 && shape[0] != steps {
		c.fail("length is %d, but xs has %d steps", steps, shape[0])
	}
	return xs, b
}

// splitStep tells a step's (carry, y) from a carry alone, for which y is nil.
func (c *call) splitStep(result starlark.Value, carry bundle, shape graph.Shape) (next, y starlark.Value) {
	pair, ok := asList(result)
	if !ok || pair.Len() != 2 {
		return result, nil
	}
	first := pair.Index(0)
	if _, nested := asList(first); carry.tuple && !nested {
		return result, nil
	}
	if !carry.tuple && result.Type() == "list" && !slices.Equal(c.convert(0, first).shape, shape) {
		return result, nil
	}
	return first, pair.Index(1)
}

func (c *call) reverseIfAsked(xs *graph.Expr) *graph.Expr {
	if shape := xs.Shape(); c.flag(4) && len(shape) > 0 {
		return take(xs, 0, c.steps(float64(shape[0]-1), -1, float64(shape[0])))
	}
	return xs
}
