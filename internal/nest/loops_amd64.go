//go:build unix && !purego

package nest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/nest/x86"
)

// A pointer serves all the accesses to one slot that move together, and differ only by a displacement.
// It follows the outer loops; innerIndex is added to it for the innermost.
type pointer struct {
	*Access             // the first that it serves, whose displacement is zero
	home    x86.Operand // a register, or a word of the frame
	base    x86.Register
	uses    int
}

// A nestCompiler emits one nest.
type nestCompiler struct {
	*compiler
	*translation
	pointers  []*pointer
	pointerOf map[*Access]*pointer
	frameEnd  int
	strided   bool // some access has to gather or scatter its lanes

	// Each write that reduces lanes has a vector of partial results for each copy of the body. They
	// take the first registers, or the frame if there are too many.
	partials     map[*write][]x86.Operand
	partialCount int // of those in registers
}

// reserve returns a new place in the frame, aligned to its size.
func (n *nestCompiler) reserve(bytes int) x86.Operand {
	at := (n.frameEnd + bytes - 1) / bytes * bytes
	n.frameEnd = at + bytes
	n.frameBytes = max(n.frameBytes, n.frameEnd)
	return inFrame(at)
}

// emitNest returns the pointers that the nest uses.
func (c *compiler) emitNest(t *translation) []*pointer {
	n := &nestCompiler{compiler: c, translation: t, frameEnd: fixedFrameBytes}
	n.assignPointers()
	if !slices.ContainsFunc(t.Loops, func(l Loop) bool { return l.Tiled }) {
		n.emitPointers(false)
		n.emitLoop(0)
		return n.pointers
	}
	// firstRow = max(From, tileStart), and rows = min(To, tileEnd) − firstRow.
	n.Set(scratch, t.From)
	n.Do(x86.Compare, scratch, inFrame(tileStartAt))
	n.Do(x86.MoveIfLess, scratch, inFrame(tileStartAt))
	n.Do(x86.Store, scratch, inFrame(firstRowAt))
	n.Set(innerLimit, t.To)
	n.Do(x86.Compare, innerLimit, inFrame(tileEndAt))
	n.Do(x86.MoveIfGreater, innerLimit, inFrame(tileEndAt))
	n.Do(x86.Minus, innerLimit, scratch.Operand())
	n.Skip(x86.IfLessOrEqual, func() {
		n.Do(x86.Store, innerLimit, inFrame(rowsAt))
		n.emitPointers(true)
		n.emitLoop(0)
	})
	return n.pointers
}

// assignPointers groups the accesses, and gives the registers to the pointers that are used most.
func (n *nestCompiler) assignPointers() {
	const nearby = 1 << 26 // elements whose displacement fits in 32 bits, with room for the lanes
	type motion struct {
		slot, region, row int
		local             bool
		strides           string
	}
	byMotion := map[motion]*pointer{}
	n.pointerOf = map[*Access]*pointer{}
	for _, in := range n.Body {
		a := in.Access
		if a == nil {
			continue
		}
		key := motion{slot: a.Slot, region: a.Offset / nearby, row: a.Row, local: a.Local}
		if len(a.Strides) > 0 {
			key.strides = fmt.Sprint(a.Strides)
		}
		if byMotion[key] == nil {
			byMotion[key] = &pointer{Access: a}
			n.pointers = append(n.pointers, byMotion[key])
		}
		n.pointerOf[a] = byMotion[key]
		n.pointerOf[a].uses++
		n.strided = n.strided || a.innerStride() > 1
	}
	slices.SortStableFunc(n.pointers, func(a, b *pointer) int { return cmp.Compare(b.uses, a.uses) })
	for i, p := range n.pointers {
		if i < len(pointerRegisters) {
			p.base, p.home = pointerRegisters[i], pointerRegisters[i].Operand()
		} else {
			p.base, p.home = scratch, n.reserve(wordBytes)
		}
	}
}

