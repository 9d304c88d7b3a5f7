// Package formula writes the elementwise functions of package kernel as straight-line programs of
// vector instructions. The generator of kernel's assembly and the run-time compiler of package nest
// both translate these programs, so a function gives the same bits wherever it is computed.
package formula

import "math"

// Op is an operation that a processor does on every lane of a vector, in one instruction or a few.
type Op uint8

// The operations, on the arguments a, b, c and d.
const (
	Input    Op = iota // a value that the caller numbers in Bits
	Constant           // the float64 with those Bits

	Add
	Sub
	Mul
	Div
	Sqrt
	Min     // b if either is NaN or both are zero
	Max     // likewise
	FMA     // a·b + c, rounded once
	MulZero // a·b, or 0 where a is 0
	DivZero // a/b, or 0 where a is 0
	Scale   // a·2ᵇ for a whole b; only AVX-512 has it

	And
	Or
	Xor
	AddBits    // the sum as 64-bit integers
	ShiftLeft  // a's bits, by Bits places
	ShiftRight // likewise

	Select // c where the Comparison in Bits holds for a and b, and d elsewhere

	// Fallback is a where d is zero. Where it is not, the lane is outside the range of the formula
	// that gave a, and the result is that of the kernel.Code in Bits on b and c.
	Fallback
)

// Comparison is a predicate, numbered as x86 numbers it. Only Unordered and the negations hold for NaN.
type Comparison uint8

// The comparisons.
const (
	Equal     Comparison = 0x00
	Unordered Comparison = 0x03
	NotEqual  Comparison = 0x04
	Less      Comparison = 0x11
	NotLess   Comparison = 0x15
	Greater   Comparison = 0x1e
)

// A Value is the position of an instruction in its program.
type Value int32

// An Instruction computes one value from earlier ones.
type Instruction struct {
	Op   Op
	Args [4]Value
	Bits uint64
}

// Operands returns the arguments that the operation reads.
func (in *Instruction) Operands() []Value {
	switch in.Op {
	case Input, Constant:
		return nil
	case Sqrt, ShiftLeft, ShiftRight:
		return in.Args[:1]
	case FMA:
		return in.Args[:3]
	case Select, Fallback:
		return in.Args[:]
	}
	return in.Args[:2]
}

// A Program is a list of instructions in which none is repeated, so that the sine and cosine of one
// number, say, share their work. Some may be unused. The zero value is empty and ready to use.
type Program struct {
	HasScale bool // the processor has the operation Scale
	Code     []Instruction
	known    map[Instruction]Value
}

func (p *Program) add(in Instruction) Value {
	v, ok := p.known[in]
	if !ok {
		if p.known == nil {
			p.known = map[Instruction]Value{}
		}
		v = Value(len(p.Code))
		p.Code, p.known[in] = append(p.Code, in), v
	}
	return v
}

// Input returns the caller's value of that number.
func (p *Program) Input(number int) Value { return p.add(Instruction{Op: Input, Bits: uint64(number)}) }

// Number returns a constant.
func (p *Program) Number(x float64) Value { return p.bits(math.Float64bits(x)) }

// IsZero reports whether v is the constant +0.
func (p *Program) IsZero(v Value) bool { return p.Code[v] == Instruction{Op: Constant} }

func (p *Program) bits(b uint64) Value { return p.add(Instruction{Op: Constant, Bits: b}) }

func (p *Program) do(op Op, a, b Value) Value {
	return p.add(Instruction{Op: op, Args: [4]Value{a, b}})
}

func (p *Program) plus(a, b Value) Value  { return p.do(Add, a, b) }
func (p *Program) minus(a, b Value) Value { return p.do(Sub, a, b) }
func (p *Program) times(a, b Value) Value { return p.do(Mul, a, b) }
func (p *Program) over(a, b Value) Value  { return p.do(Div, a, b) }

func (p *Program) fma(a, b, c Value) Value {
	return p.add(Instruction{Op: FMA, Args: [4]Value{a, b, c}})
}

func (p *Program) shift(op Op, a Value, places uint64) Value {
	return p.add(Instruction{Op: op, Args: [4]Value{a}, Bits: places})
}

func (p *Program) choose(a Value, holds Comparison, b, yes, no Value) Value {
	return p.add(Instruction{Op: Select, Args: [4]Value{a, b, yes, no}, Bits: uint64(holds)})
}

const signBit = 1 << 63

func (p *Program) negative(a Value) Value { return p.do(Xor, a, p.bits(signBit)) }
func (p *Program) signOf(a Value) Value   { return p.do(And, a, p.bits(signBit)) }

// abs looks through a change of sign, so that functions of x and of −x share their work.
func (p *Program) abs(a Value) Value {
	in := p.Code[a]
	if by := p.Code[in.Args[1]]; by.Op == Constant && by.Bits&signBit != 0 {
		switch {
		case in.Op == Xor && by.Bits == signBit:
			a = in.Args[0]
		case in.Op == Mul:
			a = p.times(in.Args[0], p.bits(by.Bits&^signBit))
		}
	}
	return p.do(And, a, p.bits(signBit-1))
}

// Needed reports, for each instruction, whether one of the results depends on it.
func (p *Program) Needed(results ...Value) []bool {
	needed := make([]bool, len(p.Code))
	for _, v := range results {
		needed[v] = true
	}
	for v := len(p.Code) - 1; v >= 0; v-- {
		for _, a := range p.Code[v].Operands() {
			needed[a] = needed[a] || needed[v]
		}
	}
	return needed
}
