package fuse

import (
	"slices"
	"sort"

	"github.com/gradus-go/gradus/internal/kernel"
)

// This file holds the operations that only move elements. Most of them just change an index map.

// longAxes returns the axes of a shape whose length is not 1.
func longAxes(shape []int) []int {
	return slices.DeleteFunc(counting(len(shape)), func(axis int) bool { return shape[axis] == 1 })
}

// squeezed returns a shape without its axes of length 1.
func squeezed(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(length int) bool { return length == 1 })
}

// whole returns all of a node, seen with a shape that differs from its own by axes of length 1.
func whole(n *node, shape []int) Value {
	v := Value{operand{node: n}, shape}
	for _, axis := range longAxes(shape) {
		v.at = append(v.at, index{axis: axis})
	}
	return v
}

func withLength(shape []int, axis, length int) []int {
	shape = slices.Clone(shape)
	shape[axis] = length
	return shape
}

func (v Value) broadcast(shape []int) Value {
	return Value{v.through(identity(len(shape))[len(shape)-len(v.shape):]), shape}
}

func (v Value) transposed(perm []int) Value {
	moved, shape := make([]index, len(perm)), make([]int, len(perm))
	for to, from := range perm {
		moved[from].axis, shape[to] = to, v.shape[from]
	}
	return Value{v.through(moved), shape}
}

// slice returns count positions along an axis. It looks into a concatenation if they lie in one part.
func (v Value) slice(axis, first, count int) Value {
	shifted := identity(len(v.shape))
	if shifted[axis].offset = first; count == 1 {
		shifted[axis].axis = none
	}
	v = Value{v.through(shifted), withLength(v.shape, axis, count)}
	for v.node.role == concatenation {
		x, length := v.at[v.node.axis], 1
		if x.axis != none {
			length = v.shape[x.axis]
		}
		part := v.node.partAt(x.offset)
		if part != v.node.partAt(x.offset+length-1) {
			break
		}
		v.operand = v.node.args[part].through(v.at)
	}
	return v
}

// partAt returns the argument of a concatenation that holds a position.
func (n *node) partAt(position int) int { return sort.SearchInts(n.starts, position+1) - 1 }

// reshape changes only the index map if the axes longer than 1 stay as they are.
func (b *Builder) reshape(v Value, shape []int) Value {
	if len(varyingAxes(v)) == 0 {
		return Value{v.operand, shape}
	}
	if slices.Equal(squeezed(v.shape), squeezed(shape)) {
		moved, to := make([]index, len(v.shape)), longAxes(shape)
		for k, from := range longAxes(v.shape) {
			moved[from].axis = to[k]
		}
		return Value{v.through(moved), shape}
	}
	return whole(b.alias(b.rowMajor(v), 0, squeezed(shape)), shape)
}

// alias returns the elements of a node from start on, in a shape.
func (b *Builder) alias(n *node, start int, shape []int) *node {
	if n.role == alias {
		n, start = n.args[0].node, n.start+start
	}
	if slices.Equal(n.shape, shape) {
		return n
	}
	return b.merge(&node{role: alias, shape: shape, start: start, args: []operand{{node: n}}}, nil)
}

// rowMajor returns a node with v's elements in row-major order, which is a copy only if need be.
func (b *Builder) rowMajor(v Value) *node {
	if Size(v.shape) == 0 {
		return b.Const(nil, v.shape).node
	}
	own, wanted := strides(v.node.shape), strides(v.shape)
	start, contiguous := 0, len(varyingAxes(v)) == len(longAxes(v.shape))
	for k, x := range v.at {
		start += x.offset * own[k]
		contiguous = contiguous && (x.axis == none || own[k] == wanted[x.axis])
	}
	if !contiguous {
		return b.merge(copyOf(v), nil)
	}
	return b.alias(v.node, start, squeezed(v.shape))
}

func copyOf(v Value) *node {
	n, _ := over(elementwise, v.shape, longAxes(v.shape), v)
	n.code = kernel.Copy
	return n
}