func (n *nestCompiler) emitPointers(tiled bool) {
	for _, p := range n.pointers {
		n.Do(x86.Load, p.base, x86.At(slotsBase, p.Slot*sliceHeaderBytes))
		if p.Offset != 0 {
			n.Set(innerIndex, p.Offset*wordBytes)
			n.Do(x86.Plus, p.base, innerIndex.Operand())
		}
		if tiled && p.Row != 0 {
			n.Do(x86.Load, innerIndex, inFrame(firstRowAt))
			if p.Local {
				n.Do(x86.Minus, innerIndex, inFrame(tileStartAt))
			}
			n.Multiply(innerIndex, innerIndex.Operand(), p.Row*wordBytes)
			n.Do(x86.Plus, p.base, innerIndex.Operand())
		}
		if p.home.InMemory() {
			n.Do(x86.Store, p.base, p.home)
		}
	}
}

// address emits what is needed to reach an access, so many turns after the present one. The operand
// may rest on the scratch register.
func (n *nestCompiler) address(a *Access, turns int) x86.Operand {
	p, stride := n.pointerOf[a], a.innerStride()
	displacement := (a.Offset - p.Offset + turns*stride) * wordBytes
	if stride > 1 {
		n.Multiply(scratch, innerIndex.Operand(), stride)
		n.Do(x86.Plus, scratch, p.home)
		return x86.At(scratch, displacement)
	}
	if p.home.InMemory() {
		n.Do(x86.Load, scratch, p.home)
	}
	if stride == 1 {
		return x86.Indexed(p.base, innerIndex, displacement)
	}
	return x86.At(p.base, displacement)
}

// loadCount sets a register to a loop's number of turns.
func (n *nestCompiler) loadCount(r x86.Register, l Loop) {
	if l.Tiled {
		n.Multiply(r, inFrame(rowsAt), l.Count)
	} else {
		n.Set(r, l.Count)
	}
}

// emitLoop emits the loops from a level inwards. They leave the pointers as they found them, except
// for the outermost.
func (n *nestCompiler) emitLoop(level int) {
	switch {
	case len(n.Loops) == 0:
		n.emitBody(step{lanes: 1, copies: 1})
		return
	case level == len(n.Loops)-1:
		n.emitInnermost(n.Loops[level])
		return
	}
	counter := n.reserve(wordBytes)
	n.loadCount(scratch, n.Loops[level])
	n.Do(x86.Store, scratch, counter)
	top := len(n.compiler.Code)
	n.emitLoop(level + 1)
	moving := slices.DeleteFunc(slices.Clone(n.pointers), func(p *pointer) bool { return p.Strides[level] == 0 })
	for _, p := range moving {
		n.Increase(p.home, p.Strides[level]*wordBytes)
	}
	n.Increase(counter, -1)
	n.JumpBack(x86.IfNotZero, top)
	if level == 0 {
		return
	}
	n.loadCount(innerLimit, n.Loops[level])
	for _, p := range moving {
		n.Multiply(scratch, innerLimit.Operand(), -p.Strides[level]*wordBytes)
		n.Do(x86.AddTo, scratch, p.home)
	}
}

// A step is one version of the innermost loop's body, which takes lanes·copies turns at once.
type step struct {
	lanes, copies int
	masked        bool // only the lanes in tailMask exist
}

// emitInnermost emits a loop of wide steps, and narrower ones for the turns that remain. A loop of
// fixed length gets only the steps that it needs.
func (n *nestCompiler) emitInnermost(l Loop) {
	copies := n.chooseCopies(l)
	steps := []step{{lanes: n.width, copies: copies}}
	switch {
	case n.EVEX && !n.strided:
		steps = append(steps, step{lanes: n.width, copies: 1, masked: true})
	case copies > 1:
		steps = append(steps, step{lanes: n.width, copies: 1})
	}
	n.startPartials(copies)
	n.loadCount(innerLimit, l)
	n.Multiply(innerLimit, innerLimit.Operand(), wordBytes)
	n.Set(innerIndex, 0)
	remaining := l.Count
	emitSteps := func(steps ...step) {
		for _, s := range steps {
			least := s.lanes * s.copies
			if s.masked {
				least = 1
			}
			if l.Tiled || remaining >= least {
				n.emitStepLoop(s, least)
				remaining %= least
			}
		}
	}
	emitSteps(steps...)
	n.finishPartials()
	if !steps[len(steps)-1].masked {
		emitSteps(step{lanes: 1, copies: 1})
	}
}

