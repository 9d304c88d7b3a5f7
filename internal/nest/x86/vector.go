package x86

import "math/bits"

// An Opcode is a vector instruction.
type Opcode struct {
	prefix, table, code byte
	vexW                byte // EVEX sets W for every instruction on float64
}

const (
	prefix66, prefixF2            = 1, 3
	table0F, table0F38, table0F3A = 1, 2, 3
)

// The vector instructions, by their mnemonics.
var (
	VADDPD       = Opcode{prefix66, table0F, 0x58, 0}
	VSUBPD       = Opcode{prefix66, table0F, 0x5c, 0}
	VMULPD       = Opcode{prefix66, table0F, 0x59, 0}
	VDIVPD       = Opcode{prefix66, table0F, 0x5e, 0}
	VSQRTPD      = Opcode{prefix66, table0F, 0x51, 0}
	VMINPD       = Opcode{prefix66, table0F, 0x5d, 0}
	VMAXPD       = Opcode{prefix66, table0F, 0x5f, 0}
	VANDPD       = Opcode{prefix66, table0F, 0x54, 0}
	VORPD        = Opcode{prefix66, table0F, 0x56, 0}
	VXORPD       = Opcode{prefix66, table0F, 0x57, 0}
	VCMPPD       = Opcode{prefix66, table0F, 0xc2, 0}
	VPADDQ       = Opcode{prefix66, table0F, 0xd4, 0}
	VMOVAPD      = Opcode{prefix66, table0F, 0x28, 0}
	VMOVUPD      = Opcode{prefix66, table0F, 0x10, 0}
	VMOVDDUP     = Opcode{prefixF2, table0F, 0x12, 0}
	VBROADCASTSD = Opcode{prefix66, table0F38, 0x19, 0}
	VFMADD213PD  = Opcode{prefix66, table0F38, 0xa8, 1}
	VFMADD231PD  = Opcode{prefix66, table0F38, 0xb8, 1}
	VPERMILPD    = Opcode{prefix66, table0F3A, 0x05, 0}
	VPERMPD      = Opcode{prefix66, table0F3A, 0x01, 1}

	// These write their register to memory.
	StoreVMOVUPD = Opcode{prefix66, table0F, 0x11, 0}
	StoreVMOVSD  = Opcode{prefixF2, table0F, 0x11, 0}

	// These exist only in VEX.
	VBLENDPD  = Opcode{prefix66, table0F3A, 0x0d, 0}
	VBLENDVPD = Opcode{prefix66, table0F3A, 0x4b, 0}
	VMOVMSKPD = Opcode{prefix66, table0F, 0x50, 0}

	// These exist only in EVEX.
	VBLENDMPD  = Opcode{prefix66, table0F38, 0x65, 0}
	VSCALEFPD  = Opcode{prefix66, table0F38, 0x2c, 0}
	VSHUFF64X2 = Opcode{prefix66, table0F3A, 0x23, 0}
)

// Masking says which lanes an EVEX instruction writes. The zero value writes them all.
type Masking struct {
	Mask    Mask
	Zeroing bool // the other lanes become zero, and do not keep their values
}

// Vector emits dst = op(first, second), with an immediate byte if one is given. An instruction with one
// source takes it as second, and 0 as first.
func (a *Assembler) Vector(op Opcode, dst, first Vector, second Operand, immediate ...byte) {
	a.Masked(Masking{}, op, dst, first, second, immediate...)
}

// Masked is Vector under a mask.
func (a *Assembler) Masked(m Masking, op Opcode, dst, first Vector, second Operand, immediate ...byte) {
	length := byte(bits.TrailingZeros(uint(a.Lanes)) - 1)
	if a.EVEX {
		a.evex(op, length, m, uint8(dst), uint8(first), second, len(immediate))
	} else {
		a.vex(op, length, uint8(dst), uint8(first), second, len(immediate))
	}
	a.emit(immediate...)
}

// Shift shifts the bits of each lane to the left or the right.
func (a *Assembler) Shift(left bool, dst, src Vector, places byte) {
	direction := Vector(2) // it takes the place of a register in the encoding
	if left {
		direction = 6
	}
	a.Vector(Opcode{prefix66, table0F, 0x73, 0}, direction, dst, src.Operand(), places)
}

// SetMask loads a mask from a general register or from memory (KMOVW).
func (a *Assembler) SetMask(m Mask, from Operand) {
	code := byte(0x92)
	if from.InMemory() {
		code = 0x90
	}
	a.vex(Opcode{table: table0F, code: code}, 0, uint8(m), 0, from, 0)
}

// StoreMask writes a mask to memory.
func (a *Assembler) StoreMask(to Operand, m Mask) {
	a.vex(Opcode{table: table0F, code: 0x91}, 0, uint8(m), 0, to, 0)
}

// TestMask sets the zero flag if the mask selects no lane (KORTESTW).
func (a *Assembler) TestMask(m Mask) {
	a.vex(Opcode{table: table0F, code: 0x98}, 0, uint8(m), 0, m.Operand(), 0)
}

// Both prefixes hold the high bits of register numbers inverted.

func (a *Assembler) vex(op Opcode, length byte, reg, first uint8, second Operand, trailing int) {
	x, b := second.extensions()
	a.emit(0xc4,
		^(reg>>3<<2|x<<1|b)<<5|op.table,
		op.vexW<<7|^first&15<<3|length<<2|op.prefix,
		op.code)
	a.modRM(reg, second, trailing)
}

func (a *Assembler) evex(op Opcode, length byte, m Masking, reg, first uint8, second Operand, trailing int) {
	flag := func(set bool) byte {
		if set {
			return 1
		}
		return 0
	}
	x, b := second.extensions()
	a.emit(0x62,
		^(reg>>3&1<<3|x<<2|b<<1|reg>>4)<<4|op.table,
		1<<7|^first&15<<3|1<<2|op.prefix,
		flag(m.Zeroing && m.Mask != 0)<<7|length<<5|flag(second.Broadcast)<<4|^first>>4&1<<3|byte(m.Mask),
		op.code)
	a.modRM(reg, second, trailing)
}
