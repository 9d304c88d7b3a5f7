package fuse

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/nest"
)

// The prices by which the innermost loop is chosen, in additions of one vector.
const (
	stridedLoadCost  = 8
	stridedStoreCost = 16
	memorySumCost    = 2  // for accumulating in memory and not in a register
	loopCost         = 10 // for entering the innermost loop
	foldLanesCost    = 16 // for adding up the lanes of a vector when that loop ends
	relaidCost       = 1  // for a copy of a constant, which is not made unless it gains something

	// An operand that is strided along the innermost loop is first copied to a contiguous block, if the
	// loops read it minReuse times and the block stays in the cache.
	minReuse, maxPacked = 4, 1 << 15

	// maxRelaid is the largest constant of which a second copy is kept in another layout.
	maxRelaid = 1 << 22
)

// loopNests returns the loop nests of a kernel of scalar code, and chooses the layouts of its results.
func (c *compiler) loopNests(f *fused, tileRows int) (nests []*nest.Nest) {
	segments := f.lower()
	largest := slices.MaxFunc(segments, func(a, b *segment) int { return a.points() - b.points() })
	free := slices.DeleteFunc(slices.Clone(f.roots), func(n *node) bool { return !n.stored || n.buffer.strides != nil })
	layOut := func(inner int) {
		for _, n := range free {
			n.buffer.setOrder(n.orderFor(inner))
		}
	}
	layOut(largest.innermost(tileRows, layOut))

	for _, n := range f.roots {
		if n.stored && n.accumulates() && !n.partial() {
			nests = append(nests, n.clearing(tileRows))
		}
	}
	for _, s := range segments {
		inner := s.innermost(tileRows, func(int) {})
		packs, release := c.makeContiguous(s, inner, tileRows)
		nests = append(append(nests, packs...), s.nest(inner))
		release()
	}
	return nests
}

// orderFor returns the order of a root's axes that suits an innermost loop: the unrolled axes, the outer
// loops, and that loop. An array of short rows thus becomes a few long columns.
func (n *node) orderFor(inner int) []int {
	loops := n.loopAxes()
	rank := func(k int) int {
		if l := slices.Index(loops, n.kept[k]); l != inner || l == none {
			return l
		}
		return len(loops)
	}
	order := counting(len(n.shape))
	slices.SortStableFunc(order, func(a, b int) int { return rank(a) - rank(b) })
	return order
}

// clearing returns the nest that sets the present tile of a root to the identity of its accumulation.
func (n *node) clearing(tileRows int) *nest.Nest {
	var box []span
	for _, length := range n.shape {
		box = append(box, span{0, length})
	}
	s := newSegment(box, n.resultAxis(n.tileAxis))
	s.access(nest.Instruction{Kind: nest.Store, Args: [3]int32{s.number(nest.Identity(n.code))}}, n.buffer, identity(len(box)))
	return s.nest(s.innermost(tileRows, func(int) {}))
}

// turns returns how many turns a loop usually takes.
func (s *segment) turns(loop, tileRows int) int {
	if loop == s.tiled {
		return min(tileRows, s.box[loop].length())
	}
	return s.box[loop].length()
}

func (s *segment) points() int {
	points := 1
	for l := range s.box {
		points *= s.box[l].length()
	}
	return points
}

// innermost returns the loop that is cheapest to vectorise, or none. It calls layOut before it prices each.
func (s *segment) innermost(tileRows int, layOut func(inner int)) int {
	loops := s.loops()
	if len(loops) == 1 {
		return loops[0]
	}
	best, least := none, math.Inf(1)
	for _, inner := range slices.Backward(loops) {
		layOut(inner)
		if price := s.price(inner, tileRows); price < least {
			best, least = inner, price
		}
	}
	return best
}

// price estimates the cost of each point of the box with a loop innermost.
func (s *segment) price(inner, tileRows int) float64 {
	n := s.nest(inner)
	last := len(n.Loops) - 1
	perVector, perLoop := 0.0, float64(loopCost)
	for _, in := range s.body {
		if in.Kind != nest.Constant {
			perVector += float64(max(1, costs[in.Code]))
		}
	}
	for _, r := range s.refs {
		in := n.Body[r.instruction]
		switch stride := in.Access.Strides[last]; {
		case in.Kind == nest.Accumulate && stride == 0:
			perLoop += foldLanesCost
		case in.Kind == nest.Accumulate && stride == 1:
			perVector += memorySumCost
		case stride <= 1:
		case in.Kind == nest.Accumulate:
			perVector += stridedLoadCost + stridedStoreCost
		case in.Kind == nest.Store:
			perVector += stridedStoreCost
		case r.relays():
			perVector += relaidCost
		default:
			perVector += stridedLoadCost / float64(s.reuse(r, tileRows))
		}
	}
	turns := n.Loops[last].Count
	if n.Loops[last].Tiled {
		turns *= s.turns(s.tiled, tileRows)
	}
	return (perVector*float64(roundUp(turns, vectorLanes)/vectorLanes) + perLoop) / float64(turns)
}

