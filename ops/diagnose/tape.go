package diagnose

// This file runs backward passes. Compiling a program for each candidate would take far longer than running it, so a
// tape evaluates the graph once, op by op, and keeps each op's VJP as a linear map at those values. Reverse mode is
// linear, so the effect of a mistake is found by passing back only what it changes, from where it is made.

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
)

// A tape holds the values and the right cotangents of a graph at one point.
type tape struct {
	*scope
	ctx      context.Context
	vars     int // the first so many nodes are the variables
	values   map[*graph.Expr][]float64
	bytes    float64 // in all buffers
	buffers  int
	gradient []float64

	maps       []*linearMap // the right VJP of each node, built when first needed
	cotangents [][]float64  // the right ones; nil is zero
	pending    [][]float64  // what a pass has yet to take back from each node, if dirty
	dirty      []bool
	marked     []bool // the nodes that the pass under way changes

	cached map[cachedRule]*linearMap // nil unless wrong VJPs are kept for use again
}

type cachedRule struct {
	*node
	*rule
}

// newTape evaluates a scope of one output, whose inputs are the variables. It takes what it can from base, which is nil or
// the tape of a similar graph at the same point.
func newTape(ctx context.Context, s *scope, point [][]float64, base *tape) (*tape, error) {
	n := len(s.nodes)
	t := &tape{
		scope: s, ctx: ctx, vars: len(point), values: make(map[*graph.Expr][]float64, 2*n),
		maps: make([]*linearMap, n), cotangents: make([][]float64, n), pending: make([][]float64, n),
		dirty: make([]bool, n), marked: make([]bool, n),
	}
	for i, x := range point {
		t.values[s.nodes[i].Expr] = x
	}
	if base != nil {
		t.values = maps.Clone(base.values)
		for _, n := range s.nodes {
			if same := base.of[n.Expr]; same != nil && same.live {
				t.maps[n.index] = base.maps[same.index]
			}
		}
	}
	return t, guarded(func() error {
		_, err := t.value(s.outputs[0])
		return err
	})
}

// guarded turns a panic in a user's op into an error.
func guarded(do func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return do()
}

// allocate returns zeros, unless they would take the tape past the memory budget.
func (t *tape) allocate(size int) ([]float64, error) {
	const checkEvery = 1 << 20 // bytes
	before := t.bytes
	if t.bytes += 8 * float64(size); int(before/checkEvery) != int(t.bytes/checkEvery) {
		if err := limit.CheckMemory("keeping every value of the graph", t.bytes); err != nil {
			return nil, err
		}
	}
	if t.buffers++; size > smallOp || t.buffers%smallOp == 0 {
		return make([]float64, size), context.Cause(t.ctx)
	}
	return make([]float64, size), nil
}

// value evaluates e, and keeps the result.
func (t *tape) value(e *graph.Expr) (v []float64, err error) {
	if v, known := t.values[e]; known {
		return v, nil
	}
	if e.Op() == nil {
		v, err = e.Value()
	} else {
		var s step
		if s, err = t.newStep(e, t.value); err == nil {
			v, err = s.dst, s.kernel(s.dst, s.args)
		}
	}
	if err == nil {
		t.values[e] = v
	}
	return v, err
}

// A step is a kernel with its buffers.
type step struct {
	kernel graph.Kernel
	dst    []float64
	args   [][]float64
}

func (t *tape) newStep(e *graph.Expr, bufferOf func(*graph.Expr) ([]float64, error)) (s step, err error) {
	var shapes []graph.Shape
	for _, a := range e.Args() {
		buffer, err := bufferOf(a)
		if err != nil {
			return s, err
		}
		s.args, shapes = append(s.args, buffer), append(shapes, a.Shape())
	}
	s.kernel = e.Op().Kernel(shapes)
	s.dst, err = t.allocate(e.Size())
	return s, err
}

// A linearMap is a VJP at fixed values. Its steps take the cotangent in g to those of the arguments in out.
type linearMap struct {
	g     []float64
	steps []step
	out   [][]float64 // nil is zero
}

// linearise builds the VJP of n by a rule, or by its op if that is nil.
func (t *tape) linearise(n *node, r *rule) (m *linearMap, err error) {
	if r == nil {
		r = &rule{vjp: n.Op().VJP}
	}
	wanted := make([]bool, len(n.args))
	for _, e := range n.edges() {
		wanted[e.arg] = true
	}
	m = &linearMap{out: make([][]float64, len(n.args))}
	if m.g, err = t.allocate(n.Size()); err != nil || !slices.Contains(wanted, true) {
		return m, err
	}
	g := graph.Var("cotangent", n.Shape()...)
	pulled := r.vjp(g, n.Expr, append(n.Args(), r.extra...), slices.Clone(wanted))

	buffers, follows := map[*graph.Expr][]float64{g: m.g}, map[*graph.Expr]bool{g: true}
	var followsG func(e *graph.Expr) bool
	followsG = func(e *graph.Expr) bool {
		_, fixed := t.values[e]
		if is, seen := follows[e]; seen || fixed {
			return is
		}
		follows[e] = slices.ContainsFunc(e.Args(), followsG)
		return follows[e]
	}
	var bufferOf func(e *graph.Expr) ([]float64, error)
	bufferOf = func(e *graph.Expr) ([]float64, error) {
		if buffer, known := buffers[e]; known {
			return buffer, nil
		}
		if !followsG(e) {
			return t.value(e)
		}
		s, err := t.newStep(e, bufferOf)
		m.steps, buffers[e] = append(m.steps, s), s.dst
		return s.dst, err
	}
	for i, isWanted := range wanted {
		switch {
		case !isWanted:
		case i >= len(pulled) || pulled[i] == nil:
			return nil, fmt.Errorf("%v has no derivative with respect to argument %d", n.op, i+1)
		case pulled[i].Err() != nil:
			return nil, pulled[i].Err()
		case pulled[i].Size() != n.args[i].Size():
			return nil, fmt.Errorf("%v gave a cotangent of shape %v for argument %d", n.op, pulled[i].Shape(), i+1)
		case followsG(pulled[i]):
			if m.out[i], err = bufferOf(pulled[i]); err != nil {
				return nil, err
			}
		}
	}
	return m, nil
}

