package fuse

import (
	"slices"
	"sort"

	"github.com/gradus-go/gradus/internal/kernel"
)

const wordBytes = 8

// The first slots of every plan. The inputs, the outputs and the constants follow them.
const (
	sharedSlot  = iota // the results that pass from one group to another
	scratchSlot        // one thread's local results
	partialSlot        // one task's partial sums
	fixedSlots
)

// A buffer is where an array's elements lie.
type buffer struct {
	slot, offset int
	shape        []int // of what it holds, which along localAxis is one tile
	strides      []int // nil until a layout is chosen
	localAxis    int
	constant     *node   // whose data it is, if any
	partial      *buffer // of a root that tasks add up in parts, where each adds its own
}

func newBuffer(slot, offset int, shape []int) *buffer {
	return &buffer{slot: slot, offset: offset, shape: shape, localAxis: none}
}

// setOrder lays the buffer out with its axes in an order, the last varying fastest.
func (b *buffer) setOrder(axes []int) *buffer {
	b.strides = make([]int, len(axes))
	stride := 1
	for _, axis := range slices.Backward(axes) {
		b.strides[axis], stride = stride, stride*b.shape[axis]
	}
	if b.partial != nil {
		b.partial.strides = b.strides
	}
	return b
}

func (b *buffer) setRowMajor() *buffer { return b.setOrder(counting(len(b.shape))) }

// data returns all the buffer's elements.
func (b *buffer) data(slots [][]float64) []float64 {
	end := b.offset + Size(b.shape)
	return slots[b.slot][b.offset:end:end]
}

// target returns the buffer that the root's kernel writes.
func (n *node) target() *buffer {
	if n.buffer.partial != nil {
		return n.buffer.partial
	}
	return n.buffer
}

// aliasBuffer returns the buffer of an alias, once its array has one.
func (n *node) aliasBuffer() *buffer {
	array := n.args[0].node.buffer
	b := newBuffer(array.slot, array.offset+n.start, slices.Clone(n.shape))
	if b.localAxis = array.localAxis; b.localAxis != none { // they share their first axis
		b.shape[0] = array.shape[0]
	}
	return b.setRowMajor()
}

// A view is a buffer as some loops see it: an offset, and a stride for each loop.
type view struct {
	slot, offset int
	strides      []int
	local        bool
}

func (b *buffer) view(at []index, loops int) view {
	v := view{b.slot, b.offset, make([]int, loops), b.localAxis != none}
	for k, x := range at {
		if v.offset += x.offset * b.strides[k]; x.axis != none {
			v.strides[x.axis] = b.strides[k]
		}
	}
	return v
}

func (o operand) view(loops int) view { return o.node.buffer.view(o.at, loops) }

// An arena hands out parts of one slot, by first fit, and takes them back.
type arena struct {
	size int
	free []span // in order, and not adjacent
}

// allocate returns the offset of room for so many elements. Each part begins on a cache line.
func (a *arena) allocate(elements int) int {
	elements = roundUp(elements, kernel.LineLength)
	k := slices.IndexFunc(a.free, func(s span) bool { return s.length() >= elements || s.to == a.size })
	if k < 0 {
		k, a.free = len(a.free), append(a.free, span{a.size, a.size})
	}
	offset := a.free[k].from
	a.size = max(a.size, offset+elements)
	if a.free[k].from += elements; a.free[k].length() <= 0 {
		a.free = slices.Delete(a.free, k, k+1)
	}
	return offset
}

func (a *arena) release(offset, elements int) {
	s := span{offset, offset + roundUp(elements, kernel.LineLength)}
	if elements == 0 {
		return
	}
	k := sort.Search(len(a.free), func(k int) bool { return a.free[k].from > offset })
	if k < len(a.free) && a.free[k].from == s.to {
		s.to = a.free[k].to
		a.free = slices.Delete(a.free, k, k+1)
	}
	if k > 0 && a.free[k-1].to == s.from {
		a.free[k-1].to = s.to
	} else {
		a.free = slices.Insert(a.free, k, s)
	}
}

// place gives a stored root its buffer, unless it is an output and has one. The layout of scalar code
// is left to its kernel.
func (c *compiler) place(n *node, partials *arena) {
	switch {
	case n.output:
	case n.local():
		axis := n.resultAxis(n.tileAxis)
		shape := withLength(n.shape, axis, n.group.tileRows)
		n.buffer = newBuffer(scratchSlot, c.scratch.allocate(Size(shape)), shape)
		n.buffer.localAxis = axis
	default:
		n.buffer = newBuffer(sharedSlot, c.shared.allocate(n.size()), n.shape)
	}
	if n.partial() {
		n.buffer.partial = newBuffer(partialSlot, partials.allocate(n.size()), n.shape)
	}
	switch {
	case n.rowMajor || n.role == call || n.role == product:
		n.buffer.setRowMajor()
	case !n.isScalarCode():
		n.buffer.setOrder(n.moveOrder())
	}
	for _, a := range c.aliases[n] {
		a.buffer = a.aliasBuffer()
	}
}

// retire records that a kernel has run, and releases the scratch memory that it was the last to read. It
// returns the like buffers of shared memory, which other tiles may still need.
func (c *compiler) retire(f *fused) (stillRead []*buffer) {
	for _, n := range f.roots {
		for _, r := range n.reads {
			c.timesRead[r.node]++
			if c.timesRead[r.node] < len(r.node.readers) || !r.node.stored {
				continue
			}
			switch b := r.node.buffer; b.slot {
			case scratchSlot:
				c.scratch.release(b.offset, Size(b.shape))
			case sharedSlot:
				stillRead = append(stillRead, b)
			}
		}
	}
	return stillRead
}

func (c *compiler) releaseShared(buffers []*buffer) {
	for _, b := range buffers {
		c.shared.release(b.offset, Size(b.shape))
	}
}
