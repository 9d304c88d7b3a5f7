//go:build unix && !purego

package nest

import (
	"math/bits"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/formula"
	"github.com/gradus-go/gradus/internal/nest/x86"
)

// An operation computes a value, or else does one copy of a write.
type operation struct {
	result   *value
	write    *write
	replica  int
	operands []*value
}

// emitBody emits one step. A single turn runs in two lanes that hold the same numbers, so that it can
// use the vector instructions.
func (n *nestCompiler) emitBody(s step) {
	n.Lanes = max(2, s.lanes)
	b := &bodyCompiler{nestCompiler: n, step: s, holders: make([]*value, n.vectorRegisters()-temporaries)}
	for position, op := range b.schedule() {
		b.now = int32(position)
		if op.write != nil {
			b.emitWrite(op)
			b.release(op.operands)
			continue
		}
		r := b.emitValue(op.result.Instruction, op.operands)
		b.release(op.operands)
		b.assign(op.result, r)
	}
}

// schedule lists the operations in the program's order with the copies interleaved, and records the
// uses of each value.
func (b *bodyCompiler) schedule() (operations []operation) {
	code := b.Program.Code
	values := make([]value, len(code)*b.copies)
	find := func(v formula.Value, replica int) *value {
		if in := &code[v]; in.Op == formula.Constant || in.Op == formula.Input && b.uniform(b.Body[in.Bits].Access) {
			replica = 0
		}
		found := &values[int(v)*b.copies+replica]
		found.Instruction, found.replica = &code[v], replica
		return found
	}
	add := func(op operation, operands []formula.Value) {
		op.operands = make([]*value, len(operands))
		for k, v := range operands {
			op.operands[k] = find(v, op.replica)
			op.operands[k].uses = append(op.operands[k].uses, int32(len(operations)))
		}
		operations = append(operations, op)
	}
	nextWrite := 0
	for v := range code {
		if operands := code[v].Operands(); b.needed[v] && len(operands) > 0 {
			for replica := range b.copies {
				add(operation{result: find(formula.Value(v), replica), replica: replica}, operands)
			}
		}
		for ; nextWrite < len(b.writes) && b.writes[nextWrite].after == v+1; nextWrite++ {
			for replica := range b.copies {
				add(operation{write: &b.writes[nextWrite], replica: replica}, b.writes[nextWrite].operands)
			}
		}
	}
	return operations
}

var opcodes = [...]x86.Opcode{
	formula.Add: x86.VADDPD, formula.Sub: x86.VSUBPD, formula.Mul: x86.VMULPD, formula.Div: x86.VDIVPD,
	formula.Min: x86.VMINPD, formula.Max: x86.VMAXPD, formula.Scale: x86.VSCALEFPD,
	formula.MulZero: x86.VMULPD, formula.DivZero: x86.VDIVPD,
	formula.And: x86.VANDPD, formula.Or: x86.VORPD, formula.Xor: x86.VXORPD, formula.AddBits: x86.VPADDQ,
}

// emitValue emits an instruction, and returns the register of its result.
func (b *bodyCompiler) emitValue(in *formula.Instruction, args []*value) (dst x86.Vector) {
	switch in.Op {
	case formula.FMA:
		return b.emitFMA(args[0], args[1], args[2])
	case formula.Select:
		return b.emitSelect(formula.Comparison(in.Bits), args)
	case formula.Fallback:
		return b.emitFallback(kernel.Code(in.Bits), args)
	case formula.Sqrt, formula.ShiftLeft, formula.ShiftRight:
		source := b.load(args[0])
		if dst = b.destination(args...); in.Op == formula.Sqrt {
			b.Vector(x86.VSQRTPD, dst, 0, source.Operand())
		} else {
			b.Shift(in.Op == formula.ShiftLeft, dst, source, byte(in.Bits))
		}
		return dst
	}
	x, y := args[0], args[1]
	if commutes := in.Op == formula.Add || in.Op == formula.Mul; commutes && b.readsFromMemory(x) {
		x, y = y, x
	}
	first := b.load(x)
	b.prepare(y)
	dst = b.destination(x, y)
	if in.Op != formula.MulZero && in.Op != formula.DivZero {
		b.Vector(opcodes[in.Op], dst, first, b.operand(y))
		return dst
	}
	b.compare(x86.Masking{}, first, formula.NotEqual, b.constant(0))
	if b.EVEX {
		b.Masked(x86.Masking{Mask: condition, Zeroing: true}, opcodes[in.Op], dst, first, b.operand(y))
	} else {
		b.Vector(opcodes[in.Op], dst, first, b.operand(y))
		b.Vector(x86.VANDPD, dst, dst, b.conditionVector().Operand())
	}
	return dst
}

