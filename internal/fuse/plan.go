package fuse

import (
	"errors"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/nest"
)

// Plan compiles the outputs. The builder must not be used afterwards.
func (b *Builder) Plan(values []Value) (*Plan, error) {
	outputs := make([]*node, len(values))
	for i, v := range values {
		if outputs[i] = b.rowMajor(v); outputs[i].role == alias && outputs[i].size() == outputs[i].args[0].node.size() {
			outputs[i] = outputs[i].args[0].node
		}
	}
	nodes := needed(outputs)
	limitUnrolling(nodes)
	chooseProducts(nodes)
	if len(b.inputs) > 0 {
		foldConstants(outputs)
	}
	taken := map[*node]bool{}
	for i, n := range outputs {
		if n.isLeaf() || taken[n] { // each output is written by a root of its own
			outputs[i] = b.add(copyOf(whole(n, n.shape)))
			outputs[i].maxCopies = n.maxCopies
		}
		taken[n] = true
	}
	return compile(b.inputs, outputs)
}

// A compiler turns groups of kernels into the actions of a plan.
type compiler struct {
	plan            *Plan
	shared, scratch arena
	aliases         map[*node][]*node  // by the array that they rename
	timesRead       map[*node]int      // by the kernels so far
	copies          map[[2]int]*buffer // of constants, by id and contiguous axis
	nests           [][]*nest.Nest     // for each of the plan's routines
}

func compile(inputs, outputs []*node) (*Plan, error) {
	nodes := slices.DeleteFunc(needed(outputs), func(n *node) bool { return n.role != call && !n.isLeaf() && n.size() == 0 })
	groups := schedule(nodes, slices.DeleteFunc(slices.Clone(outputs), func(n *node) bool { return n.role != call && n.size() == 0 }))
	p := &Plan{}
	c := &compiler{plan: p, aliases: map[*node][]*node{}, timesRead: map[*node]int{}, copies: map[[2]int]*buffer{}}
	p.slots = make([][]float64, fixedSlots)
	for _, n := range slices.Concat(inputs, outputs) {
		n.buffer = newBuffer(c.addSlot(nil), 0, n.shape).setRowMajor()
		p.sizes = append(p.sizes, n.size())
	}
	for _, n := range nodes {
		switch {
		case n.role == constant:
			n.buffer = newBuffer(c.addSlot(n.data), 0, n.shape).setRowMajor()
			n.buffer.constant = n
		case n.role == alias && n.args[0].node.isLeaf():
			n.buffer = n.aliasBuffer()
		case n.role == alias:
			c.aliases[n.args[0].node] = append(c.aliases[n.args[0].node], n)
		}
	}
	work := 0.0
	for _, g := range groups {
		p.actions = c.appendGroup(p.actions, g)
		for _, n := range g.roots {
			work += n.work()
		}
	}

	p.scratchSize = c.scratch.size
	if err := limit.CheckMemory("the program", wordBytes*(float64(c.shared.size)+float64(kernel.Workers())*float64(p.scratchSize))); err != nil {
		return nil, err
	}
	p.slots[sharedSlot], p.slots[scratchSlot] = kernel.Aligned(c.shared.size), kernel.Aligned(p.scratchSize)
	p.workers = []*worker{{slots: p.slots}}
	bound := p.slots[fixedSlots:]
	p.Inputs, p.Outputs = bound[:len(inputs):len(inputs)], bound[len(inputs):len(p.sizes):len(p.sizes)]

	// A program with no inputs is run once, and has to be large to repay machine code.
	const minCompiledWork = 1 << 20
	p.routines = nest.Compile(c.nests, len(inputs) == 0 && work < minCompiledWork)
	return p, nil
}

// schedule runs the passes that decide where each node is computed.
func schedule(nodes, outputs []*node) (groups []*group) {
	const maxRounds = 6 // recomputing a value may show that one made from it is too large as well
	for round := 1; ; round++ {
		chooseRoots(nodes, outputs)
		roots := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.root })
		if groups = chooseTiles(roots); round == maxRounds || !markTooLarge(roots) {
			break
		}
	}
	for _, g := range groups {
		g.chooseKernels()
	}
	return groups
}

func (c *compiler) addSlot(data []float64) int {
	c.plan.slots = append(c.plan.slots, data)
	return len(c.plan.slots) - 1
}

// appendGroup appends the actions that run a group, and keeps the account of memory as they will.
func (c *compiler) appendGroup(actions []action, g *group) []action {
	var own []action
	var partials arena
	var stillRead []*buffer
	if g.rows == untiled {
		own = actions
	} else if g.rows != sideBySide {
		g.cut()
	}
	for _, f := range g.kernels {
		for _, n := range f.roots {
			if n.stored {
				c.place(n, &partials)
			}
		}
		own = c.appendKernel(own, f, g.tileRows)
		if stillRead = append(stillRead, c.retire(f)...); g.rows == untiled {
			c.releaseShared(stillRead)
			stillRead = nil
		}
	}
	defer c.releaseShared(stillRead)
	switch g.rows {
	case untiled:
		return own
	case sideBySide:
		return append(actions, concurrently(own))
	}
	l := newLoop(c.plan, g, own, partials.size)
	l.partialsAt = c.shared.allocate(l.tasks * partials.size)
	c.shared.release(l.partialsAt, l.tasks*partials.size)
	return append(actions, action{call: l.run})
}

func (c *compiler) appendKernel(actions []action, f *fused, tileRows int) []action {
	n := f.roots[0]
	switch {
	case n.isScalarCode():
		return c.appendNests(actions, c.loopNests(f, tileRows)...)
	case n.role == call:
		return append(actions, n.calling())
	case n.accumulates() && !n.partial():
		actions = c.appendNests(actions, n.clearing(tileRows))
	}
	if n.role == product {
		return append(actions, n.multiplication(n.target()))
	}
	return append(actions, n.movement(n.target()))
}

// appendNests adds nests to the last action if that is a routine, so that they take no call of their own.
func (c *compiler) appendNests(actions []action, nests ...*nest.Nest) []action {
	if len(actions) == 0 || !actions[len(actions)-1].isRoutine() {
		actions, c.nests = append(actions, action{routine: len(c.nests)}), append(c.nests, nil)
	}
	routine := actions[len(actions)-1].routine
	c.nests[routine] = append(c.nests[routine], nests...)
	return actions
}

// calling returns the action of a call. Its kernel is made now, after those of its arguments.
func (n *node) calling() action {
	buffers, states := make([]*buffer, len(n.args)), make([]any, len(n.args))
	for i, a := range n.args {
		buffers[i], states[i] = a.node.buffer, a.node.state
	}
	k, state := n.call.New(states)
	n.state = state
	dst, args := n.buffer, make([][]float64, len(buffers))
	return action{call: func(slots [][]float64) error {
		for i, b := range buffers {
			args[i] = b.data(slots)
		}
		return k(dst.data(slots), args)
	}}
}

// concurrently returns one action that runs independent calls side by side.
func concurrently(calls []action) action {
	if len(calls) == 1 {
		return calls[0]
	}
	var slots [][]float64
	errs := make([]error, len(calls))
	task := func(_, i int) { errs[i] = calls[i].call(slots) }
	return action{call: func(given [][]float64) error {
		slots = given
		kernel.Parallel(len(calls), task)
		return errors.Join(errs...)
	}}
}
