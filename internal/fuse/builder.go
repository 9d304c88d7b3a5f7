package fuse

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/nest"
)

// A Builder collects operations, simplifying each as it arrives. The zero value is ready to use.
type Builder struct {
	count  int
	inputs []*node
	known  map[nodeKey]*node
}

// A Value is an array of some shape, which reads a node through an index map. Its indices follow the
// axes of that shape, but never one of length 1. It is broadcast along those that none follows.
type Value struct {
	operand
	shape []int
}

// A Call is an operation that no Form describes.
type Call struct {
	Key        any // calls with one key and the same arguments are merged; nil is never merged
	Concurrent bool
	New        func(states []any) (k Kernel, state any)
}

type nodeKey struct {
	op     any
	digits string
}

func (b *Builder) add(n *node) *node {
	n.id = b.count
	b.count++
	return n
}

// merge adds n unless an equal node is known. The op holds whatever else tells it from others.
func (b *Builder) merge(n *node, op any) *node {
	digits := []byte{byte(n.role), byte(n.code)}
	for _, numbers := range [][]int{n.shape, n.domain, n.kept, n.starts, {n.axis, n.start}} {
		digits = appendNumbers(digits, numbers)
	}
	for _, a := range n.args {
		digits = a.appendTo(digits)
	}
	key := nodeKey{op, string(digits)}
	if b.known[key] == nil {
		if b.known == nil {
			b.known = map[nodeKey]*node{}
		}
		b.known[key] = b.add(n)
	}
	return b.known[key]
}

func appendNumbers(digits []byte, numbers []int) []byte {
	digits = binary.AppendVarint(digits, int64(len(numbers)))
	for _, v := range numbers {
		digits = binary.AppendVarint(digits, int64(v))
	}
	return digits
}

func (o operand) appendTo(digits []byte) []byte {
	digits = binary.AppendVarint(digits, int64(o.node.id))
	for _, x := range o.at {
		digits = binary.AppendVarint(binary.AppendVarint(digits, int64(x.axis)), int64(x.offset))
	}
	return digits
}

// Input adds a tensor that is given for each run.
func (b *Builder) Input(shape []int) Value {
	n := b.add(&node{role: input, shape: squeezed(shape)})
	b.inputs = append(b.inputs, n)
	return whole(n, shape)
}

// Const adds a constant, which is kept and never written.
func (b *Builder) Const(data []float64, shape []int) Value {
	if len(data) == 1 {
		return b.filled(data[0], shape)
	}
	return whole(b.add(&node{role: constant, shape: squeezed(shape), data: data}), shape)
}

// filled returns one number, broadcast to a shape.
func (b *Builder) filled(number float64, shape []int) Value {
	return Value{operand{node: b.merge(&node{role: constant, data: []float64{number}}, math.Float64bits(number))}, shape}
}

// Call adds an opaque operation.
func (b *Builder) Call(c Call, shape []int, args ...Value) Value {
	n := &node{role: call, call: &c, shape: squeezed(shape)}
	for _, a := range args {
		n.args = append(n.args, operand{node: b.rowMajor(a)})
	}
	if c.Key == nil {
		return whole(b.add(n), shape)
	}
	return whole(b.merge(n, c.Key), shape)
}

// Apply adds the operation that a form describes.
func (b *Builder) Apply(f Form, shape []int, args ...Value) Value {
	first := args[0]
	if Size(shape) == 0 {
		return b.Const(nil, shape)
	}
	switch f.Kind {
	case Map:
		if len(args) > f.Code.Arity() {
			return b.sum(shape, args)
		}
		if len(args) < f.Code.Arity() {
			panic("fuse: too few arguments for an elementwise function")
		}
		return b.applyMap(f.Code, shape, args...)
	case Reduce:
		return b.reduce(f.Code, shape, first)
	case Reshape:
		return b.reshape(first, shape)
	case Transpose:
		return first.transposed(f.Perm)
	case Take:
		return b.take(first, f.Axis, f.Index)
	case Scatter:
		return b.scatter(first, f.Axis, f.Index, shape[f.Axis])
	case Concat:
		return b.concat(f.Axis, args...)
	}
	return b.matMul(f, shape, first, args[1])
}