// relays reports whether the reference is to a constant that may be copied to another layout.
func (r reference) relays() bool {
	return r.buffer.constant != nil && Size(r.buffer.shape) <= maxRelaid
}

// reuse returns how many times the loops would read each element of a packed copy of an operand, or 1
// if none is to be made.
func (s *segment) reuse(r reference, tileRows int) int {
	size, times := 1, 1
	for _, l := range s.loops() {
		if (operand{at: r.at}).follows(l) {
			size *= s.turns(l, tileRows)
		} else {
			times *= s.turns(l, tileRows)
		}
	}
	if times < minReuse || size > maxPacked {
		return 1
	}
	return times
}

// makeContiguous redirects the strided loads of a segment to copies, where that pays. It returns the
// nests that make the copies, and a function that gives their memory back.
func (c *compiler) makeContiguous(s *segment, inner, tileRows int) (packs []*nest.Nest, release func()) {
	var packed []*buffer
	for i, r := range s.refs {
		axis := slices.IndexFunc(r.at, func(x index) bool { return x.axis == inner })
		switch {
		case inner == none || s.body[r.instruction].Kind != nest.Load || axis < 0 || r.buffer.strides[axis] == 1:
		case r.relays():
			s.refs[i].buffer = c.relaid(r.buffer.constant, axis)
		case s.reuse(r, tileRows) > 1:
			pack := c.pack(s, r, inner, tileRows)
			written := pack.refs[1]
			s.refs[i].buffer, s.refs[i].at = written.buffer, written.at
			packs, packed = append(packs, pack.nest(inner)), append(packed, written.buffer)
		}
	}
	return packs, func() {
		for _, b := range packed {
			c.scratch.release(b.offset, Size(b.shape))
		}
	}
}

// pack returns a segment that copies what a reference reads to scratch memory, with a loop innermost.
func (c *compiler) pack(s *segment, r reference, inner, tileRows int) *segment {
	pack, b := newSegment(slices.Repeat([]span{{0, 1}}, len(s.box)), none), newBuffer(scratchSlot, 0, nil)
	var at []index
	for _, l := range lastOf(s.loops(), inner) {
		if !(operand{at: r.at}).follows(l) {
			continue
		}
		pack.box[l] = s.box[l]
		length, x := s.box[l].length(), index{l, -s.box[l].from}
		if l == s.tiled {
			pack.tiled, b.localAxis, length, x.offset = l, len(at), tileRows, 0
		}
		b.shape, at = append(b.shape, length), append(at, x)
	}
	b.offset = c.scratch.allocate(Size(b.shape))
	loaded := pack.access(nest.Instruction{Kind: nest.Load}, r.buffer, r.at)
	pack.access(nest.Instruction{Kind: nest.Store, Args: [3]int32{loaded}}, b.setRowMajor(), at)
	return pack
}

// lastOf returns a list with one of its members moved to the end.
func lastOf(list []int, member int) []int {
	return append(slices.DeleteFunc(slices.Clone(list), func(k int) bool { return k == member }), member)
}

// relaid returns a copy of a constant in which one axis is contiguous.
func (c *compiler) relaid(n *node, axis int) *buffer {
	key := [2]int{n.id, axis}
	if c.copies[key] == nil {
		order, data := lastOf(counting(len(n.shape)), axis), kernel.Aligned(len(n.data))
		plainTranspose(order, n.shape)(data, [][]float64{n.data})
		c.copies[key] = newBuffer(c.addSlot(data), 0, n.shape).setOrder(order)
	}
	return c.copies[key]
}

// nest returns the segment as a loop nest with a loop innermost. Neighbouring loops become one where
// every access runs on from one turn of the outer into the next.
func (s *segment) nest(inner int) *nest.Nest {
	n := &nest.Nest{Body: slices.Clone(s.body)}
	views, accesses := make([]view, len(s.refs)), make([]nest.Access, len(s.refs))
	for i, r := range s.refs {
		views[i] = r.buffer.view(r.at, len(s.box))
		accesses[i] = nest.Access{Slot: views[i].slot, Offset: views[i].offset, Local: views[i].local}
		n.Body[r.instruction].Access = &accesses[i]
	}
	if inner == none {
		return n
	}
	outer := none
	for _, l := range lastOf(s.loops(), inner) {
		turns := s.box[l].length()
		continues := outer != none && l != s.tiled &&
			!slices.ContainsFunc(views, func(v view) bool { return v.strides[outer] != turns*v.strides[l] })
		switch {
		case continues:
			n.Loops[len(n.Loops)-1].Count *= turns
		case l == s.tiled:
			n.Loops, n.From, n.To = append(n.Loops, nest.Loop{Count: 1, Tiled: true}), s.box[l].from, s.box[l].to
		default:
			n.Loops = append(n.Loops, nest.Loop{Count: turns})
		}
		for i, v := range views {
			a := &accesses[i]
			if a.Strides = append(a.Strides[:len(n.Loops)-1], v.strides[l]); l == s.tiled {
				a.Row = v.strides[l]
			} else {
				a.Offset += s.box[l].from * v.strides[l]
			}
		}
		outer = l
	}
	return n
}
