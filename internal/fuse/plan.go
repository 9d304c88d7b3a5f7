package fuse

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// A Plan computes Outputs from Inputs by running its steps in order.
type Plan struct {
	Inputs, Outputs [][]float64
	Steps           []Step
}

// A Step writes all of its buffer, and otherwise only over what no other step reads.
type Step struct {
	Buffer []float64
	After  []int // the steps that it reads
	Run    func() error
}

// Plan allocates buffers and kernels for the outputs. The builder must not be used afterwards.
func (b *Builder) Plan(outputs []Value) (*Plan, error) {
	for i, v := range outputs {
		// No output lies in an input's buffer, so that outputs can be fed back in any order.
		if v.node.echoesInput() {
			outputs[i] = b.add(&node{form: Form{Kind: Reshape}, shape: v.shape, args: []Value{v}})
		}
		outputs[i].node.stored, outputs[i].node.shaped = true, true
	}
	nodes := b.needed(outputs)
	for _, n := range nodes {
		n.place()
	}
	bytes := 0.0
	for _, n := range nodes {
		if n.stored && !n.view && !n.constant {
			bytes += 8 * float64(Size(n.shape))
		}
	}
	if err := limit.CheckMemory("the program", bytes); err != nil {
		return nil, err
	}

	p := &Plan{}
	for _, n := range b.inputs {
		n.data = make([]float64, Size(n.shape))
		p.Inputs = append(p.Inputs, n.data)
	}
	groups := schedule(nodes)
	bequeath(groups, outputs)
	for _, group := range groups {
		p.add(group)
	}
	for _, v := range outputs {
		p.Outputs = append(p.Outputs, v.node.data)
	}
	return p, nil
}

// echoesInput reports whether the node is an input, or may become a view of one.
func (n *node) echoesInput() bool {
	for n.form.Kind == Take {
		n = n.args[0].node
	}
	return len(n.args) == 0 && !n.constant
}

// needed returns the nodes on which the outputs depend.
func (b *Builder) needed(outputs []Value) []*node {
	live := make([]bool, len(b.nodes))
	for _, v := range outputs {
		live[v.node.id] = true
	}
	for _, n := range slices.Backward(b.nodes) {
		for _, a := range n.args {
			live[a.node.id] = live[a.node.id] || live[n.id]
		}
	}
	return slices.DeleteFunc(b.nodes, func(n *node) bool { return !live[n.id] })
}

// schedule orders the nodes in groups. A stage runs its single nodes, then its concurrent calls as
// one group, then one group for each length of loop.
func schedule(nodes []*node) (groups [][]*node) {
	turn := func(n *node) int {
		if !n.late() {
			return -1
		}
		return n.rows
	}
	order := func(a, b *node) int { return cmp.Or(a.stage-b.stage, turn(a)-turn(b)) }
	slices.SortStableFunc(nodes, order)
	for i, n := range nodes {
		if i == 0 || !n.late() || order(n, nodes[i-1]) != 0 {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], n)
	}
	return groups
}

// add gives a group its memory, and its step if it computes anything.
func (p *Plan) add(group []*node) {
	switch n := group[0]; {
	case len(n.args) == 0:
		n.step = -1
		return
	case n.view:
		_, inner := Around(n.shape, n.form.Axis)
		whole := n.args[0].node
		n.data, n.step = whole.data[n.form.Index.first*inner:][:Size(n.shape)], whole.step
		return
	}
	size := 0
	for _, n := range group {
		if n.step = len(p.Steps); n.stored && n.heirOf == nil {
			size += wholeLines(Size(n.shape))
		}
	}
	step := Step{Buffer: make([]float64, size)}
	free := step.Buffer
	for _, n := range group {
		if n.heirOf != nil {
			n.data = n.heirOf.data
		} else if n.stored {
			n.data, free = slices.Clip(free[:Size(n.shape)]), free[wholeLines(Size(n.shape)):]
		}
		for _, a := range n.args {
			if at := a.node.step; at >= 0 && at != n.step {
				step.After = append(step.After, at)
			}
		}
	}
	if group[0].rows > 0 {
		step.Run = newLoop(group).run
	} else {
		step.Run = sideBySide(group)
	}
	p.Steps = append(p.Steps, step)
}

// wholeLines rounds a number of elements up to whole cache lines.
func wholeLines(n int) int { return (n + 7) &^ 7 }

// sideBySide runs the kernels of independent nodes.
func sideBySide(group []*node) func() error {
	runs := make([]func() error, len(group))
	for i, n := range group {
		k, dst, args := n.kernel(), n.data, make([][]float64, len(n.args))
		for j, a := range n.args {
			args[j] = a.node.data
		}
		runs[i] = func() error { return k(dst, args) }
	}
	if len(runs) == 1 {
		return runs[0]
	}
	errs := make([]error, len(runs))
	do := func(_, i int) { errs[i] = runs[i]() }
	return func() error {
		kernel.Parallel(len(runs), do)
		return errors.Join(errs...)
	}
}
