package fuse

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/nest"
)

// A segment is a kernel's body for a box of its loops, in which each concatenation reads one part.
// Indices follow the loops, and a loop of one turn is replaced by its index unless it is tiled.
type segment struct {
	box   []span
	tiled int // the loop, or none
	body  []nest.Instruction
	refs  []reference

	values map[string]int32 // by node and indices
	known  map[instructionKey]int32

	// If a concatenation has boundaries inside the box, lowering stops, and these say where to cut it.
	cutLoop int
	cutAt   []int
}

// A reference is the memory that an instruction of the body loads or writes.
type reference struct {
	instruction int
	buffer      *buffer
	at          []index
}

type instructionKey struct {
	kind nest.Kind
	code kernel.Code
	args [3]int32
	bits uint64
}

func newSegment(box []span, tiled int) *segment {
	return &segment{box: box, tiled: tiled, cutLoop: none, values: map[string]int32{}, known: map[instructionKey]int32{}}
}

// loops returns the loops that remain.
func (s *segment) loops() []int {
	return slices.DeleteFunc(counting(len(s.box)), func(l int) bool { return s.box[l].length() == 1 && l != s.tiled })
}

func withSpan(box []span, loop int, turns span) []span {
	box = slices.Clone(box)
	box[loop] = turns
	return box
}

// minLoopTurns is the fewest turns that repay a lone loop. A cut may leave fewer, which are written out.
const minLoopTurns = 4

// lower returns the segments of a kernel. All those with no loops share one body.
func (f *fused) lower() (segments []*segment) {
	first := f.roots[0]
	var whole []span
	for _, axis := range first.loopAxes() {
		whole = append(whole, span{0, first.domain[axis]})
	}
	var points *segment
	var cover func(box []span)
	cover = func(box []span) {
		s := newSegment(box, slices.Index(first.loopAxes(), first.tileAxis))
		if loops := s.loops(); len(loops) == 1 && s.tiled == none && box[loops[0]].length() < minLoopTurns {
			for turn := box[loops[0]].from; turn < box[loops[0]].to; turn++ {
				cover(withSpan(box, loops[0], span{turn, turn + 1}))
			}
			return
		}
		shared := len(s.loops()) == 0 && points != nil
		if shared {
			points.box, s = box, points
		} else if len(s.loops()) == 0 {
			points = s
		}
		for _, n := range f.roots {
			if n.stored {
				s.write(n)
			}
		}
		if s.cutLoop == none && !shared {
			segments = append(segments, s)
		}
		for k := 1; k < len(s.cutAt); k++ {
			cover(withSpan(box, s.cutLoop, span{s.cutAt[k-1], s.cutAt[k]}))
		}
	}
	cover(whole)
	return segments
}

// write emits the stores of a root, or its accumulations, one for each index of its unrolled axes.
func (s *segment) write(n *node) {
	domain := slices.Repeat([]index{{axis: none}}, len(n.domain))
	for l, axis := range n.loopAxes() {
		if domain[axis].offset = s.box[l].from; s.box[l].length() > 1 || l == s.tiled {
			domain[axis] = index{axis: l}
		}
	}
	unrolled := slices.DeleteFunc(slices.Clone(n.kept), n.isLoop)
	eachIndex(domain, n.domain, unrolled, func() {
		result := operand{n, n.writtenAt()}.through(domain)
		if n.reducesInLoop() {
			s.access(nest.Instruction{Kind: nest.Accumulate, Code: n.code, Args: [3]int32{s.fold(n, domain, n)}}, n.target(), result.at)
		} else {
			s.access(nest.Instruction{Kind: nest.Store, Args: [3]int32{s.value(result, n)}}, n.buffer, result.at)
		}
	})
}

// eachIndex calls do with the listed axes of at set to each of their indices in turn.
func eachIndex(at []index, shape, axes []int, do func()) {
	if len(axes) == 0 {
		do()
		return
	}
	for k := range shape[axes[0]] {
		at[axes[0]] = index{none, k}
		eachIndex(at, shape, axes[1:], do)
	}
}