// mapOf returns the VJP of n by a rule, or the right one.
func (t *tape) mapOf(n *node, r *rule) (m *linearMap, err error) {
	if r == nil {
		if t.maps[n.index] == nil {
			t.maps[n.index], err = t.linearise(n, nil)
		}
		return t.maps[n.index], err
	}
	if m = t.cached[cachedRule{n, r}]; m != nil {
		return m, nil
	}
	if m, err = t.linearise(n, r); err == nil && t.cached != nil {
		t.cached[cachedRule{n, r}] = m
	}
	return m, err
}

// pullBack takes the sum of some cotangents of n through a VJP, and gives the results to a receiver.
func (t *tape) pullBack(n *node, r *rule, receive func(arg int, cotangent []float64), cotangents ...[]float64) error {
	cotangents = slices.DeleteFunc(cotangents, allZero)
	if len(cotangents) == 0 {
		return nil
	}
	m, err := t.mapOf(n, r)
	if err != nil {
		return err
	}
	copy(m.g, cotangents[0])
	for _, more := range cotangents[1:] {
		floats.Add(m.g, more)
	}
	for _, s := range m.steps {
		if err := s.kernel(s.dst, s.args); err != nil {
			return err
		}
	}
	for i, out := range m.out {
		if out != nil {
			receive(i, out)
		}
	}
	return nil
}

// send adds a multiple of a cotangent to what is pending at n.
func (t *tape) send(n *node, multiple float64, cotangent []float64) {
	if multiple == 0 {
		return
	}
	if t.pending[n.index] == nil {
		t.pending[n.index] = make([]float64, len(cotangent))
	}
	if !t.dirty[n.index] {
		clear(t.pending[n.index])
		t.dirty[n.index] = true
	}
	floats.AddScaled(t.pending[n.index], multiple, cotangent)
}

// backward finds the right cotangents, and the gradient, from the cotangent of the output.
func (t *tape) backward(seed []float64) (err error) {
	if y := t.of[t.outputs[0]]; y != nil {
		t.send(y, 1, seed)
	}
	if t.gradient, err = t.effect(nil); err != nil {
		return err
	}
	t.cotangents, t.pending = t.pending, t.cotangents
	return nil
}

// effect passes back what is pending and what some changes alter, and returns what reaches the variables.
func (t *tape) effect(c changes) (total []float64, err error) {
	defer clear(t.dirty)
	t.mark(c)
	if t.cached == nil && c != nil { // what wrong VJPs allocate is then garbage
		defer func(bytes float64) { t.bytes = bytes }(t.bytes)
	}
	err = guarded(func() error {
		for _, n := range slices.Backward(t.nodes[t.vars:]) {
			if err := t.passBack(n, c, t.send); err != nil {
				return err
			}
		}
		return nil
	})
	for _, x := range t.nodes[:t.vars] {
		if total = append(total, make([]float64, x.Size())...); t.dirty[x.index] {
			copy(total[len(total)-x.Size():], t.pending[x.index])
		}
	}
	return total, err
}

// mark prepares for a pass with some changes.
func (t *tape) mark(c changes) {
	clear(t.marked)
	for e := range c {
		if n := t.of[e]; n != nil {
			t.marked[n.index] = true
		}
	}
}

// passBack sends to the arguments of n the difference between the changed backward pass and the right one.
func (t *tape) passBack(n *node, c changes, send func(to *node, multiple float64, cotangent []float64)) error {
	var pending []float64
	if t.dirty[n.index] {
		pending = t.pending[n.index]
	}
	var at change
	changed := t.marked[n.index] || n.body != nil
	if changed {
		at, changed = c.at(n)
	}
	if !changed && pending == nil {
		return nil
	}
	if n.slow || n.index%smallOp == 0 {
		if err := context.Cause(t.ctx); err != nil {
			return err
		}
	}
	times := func(multiple func(arg int) float64) func(int, []float64) {
		return func(arg int, cotangent []float64) { send(n.args[arg], multiple(arg), cotangent) }
	}
	right := t.cotangents[n.index]
	switch {
	case !changed:
		return t.pullBack(n, nil, times(at.factorOf), pending)
	case at.rule == nil && pending == nil:
		return t.pullBack(n, nil, times(func(arg int) float64 { return at.factorOf(arg) - 1 }), right)
	}
	if err := t.pullBack(n, at.rule, times(at.factorOf), right, pending); err != nil {
		return err
	}
	return t.pullBack(n, nil, times(func(int) float64 { return -1 }), right)
}
