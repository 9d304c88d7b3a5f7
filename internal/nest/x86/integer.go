package x86

import "encoding/binary"

// An Integer is a 64-bit instruction on a register and an operand.
type Integer []byte

// The integer instructions. The register is the destination, except in Store and AddTo.
var (
	Load          = Integer{0x8b}
	Store         = Integer{0x89}
	Address       = Integer{0x8d} // LEA
	Plus          = Integer{0x03}
	AddTo         = Integer{0x01}
	Minus         = Integer{0x2b}
	Compare       = Integer{0x3b}
	Test          = Integer{0x85}
	MoveIfLess    = Integer{0x0f, 0x4c}
	MoveIfGreater = Integer{0x0f, 0x4f}
)

func (a *Assembler) integer(opcode []byte, reg uint8, o Operand, trailing int) {
	const rexW = 0x48
	x, b := o.extensions()
	a.emit(rexW | reg>>3<<2 | x<<1 | b)
	a.emit(opcode...)
	a.modRM(reg, o, trailing)
}

// Do emits an integer instruction.
func (a *Assembler) Do(op Integer, r Register, o Operand) { a.integer(op, uint8(r), o, 0) }

// Set loads any constant into a register.
func (a *Assembler) Set(r Register, value int) {
	a.emit(0x48|byte(r)>>3, 0xb8|byte(r)&7)
	a.Code = binary.LittleEndian.AppendUint64(a.Code, uint64(value))
}

// Increase adds a 32-bit constant to o.
func (a *Assembler) Increase(o Operand, by int) {
	a.integer([]byte{0x81}, 0, o, 4)
	a.emit32(by)
}

// Multiply sets r to o times a 32-bit constant.
func (a *Assembler) Multiply(r Register, o Operand, by int) {
	a.integer([]byte{0x69}, uint8(r), o, 4)
	a.emit32(by)
}

// ShiftDown divides r by 2ⁿ.
func (a *Assembler) ShiftDown(r Register, n byte) {
	a.integer([]byte{0xc1}, 5, r.Operand(), 1)
	a.emit(n)
}

// KeepLowBits sets dst to the lowest count bits of o (BZHI).
func (a *Assembler) KeepLowBits(dst Register, o Operand, count Register) {
	a.vex(Opcode{table: table0F38, code: 0xf5, vexW: 1}, 0, uint8(dst), uint8(count), o, 0)
}

// Pop takes the top of the stack into o.
func (a *Assembler) Pop(o Operand) { a.integer([]byte{0x8f}, 0, o, 0) }

// JumpThrough jumps to the address that o holds.
func (a *Assembler) JumpThrough(o Operand) { a.integer([]byte{0xff}, 4, o, 0) }

// Return clears the upper halves of the vector registers, as older code expects, and returns.
func (a *Assembler) Return() { a.emit(0xc5, 0xf8, 0x77, 0xc3) }

// A Jump is an instruction that goes to a position in the code.
type Jump []byte

// The jumps. Comparisons are signed.
var (
	Call          = Jump{0xe8}
	IfZero        = Jump{0x0f, 0x84}
	IfNotZero     = Jump{0x0f, 0x85}
	IfLessOrEqual = Jump{0x0f, 0x8e}
	IfGreater     = Jump{0x0f, 0x8f}
)

// JumpBack emits a jump to an earlier position.
func (a *Assembler) JumpBack(j Jump, position int) {
	a.emit(j...)
	a.emit32(position - (len(a.Code) + 4))
}

// Skip emits a jump over whatever body emits.
func (a *Assembler) Skip(j Jump, body func()) {
	a.emit(j...)
	a.emit32(0)
	after := len(a.Code)
	body()
	binary.LittleEndian.PutUint32(a.Code[after-4:], uint32(len(a.Code)-after))
}
