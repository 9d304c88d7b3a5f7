//go:build ignore

// This program writes the assembly of package lanes.
package main

import (
	"math/bits"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// isa is a way to hold a vector of so many bytes, in parts registers.
type isa struct {
	name         string
	bytes, parts int
	register     func() reg.VecVirtual
}

func main() {
	Package("github.com/gradus-go/gradus/internal/kernel/lanes")
	ConstraintExpr("!purego")
	for _, s := range []isa{{"AVX512", 64, 1, ZMM}, {"AVX2", 64, 2, YMM}, {"Quad", 32, 1, YMM}, {"Pair", 16, 1, XMM}} {
		if s.bytes == 64 {
			s.products()
			s.dots()
			s.accumulate()
		}
		s.step(false)
		s.step(true)
	}
	Generate()
}

// vec is a vector in registers or in memory.
type vec []Op

func (s isa) fresh() vec {
	v := make(vec, s.parts)
	for i := range v {
		v[i] = s.register()
	}
	return v
}

func (s isa) at(m Mem) vec {
	v := make(vec, s.parts)
	for i := range v {
		v[i] = m.Offset(i * s.bytes / s.parts)
	}
	return v
}

func (s isa) zero() vec {
	v := s.fresh()
	for _, r := range v {
		x := r.(reg.VecVirtual).AsY()
		VXORPD(x, x, x)
	}
	return v
}

func (s isa) load(from vec) vec {
	v := s.fresh()
	each(VMOVUPD, from, v)
	return v
}

// each emits an instruction for every part of its operands.
func each(instruction func(...Op), operands ...vec) {
	for i := range operands[0] {
		var ops []Op
		for _, v := range operands {
			ops = append(ops, v[i])
		}
		instruction(ops...)
	}
}

// storeSum stores the sum of the lanes of v.
func (s isa) storeSum(v vec, to Mem) {
	low, high := v[0].(reg.VecVirtual), YMM()
	if s.parts == 1 {
		VEXTRACTF64X4(U8(1), low, high)
	} else {
		high = v[1].(reg.VecVirtual)
	}
	VADDPD(high, low.AsY(), low.AsY())
	VEXTRACTF128(U8(1), low.AsY(), high.AsX())
	VADDPD(high.AsX(), low.AsX(), low.AsX())
	VUNPCKHPD(low.AsX(), low.AsX(), high.AsX())
	VADDSD(high.AsX(), low.AsX(), low.AsX())
	VMOVSD(low.AsX(), to)
}

func load(c gotypes.Component) reg.Register { return Load(c, GP64()) }

func indexed(base, index reg.Register, scale uint8) Mem {
	return Mem{Base: base, Index: index, Scale: scale}
}

func loadIndex(from Mem) reg.Register {
	r := GP64()
	MOVLQSX(from, r)
	return r
}

// loop emits body for i counting in steps from its present value up to end.
func loop(name string, i reg.Register, end Op, step int, body func()) {
	CMPQ(i, end)
	JGE(LabelRef(name + "Done"))
	Label(name)
	body()
	ADDQ(U8(step), i)
	CMPQ(i, end)
	JLT(LabelRef(name))
	Label(name + "Done")
}

func count(name string, end Op, step int, body func(i reg.Register)) {
	i := GP64()
	XORQ(i, i)
	loop(name, i, end, step, func() { body(i) })
}

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func end() {
	VZEROUPPER()
	RET()
}

func rowBytes() reg.Register {
	r := load(Param("width"))
	SHLQ(U8(3), r)
	return r
}

// row returns the address of row k of the Rows parameter of the given name.
func row(name string, k, bytes reg.Register) reg.Register {
	r := loadIndex(indexed(load(Param(name).Field("Index").Base()), k, 4))
	IMULQ(bytes, r)
	ADDQ(load(Param(name).Field("Data").Base()), r)
	return r
}

func (s isa) products() {
	begin("products"+s.name, "func(dst, sums []float64, a, b Rows, width int)")
	dst, sums, bytes := load(Param("dst").Base()), load(Param("sums").Base()), rowBytes()
	count("rows", load(Param("sums").Len()), 1, func(k reg.Register) {
		a, b, sum := row("a", k, bytes), row("b", k, bytes), s.zero()
		count("columns", bytes, s.bytes, func(i reg.Register) {
			v := s.load(s.at(indexed(a, i, 1)))
			each(VMULPD, s.at(indexed(b, i, 1)), v, v)
			each(VMOVUPD, v, s.at(indexed(dst, i, 1)))
			each(VADDPD, v, sum, sum)
		})
		s.storeSum(sum, indexed(sums, k, 8))
		ADDQ(bytes, dst)
	})
	end()
}

func (s isa) dots() {
	begin("dots"+s.name, "func(dst []float64, a, b, c Rows, width int)")
	dst, bytes := load(Param("dst").Base()), rowBytes()
	count("rows", load(Param("dst").Len()), 1, func(k reg.Register) {
		a, b, c, sum := row("a", k, bytes), row("b", k, bytes), row("c", k, bytes), s.zero()
		count("columns", bytes, s.bytes, func(i reg.Register) {
			v := s.load(s.at(indexed(a, i, 1)))
			each(VMULPD, s.at(indexed(b, i, 1)), v, v)
			each(VFMADD231PD, s.at(indexed(c, i, 1)), v, sum)
		})
		s.storeSum(sum, indexed(dst, k, 8))
	})
	end()
}

func (s isa) accumulate() {
	begin("accumulate"+s.name, "func(dst Rows, scale []float64, a, b Rows, width int)")
	scales, bytes := load(Param("scale").Base()), rowBytes()
	count("rows", load(Param("scale").Len()), 1, func(k reg.Register) {
		dst, a, b, scale := row("dst", k, bytes), row("a", k, bytes), row("b", k, bytes), s.fresh()
		for _, r := range scale {
			VBROADCASTSD(indexed(scales, k, 8), r)
		}
		count("columns", bytes, s.bytes, func(i reg.Register) {
			v, out := s.fresh(), s.at(indexed(dst, i, 1))
			each(VMULPD, s.at(indexed(a, i, 1)), scale, v)
			sum := s.load(out)
			each(VFMADD231PD, s.at(indexed(b, i, 1)), v, sum)
			each(VMOVUPD, sum, out)
		})
	})
	end()
}

func address(c gotypes.Component) Mem {
	b, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return b.Addr
}

func (s isa) step(backward bool) {
	if backward {
		begin("backward"+s.name, "func(s *Step, graph *Graph, grad []float64)")
	} else {
		begin("forward"+s.name, "func(s *Step, graph *Graph)")
	}
	// Registers are too few for every slice, so those that a row needs once are loaded there.
	step := Dereference(Param("s"))
	of := func(name string) reg.Register { return load(step.Field(name).Base()) }
	ofGraph := func(name string) reg.Register { return load(Dereference(Param("graph")).Field(name).Base()) }
	src, tape, index, weights, total := of("Src"), of("Tape"), ofGraph("Index"), ofGraph("Weights"), s.zero()
	start, at := ofGraph("Start"), GP64()
	Load(step.Field("At"), at)
	out := s.at(indexed(tape, at, 8))
	count("rows", address(step.Field("Rows").Len()), 1, func(k reg.Register) {
		r, sum := loadIndex(indexed(of("Rows"), k, 4)), s.zero()
		MOVL(at.As32(), indexed(of("Dst"), r, 4))
		e, last, offset := loadIndex(indexed(start, r, 4)), loadIndex(indexed(start, r, 4).Offset(4)), GP64()
		IMUL3Q(U8(s.bytes), e, offset)
		var before vec
		var grad reg.Register
		if backward {
			before, grad = s.load(out), load(Param("grad").Base())
		}
		entry := func(j int) {
			place := loadIndex(indexed(src, loadIndex(indexed(index, e, 4).Offset(4*j)), 4))
			x := s.load(s.at(indexed(tape, place, 8)))
			each(VFMADD231PD, s.at(indexed(weights, offset, 1).Offset(j*s.bytes)), x, sum)
			if backward {
				d := s.at(indexed(grad, offset, 1).Offset(j * s.bytes))
				each(VFMADD213PD, d, before, x)
				each(VMOVUPD, x, d)
			}
		}
		SUBQ(U8(3), last)
		loop("fours", e, last, 4, func() {
			for j := range 4 {
				entry(j)
			}
			ADDQ(U32(4*s.bytes), offset)
		})
		ADDQ(U8(3), last)
		loop("ones", e, last, 1, func() {
			entry(0)
			ADDQ(U8(s.bytes), offset)
		})
		factor := loadIndex(indexed(of("Factor"), r, 4))
		SHLQ(U8(bits.TrailingZeros(uint(s.bytes))), factor)
		each(VMULPD, s.at(indexed(of("Factors"), factor, 1)), sum, sum)
		each(VMOVUPD, sum, out)
		each(VADDPD, sum, total, total)
		ADDQ(U8(s.bytes/8), at)
	})
	each(VMOVUPD, total, s.at(address(step.Field("Sum").Index(0))))
	stale := of("Stale")
	count("stale", load(step.Field("Stale").Len()), 1, func(k reg.Register) {
		MOVL(U32(0), indexed(src, loadIndex(indexed(stale, k, 4)), 4))
	})
	end()
}