// emitStepLoop repeats a step while at least so many turns remain.
func (n *nestCompiler) emitStepLoop(s step, least int) {
	n.Increase(innerLimit.Operand(), -least*wordBytes)
	n.Do(x86.Compare, innerIndex, innerLimit.Operand())
	n.Skip(x86.IfGreater, func() {
		top := len(n.compiler.Code)
		if s.masked {
			n.Do(x86.Address, scratch, x86.At(innerLimit, wordBytes))
			n.Do(x86.Minus, scratch, innerIndex.Operand())
			n.ShiftDown(scratch, 3)
			n.KeepLowBits(scratch, inFrame(allOnesAt), scratch)
			n.SetMask(tailMask, scratch.Operand())
		}
		n.emitBody(s)
		n.Increase(innerIndex.Operand(), s.lanes*s.copies*wordBytes)
		n.Do(x86.Compare, innerIndex, innerLimit.Operand())
		n.JumpBack(x86.IfLessOrEqual, top)
	})
	n.Increase(innerLimit.Operand(), least*wordBytes)
}

// chooseCopies returns how many vectors one step takes. Copies hide the latency of a short body's
// accumulations and of a longer one's polynomials, as long as the registers hold them.
func (n *nestCompiler) chooseCopies(l Loop) int {
	reductions := 0
	for i := range n.writes {
		if n.writes[i].reducesLanes() {
			reductions++
		}
	}
	operations, registers := n.operations(), n.vectorRegisters()
	for _, copies := range []int{4, 2} {
		// With 32 registers, that is four copies of up to 24 operations, such as a dot product, or two of
		// up to 96, such as an exponential. A longer body has enough independent work of its own.
		const operationsPerRegister = 12
		small := operations*copies*copies <= operationsPerRegister*registers
		long := l.Tiled || l.Count >= 2*copies*n.width
		if small && long && !n.strided && reductions*copies <= registers/2 {
			return copies
		}
	}
	return 1
}

// startPartials gives each write that reduces lanes its partial results, and sets them to the identity.
func (n *nestCompiler) startPartials(copies int) {
	n.Lanes, n.partials, n.partialCount = n.width, map[*write][]x86.Operand{}, 0
	for i := range n.writes {
		w := &n.writes[i]
		for k := 0; k < copies && w.reducesLanes(); k++ {
			identity := n.constant(math.Float64bits(Identity(w.Code)))
			if n.partialCount < n.vectorRegisters()/2 {
				n.partials[w] = append(n.partials[w], x86.Vector(n.partialCount).Operand())
				n.broadcast(x86.Vector(n.partialCount), identity)
				n.partialCount++
				continue
			}
			n.partials[w] = append(n.partials[w], n.reserve(vectorBytes))
			n.broadcast(n.temporary(0), identity)
			n.Vector(x86.StoreVMOVUPD, n.temporary(0), 0, n.partials[w][k])
		}
	}
}

// finishPartials folds each write's partial results into one number, and accumulates that in memory.
func (n *nestCompiler) finishPartials() {
	const swapHalves, swapNeighbours = 0x4e, 0x55
	total, other := n.temporary(0), n.temporary(1)
	for i := range n.writes {
		w := &n.writes[i]
		if !w.reducesLanes() {
			continue
		}
		fold := func() { n.combine(x86.Masking{}, w.Code, total, other) }
		n.Lanes = n.width
		n.Vector(x86.VMOVUPD, total, 0, n.partials[w][0])
		for _, partial := range n.partials[w][1:] {
			n.Vector(x86.VMOVUPD, other, 0, partial)
			fold()
		}
		if n.width == 8 {
			n.Vector(x86.VSHUFF64X2, other, total, total.Operand(), swapHalves)
			fold()
		}
		n.Lanes = 4
		n.Vector(x86.VPERMPD, other, 0, total.Operand(), swapHalves)
		fold()
		n.Lanes = 2
		n.Vector(x86.VPERMILPD, other, 0, total.Operand(), swapNeighbours)
		fold()
		place := n.address(w.Access, 0)
		n.broadcast(other, place)
		fold()
		n.storeLowest(place, total)
	}
	n.partials, n.partialCount = nil, 0
}
