package fuse

import (
	"fmt"

	"github.com/gradus-go/gradus/internal/nest"
)

// A Move walks one of a plan's inputs or outputs along a stack: at step t it is the elements from
// Offset + t·Stride on.
type Move struct {
	Slot           *[]float64 // an element of the plan's Inputs or Outputs
	Stack          []float64
	Offset, Stride int
}

// Repeat runs the plan so many times. Between runs it makes the moves, and swaps each of the first few
// inputs with the output of the same position. It leaves those inputs and outputs anywhere.
func (p *Plan) Repeat(steps int, moves []Move, swaps int) error {
	if steps == 0 {
		return nil
	}
	p.strides = p.strides[:0]
	for _, m := range moves {
		slot := fixedSlots
		for &p.slots[slot] != m.Slot {
			slot++
		}
		size, last := p.sizes[slot-fixedSlots], m.Offset+(steps-1)*m.Stride
		if min(m.Offset, last) < 0 || max(m.Offset, last)+size > len(m.Stack) { // machine code checks no bounds
			return fmt.Errorf("%d steps leave a stack of %d values", steps, len(m.Stack))
		}
		*m.Slot, p.strides = m.Stack[m.Offset:][:size], append(p.strides, nest.Stride{Slot: slot, Elements: m.Stride})
	}
	if err := p.checkSizes(); err != nil {
		return err
	}
	// A body of a few dozen instructions would spend most of its time in the general loop below.
	if len(p.actions) == 1 && p.actions[0].isRoutine() {
		swapped := nest.Swap{First: fixedSlots, Second: fixedSlots + len(p.Inputs), Count: swaps}
		if p.routines[p.actions[0].routine].Repeat(&p.workers[0].workspace, p.slots, steps, p.strides, swapped) {
			return nil
		}
	}
	for t := range steps {
		for _, m := range moves {
			*m.Slot = m.Stack[m.Offset+t*m.Stride:][:len(*m.Slot)]
		}
		if err := p.runActions(p.actions, p.workers[0], span{}); err != nil {
			return err
		}
		for k := range swaps {
			p.Inputs[k], p.Outputs[k] = p.Outputs[k], p.Inputs[k]
		}
	}
	return nil
}