// conditionVector is where AVX2, which has no masks, holds the outcome of a comparison.
func (c *compiler) conditionVector() x86.Vector { return c.temporary(2) }

// compare leaves its outcome in the mask condition, or in conditionVector.
func (c *compiler) compare(m x86.Masking, x x86.Vector, holds formula.Comparison, y x86.Operand) {
	dst := c.conditionVector()
	if c.EVEX {
		dst = x86.Vector(condition)
	}
	c.Masked(x86.Masking{Mask: m.Mask}, x86.VCMPPD, dst, x, y, byte(holds))
}

// emitFMA emits x·y + z. The instruction overwrites one operand, which is best one that dies.
func (b *bodyCompiler) emitFMA(x, y, z *value) x86.Vector {
	if b.dies(y) || b.readsFromMemory(x) {
		x, y = y, x
	}
	first := b.load(x)
	if b.dies(x) && !b.dies(z) {
		second := b.load(y)
		b.prepare(z)
		b.Vector(x86.VFMADD213PD, first, second, b.operand(z))
		return first
	}
	b.prepare(y)
	dst := b.destination(z)
	if !b.dies(z) {
		b.copyTo(dst, z)
	}
	b.Vector(x86.VFMADD231PD, dst, first, b.operand(y))
	return dst
}

func (b *bodyCompiler) emitSelect(holds formula.Comparison, args []*value) x86.Vector {
	x, y, yes, no := args[0], args[1], args[2], args[3]
	orZero := no.Op == formula.Constant && no.Bits == 0
	first := b.load(x)
	b.prepare(y)
	b.prepare(yes)
	if !orZero {
		b.load(no)
	}
	dst := b.destination(args...)
	b.compare(x86.Masking{}, first, holds, b.operand(y))
	switch {
	case b.EVEX && orZero:
		b.Masked(x86.Masking{Mask: condition, Zeroing: true}, x86.VBLENDMPD, dst, first, b.operand(yes))
	case b.EVEX:
		b.Masked(x86.Masking{Mask: condition}, x86.VBLENDMPD, dst, no.register, b.operand(yes))
	case orZero:
		b.Vector(x86.VANDPD, dst, b.conditionVector(), b.operand(yes))
	default:
		b.Vector(x86.VBLENDVPD, dst, no.register, b.operand(yes), byte(b.conditionVector())<<4)
	}
	return dst
}

// emitFallback keeps the formula's result unless a lane is out of its range, and otherwise asks Go.
func (b *bodyCompiler) emitFallback(code kernel.Code, args []*value) x86.Vector {
	usual, x, y, outOfRange := b.load(args[0]), b.load(args[1]), b.load(args[2]), b.load(args[3])
	dst := b.destination(args[0])
	if dst != usual {
		b.Vector(x86.VMOVUPD, dst, 0, usual.Operand())
	}
	b.compare(b.masking(), outOfRange, formula.NotEqual, b.constant(0))
	if b.EVEX {
		b.TestMask(condition)
	} else {
		b.Vector(x86.VMOVMSKPD, x86.Vector(scratch), 0, b.conditionVector().Operand())
		b.Do(x86.Test, scratch, scratch.Operand())
	}
	b.Skip(x86.IfZero, func() {
		b.Vector(x86.StoreVMOVUPD, x, 0, inFrame(fallbackFirstAt))
		b.Vector(x86.StoreVMOVUPD, y, 0, inFrame(fallbackSecondAt))
		b.Set(scratch, int(code))
		b.Do(x86.Store, scratch, inFrame(fallbackCodeAt))
		b.JumpBack(x86.Call, b.suspend)
		b.Vector(x86.VMOVUPD, dst, 0, inFrame(fallbackResultAt))
	})
	return dst
}

