// Package x86 encodes the few amd64 instructions that compiled loop nests need. Vector instructions
// are on float64, in the VEX encoding of AVX2 or the EVEX encoding of AVX-512. Operands come in
// Intel's order, destination first. Volume 2 of Intel's Software Developer's Manual has the formats.
package x86

import "encoding/binary"

// A Register is a general-purpose register.
type Register uint8

// The general-purpose registers.
const (
	AX Register = iota
	CX
	DX
	BX
	SP
	BP
	SI
	DI
	R8
	R9
	R10
	R11
	R12
	R13
	R14
	R15
)

// A Vector is a vector register: below 16 with AVX2, and below 32 with AVX-512.
type Vector uint8

// A Mask is an opmask register of AVX-512. Mask 0 selects every lane.
type Mask uint8

// An Operand is a register or a place in memory.
type Operand struct {
	mode         mode
	number       uint8 // of the register, or of the base
	index        Register
	displacement int
	Broadcast    bool // EVEX only: one number in memory stands for every lane
}

type mode uint8

const (
	direct mode = iota
	based
	indexed
	inCode
)

// Operand returns the register as an operand.
func (r Register) Operand() Operand { return Operand{number: uint8(r)} }

// Operand returns the register as an operand.
func (v Vector) Operand() Operand { return Operand{number: uint8(v)} }

// Operand returns the register as an operand.
func (m Mask) Operand() Operand { return Operand{number: uint8(m)} }

// At returns the memory at base + displacement.
func At(base Register, displacement int) Operand {
	return Operand{mode: based, number: uint8(base), displacement: displacement}
}

// Indexed returns the memory at base + index + displacement.
func Indexed(base, index Register, displacement int) Operand {
	return Operand{mode: indexed, number: uint8(base), index: index, displacement: displacement}
}

// InCode returns the memory at a position in the code itself.
func InCode(position int) Operand { return Operand{mode: inCode, displacement: position} }

// Plus returns the memory so many bytes further on.
func (o Operand) Plus(bytes int) Operand {
	o.displacement += bytes
	return o
}

// Vector returns the vector register that the operand is.
func (o Operand) Vector() Vector { return Vector(o.number) }

// InMemory reports whether the operand is not a register.
func (o Operand) InMemory() bool { return o.mode != direct }

// extensions returns the bits X and B, which hold what does not fit of the operand's register numbers.
func (o Operand) extensions() (x, b byte) {
	if o.mode == direct {
		return o.number >> 4 & 1, o.number >> 3 & 1
	}
	return byte(o.index) >> 3, o.number >> 3
}

// An Assembler appends instructions to Code.
type Assembler struct {
	Code  []byte
	EVEX  bool // vector instructions use AVX-512's encoding
	Lanes int  // of vector instructions: 2, 4 or 8
}

func (a *Assembler) emit(bytes ...byte) { a.Code = append(a.Code, bytes...) }

func (a *Assembler) emit32(v int) {
	a.Code = binary.LittleEndian.AppendUint32(a.Code, uint32(int32(v)))
}

// modRM emits the bytes that name reg and o. The instruction ends so many trailing bytes after them.
// Displacements always take 32 bits, since EVEX scales the short ones.
func (a *Assembler) modRM(reg uint8, o Operand, trailing int) {
	const register, long, withSIB, relative = 0xc0, 0x80, 4, 5
	field := reg & 7 << 3
	switch {
	case o.mode == direct:
		a.emit(register | field | o.number&7)
		return
	case o.mode == inCode:
		a.emit(field | relative)
		a.emit32(o.displacement - (len(a.Code) + 4 + trailing))
		return
	case o.mode == indexed:
		a.emit(long|field|withSIB, byte(o.index)&7<<3|o.number&7)
	case o.number&7 == withSIB:
		a.emit(long|field|withSIB, withSIB<<3|withSIB) // no index
	default:
		a.emit(long | field | o.number&7)
	}
	a.emit32(o.displacement)
}

// Align pads the code to a multiple of n bytes with breakpoints.
func (a *Assembler) Align(n int) {
	for len(a.Code)%n != 0 {
		a.emit(0xcc)
	}
}
