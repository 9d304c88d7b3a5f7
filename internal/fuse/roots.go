package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// placement is what the passes decide about a node.
type placement struct {
	// From chooseRoots.
	root     bool
	output   bool
	rowMajor bool   // something reads it from memory in row-major order
	unrolled []bool // for each axis of the domain
	cost     int    // of one element, with all that is inlined into it, in additions
	cuts     int    // the concatenations' boundaries at which its loops must be cut
	sources  int    // the size of the arrays that it loads
	reads    []read // of a root
	readers  []*node

	// From chooseTiles.
	tileAxis int // of the domain, or none
	stage    int
	group    *group

	// From chooseKernels.
	kernel int // its position among the group's
	stored bool

	// From the memory pass.
	buffer *buffer
}

// A read is one way in which a root's loops read another root, or an array that is given.
type read struct {
	node *node
	// For each of its axes, the axis of the reader's domain that has the same index, or none.
	axes     []int
	inMemory bool // the reader cannot take it from a register
}

const (
	// A value with several readers is computed again by each if it costs no more than maxRepeatedCost,
	// which is about what storing and loading it would. One that is too large to keep may cost more.
	maxRepeatedCost   = 8
	maxRecomputedCost = 400

	// maxInlinedCost and maxCuts bound the size of a kernel's code.
	maxInlinedCost = 2000
	maxCuts        = 8
)

// costs are the rough prices of the functions that take longer than an addition.
var costs = [kernel.Where + 1]int{
	kernel.Div: 20, kernel.DivZero: 20, kernel.Sqrt: 30, kernel.Exp: 25, kernel.Log: 45, kernel.Log1p: 60,
	kernel.Sin: 35, kernel.Cos: 35, kernel.Tanh: 45, kernel.Sigmoid: 45, kernel.Softplus: 85, kernel.Pow: 110,
}

// chooseRoots decides which nodes get a loop nest of their own, and lists what each of those reads.
func chooseRoots(nodes, outputs []*node) {
	readers := map[*node]int{}
	for _, n := range nodes {
		n.placement = placement{tileAxis: none, unrolled: n.shortAxes()}
		n.root = !n.isLeaf() && (!n.isScalarCode() || n.reducesInLoop())
		for i, a := range n.args {
			repeated := i > 0 && len(n.args) <= 3 && slices.ContainsFunc(n.args[:i], a.equals)
			if !repeated {
				readers[a.node]++
			}
			if !a.node.isLeaf() && (!n.isScalarCode() || n.repeatsInLoop(a)) {
				a.node.root = true
			}
			a.node.rowMajor = a.node.rowMajor || n.role == alias || n.role == call
		}
	}
	for _, n := range outputs {
		n.root, n.output, n.rowMajor = true, true, true
	}
	for _, n := range nodes {
		if n.isLeaf() {
			continue
		}
		n.estimate()
		affordable := maxRepeatedCost
		if n.recompute {
			affordable = maxRecomputedCost
		}
		n.root = n.root || readers[n] > 1 && n.cost > affordable || n.cost > maxInlinedCost || n.cuts > maxCuts
		if n.root {
			n.findReads()
		}
	}
}

func (o operand) equals(other operand) bool {
	return o.node == other.node && slices.Equal(o.at, other.at)
}

// isLoop reports whether an axis of the domain is a loop. A tiled axis always is.
func (n *node) isLoop(axis int) bool { return !n.unrolled[axis] || axis == n.tileAxis }

// reducesInLoop reports whether the node is a reduction whose result is complete only after a loop.
func (n *node) reducesInLoop() bool {
	for axis := range n.domain {
		if n.role == reduction && n.resultAxis(axis) == none && n.isLoop(axis) {
			return true
		}
	}
	return false
}

// repeatsInLoop reports whether one of the node's loops reads the same element of an argument at every turn.
func (n *node) repeatsInLoop(a operand) bool {
	for axis := range n.domain {
		joins := n.role == concatenation && axis == n.axis
		if n.isLoop(axis) && !a.follows(axis) && !joins {
			return true
		}
	}
	return false
}

// inlined reports whether the node is computed by whichever root reads it.
func (n *node) inlined() bool { return !n.root && !n.isLeaf() }

// estimate sets the node's cost, cuts and sources from its arguments'.
func (n *node) estimate() {
	for _, a := range n.args {
		cost := 1
		if a.node.inlined() {
			cost, n.cuts, n.sources = a.node.cost, n.cuts+a.node.cuts, max(n.sources, a.node.sources)
		} else if _, isNumber := a.number(); isNumber {
			cost = 0
		} else {
			n.sources = max(n.sources, a.node.size())
		}
		if n.role == concatenation {
			n.cost = max(n.cost, cost)
		} else {
			n.cost += cost
		}
	}
	switch {
	case n.role == elementwise:
		n.cost += max(1, costs[n.code])
	case n.role == reduction && !n.reducesInLoop():
		n.cost = (n.cost + 1) * Size(n.domain) / n.size()
	case n.role == concatenation && n.isLoop(n.axis):
		n.cuts += len(n.args) - 1
	case n.role == concatenation:
		n.cost++ // it is free to run, but a long chain of them would be followed anew by each reader
	}
}

// work returns the rough cost of all of a root, in additions.
func (n *node) work() float64 {
	const moveCost = 12 // of an element that a gather or scatter takes singly
	points := 1.0
	for _, length := range n.domain {
		points *= float64(length)
	}
	switch {
	case n.role == product:
		return points
	case !n.isScalarCode():
		return points * moveCost
	case n.reducesInLoop():
		return points * float64(n.cost+1)
	}
	return float64(n.size()) * float64(n.cost+1)
}

// findReads follows a root's arguments through all that is inlined, down to what is not.
func (n *node) findReads() {
	seen := map[string]bool{}
	var visit func(o operand, inMemory bool)
	visitArgs := func(m *node, domain []index) {
		for _, a := range m.args {
			visit(a.through(domain), !m.isScalarCode())
		}
	}
	visit = func(o operand, inMemory bool) {
		for k, x := range o.at {
			if x.axis == none || x.offset != 0 {
				o.at[k] = index{axis: none}
			}
		}
		key := string(o.appendTo(nil))
		if seen[key] && !inMemory {
			return
		}
		seen[key] = true
		switch m := o.node; {
		case m.role == alias:
			visit(m.aliased(o.at), true)
		case m.inlined():
			visitArgs(m, m.domainAt(o.at))
		default:
			axes := slices.Repeat([]int{none}, len(m.shape))
			for k, x := range o.at {
				if x.axis != none && n.domain[x.axis] == m.shape[k] {
					axes[k] = x.axis
				}
			}
			n.reads, m.readers = append(n.reads, read{m, axes, inMemory}), append(m.readers, n)
		}
	}
	domain := identity(len(n.domain))
	if n.role == gather || n.role == scatter && n.kept[n.axis] != none {
		domain[n.axis].axis = none // it reads wherever the list says
	}
	visitArgs(n, domain)
}

// domainAt returns the indices of the domain for those of the result. Reduced axes are at 0.
func (n *node) domainAt(at []index) []index {
	domain := slices.Repeat([]index{{axis: none}}, len(n.domain))
	for k, axis := range n.kept {
		domain[axis] = at[k]
	}
	return domain
}

// aliased returns what is known of where an alias, read at some indices, reads its array: the first
// index, if the two share their first axis.
func (n *node) aliased(at []index) operand {
	array := n.args[0].node
	if len(at) > 0 && n.size() == array.size() && n.shape[0] == array.shape[0] {
		return operand{array, []index{at[0]}}
	}
	return operand{node: array}
}
