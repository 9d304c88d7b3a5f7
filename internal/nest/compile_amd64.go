//go:build unix && !purego

package nest

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/formula"
	"github.com/gradus-go/gradus/internal/nest/x86"
)

// The compiler takes each nest through three stages, each in its own file:
//
//   - translate expands the body's functions into vector instructions;
//   - loops emits the counters and pointers, and the body once for each width of step;
//   - body and registers emit one such copy, allocating registers as they go.
//
// The code keeps all its state in a frame, which is a Workspace, and uses no stack.

const (
	wordBytes        = 8
	vectorBytes      = 64 // room for the widest vector
	sliceHeaderBytes = 24
)

// The fixed part of the frame, in bytes. A nest's counters, pointers and spilled values follow it.
const (
	tileStartAt = iota * wordBytes
	tileEndAt
	firstRowAt
	rowsAt
	allOnesAt
	fallbackCodeAt
	returnAddressAt
	savedMaskAt
	repeatsAt // the runs that remain, or 0 for a single run on real slices
)

const (
	fallbackFirstAt = (iota + 2) * vectorBytes
	fallbackSecondAt
	fallbackResultAt
	lanesAt // a vector on its way to scattered addresses
	savedRegistersAt
	savedVectorsAt  = savedRegistersAt + 16*wordBytes
	fixedFrameBytes = savedVectorsAt + 32*vectorBytes
)

// The general registers. SP, BP and R14 belong to Go.
const (
	frameBase  = x86.DI
	slotsBase  = x86.SI
	scratch    = x86.AX
	innerIndex = x86.CX // bytes along the innermost loop
	innerLimit = x86.DX
)

var pointerRegisters = []x86.Register{x86.BX, x86.R8, x86.R9, x86.R10, x86.R11, x86.R12, x86.R13, x86.R15}

// The masks of AVX-512. The three from oddLanes on select the lanes whose number has bit 0, 1 or 2 set.
const (
	condition x86.Mask = 1
	oddLanes  x86.Mask = 4
	tailMask  x86.Mask = 7
)

var lanePatterns = []byte{0xaa, 0xcc, 0xf0}

func inFrame(offset int) x86.Operand { return x86.At(frameBase, offset) }

// A compiler emits the routines of one mapping.
type compiler struct {
	x86.Assembler
	width      int            // the lanes of the processor's widest vector
	constants  map[uint64]int // positions in the code, by bits
	suspend    int            // the subroutine that saves all registers and returns to Go
	resume     int
	frameBytes int
}

func newCompiler(width int) *compiler {
	return &compiler{
		Assembler: x86.Assembler{EVEX: width == 8, Lanes: width},
		width:     width, constants: map[uint64]int{}, frameBytes: fixedFrameBytes,
	}
}

// compile emits the constants and then the routines, and returns where each routine begins.
func (c *compiler) compile(lists [][]*Nest) (entries []int, ok bool) {
	translated := make([][]*translation, len(lists))
	c.addConstant(math.Float64bits(Identity(kernel.Add)))
	c.addConstant(math.Float64bits(Identity(kernel.Max)))
	suspends := false
	for i, nests := range lists {
		for _, n := range nests {
			t := translate(n, c.EVEX)
			if !t.encodable() {
				return nil, false
			}
			for v, in := range t.Code {
				if in.Op == formula.Constant && t.needed[v] {
					c.addConstant(in.Bits)
				}
				suspends = suspends || in.Op == formula.Fallback
			}
			translated[i] = append(translated[i], t)
		}
	}
	if c.Align(vectorBytes); suspends {
		c.emitSuspension()
	}
	for _, nests := range translated {
		c.Align(vectorBytes)
		entries = append(entries, len(c.Code))
		c.emitRoutine(nests)
	}
	return entries, true
}

