// Gen writes the assembly of package kernel. Each routine is described once,
// on the vector operations of isa, and emitted for AVX2 and for AVX-512.
package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	asm.ConstraintExpr("!purego")
	for _, v := range []isa{{"AVX2", 4}, {"AVX512", 8}} {
		v.elementwise()
		v.rows()
		v.moves()
		v.gemm()
	}
	transpose()
	asm.Generate()
}

func function(name, signature string) {
	asm.TEXT(name, asm.NOSPLIT, signature)
	asm.Pragma("noescape")
}

func leave() {
	asm.VZEROUPPER()
	asm.RET()
}

func integer(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }
func base(name string) reg.Register    { return asm.Load(asm.Param(name).Base(), asm.GP64()) }
func length(name string) reg.Register  { return asm.Load(asm.Param(name).Len(), asm.GP64()) }

func clone(r reg.Register) reg.Register {
	c := asm.GP64()
	asm.MOVQ(r, c)
	return c
}

func at(pointer reg.Register) operand.Mem { return operand.Mem{Base: pointer} }

var labels int

func newLabel(name string) operand.LabelRef {
	labels++
	return operand.LabelRef(fmt.Sprint(name, labels))
}

// unless emits body, which jump passes over.
func unless(jump func(operand.Op), body func()) {
	skip := newLabel("skip")
	jump(skip)
	body()
	asm.Label(string(skip))
}

// countDown emits: for ; n ≥ step; n -= step { body }.
func countDown(n reg.Register, step int, body func()) {
	asm.SUBQ(operand.U8(step), n)
	unless(asm.JL, func() {
		loop := newLabel("loop")
		asm.Label(string(loop))
		body()
		asm.SUBQ(operand.U8(step), n)
		asm.JGE(loop)
	})
	asm.ADDQ(operand.U8(step), n)
}

// dispatch emits a binary search for key among the sorted cases. Each body must return.
func dispatch(key reg.Register, cases []int, body func(int)) {
	if len(cases) == 1 {
		body(cases[0])
		return
	}
	half := len(cases) / 2
	asm.CMPQ(key, operand.U8(cases[half]))
	unless(asm.JGE, func() { dispatch(key, cases[:half], body) })
	dispatch(key, cases[half:], body)
}
