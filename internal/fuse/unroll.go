package fuse

import (
	"cmp"
	"slices"
)

const (
	// Axes up to maxUnrolledLength would leave much of a vector empty, so they are unrolled.
	maxUnrolledLength = 11

	// The terms of a reduction cost little each, and may have termsPerCopy times as many copies as other
	// nodes: enough for a product of two 6×6 matrices.
	termsPerCopy = 4

	// maxUnrolledCode bounds the copies of all a program's nodes together. Past it, the code would be slow
	// to compile and would not stay in the caches.
	maxUnrolledCode = 1 << 17
)

// copyLimits are the bounds on the copies of one node that are tried in turn. Only tests change them.
var copyLimits = []int{64, 12, 3}

// limitUnrolling sets how many copies unrolling may make of each node: as many as the program's size allows.
func limitUnrolling(nodes []*node) {
	for _, copies := range copyLimits {
		total := 0
		for _, n := range nodes {
			n.maxCopies = copies
			own := 1
			for axis, unrolled := range n.shortAxes() {
				if unrolled {
					own *= n.domain[axis]
				}
			}
			total += own - 1
		}
		if total <= maxUnrolledCode {
			return
		}
	}
}

// shortAxes returns which axes of the domain are unrolled, the shortest first. A short axis in front of
// two long ones is a batch of large blocks, and stays a loop.
func (n *node) shortAxes() []bool {
	unrolled, copies, most := make([]bool, len(n.domain)), 1, n.maxCopies
	if n.role == reduction {
		most *= termsPerCopy
	}
	isLong := func(length int) bool { return length > maxUnrolledLength }
	axes := counting(len(n.domain))
	if first := slices.IndexFunc(n.domain, isLong); first > 0 && slices.ContainsFunc(n.domain[first+1:], isLong) {
		axes = axes[first:]
	}
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(n.domain[a], n.domain[b]) })
	for _, axis := range axes {
		if copies *= n.domain[axis]; isLong(n.domain[axis]) || copies > most {
			break
		}
		unrolled[axis] = true
	}
	return unrolled
}