// value emits what it takes to have an operand in a register, within the kernel of a root.
func (s *segment) value(o operand, root *node) int32 {
	if number, ok := o.number(); ok {
		return s.number(number)
	}
	key := string(o.appendTo(nil))
	v, ok := s.values[key]
	if ok || s.cutLoop != none {
		return v
	}
	switch n := o.node; {
	case n.isLeaf() || n.root && (n.group != root.group || n.kernel != root.kernel):
		v = s.access(nest.Instruction{Kind: nest.Load}, n.buffer, o.at)
	case n.role == concatenation:
		v = s.value(n.args[s.part(n, o.at[n.axis])].through(o.at), root)
	case n.role == reduction:
		v = s.fold(n, n.domainAt(o.at), root)
	default:
		var args [3]int32
		for i, a := range n.args {
			args[i] = s.value(a.through(o.at), root)
		}
		v = s.apply(n.code, args)
	}
	s.values[key] = v
	return v
}

// part returns the argument that a concatenation reads throughout the box, or else asks for a cut.
func (s *segment) part(n *node, x index) int {
	if x.axis == none {
		return n.partAt(x.offset)
	}
	turns := s.box[x.axis]
	first, last := n.partAt(turns.from+x.offset), n.partAt(turns.to-1+x.offset)
	if first != last {
		s.cutLoop, s.cutAt = x.axis, []int{turns.from}
		for _, start := range n.starts[first+1 : last+1] {
			s.cutAt = append(s.cutAt, start-x.offset)
		}
		s.cutAt = append(s.cutAt, turns.to)
	}
	return first
}

// fold combines a reduction's terms over its unrolled axes. It adds in pairs, which keeps the chain of
// dependent additions short.
func (s *segment) fold(n *node, domain []index, root *node) int32 {
	var terms []int32
	reduced := slices.DeleteFunc(counting(len(domain)), func(axis int) bool { return n.resultAxis(axis) != none || n.isLoop(axis) })
	var heights []int // of the trees of additions in terms
	eachIndex(domain, n.domain, reduced, func() {
		term, height := s.value(n.args[0].through(domain), root), 0
		for last := len(terms) - 1; last >= 0 && heights[last] == height; last-- {
			term, height = s.apply(n.code, [3]int32{terms[last], term}), height+1
			terms, heights = terms[:last], heights[:last]
		}
		terms, heights = append(terms, term), append(heights, height)
	})
	total := terms[len(terms)-1]
	for _, term := range slices.Backward(terms[:len(terms)-1]) {
		total = s.apply(n.code, [3]int32{term, total})
	}
	return total
}

func (s *segment) number(x float64) int32 {
	return s.pure(nest.Instruction{Kind: nest.Constant, Value: x})
}

// apply simplifies as the Builder does, since unrolling and cutting bring more constants to light.
func (s *segment) apply(code kernel.Code, args [3]int32) int32 {
	if s.cutLoop != none {
		return 0
	}
	var numbers knownNumbers
	for i, a := range args[:code.Arity()] {
		numbers.value[i], numbers.known[i] = s.body[a].Value, s.body[a].Kind == nest.Constant
	}
	simple := simplify(code, numbers)
	switch second := s.body[args[1]]; {
	case simple.isNumber:
		return s.number(simple.number)
	case simple.code == kernel.Copy:
		return args[simple.operand]
	case code == kernel.Add && second.Kind == nest.Apply && second.Code == kernel.Neg:
		return s.apply(kernel.Sub, [3]int32{args[0], second.Args[0]})
	}
	return s.pure(nest.Instruction{Kind: nest.Apply, Code: simple.code, Args: args})
}

// pure emits an instruction that touches no memory, unless the body has it already.
func (s *segment) pure(in nest.Instruction) int32 {
	key := instructionKey{in.Kind, in.Code, in.Args, math.Float64bits(in.Value)}
	v, ok := s.known[key]
	if !ok {
		v = int32(len(s.body))
		s.body, s.known[key] = append(s.body, in), v
	}
	return v
}

func (s *segment) access(in nest.Instruction, b *buffer, at []index) int32 {
	s.refs, s.body = append(s.refs, reference{len(s.body), b, at}), append(s.body, in)
	return int32(len(s.body) - 1)
}
