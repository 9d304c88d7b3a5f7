//go:build ignore

// This program writes the assembly of package lanes.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const vecBytes = 64

// isa is an instruction set, in which a Vec takes up parts registers.
type isa struct {
	name     string
	parts    int
	register func() reg.VecVirtual
}

func main() {
	Package("github.com/gradus-go/gradus/internal/kernel/lanes")
	ConstraintExpr("!purego")
	for _, s := range []isa{{"AVX512", 1, ZMM}, {"AVX2", 2, YMM}} {
		s.products()
		s.dots()
		s.accumulate()
		s.step("forward", "tape")
		s.step("backward", "tape, grad")
	}
	Generate()
}

// vec is a Vec in registers or in memory.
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
		v[i] = m.Offset(i * vecBytes / s.parts)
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
func loop(name string, i reg.Register, end Op, step uint8, body func()) {
	CMPQ(i, end)
	JGE(LabelRef(name + "Done"))
	Label(name)
	body()
	ADDQ(U8(step), i)
	CMPQ(i, end)
	JLT(LabelRef(name))
	Label(name + "Done")
}

func count(name string, end Op, step uint8, body func(i reg.Register)) {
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
		count("columns", bytes, vecBytes, func(i reg.Register) {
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
		count("columns", bytes, vecBytes, func(i reg.Register) {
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
		count("columns", bytes, vecBytes, func(i reg.Register) {
			v, out := s.fresh(), s.at(indexed(dst, i, 1))
			each(VMULPD, s.at(indexed(a, i, 1)), scale, v)
			sum := s.load(out)
			each(VFMADD231PD, s.at(indexed(b, i, 1)), v, sum)
			each(VMOVUPD, sum, out)
		})
	})
	end()
}

// field returns a field of the struct that a parameter points to.
func field(param, name string) gotypes.Component { return Dereference(Param(param)).Field(name) }

// element returns element i of a slice of vectors. It overwrites i.
func (s isa) element(base, i reg.Register) vec {
	SHLQ(U8(6), i)
	return s.at(indexed(base, i, 1))
}

func (s isa) step(name, slices string) {
	begin(name+s.name, "func(s *Step, graph *Graph, "+slices+" []Vec)")
	backward := name == "backward"
	src, tape, total := load(field("s", "Src").Base()), load(Param("tape").Base()), s.zero()
	index, weights := load(field("graph", "Index").Base()), load(field("graph", "Weights").Base())
	step, start := Dereference(Param("s")), load(field("graph", "Start").Base())
	count("rows", load(Param("tape").Len()), 1, func(k reg.Register) {
		r, sum := loadIndex(indexed(load(step.Field("Rows").Base()), k, 4)), s.zero()
		e, last := loadIndex(indexed(start, r, 4)), loadIndex(indexed(start, r, 4).Offset(4))
		var taped vec
		var grad reg.Register
		if backward {
			taped, grad = s.load(s.at(Mem{Base: tape})), load(Param("grad").Base())
		}
		// With e counted in eighths of a vector, one register addresses vectors at scale 8.
		eighths := GP64()
		LEAQ(Mem{Index: e, Base: e, Scale: 1}, eighths)
		SHLQ(U8(2), eighths)
		loop("entries", e, last, 1, func() {
			x := s.load(s.element(src, loadIndex(indexed(index, e, 4))))
			each(VFMADD231PD, s.at(indexed(weights, eighths, 8)), x, sum)
			if backward {
				each(VFMADD213PD, s.at(indexed(grad, eighths, 8)), taped, x)
				each(VMOVUPD, x, s.at(indexed(grad, eighths, 8)))
			}
			ADDQ(U8(8), eighths)
		})
		factor := loadIndex(indexed(load(step.Field("Factor").Base()), r, 4))
		each(VMULPD, s.element(load(step.Field("Factors").Base()), factor), sum, sum)
		each(VMOVUPD, sum, s.element(load(step.Field("Dst").Base()), r))
		if !backward {
			each(VMOVUPD, sum, s.at(Mem{Base: tape}))
		}
		each(VADDPD, sum, total, total)
		ADDQ(U8(vecBytes), tape)
	})
	first, err := step.Field("Sum").Index(0).Resolve()
	if err != nil {
		panic(err)
	}
	each(VMOVUPD, total, s.at(first.Addr))
	stale, zero := load(step.Field("Stale").Base()), s.zero()
	count("stale", load(step.Field("Stale").Len()), 1, func(k reg.Register) {
		each(VMOVUPD, zero, s.element(src, loadIndex(indexed(stale, k, 4))))
	})
	end()
}
