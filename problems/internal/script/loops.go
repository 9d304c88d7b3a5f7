package script

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	defineValue("fixed_point", "step start *params max_steps? tolerance?", numbers, fixedPoint)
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
	c.tracing++
	result, err := starlark.Call(c.thread, c.args[0], args, nil)
	c.tracing--
	if !c.check(err) {
		return starlark.None
	}
	return result
}

// fixedPoint iterates on floats, or on a mask if the start is one and the step keeps it so.
func fixedPoint(c *call) starlark.Value {
	params, _ := c.args[2].(starlark.Tuple)
	settings := &ops.FixedPointSettings{MaxSteps: c.integer(3, 0), Tolerance: c.number(4, 0)}
	if c.given(3) && settings.MaxSteps <= 0 || c.given(4) && !(settings.Tolerance > 0) {
		return c.wrap(c.fail("max_steps and tolerance must be positive"))
	}
	start := c.convert(1, c.args[1])
	state := floating
	if start.kind == boolean {
		state = boolean
	}
	next := start
	step := func(z *graph.Expr) *graph.Expr {
		next = c.convert(0, c.step(append(starlark.Tuple{c.symbolicAs(z, state)}, params...)...))
		return next.graph()
	}
	z := ops.FixedPoint(step, start.graph(), settings)
	if state == boolean && next.kind != boolean {
		state = floating
		z = ops.FixedPoint(step, start.graph(), settings)
	}
	if len(start.shape) == 0 && len(next.shape) > 0 { // one number starts every entry
		z = ops.FixedPoint(step, ops.Broadcast(start.graph(), next.shape...), settings)
	}
	return c.wrapAs(z, next.kind)
}

// A bundle is the layout of a tensor, or of a tuple of tensors that travel through a loop as one.
type bundle struct {
	tuple  bool
	shapes []graph.Shape // of a tuple's tensors, less the leading axes
	kinds  []kind
}

// pack joins a tuple's tensors along one axis, after so many leading axes that they share.
func (c *call) pack(param int, v starlark.Value, leading int) (*graph.Expr, bundle) {
	tuple, ok := v.(starlark.Tuple)
	if !ok {
		t := c.convert(param, v)
		return t.graph(), bundle{kinds: []kind{t.kind}}
	}
	b := bundle{tuple: true}
	var parts []*graph.Expr
	for _, item := range tuple {
		t := c.convert(param, item)
		if len(t.shape) < leading {
			return c.fail("each array in the tuple %s needs an axis to run along; a list is one array", c.params[param]), bundle{}
		}
		b.shapes, b.kinds = append(b.shapes, t.shape[leading:]), append(b.kinds, t.kind)
		parts = append(parts, ops.Reshape(t.graph(), append(slices.Clone(t.shape[:leading]), t.shape[leading:].Size())...))
	}
	return ops.Concat(-1, parts...), b
}

// unpack undoes pack, and makes a value of each tensor.
func (b bundle) unpack(packed *graph.Expr, value func(*graph.Expr, kind) starlark.Value) starlark.Value {
	switch {
	case packed.Err() != nil || len(b.kinds) == 0:
		return value(packed, floating)
	case !b.tuple:
		return value(packed, b.kinds[0])
	}
	tuple, from := make(starlark.Tuple, len(b.shapes)), 0
	leading := packed.Shape()[:len(packed.Shape())-1]
	for i, shape := range b.shapes {
		part := ops.Slice(packed, -1, from, from+shape.Size())
		tuple[i] = value(ops.Reshape(part, slices.Concat(leading, shape)...), b.kinds[i])
		from += shape.Size()
	}
	return tuple
}

// A trace is what one call of a scan's step builds.
type trace struct {
	last, ys       *graph.Expr // ys is nil if the step gives none
	carry, outputs bundle      // as the step returns them
	paired         bool        // the step returns (carry, y), and not the carry alone
}

// scan is jax.lax.scan. If the step returns the carry alone, so does scan.
//
// The carry's kinds must hold at every step. Where the step widens one, as 0 + 0.5 does, it is traced
// again with the wider kind, as in JAX.
func scan(c *call) starlark.Value {
	start, carry := c.pack(1, c.args[1], 0)
	xs, inputs := scanInputs(c)
	xs = c.reverseIfAsked(xs)
	nodes := c.nodes
	t := c.traceScan(start, carry, xs, inputs)
	for c.err == nil && t.last.Err() == nil && carry.widenTo(t.carry) {
		c.nodes = nodes // the last trace is dropped
		t = c.traceScan(start, carry, xs, inputs)
	}
	if c.err != nil {
		return nil
	}
	if xs.Size() > 0 && len(t.carry.kinds) == len(carry.kinds) {
		carry.kinds = t.carry.kinds // the last carry is what the step returned
	}
	switch last := carry.unpack(t.last, c.wrapAs); {
	case !t.paired:
		return last
	case t.ys == nil:
		return starlark.Tuple{last, starlark.None}
	default:
		return starlark.Tuple{last, t.outputs.unpack(c.reverseIfAsked(t.ys), c.wrapAs)}
	}
}

// widenTo promotes each of b's kinds with its match in other, and reports whether any changed.
func (b bundle) widenTo(other bundle) (changed bool) {
	for i := range min(len(b.kinds), len(other.kinds)) {
		wider := promote(b.kinds[i], other.kinds[i])
		changed = changed || wider != b.kinds[i]
		b.kinds[i] = wider
	}
	return changed
}

func (c *call) traceScan(start *graph.Expr, carry bundle, xs *graph.Expr, inputs bundle) (t trace) {
	symbolic := func(e *graph.Expr, k kind) starlark.Value { return c.symbolicAs(e, k) }
	t.last, t.ys = ops.Scan(func(packed, x *graph.Expr) (next, y *graph.Expr) {
		input := starlark.Value(starlark.None)
		if c.given(2) {
			input = inputs.unpack(x, symbolic)
		}
		result, output := c.splitStep(c.step(carry.unpack(packed, symbolic), input), carry, packed.Shape())
		if list, ok := result.(*starlark.List); ok && carry.tuple {
			result = starlark.Tuple(slices.Collect(list.Elements()))
		}
		next, t.carry = c.pack(0, result, 0)
		if carry.tuple && !slices.EqualFunc(t.carry.shapes, carry.shapes, slices.Equal) {
			c.fail("the step turns a carry of shapes %v into %v", carry.shapes, t.carry.shapes)
		}
		if t.paired = output != nil; t.paired && output != starlark.None {
			y, t.outputs = c.pack(0, output, 0)
		}
		return next, y
	}, start, xs)
	return t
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
