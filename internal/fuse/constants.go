package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// foldConstants computes what depends on no input, with a plan of its own, and turns the results into
// constants. A result much larger than what it is made from, such as a table of distances between
// fixed points, is left to be computed where it is used. If a kernel fails, nothing is folded, so that
// it fails when the program runs.
func foldConstants(outputs []*node) {
	nodes := needed(outputs)
	const maxGrowth, smallSize = 4, 1 << 16
	sources := map[*node]int{} // for each node that depends on no input, the size of the constants below it
	for _, n := range nodes {
		size, fixed := len(n.data), n.role != input
		for _, a := range n.args {
			below, ok := sources[a.node]
			size, fixed = max(size, below), fixed && ok
		}
		if fixed {
			sources[n] = size
		}
	}

	var folded []*node
	wanted, bytes := map[*node]bool{}, 0.0
	for _, n := range outputs {
		wanted[n] = true
	}
	for _, n := range slices.Backward(nodes) {
		size, fixed := sources[n]
		if fixed && !wanted[n] {
			continue
		}
		if compact := n.size() <= max(smallSize, maxGrowth*size); fixed && !n.isLeaf() && (compact || !n.isScalarCode()) {
			folded, bytes = append(folded, n), bytes+wordBytes*float64(n.size())
			continue
		}
		for _, a := range n.args {
			wanted[a.node] = true
		}
	}
	if len(folded) == 0 || limit.CheckMemory("the constants", bytes) != nil {
		return
	}
	p, err := compile(nil, folded)
	if err != nil {
		return
	}
	for i, n := range folded {
		p.Outputs[i] = kernel.Aligned(n.size())
	}
	if p.Run() != nil {
		return
	}
	for i, n := range folded {
		*n = node{id: n.id, role: constant, shape: n.shape, data: p.Outputs[i], maxCopies: n.maxCopies}
	}
}
