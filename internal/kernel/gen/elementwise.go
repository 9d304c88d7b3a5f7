package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/formula"
)

func (v isa) elementwise() {
	function("map"+v.name, "func(code int, dst, a, b, c []float64)")
	// An operand of length 1 is spread over an aligned vector on the stack, and has step 0.
	spare := asm.GP64()
	asm.LEAQ(asm.AllocLocal(4*v.bytes()).Offset(v.bytes()-1), spare)
	asm.ANDQ(operand.I8(-v.bytes()), spare)
	var pointers, steps [3]reg.Register
	for i, name := range []string{"a", "b", "c"} {
		pointers[i], steps[i] = base(name), asm.GP64()
		asm.MOVQ(operand.U32(v.bytes()), steps[i])
		asm.CMPQ(length(name), operand.U8(1))
		unless(asm.JNE, func() {
			value := v.do(asm.VBROADCASTSD, at(pointers[i]))
			asm.LEAQ(at(spare).Offset(i*v.bytes()), pointers[i])
			v.store(at(pointers[i]), value, nil)
			asm.XORQ(steps[i], steps[i])
		})
	}

	dst, n := base("dst"), length("dst")
	var cases []int
	for code := range kernel.Where + 1 {
		cases = append(cases, int(code))
	}
	dispatch(integer("code"), cases, func(c int) {
		code := kernel.Code(c)
		v.sweep(n, func(m mask) {
			x := make([]vec, code.Arity())
			for i := range x {
				x[i] = v.load(v.vec(), at(pointers[i]), m)
				asm.ADDQ(steps[i], pointers[i])
			}
			v.store(at(dst), v.apply(code, x), m)
			asm.ADDQ(operand.U8(v.bytes()), dst)
		})
		leave()
	})
}

// apply emits the formula of a code. Each constant is loaded where it is used, to spare registers.
func (v isa) apply(code kernel.Code, x []vec) vec {
	p := formula.Program{HasScale: v.wide()}
	result := p.Apply(code, p.Input(0), p.Input(1), p.Input(2))
	if in := p.Code[result]; in.Op == formula.Fallback { // the caller keeps such lanes away
		result = in.Args[0]
	}
	values := make([]vec, len(p.Code))
	get := func(a formula.Value) vec {
		switch in := p.Code[a]; in.Op {
		case formula.Input:
			return x[in.Bits]
		case formula.Constant:
			return v.bits(in.Bits)
		}
		return values[a]
	}
	for k, needed := range p.Needed(result) {
		if in := p.Code[k]; needed && len(in.Operands()) > 0 {
			values[k] = v.instruction(&p, in, get)
		}
	}
	return get(result)
}

var plainInstructions = map[formula.Op]func(...operand.Op){
	formula.Add: asm.VADDPD, formula.Sub: asm.VSUBPD, formula.Mul: asm.VMULPD, formula.Div: asm.VDIVPD,
	formula.Min: asm.VMINPD, formula.Max: asm.VMAXPD, formula.Scale: asm.VSCALEFPD,
	formula.And: asm.VANDPD, formula.Or: asm.VORPD, formula.Xor: asm.VXORPD, formula.AddBits: asm.VPADDQ,
}

func (v isa) instruction(p *formula.Program, in formula.Instruction, get func(formula.Value) vec) vec {
	a := get(in.Args[0])
	switch in.Op {
	case formula.Sqrt:
		return v.do(asm.VSQRTPD, a)
	case formula.ShiftLeft:
		return v.do(asm.VPSLLQ, a, operand.U8(in.Bits))
	case formula.ShiftRight:
		return v.do(asm.VPSRLQ, a, operand.U8(in.Bits))
	}
	b := get(in.Args[1])
	switch in.Op {
	case formula.FMA:
		sum := get(in.Args[2])
		if p.Code[in.Args[2]].Op != formula.Constant { // it may be used again
			sum = v.do(asm.VMOVAPD, sum)
		}
		return addProduct(sum, a, b)
	case formula.MulZero:
		return v.keep(v.compare(a, formula.NotEqual, v.zero()), v.mul(a, b))
	case formula.DivZero:
		return v.keep(v.compare(a, formula.NotEqual, v.zero()), v.do(asm.VDIVPD, a, b))
	case formula.Select:
		holds := v.compare(a, formula.Comparison(in.Bits), b)
		if p.IsZero(in.Args[3]) {
			return v.keep(holds, get(in.Args[2]))
		}
		return v.choose(holds, get(in.Args[2]), get(in.Args[3]))
	}
	return v.do(plainInstructions[in.Op], a, b)
}
