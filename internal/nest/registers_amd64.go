//go:build unix && !purego

package nest

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel/formula"
	"github.com/gradus-go/gradus/internal/nest/x86"
)

// Registers are allocated in one pass over straight-line code. When none is free, the value whose next
// use is furthest away gives up its own, which is Belady's rule. Constants and loads are brought in at
// their first use, and are read again in place of being spilled.

// temporaries is how many of the last vector registers are kept for use within one instruction.
const temporaries = 3

func (c *compiler) temporary(i int) x86.Vector { return x86.Vector(c.vectorRegisters() - 1 - i) }

// A value is one copy of the result of one instruction.
type value struct {
	*formula.Instruction
	replica    int
	uses       []int32 // the positions of the operations that are still to read it
	inRegister bool
	register   x86.Vector
	spilled    bool
	spill      x86.Operand
}

// A bodyCompiler emits one step of a nest.
type bodyCompiler struct {
	*nestCompiler
	step
	now        int32
	holders    []*value // by register
	freeSpills []x86.Operand
}

// access returns what a value is loaded from, or nil if it is not a load.
func (b *bodyCompiler) access(v *value) *Access {
	if v.Op != formula.Input {
		return nil
	}
	return b.Body[v.Bits].Access
}

// uniform reports whether an access names one element for all the lanes of this step.
func (b *bodyCompiler) uniform(a *Access) bool { return b.lanes == 1 || a.innerStride() == 0 }

// cheapToReload reports whether one instruction brings the value back without a spill.
func (b *bodyCompiler) cheapToReload(v *value) bool {
	a := b.access(v)
	return v.spilled || v.Op == formula.Constant || a != nil && (b.uniform(a) || a.innerStride() == 1)
}

// readsFromMemory reports whether an instruction should take the value straight from memory.
func (b *bodyCompiler) readsFromMemory(v *value) bool {
	switch a := b.access(v); {
	case v.inRegister:
		return false
	case v.spilled || v.Op == formula.Constant:
		return true
	case len(v.uses) > 1:
		return false
	case b.uniform(a):
		return b.EVEX
	default:
		return a.innerStride() == 1 && !b.masked
	}
}

// prepare brings a value into a register unless it is better read from memory.
func (b *bodyCompiler) prepare(v *value) {
	if !b.readsFromMemory(v) {
		b.load(v)
	}
}

// operand returns where a prepared value is. Use it at once, since it may rest on the scratch register.
func (b *bodyCompiler) operand(v *value) x86.Operand {
	switch {
	case v.inRegister:
		return v.register.Operand()
	case v.spilled:
		return v.spill
	case v.Op == formula.Constant:
		return b.constant(v.Bits)
	}
	o := b.address(b.access(v), v.replica*b.lanes)
	o.Broadcast = b.uniform(b.access(v))
	return o
}

// load brings a value into a register.
func (b *bodyCompiler) load(v *value) x86.Vector {
	if !v.inRegister {
		r := b.allocate()
		b.copyTo(r, v)
		b.assign(v, r)
	}
	return v.register
}

// copyTo writes a value to a register, and changes no record.
func (b *bodyCompiler) copyTo(r x86.Vector, v *value) {
	switch {
	case v.inRegister || v.spilled:
		b.Vector(x86.VMOVUPD, r, 0, b.operand(v))
	case v.Op == formula.Constant:
		b.broadcast(r, b.operand(v))
	default:
		b.read(r, b.access(v), v.replica)
	}
}

func (b *bodyCompiler) assign(v *value, r x86.Vector) {
	v.inRegister, v.register, b.holders[r] = true, r, v
}

// allocate returns a register that holds nothing. The present operation's operands keep theirs.
func (b *bodyCompiler) allocate() x86.Vector {
	var victim *value
	furthest := int64(math.MinInt64)
	for r := b.partialCount; r < len(b.holders); r++ {
		v := b.holders[r]
		if v == nil {
			return x86.Vector(r)
		}
		distance := int64(v.uses[0] - b.now)
		if b.cheapToReload(v) {
			distance *= 2 // it costs a load, and the others a store as well
		}
		if distance > furthest {
			victim, furthest = v, distance
		}
	}
	if !b.cheapToReload(victim) {
		if last := len(b.freeSpills) - 1; last >= 0 {
			victim.spill, b.freeSpills = b.freeSpills[last], b.freeSpills[:last]
		} else {
			victim.spill = b.reserve(b.Lanes * wordBytes)
		}
		victim.spilled = true
		b.Vector(x86.StoreVMOVUPD, victim.register, 0, victim.spill)
	}
	victim.inRegister, b.holders[victim.register] = false, nil
	return victim.register
}

// dies reports whether the present operation is the last to read a value that is in a register.
func (b *bodyCompiler) dies(v *value) bool { return v.inRegister && v.uses[len(v.uses)-1] == b.now }

// destination returns a register for a result, which may be that of an operand that dies.
func (b *bodyCompiler) destination(operands ...*value) x86.Vector {
	for _, v := range operands {
		if b.dies(v) {
			return v.register
		}
	}
	return b.allocate()
}

// release records that the present operation has read its operands.
func (b *bodyCompiler) release(operands []*value) {
	for _, v := range operands {
		if v.uses = v.uses[1:]; len(v.uses) > 0 {
			continue
		}
		if v.inRegister {
			b.holders[v.register] = nil
		}
		if v.spilled {
			b.freeSpills = append(b.freeSpills, v.spill)
		}
	}
}