func (b *Builder) concat(axis int, parts ...Value) Value {
	parts = slices.DeleteFunc(slices.Clone(parts), func(v Value) bool { return v.shape[axis] == 0 })
	if len(parts) == 1 {
		return parts[0]
	}
	starts := []int{0}
	for k, part := range parts {
		shifted := identity(len(part.shape))
		shifted[axis].offset = -starts[k]
		parts[k].operand, starts = part.through(shifted), append(starts, starts[k]+part.shape[axis])
	}
	shape := withLength(parts[0].shape, axis, starts[len(parts)])
	axes := longAxes(shape)
	n, v := over(concatenation, shape, axes, parts...)
	n.axis, n.starts = slices.Index(axes, axis), starts
	v.node = b.merge(n, nil)
	return v
}

// pad puts v among zeros, from position first of an axis of the given length.
func (b *Builder) pad(v Value, axis, first, length int) Value {
	zeros := func(count int) Value { return b.filled(0, withLength(v.shape, axis, count)) }
	return b.concat(axis, zeros(first), v, zeros(length-first-v.shape[axis]))
}

// A span is the positions from ≤ k < to.
type span struct{ from, to int }

func (s span) length() int { return s.to - s.from }

// runs returns an index as a few runs of consecutive positions, as a roll is, or else nil. Any index
// short enough to be unrolled counts.
func (x Index) runs() (runs []span) {
	const fewRuns = 3
	if x.list == nil {
		return []span{{x.first, x.first + x.count}}
	}
	for _, at := range x.list.at {
		if last := len(runs) - 1; last >= 0 && runs[last].to == int(at) {
			runs[last].to++
		} else if runs = append(runs, span{int(at), int(at) + 1}); len(runs) > fewRuns && x.count > maxUnrolledLength {
			return nil
		}
	}
	return runs
}

func (b *Builder) take(v Value, axis int, x Index) Value {
	shape := withLength(v.shape, axis, x.count)
	if !v.follows(axis) {
		return Value{v.operand, shape}
	}
	var parts []Value
	for _, run := range x.runs() {
		parts = append(parts, v.slice(axis, run.from, run.length()))
	}
	if parts != nil {
		return b.concat(axis, parts...)
	}
	axes := varyingAxes(v)
	n, result := over(gather, shape, axes, v)
	n.axis, n.list = slices.Index(axes, axis), x.list
	result.node = b.merge(n, x.list)
	return result
}

// minEntriesPerPosition separates the two ways to scatter. With this many entries for each position of
// the result, each task can add into a copy of it. With fewer, the entries are sorted by position, and
// each task collects those of its own positions.
const minEntriesPerPosition = 16

func (b *Builder) scatter(v Value, axis int, x Index, length int) Value {
	shape := withLength(v.shape, axis, length)
	if x.count == 0 || length == 1 {
		return b.reduce(kernel.Add, shape, v)
	}
	var terms []Value
	next := 0
	for _, run := range x.runs() {
		terms = append(terms, b.pad(v.slice(axis, next, run.length()), axis, run.from, length))
		next += run.length()
	}
	if terms != nil {
		return b.addUp(shape, terms)
	}
	if v.node.role == elementwise && v.node.code == kernel.Neg {
		// The two ends of an edge get opposite cotangents, which need be stored only once.
		// Subtracting from 0 leaves +0 where nothing was sent.
		positive := Value{v.node.args[0].through(v.at), v.shape}
		return b.applyMap(kernel.Sub, shape, b.filled(0, nil), b.scatter(positive, axis, x, length))
	}
	axes := longAxes(shape)
	n, result := over(scatter, shape, axes, v)
	n.axis, n.list = slices.Index(axes, axis), x.list
	if x.count >= minEntriesPerPosition*length {
		n.domain[n.axis], n.kept[n.axis] = x.count, none
	}
	result.node = b.merge(n, x.list)
	return result
}
