package fuse

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A Builder collects operations, simplifying each as it arrives. The zero value is ready to use.
type Builder struct {
	nodes  []*node // arguments before their users
	inputs []*node
	known  map[nodeKey]*node
}

// A Value is a node's elements, seen with some shape.
type Value struct {
	node  *node
	shape []int
}

// A Call is an operation that no Form describes.
type Call struct {
	Key        any // calls with one key and the same arguments are merged; nil is never merged
	Concurrent bool
	Unread     []int // the arguments whose elements it never reads
	New        func(states []any) (k Kernel, state any)
}

type node struct {
	id       int
	form     Form
	call     *Call
	args     []Value
	shape    []int
	constant bool
	data     []float64
	placement
}

type nodeKey struct {
	op   any
	text string
}

func (b *Builder) add(n *node) Value {
	n.id = len(b.nodes)
	b.nodes = append(b.nodes, n)
	return Value{n, n.shape}
}

// Input adds a tensor that is written before each run.
func (b *Builder) Input(shape []int) Value {
	v := b.add(&node{shape: shape})
	b.inputs = append(b.inputs, v.node)
	return v
}

// Const adds a constant, which is kept and never written.
func (b *Builder) Const(data []float64, shape []int) Value {
	n := &node{shape: shape, constant: true, data: data}
	if len(data) == 1 {
		return b.merge(n, fmt.Sprint(data[0]))
	}
	return b.add(n)
}

// Call adds an opaque operation.
func (b *Builder) Call(c Call, shape []int, args ...Value) Value {
	n := &node{call: &c, shape: shape, args: args}
	if c.Key == nil {
		return b.add(n)
	}
	return b.merge(n, c.Key)
}

// Apply adds the operation that a form describes.
func (b *Builder) Apply(f Form, shape []int, args ...Value) Value {
	first := args[0]
	unmoved := f.Kind == Reshape || f.Kind == Reduce || f.Kind == Concat && len(args) == 1 ||
		(f.Kind == Take || f.Kind == Scatter) && f.Index.list == nil
	switch {
	case f.Kind == Map && len(args) > f.Code.Arity():
		return b.sum(shape, args)
	case f.Kind == Map:
		return b.applyMap(f.Code, shape, args)
	case unmoved && Size(shape) == Size(first.shape):
		return Value{first.node, shape}
	case (f.Kind == Take || f.Kind == Transpose) && Size(unbroadcast(first).shape) == 1:
		return b.applyMap(kernel.Copy, shape, args)
	case f.Kind == Scatter && f.Index.list != nil && first.node.form.Kind == Map && first.node.form.Code == kernel.Neg:
		// The two ends of an edge get opposite cotangents, which need be stored only once.
		// Subtracting from 0 leaves +0 where nothing was sent.
		positive := Value{first.node.args[0].node, first.shape}
		return b.applyMap(kernel.Sub, shape, []Value{b.Const([]float64{0}, nil), b.Apply(f, shape, positive)})
	}
	return b.merge(&node{form: f, shape: shape, args: args}, nil)
}

// applyMap computes on the operands as they were before any broadcast, and broadcasts last.
func (b *Builder) applyMap(code kernel.Code, shape []int, args []Value) Value {
	args = slices.Clone(args)
	shapes := make([][]int, len(args))
	for i, a := range args {
		args[i] = unbroadcast(a)
		shapes[i] = args[i].shape
	}
	if kept, ok := neutral(code, args); ok {
		return b.applyMap(kernel.Copy, shape, []Value{kept})
	}
	natural, _ := Broadcast(shapes...)
	switch whole := Size(natural) == Size(shape); {
	case code == kernel.Copy && whole:
		return Value{args[0].node, shape}
	case code != kernel.Copy && !whole:
		return b.applyMap(kernel.Copy, shape, []Value{b.applyMap(code, natural, args)})
	}
	return b.merge(&node{form: Form{Kind: Map, Code: code}, shape: shape, args: args}, nil)
}

// unbroadcast returns the smallest known value that broadcasts to v.
func unbroadcast(v Value) Value {
	n := v.node
	switch {
	case Size(v.shape) == 1:
		return Value{n, nil}
	case !n.broadcasts():
		return v
	case Size(n.args[0].shape) == 1 || slices.Equal(v.shape, n.shape):
		return n.args[0]
	}
	return v
}

func (n *node) broadcasts() bool { return n.form.Kind == Map && n.form.Code == kernel.Copy }

// neutral returns the operand that a binary operation leaves as it is, as in x·1 and x+0.
func neutral(code kernel.Code, args []Value) (Value, bool) {
	is := func(i int, c float64) bool {
		n := args[i].node
		return n.constant && len(n.data) == 1 && n.data[0] == c
	}
	switch code {
	case kernel.Add, kernel.Mul, kernel.MulZero:
		unit := 1.0
		if code == kernel.Add {
			unit = 0
		}
		if is(0, unit) {
			return args[1], true
		}
		return args[0], is(1, unit)
	case kernel.Div, kernel.DivZero, kernel.Pow:
		return args[0], is(1, 1)
	}
	return Value{}, false
}

// merge adds n unless an equal node is known.
func (b *Builder) merge(n *node, op any) Value {
	f := n.form
	text := fmt.Appendf(nil, "%d %d %d %v %d %d %p %v", f.Kind, f.Code, f.Axis, f.Perm,
		f.Index.first, f.Index.count, f.Index.list, n.shape)
	for _, a := range n.args {
		text = fmt.Append(text, " ", a.node.id, a.shape)
	}
	key := nodeKey{op, string(text)}
	if twin, ok := b.known[key]; ok {
		return Value{twin, n.shape}
	}
	if b.known == nil {
		b.known = map[nodeKey]*node{}
	}
	if data, ok := n.folded(); ok {
		*n = node{shape: n.shape, constant: true, data: data}
	}
	b.known[key] = n
	return b.add(n)
}

// folded returns the value of a node of constants, unless keeping it would cost much more memory
// than its arguments do. A kernel that fails is left to fail when it runs.
func (n *node) folded() ([]float64, bool) {
	var args [][]float64
	room := 64
	for _, a := range n.args {
		if !a.node.constant {
			return nil, false
		}
		args = append(args, a.node.data)
		room += 4 * len(a.node.data)
	}
	if len(args) == 0 || n.broadcasts() || Size(n.shape) > room {
		return nil, false
	}
	data := make([]float64, Size(n.shape))
	return data, n.kernel()(data, args) == nil
}

// kernel returns the node's unfused kernel.
func (n *node) kernel() (k Kernel) {
	shapes, states := make([][]int, len(n.args)), make([]any, len(n.args))
	for i, a := range n.args {
		shapes[i], states[i] = a.shape, a.node.state
	}
	if n.call == nil {
		return Plain(n.form, n.shape, shapes)
	}
	k, n.state = n.call.New(states)
	return k
}
