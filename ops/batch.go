package ops

import (
	"reflect"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// Vmap returns the results of f for every position along the first axis of xs, stacked along a new
// first axis. It calls f once, on symbolic arguments, and f may use any other expression.
//
// Vmap is no loop: it rewrites each op of f as one that works on the whole batch, and the result has
// all the derivatives that f has. Only an op of which it knows nothing runs once for each position;
// see [BatchOp].
func Vmap(f func(xs []*graph.Expr) []*graph.Expr, xs ...*graph.Expr) []*graph.Expr {
	if f == nil || len(xs) == 0 {
		return []*graph.Expr{graph.Errorf("Vmap needs a function and at least one argument")}
	}
	bad, items := failed(xs...), make([]*graph.Expr, len(xs))
	b := newBatch(0)
	for i, x := range xs {
		switch shape := x.Shape(); {
		case bad != nil:
		case len(shape) == 0:
			bad = graph.Errorf("Vmap: argument %d has no axis to map over", i+1)
		case i > 0 && shape[0] != b.size:
			bad = graph.Errorf("Vmap: the mapped axes have different lengths, %d and %d", b.size, shape[0])
		default:
			b.size = shape[0]
			items[i] = b.item(x)
		}
	}
	if bad != nil { // only f knows how many results there are
		return slices.Repeat([]*graph.Expr{bad}, len(f(slices.Repeat([]*graph.Expr{bad}, len(xs)))))
	}
	return b.all(f(items))
}

// A BatchOp is an op that takes leading batch axes: given one more first axis on all its arguments, it
// gives its results for each position along that axis. [Vmap] then applies it once to the whole batch.
type BatchOp interface {
	graph.Op

	// TakesBatches only marks the op, and is never called.
	TakesBatches()
}

// A batch rewrites expressions for one item as expressions for all items, along a new first axis.
// An expression that differs between the items is called stacked, and any other is shared.
type batch struct {
	size    int
	stacked map[*graph.Expr]*graph.Expr // nil for what is shared
	summed  map[*graph.Expr]*graph.Expr // sums over the items, since terms may share terms

	// valuesOnly says that the result will not be differentiated. An argument that only a derivative
	// reads, as the second of a composite, is then left out.
	valuesOnly bool
}

func newBatch(size int) batch {
	return batch{size: size, stacked: map[*graph.Expr]*graph.Expr{}, summed: map[*graph.Expr]*graph.Expr{}}
}

func (b batch) shape(one graph.Shape) graph.Shape { return append(graph.Shape{b.size}, one...) }

// item returns a variable that stands for one item of a stack.
func (b batch) item(stack *graph.Expr) *graph.Expr {
	v := graph.Var("item", stack.Shape()[1:]...)
	b.stacked[v] = stack
	return v
}

// shared returns e, and spares the rewriting a search below it.
func (b batch) shared(e *graph.Expr) *graph.Expr {
	b.stacked[e] = nil
	return e
}

// of returns e for all items, even if it is shared.
func (b batch) of(e *graph.Expr) *graph.Expr {
	switch stack := b.rewrite(e); {
	case stack != nil:
		return stack
	case isZeros(e): // which reverse mode knows and skips
		return graph.Zeros(b.shape(e.Shape())...)
	}
	return Broadcast(e, b.shape(e.Shape())...)
}

func (b batch) all(exprs []*graph.Expr) []*graph.Expr {
	stacks := make([]*graph.Expr, len(exprs))
	for i, e := range exprs {
		stacks[i] = b.of(e)
	}
	return stacks
}

func isZeros(e *graph.Expr) bool { return reflect.TypeOf(e.Op()) == zerosOp }

var zerosOp = reflect.TypeOf(graph.Zeros().Op())

// rewrite returns the stack of e, or nil if e is shared.
func (b batch) rewrite(e *graph.Expr) *graph.Expr {
	if stack, done := b.stacked[e]; done || e.IsConst() || e.Op() == nil {
		return stack
	}
	args, isStacked := e.Args(), false
	if b.valuesOnly && formOf(e).Kind == fuse.Reshape {
		args = args[:1]
	}
	for _, a := range args {
		stack := b.rewrite(a)
		if stack != nil && stack.Err() != nil {
			b.stacked[e] = stack
			return stack
		}
		isStacked = isStacked || stack != nil
	}
	if b.stacked[e] = nil; isStacked {
		b.stacked[e] = graph.InPlaceOf(e, func() []*graph.Expr { return []*graph.Expr{b.applyRule(e, args)} })[0]
	}
	return b.stacked[e]
}

// sum returns the sum of e over the items.
func (b batch) sum(e *graph.Expr) *graph.Expr {
	if b.summed[e] == nil {
		b.summed[e] = b.sumByTerms(e)
	}
	return b.summed[e]
}

// sumByTerms sums each term of e apart, so that a term that is an outer product becomes a product of matrices.
func (b batch) sumByTerms(e *graph.Expr) *graph.Expr {
	_, given := b.stacked[e]
	_, isReshape := e.Op().(reshape)
	switch args := e.Args(); {
	case isZeros(e):
		return e
	case given || e.IsConst():
	case isReshape || b.valuesOnly && formOf(e).Kind == fuse.Reshape:
		return Reshape(b.sum(args[0]), e.Shape()...)
	case isSum(e) && e.Size() > maxSmallSize:
		total := b.sum(args[0])
		for _, term := range args[1:] {
			total = Add(total, b.sum(term))
		}
		return total
	}
	return Sum(b.of(e), 0)
}

// primitive is the rule for every op that has a form: the same form, with its axes moved up by one.
func (b batch) primitive(e *graph.Expr, args []*graph.Expr) *graph.Expr {
	form, shape := formOf(e), e.Shape()
	op := batched{one: e.Op(), shape: b.shape(shape), items: make([]*graph.Expr, len(args))}
	broadcasts := form.Kind == fuse.Map && !isSum(e) || form.Kind == fuse.MatMul
	for i, a := range args {
		switch {
		case broadcasts && b.stacked[a] == nil:
			continue
		case broadcasts: // the batch axis must line up with the result's
			ones := slices.Repeat([]int{1}, len(shape)-len(a.Shape()))
			args[i] = Reshape(b.of(a), b.shape(slices.Concat(ones, a.Shape()))...)
		default:
			args[i] = b.of(a)
		}
		op.items[i] = graph.Var("item", a.Shape()...)
	}
	op.form = form
	op.form.Axis++
	op.form.Perm = []int{0}
	for _, axis := range form.Perm {
		op.form.Perm = append(op.form.Perm, axis+1)
	}
	return graph.Apply(op, args...)
}

// batched is a primitive op that a batch has given one more axis.
type batched struct {
	one   graph.Op      // the op for one item
	items []*graph.Expr // a variable for one item of each stacked argument, and nil for a shared one
	form  fuse.Form
	shape graph.Shape
}

func (op batched) String() string                           { return op.one.String() }
func (op batched) Form() fuse.Form                          { return op.form }
func (op batched) Shape([]graph.Shape) (graph.Shape, error) { return op.shape, nil }
func (op batched) Kernel(args []graph.Shape) graph.Kernel   { return plain(op, args) }

// ForOneItem lets package structure apply an elementwise op to arguments of other shapes.
func (op batched) ForOneItem() graph.Op { return op.one }

// VJP is the batch of one item's VJP, summed over the items for a shared argument. So a batch keeps
// whatever care an op takes over its derivative.
func (op batched) VJP(g, y *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	b, items := newBatch(op.shape[0]), slices.Clone(op.items)
	for i, item := range op.items {
		if item == nil {
			items[i] = b.shared(args[i])
		} else {
			b.stacked[item] = Reshape(args[i], b.shape(item.Shape())...)
		}
	}
	pulled := op.one.VJP(b.item(g), b.item(y), items, wanted)
	return cotangents(wanted, func(i int) *graph.Expr {
		switch {
		case i >= len(pulled) || pulled[i] == nil:
			return nil
		case isZeros(pulled[i]):
			return zerosLike(args[i])
		case op.items[i] == nil:
			return b.sum(pulled[i])
		}
		return Reshape(b.of(pulled[i]), args[i].Shape()...)
	})
}
