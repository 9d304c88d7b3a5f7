package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"github.com/gradus-go/gradus/internal/kernel/formula"
)

// isa is an instruction set. Its methods emit an operation and return the new
// register that holds the result. All that tells AVX2 from AVX-512 is here.
type isa struct {
	name  string
	lanes int
}

type (
	vec  = reg.VecVirtual
	mask = reg.Register // an opmask, or a vector with lanes of all ones
)

func (v isa) wide() bool { return v.lanes == 8 }
func (v isa) bytes() int { return 8 * v.lanes }

func (v isa) vec() vec {
	if v.wide() {
		return asm.ZMM()
	}
	return asm.YMM()
}

// do emits an instruction, taking its sources in Intel's order: do(VSUBPD, a, b) is a − b.
func (v isa) do(instruction func(...operand.Op), sources ...operand.Op) vec {
	r := v.vec()
	operands := []operand.Op{r}
	for _, s := range sources {
		operands = append([]operand.Op{s}, operands...)
	}
	instruction(operands...)
	return r
}

func (v isa) add(a, b vec) vec { return v.do(asm.VADDPD, a, b) }
func (v isa) mul(a, b vec) vec { return v.do(asm.VMULPD, a, b) }
func (v isa) and(a, b vec) vec { return v.do(asm.VANDPD, a, b) }

// addProduct adds a·b to sum in place, with one rounding.
func addProduct(sum, a, b vec) vec {
	asm.VFMADD231PD(a, b, sum)
	return sum
}

func (v isa) zero() vec {
	r := v.vec()
	asm.VXORPD(r, r, r)
	return r
}

var constants = map[uint64]operand.Mem{}

// bits returns a vector with b in every lane.
func (v isa) bits(b uint64) vec {
	if _, ok := constants[b]; !ok {
		constants[b] = asm.ConstData(fmt.Sprintf("x%016x", b), operand.U64(b))
	}
	return v.do(asm.VBROADCASTSD, constants[b])
}

func (v isa) compare(a vec, holds formula.Comparison, b vec) mask {
	predicate := operand.U8(holds)
	if !v.wide() {
		return v.do(asm.VCMPPD, a, b, predicate)
	}
	k := asm.K()
	asm.VCMPPD(predicate, b, a, k)
	return k
}

func (v isa) choose(m mask, yes, no vec) vec {
	r := v.vec()
	if v.wide() {
		asm.VBLENDMPD(yes, no, m, r)
	} else {
		asm.VBLENDVPD(m, yes, no, r)
	}
	return r
}

// keep returns a where m holds, and zero elsewhere.
func (v isa) keep(m mask, a vec) vec {
	if !v.wide() {
		return v.do(asm.VANDPD, m, a)
	}
	r := v.vec()
	asm.VMOVAPD_Z(a, m, r)
	return r
}

// maxBits compares lanes as integers, which ranks NaN above every magnitude.
func (v isa) maxBits(a, b vec) vec {
	if v.wide() {
		return v.do(asm.VPMAXSQ, a, b)
	}
	more := v.vec()
	asm.VPCMPGTQ(b, a, more)
	return v.choose(more, a, b)
}

// across combines the lanes of a into the lowest.
func (v isa) across(a vec, combine func(a, b vec) vec) vec {
	if v.wide() {
		a = combine(a, v.do(asm.VSHUFF64X2, a, a, operand.U8(0x4e)))
	}
	a = combine(a, v.do(asm.VPERMPD, a, operand.U8(0x4e)))
	return combine(a, v.do(asm.VPERMILPD, a, operand.U8(0x55)))
}

var laneNumbers operand.Mem

// first returns the mask of the first n lanes.
func (v isa) first(n reg.Register) mask {
	if v.wide() {
		ones, k := asm.GP64(), asm.K()
		asm.MOVQ(operand.I32(-1), ones)
		asm.BZHIQ(n, ones, ones)
		asm.KMOVW(ones.As32(), k)
		return k
	}
	if laneNumbers.Base == nil {
		laneNumbers = asm.GLOBL("laneNumbers", asm.RODATA|asm.NOPTR)
		for i := range v.lanes {
			asm.DATA(8*i, operand.U64(i))
		}
	}
	m := v.vec()
	asm.VMOVQ(n, m.AsX())
	asm.VPBROADCASTQ(m.AsX(), m)
	asm.VPCMPGTQ(laneNumbers, m, m)
	return m
}

// load reads the lanes in m into r and zeroes the rest. A nil mask holds every lane.
func (v isa) load(r vec, from operand.Mem, m mask) vec {
	switch {
	case m == nil:
		asm.VMOVUPD(from, r)
	case v.wide():
		asm.VMOVUPD_Z(from, m, r)
	default:
		asm.VMASKMOVPD(from, m, r)
	}
	return r
}

func (v isa) store(to operand.Mem, a vec, m mask) {
	switch {
	case m == nil:
		asm.VMOVUPD(a, to)
	case v.wide():
		asm.VMOVUPD(a, m, to)
	default:
		asm.VMASKMOVPD(a, m, to)
	}
}

// sweep emits body for each whole vector among n elements, then for the rest under a mask.
func (v isa) sweep(n reg.Register, body func(m mask)) {
	countDown(n, v.lanes, func() { body(nil) })
	unless(asm.JZ, func() { body(v.first(n)) })
}