// over returns a node whose domain is the listed axes of a shape, and which reads the values there.
// The value is the node's result, seen with that shape.
func over(r role, shape, axes []int, args ...Value) (*node, Value) {
	n := &node{role: r, kept: counting(len(axes))}
	toDomain, result := make([]index, len(shape)), make([]index, len(axes))
	for k, axis := range axes {
		n.domain = append(n.domain, shape[axis])
		toDomain[axis].axis, result[k].axis = k, axis
	}
	n.shape = slices.Clone(n.domain)
	for _, a := range args {
		n.args = append(n.args, a.through(toDomain))
	}
	return n, Value{operand{n, result}, shape}
}

// varyingAxes returns the axes along which one of the values varies.
func varyingAxes(args ...Value) []int {
	return slices.DeleteFunc(counting(len(args[0].shape)), func(axis int) bool {
		return !slices.ContainsFunc(args, func(a Value) bool { return a.follows(axis) })
	})
}

// applyMap computes only along the axes on which an argument varies, and broadcasts the result.
func (b *Builder) applyMap(code kernel.Code, shape []int, given ...Value) Value {
	args := make([]Value, len(given))
	var numbers knownNumbers
	for i, a := range given {
		args[i] = a.broadcast(shape)
		numbers.value[i], numbers.known[i] = a.number()
	}
	switch s := simplify(code, numbers); {
	case s.isNumber:
		return b.filled(s.number, shape)
	case s.code == kernel.Copy:
		return args[s.operand]
	case s.code == kernel.Pow && numbers.known[1] && isSmallPower(numbers.value[1]):
		return b.power(args[0], numbers.value[1])
	case s.code == kernel.Div && numbers.known[1] && hasExactReciprocal(numbers.value[1]):
		return b.applyMap(kernel.Mul, shape, args[0], b.filled(1/numbers.value[1], nil))
	default:
		n, v := over(elementwise, shape, varyingAxes(args...), args...)
		n.code = s.code
		v.node = b.merge(n, nil)
		return v
	}
}

// power returns x to a small power by repeated squaring, with a square root for a half.
func (b *Builder) power(x Value, exponent float64) Value {
	one := b.filled(1, x.shape)
	switch {
	case exponent < 0:
		return b.applyMap(kernel.Div, x.shape, one, b.power(x, -exponent))
	case exponent == 0:
		return one
	case exponent == 0.5:
		return b.applyMap(kernel.Sqrt, x.shape, x)
	case math.Mod(exponent, 2) == 0:
		return b.applyMap(kernel.Square, x.shape, b.power(x, exponent/2))
	case math.Mod(exponent, 1) == 0:
		return b.applyMap(kernel.Mul, x.shape, x, b.power(x, exponent-1))
	}
	return b.applyMap(kernel.Mul, x.shape, b.power(x, 0.5), b.power(x, exponent-0.5))
}

// reduce folds x over the axes on which shape has length 1.
func (b *Builder) reduce(code kernel.Code, shape []int, x Value) Value {
	if Size(x.shape) == 0 {
		return b.filled(nest.Identity(code), shape)
	}
	repeats, folds := 1.0, false
	for axis, length := range x.shape {
		if length != shape[axis] && x.follows(axis) {
			folds = true
		} else if length != shape[axis] {
			repeats *= float64(length)
		}
	}
	result := Value{x.operand, shape}
	if folds {
		result = b.reduction(code, shape, x)
	}
	if code == kernel.Add {
		return b.applyMap(kernel.Mul, shape, result, b.filled(repeats, nil))
	}
	return result
}

func (b *Builder) reduction(code kernel.Code, shape []int, x Value) Value {
	if code == kernel.Add {
		x = termsOfBatch(x, shape)
	}
	axes := varyingAxes(x)
	n, _ := over(reduction, x.shape, axes, x)
	n.code, n.shape, n.kept = code, nil, nil
	var at []index
	for k, axis := range axes {
		if axis < len(shape) && shape[axis] > 1 {
			n.shape, n.kept, at = append(n.shape, shape[axis]), append(n.kept, k), append(at, index{axis: axis})
		}
	}
	return Value{operand{b.merge(n, nil), at}, shape}
}
