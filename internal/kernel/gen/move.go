package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// moves emits the routines that copy or add rows at listed positions.
func (v isa) moves() {
	v.moveRows("copyRows", func(c cursor) { c.set("dst", c.get("src")) })
	v.moveRows("addRows", func(c cursor) { c.set("dst", v.add(c.get("dst"), c.get("src"))) })
}

func (v isa) moveRows(name string, body func(cursor)) {
	function(name+v.name, "func(dst, src []float64, to, from []int32, dstStep, srcStep, width int)")
	starts := map[string]reg.Register{"dst": base("dst"), "src": base("src")}
	lists := map[string]reg.Register{"dst": base("to"), "src": base("from")}
	steps := map[string]reg.Register{"dst": stride("dstStep"), "src": stride("srcStep")}
	countDown(length("to"), 1, func() {
		pointers := map[string]reg.Register{}
		for _, name := range []string{"dst", "src"} {
			pointers[name] = asm.GP64()
			asm.MOVLQSX(at(lists[name]), pointers[name])
			asm.IMULQ(steps[name], pointers[name])
			asm.ADDQ(starts[name], pointers[name])
			asm.ADDQ(operand.U8(4), lists[name])
		}
		v.walkFrom([]string{"dst", "src"}, pointers, integer("width"), body)
	})
	leave()
}