func (c *compiler) emitRoutine(nests []*translation) {
	if slices.ContainsFunc(nests, func(t *translation) bool { return len(t.Loops) > 0 }) {
		c.emitMasks()
	}
	top, slots := len(c.Code), map[int]bool{}
	for _, t := range nests {
		for _, p := range c.emitNest(t) {
			slots[p.Slot] = true
		}
	}
	c.Do(x86.Load, scratch, inFrame(repeatsAt))
	c.Do(x86.Test, scratch, scratch.Operand())
	c.Skip(x86.IfZero, func() {
		for _, slot := range slices.Sorted(maps.Keys(slots)) { // as the type header describes
			address := x86.At(slotsBase, slot*sliceHeaderBytes)
			stride, pivot := address.Plus(wordBytes), address.Plus(2*wordBytes)
			c.Do(x86.Load, scratch, stride)
			c.Do(x86.AddTo, scratch, address)
			c.Do(x86.Load, innerIndex, pivot)
			c.Do(x86.Minus, innerIndex, scratch.Operand())
			c.Do(x86.Store, innerIndex, stride)
		}
		c.Increase(inFrame(repeatsAt), -1)
		c.JumpBack(x86.IfNotZero, top)
	})
	c.Return()
}

// addConstant stores a number once if instructions can broadcast it, and otherwise in every lane.
func (c *compiler) addConstant(bits uint64) {
	if _, ok := c.constants[bits]; ok {
		return
	}
	c.constants[bits] = len(c.Code)
	for lane := range c.width {
		if lane == 0 || !c.EVEX {
			c.Code = binary.LittleEndian.AppendUint64(c.Code, bits)
		}
	}
}

// constant returns a stored number as the operand of an arithmetic instruction.
func (c *compiler) constant(bits uint64) x86.Operand {
	o := x86.InCode(c.constants[bits])
	o.Broadcast = c.EVEX
	return o
}

// broadcast loads one number into every lane.
func (c *compiler) broadcast(dst x86.Vector, from x86.Operand) {
	op := x86.VBROADCASTSD
	if c.Lanes == 2 {
		op = x86.VMOVDDUP
	}
	from.Broadcast = false
	c.Vector(op, dst, 0, from)
}

// storeLowest writes the lowest lane of a vector.
func (c *compiler) storeLowest(to x86.Operand, v x86.Vector) {
	defer func(lanes int) { c.Lanes = lanes }(c.Lanes)
	c.Lanes = 2
	c.Vector(x86.StoreVMOVSD, v, 0, to)
}

func (c *compiler) vectorRegisters() int {
	if c.EVEX {
		return 32
	}
	return 16
}

func (c *compiler) emitMasks() {
	if !c.EVEX {
		return
	}
	for bit, pattern := range lanePatterns {
		c.Set(scratch, int(pattern))
		c.SetMask(oddLanes+x86.Mask(bit), scratch.Operand())
	}
	c.Set(scratch, -1)
	c.Do(x86.Store, scratch, inFrame(allOnesAt))
}

// emitSuspension emits the two halves of a fallback: the way out to Go, and the way back in.
func (c *compiler) emitSuspension() {
	each := func(general x86.Integer, vector x86.Opcode) {
		for _, r := range append([]x86.Register{innerIndex, innerLimit}, pointerRegisters...) {
			c.Do(general, r, inFrame(savedRegistersAt+int(r)*wordBytes))
		}
		for v := range c.vectorRegisters() {
			c.Vector(vector, x86.Vector(v), 0, inFrame(savedVectorsAt+v*vectorBytes))
		}
	}
	c.suspend = len(c.Code)
	c.Pop(inFrame(returnAddressAt))
	each(x86.Store, x86.StoreVMOVUPD)
	if c.EVEX {
		c.StoreMask(inFrame(savedMaskAt), tailMask)
	}
	c.Return()

	c.resume = len(c.Code)
	c.emitMasks()
	each(x86.Load, x86.VMOVUPD)
	if c.EVEX {
		c.SetMask(tailMask, inFrame(savedMaskAt))
	}
	c.JumpThrough(inFrame(returnAddressAt))
}
