package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// unroll is the number of vectors a turn of a row loop takes, each with its own total.
const unroll = 4

// cursor is a position in the slices of a row routine.
type cursor struct {
	isa
	pointers map[string]reg.Register
	offset   int
	width    int // the lanes in use; the others read as zero
}

func (c cursor) get(name string) vec {
	r := c.vec()
	move, part := c.narrow(r)
	move(at(c.pointers[name]).Offset(c.offset), part)
	return r
}

func (c cursor) set(name string, a vec) {
	move, part := c.narrow(a)
	move(part, at(c.pointers[name]).Offset(c.offset))
}

// narrow returns the move instruction and the part of r for the lanes in use.
func (c cursor) narrow(r vec) (func(...operand.Op), reg.Register) {
	switch c.width {
	case 1:
		return asm.VMOVSD, r.AsX()
	case 2:
		return asm.VMOVUPD, r.AsX()
	case 4:
		return asm.VMOVUPD, r.AsY()
	}
	return asm.VMOVUPD, r
}

func (v isa) rows() {
	function("sum"+v.name, "func(a []float64) float64")
	v.fold([]string{"a"}, v.add, func(c cursor, total vec) { asm.VADDPD(c.get("a"), total, total) })

	function("dot"+v.name, "func(a, b []float64) float64")
	v.fold([]string{"a", "b"}, v.add, func(c cursor, total vec) { addProduct(total, c.get("a"), c.get("b")) })

	function("mulSum"+v.name, "func(dst, a, b []float64) float64")
	v.fold([]string{"dst", "a", "b"}, v.add, func(c cursor, total vec) {
		product := v.mul(c.get("a"), c.get("b"))
		c.set("dst", product)
		asm.VADDPD(product, total, total)
	})

	function("maxAbs"+v.name, "func(a []float64) float64")
	magnitude := v.bits(1<<63 - 1)
	v.fold([]string{"a"}, v.maxBits, func(c cursor, total vec) {
		asm.VMOVAPD(v.maxBits(total, v.and(c.get("a"), magnitude)), total)
	})

	function("axpy"+v.name, "func(dst []float64, alpha float64, a []float64)")
	alpha := v.scalar("alpha")
	v.walk([]string{"dst", "a"}, func(c cursor) { c.set("dst", addProduct(c.get("dst"), alpha, c.get("a"))) })
	leave()

	function("mulAdd"+v.name, "func(dst []float64, alpha float64, a, b []float64)")
	alpha = v.scalar("alpha")
	v.walk([]string{"dst", "a", "b"}, func(c cursor) {
		c.set("dst", addProduct(c.get("dst"), v.mul(alpha, c.get("a")), c.get("b")))
	})
	leave()
}

// scalar returns a vector with the named parameter in every lane.
func (v isa) scalar(name string) vec {
	parameter, err := asm.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return v.do(asm.VBROADCASTSD, parameter.Addr)
}

// walk emits body for every vector of the named slices, whose length is that of the first.
// The tail goes by halves, since a masked store stalls a load from the row after it.
func (v isa) walk(names []string, body func(cursor)) {
	n, pointers := length(names[0]), map[string]reg.Register{}
	for _, name := range names {
		pointers[name] = base(name)
	}
	v.walkFrom(names, pointers, n, body)
}

// walkFrom is walk for n elements from pointers that are in registers.
func (v isa) walkFrom(names []string, pointers map[string]reg.Register, n reg.Register, body func(cursor)) {
	turn := func(vectors, width int) {
		for i := range vectors {
			body(cursor{v, pointers, i * v.bytes(), width})
		}
		for _, name := range names {
			asm.ADDQ(operand.U32(8*vectors*width), pointers[name])
		}
	}
	countDown(n, unroll*v.lanes, func() { turn(unroll, v.lanes) })
	countDown(n, v.lanes, func() { turn(1, v.lanes) })
	for width := v.lanes / 2; width > 0; width /= 2 {
		asm.TESTQ(operand.U32(width), n)
		unless(asm.JZ, func() { turn(1, width) })
	}
}

// fold walks with totals that start at zero, and returns their combination.
func (v isa) fold(names []string, combine func(a, b vec) vec, body func(c cursor, total vec)) {
	var totals [unroll]vec
	for i := range totals {
		totals[i] = v.zero()
	}
	v.walk(names, func(c cursor) { body(c, totals[c.offset/v.bytes()]) })
	all := combine(combine(totals[0], totals[1]), combine(totals[2], totals[3]))
	result := v.across(all, combine)
	asm.VZEROUPPER()
	asm.Store(result.AsX(), asm.ReturnIndex(0))
	asm.RET()
}
