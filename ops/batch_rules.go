package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
)

// applyRule returns the stack of e. Its arguments have been rewritten, and at least one is stacked.
func (b batch) applyRule(e *graph.Expr, args []*graph.Expr) *graph.Expr {
	switch op := e.Op().(type) {
	case gather:
		if part := b.partOfScan(op, args[0]); part != nil {
			return part
		}
	case *loop:
		return b.scan(op, args)
	case *fixedPoint:
		return b.fixedPoint(op, args)
	case lookup:
		return b.lookup(op, args[0], args[1])
	case interval:
		if b.stacked[args[1]] == nil {
			return graph.Apply(op, b.of(args[0]), args[1])
		}
	case sparseMul: // the items become further columns
		columns := moveAxis(b.of(args[0]), 0, len(e.Shape()))
		product := SparseMul(op.a, Reshape(columns, columns.Shape()[0], columns.Shape()[1:].Size()))
		return moveAxis(Reshape(product, append(e.Shape(), b.size)...), len(e.Shape()), 0)
	case BatchOp:
		stack := graph.Apply(op, b.all(args)...)
		if want := b.shape(e.Shape()); stack.Err() == nil && !slices.Equal(stack.Shape(), want) {
			return graph.Errorf("Vmap: %v says that it takes batches, but gives shape %v for one, not %v", op, stack.Shape(), want)
		}
		return stack
	}
	if formOf(e).Kind != 0 {
		return b.primitive(e, args)
	}
	return b.oneAtATime(e.Op(), args)
}

// oneAtATime is the rule for any op: a scan over the items, with no carry.
func (b batch) oneAtATime(op graph.Op, args []*graph.Expr) *graph.Expr {
	var stacks []*graph.Expr
	for _, a := range args {
		if b.stacked[a] != nil {
			stacks = append(stacks, b.stacked[a])
		}
	}
	return scan(loop{steps: b.size}, nil, stacks, func(_, items []*graph.Expr) []*graph.Expr {
		for i, a := range args {
			if b.stacked[a] != nil {
				args[i], items = items[0], items[1:]
			}
		}
		return []*graph.Expr{graph.Apply(op, args...)}
	})[0]
}

// body returns the stacked outputs of a loop's body at some values. The first so many carries are
// stacks, and each later value is one if the loop's argument in its place is stacked.
func (b batch) body(f body, carries int, values, args []*graph.Expr) []*graph.Expr {
	inner, items := newBatch(b.size), make([]*graph.Expr, len(values))
	for i, v := range values {
		if i < carries || b.stacked[args[i]] != nil {
			items[i] = inner.item(v)
		} else {
			items[i] = inner.shared(v)
		}
	}
	return inner.all(graph.Substitute(f.outputs, f.inputs, items))
}

// stackedOrShared returns the stack of each expression that has one, and the others as they are.
func (b batch) stackedOrShared(exprs []*graph.Expr) []*graph.Expr {
	out := slices.Clone(exprs)
	for i, e := range exprs {
		if b.stacked[e] != nil {
			out[i] = b.stacked[e]
		}
	}
	return out
}

// fixedPoint iterates on all items at once. Each entry converges in its own units, and so each item does.
func (b batch) fixedPoint(f *fixedPoint, args []*graph.Expr) *graph.Expr {
	params := b.stackedOrShared(args[1:])
	return FixedPoint(func(z *graph.Expr) *graph.Expr {
		return b.body(f.body, 1, append([]*graph.Expr{z}, params...), args)[0]
	}, b.of(args[0]), &f.settings)
}

// scan makes one scan whose step is a batch. Within it the axis of the steps comes before that of the items.
func (b batch) scan(l *loop, args []*graph.Expr) *graph.Expr {
	firstParam := l.carries + l.xs
	xs, params := b.stackedOrShared(args[l.carries:firstParam]), b.stackedOrShared(args[firstParam:])
	for i, x := range args[l.carries:firstParam] {
		if b.stacked[x] != nil {
			xs[i] = moveAxis(xs[i], 0, 1)
		}
	}
	if bad := failed(xs...); bad != nil {
		return bad
	}
	// A derivative may already read the remembered carries, so inBlocks keeps checkpoints from dropping them.
	wide := loop{steps: l.steps, backward: l.backward, remembers: l.remembers, inBlocks: true}
	parts := scan(wide, b.all(args[:l.carries]), xs, func(carries, xs []*graph.Expr) []*graph.Expr {
		return b.body(l.body, l.carries, slices.Concat(carries, xs, params), args)
	})
	if bad := failed(parts...); bad != nil {
		return bad
	}
	for i, shape := range l.packing() {
		if i >= l.carries {
			parts[i] = moveAxis(parts[i], 1, 0)
		}
		parts[i] = Reshape(parts[i], b.size, shape.Size())
	}
	return Concat(1, parts...)
}

// partOfScan returns the stack of a slice that unpacks one result of a scan, or nil for any other gather.
// Passing over the joined results keeps those that nothing reads out of the derivative.
func (b batch) partOfScan(slice gather, packed *graph.Expr) *graph.Expr {
	l, isScan := packed.Op().(*loop)
	first, consecutive := slice.index.First()
	if _, joined := b.stacked[packed].Op().(concat); !isScan || !joined || !consecutive {
		return nil
	}
	p := l.packing()
	for i, shape := range p {
		if p[:i].size() == first && shape.Size() == slice.index.Len() {
			return b.stacked[packed].Args()[i]
		}
	}
	return nil
}

// lookup lays the items end to end along the axis, and moves each item's positions to its own stretch.
func (b batch) lookup(l lookup, x, positions *graph.Expr) *graph.Expr {
	if b.stacked[positions] == nil {
		l.axis++
		return graph.Apply(l, b.of(x), positions)
	}
	shape, count := x.Shape(), positions.Size()
	at := Reshape(b.of(positions), b.size, count)
	if b.stacked[x] != nil || l.scatters {
		// Taking from 0, 1, 2, … changes no position, but refuses one that would reach another item.
		at = Take(ascending(l.length), 0, at)
		at = Add(at, Reshape(Scale(ascending(b.size), float64(l.length)), b.size, 1))
		x = Reshape(moveAxis(b.of(x), 0, l.axis), resized(x.Shape(), l.axis, b.size*shape[l.axis])...)
		if l.scatters {
			count = l.length
		}
		l.length *= b.size
	}
	apart := slices.Concat(shape[:l.axis], []int{b.size, count}, shape[l.axis+1:])
	return moveAxis(Reshape(graph.Apply(l, x, at), apart...), l.axis, 0)
}

// moveAxis moves one axis of x to another place, and keeps the order of the rest.
func moveAxis(x *graph.Expr, from, to int) *graph.Expr {
	if x.Err() != nil {
		return x
	}
	var order []int
	for axis := range x.Shape() {
		if axis != from {
			order = append(order, axis)
		}
	}
	return Transpose(x, slices.Insert(order, to, from)...)
}
