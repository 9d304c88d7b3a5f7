package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// role is what a node computes.
type role uint8

const (
	input         role = iota
	constant           // data
	alias              // args[0]'s elements from start on, row-major, in another shape
	call               // a Call's kernel on whole arrays
	elementwise        // code of the args
	reduction          // args[0], folded by code over the axes of the domain that are not kept
	concatenation      // args[k] where starts[k] ≤ index < starts[k+1] on axis
	product            // a reduction of args[0]·args[1] that is done as matrix products
	gather             // args[0] at list[index] on axis
	scatter            // args[0], added into list[index] on axis
)

// A node is an array with no axis of length 1.
type node struct {
	id    int
	role  role
	shape []int

	domain []int
	kept   []int // for each axis of shape, the axis of the domain that it is, or none
	args   []operand

	code   kernel.Code
	data   []float64
	start  int
	call   *Call
	state  any // what the call's kernel offers to those that read its result
	axis   int // of the domain
	starts []int
	list   *list
	matrices

	maxCopies int  // that unrolling may make of it
	recompute bool // it is too large to keep for a later loop
	placement
}

// none stands for no axis.
const none = -1

// An index is a position along one axis: the counter of another axis plus an offset, or, if that axis
// is none, the offset alone.
type index struct{ axis, offset int }

// An operand reads a node at an index for each of its axes. No two of those follow the same axis.
type operand struct {
	node *node
	at   []index
}

// through returns the operand with each axis that it follows replaced by that axis's index in outer.
func (o operand) through(outer []index) operand {
	at := slices.Clone(o.at)
	for k, x := range at {
		if x.axis != none {
			at[k] = index{outer[x.axis].axis, outer[x.axis].offset + x.offset}
		}
	}
	return operand{o.node, at}
}

// follows reports whether the operand varies along an axis.
func (o operand) follows(axis int) bool {
	return slices.ContainsFunc(o.at, func(x index) bool { return x.axis == axis })
}

// number returns the operand's value if that is one known number.
func (o operand) number() (value float64, known bool) {
	if o.node.role != constant || len(o.node.data) == 0 {
		return 0, false
	}
	k := 0
	for axis, x := range o.at {
		if x.axis != none {
			return 0, false
		}
		k = k*o.node.shape[axis] + x.offset
	}
	return o.node.data[k], true
}

// identity returns the indices that follow each of so many axes.
func identity(rank int) []index {
	at := make([]index, rank)
	for axis := range at {
		at[axis].axis = axis
	}
	return at
}

// counting returns 0, 1, …, n−1.
func counting(n int) []int {
	out := make([]int, n)
	for i := range out {
		out[i] = i
	}
	return out
}

func (n *node) size() int { return Size(n.shape) }

// resultAxis returns the axis of the result that an axis of the domain is, or none.
func (n *node) resultAxis(domainAxis int) int {
	if domainAxis == none {
		return none
	}
	return slices.Index(n.kept, domainAxis)
}

// isLeaf reports whether the node's elements are in memory without being computed.
func (n *node) isLeaf() bool { return n.role <= alias }

// isScalarCode reports whether the node can be written as arithmetic on single elements.
func (n *node) isScalarCode() bool {
	return n.role == elementwise || n.role == reduction || n.role == concatenation
}

// needed returns the nodes on which the outputs depend, each after its arguments.
func needed(outputs []*node) (nodes []*node) {
	seen := map[*node]bool{}
	for pending := slices.Clone(outputs); len(pending) > 0; {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[n] {
			continue
		}
		seen[n], nodes = true, append(nodes, n)
		for _, a := range n.args {
			pending = append(pending, a.node)
		}
	}
	slices.SortFunc(nodes, func(a, b *node) int { return a.id - b.id })
	return nodes
}
