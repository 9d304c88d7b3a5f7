package fuse

import (
	"slices"
	"sort"
)

// A fused kernel computes roots that have the same loops in one pass, and hands values from one to the
// next in registers. A root that is not scalar code is a kernel alone.
type fused struct {
	roots      []*node
	size, cuts int
}

// maxKernelSize bounds the instructions in a loop's body, so that it stays in the instruction cache.
const maxKernelSize = 8000

// maxKernelCuts bounds the segments, each of which repeats the code of all the kernel's roots.
const maxKernelCuts = 2 * maxCuts

// loopAxes returns the axes of the domain that are loops.
func (n *node) loopAxes() []int {
	return slices.DeleteFunc(counting(len(n.domain)), func(axis int) bool { return !n.isLoop(axis) })
}

// loopsKey is equal for roots of one group that have the same loops.
func (n *node) loopsKey() string {
	axes := n.loopAxes()
	numbers := []int{slices.Index(axes, n.tileAxis)}
	for _, axis := range axes {
		numbers = append(numbers, n.domain[axis])
	}
	return string(appendNumbers(nil, numbers))
}

// chooseKernels puts each root of a group into the earliest kernel that can take it, and marks as
// stored whatever it reads from another.
func (g *group) chooseKernels() {
	withLoops := map[string][]int{} // the positions of the kernels, by loopsKey
	for _, n := range g.roots {
		first := 0
		for _, r := range n.reads {
			if r.node.group == g && n.takesFromRegister(r) {
				first = max(first, r.node.kernel)
			} else if r.node.group == g {
				first = max(first, r.node.kernel+1)
			}
		}
		n.kernel = len(g.kernels)
		size := n.bodySize()
		if n.isScalarCode() {
			key := n.loopsKey()
			later := withLoops[key][sort.SearchInts(withLoops[key], first):]
			hasRoom := func(k int) bool {
				f := g.kernels[k]
				return f.size+size <= maxKernelSize && f.cuts+n.cuts <= maxKernelCuts
			}
			if k := slices.IndexFunc(later, hasRoom); k >= 0 {
				n.kernel = later[k]
			} else {
				withLoops[key] = append(withLoops[key], n.kernel)
			}
		}
		if n.kernel == len(g.kernels) {
			g.kernels = append(g.kernels, &fused{})
		}
		f := g.kernels[n.kernel]
		f.roots, f.size, f.cuts = append(f.roots, n), f.size+size, f.cuts+n.cuts

		n.stored = n.output
		for _, r := range n.reads {
			r.node.stored = r.node.stored || r.node.group != g || r.node.kernel != n.kernel
		}
	}
}

// bodySize returns the rough number of instructions that the root adds to a body.
func (n *node) bodySize() int {
	size := n.cost
	for axis, length := range n.domain {
		if !n.isLoop(axis) && (n.resultAxis(axis) != none || n.reducesInLoop()) {
			size *= length
		}
	}
	return size
}

// takesFromRegister reports whether each turn of the root's loops reads only what the same turn of the
// other root's loops computes.
func (n *node) takesFromRegister(r read) bool {
	other := r.node
	if r.inMemory || !other.isScalarCode() || other.reducesInLoop() {
		return false
	}
	return slices.EqualFunc(other.loopAxes(), n.loopAxes(), func(its, own int) bool { return r.axes[other.resultAxis(its)] == own })
}

// accumulates reports whether the root adds into its result, which must be cleared first.
func (n *node) accumulates() bool {
	if n.role == product {
		return n.partial() || len(n.domain) > len(n.shape)+1
	}
	return n.role == scatter || n.reducesInLoop()
}

// writtenAt returns where each point of the root's domain lies in its result.
func (n *node) writtenAt() []index {
	at := make([]index, len(n.shape))
	for k, axis := range n.kept {
		at[k].axis = axis
	}
	if n.role == scatter {
		at[n.axis].axis = n.axis
	}
	return at
}