// masking selects the lanes that exist in this step.
func (b *bodyCompiler) masking() x86.Masking {
	if b.masked {
		return x86.Masking{Mask: tailMask}
	}
	return x86.Masking{}
}

func (b *bodyCompiler) emitWrite(op operation) {
	w, x := op.write, b.load(op.operands[0])
	if w.Kind == Store {
		b.store(w.Access, op.replica, x)
		return
	}
	accumulate := func(total x86.Vector) { b.combine(b.masking(), w.Code, total, x) }
	if len(op.operands) == 2 {
		b.prepare(op.operands[1])
		accumulate = func(total x86.Vector) { b.Masked(b.masking(), x86.VFMADD231PD, total, x, b.operand(op.operands[1])) }
	}
	total := b.temporary(0)
	switch partials := b.partials[w]; {
	case partials == nil:
		b.read(total, w.Access, op.replica)
		accumulate(total)
		b.store(w.Access, op.replica, total)
	case partials[op.replica].InMemory():
		b.Vector(x86.VMOVUPD, total, 0, partials[op.replica])
		accumulate(total)
		b.Vector(x86.StoreVMOVUPD, total, 0, partials[op.replica])
	default:
		accumulate(partials[op.replica].Vector())
	}
}

// combine sets total to the sum or the maximum of itself and x. VMAXPD returns its second operand if
// either is NaN, so a NaN in total stays, and one in x has to be put there.
func (c *compiler) combine(m x86.Masking, code kernel.Code, total, x x86.Vector) {
	if code == kernel.Add {
		c.Masked(m, x86.VADDPD, total, total, x.Operand())
		return
	}
	c.compare(m, x, formula.Unordered, x.Operand())
	c.Masked(m, x86.VMAXPD, total, x, total.Operand())
	if c.EVEX {
		c.Masked(x86.Masking{Mask: condition}, x86.VMOVAPD, total, 0, x.Operand())
	} else {
		c.Vector(x86.VORPD, total, total, c.conditionVector().Operand())
	}
}

// read loads the lanes of one copy of an access.
func (b *bodyCompiler) read(dst x86.Vector, a *Access, replica int) {
	switch from := b.address(a, replica*b.lanes); {
	case b.uniform(a):
		b.broadcast(dst, from)
	case a.innerStride() == 1:
		b.Masked(x86.Masking{Mask: b.masking().Mask, Zeroing: true}, x86.VMOVUPD, dst, 0, from)
	default:
		b.gather([]x86.Vector{dst, b.temporary(1), b.temporary(2)}, from, a.innerStride()*wordBytes, b.lanes)
	}
}

// gather loads count elements that lie apart into the first register, repeated to fill it. It gathers
// each half and blends the two, which on most processors beats the gather instruction.
func (b *bodyCompiler) gather(registers []x86.Vector, from x86.Operand, apart, count int) {
	dst, half := registers[0], count/2
	if count == 1 {
		b.broadcast(dst, from)
		return
	}
	bit, upper := bits.TrailingZeros(uint(half)), from.Plus(half*apart)
	upperLanes := x86.Masking{Mask: oddLanes + x86.Mask(bit)}
	b.gather(registers, from, apart, half)
	if b.EVEX && half == 1 {
		b.Masked(upperLanes, x86.VBROADCASTSD, dst, 0, upper)
		return
	}
	b.gather(registers[1:], upper, apart, half)
	if b.EVEX {
		b.Masked(upperLanes, x86.VMOVAPD, dst, 0, registers[1].Operand())
	} else {
		b.Vector(x86.VBLENDPD, dst, dst, registers[1].Operand(), lanePatterns[bit])
	}
}

// store writes the lanes of one copy of an access.
func (b *bodyCompiler) store(a *Access, replica int, x x86.Vector) {
	switch to := b.address(a, replica*b.lanes); {
	case b.uniform(a):
		b.storeLowest(to, x)
	case a.innerStride() == 1:
		b.Masked(b.masking(), x86.StoreVMOVUPD, x, 0, to)
	default:
		b.Vector(x86.StoreVMOVUPD, x, 0, inFrame(lanesAt))
		for lane := range b.lanes {
			b.broadcast(b.temporary(1), inFrame(lanesAt+lane*wordBytes))
			b.storeLowest(to.Plus(lane*a.innerStride()*wordBytes), b.temporary(1))
		}
	}
}
