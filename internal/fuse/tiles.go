package fuse

import (
	"cmp"
	"math/bits"
	"slices"
)

// The plan runs in stages. A stage first runs the roots that are not tiled, then its concurrent calls,
// then one loop over tiles for each length of axis. A root joins the loop of one that it reads if it
// reads only the same rows; if it needs more of it, it waits for a later stage.

// A group is the roots of one such part of a stage.
type group struct {
	stage int
	rows  int // the length of the tiled axis, or untiled or sideBySide
	roots []*node

	kernels            []*fused
	tileRows, taskRows int
}

const (
	untiled    = -1
	sideBySide = 0
)

// Work is counted in additions, of which a core does about 16 in a cycle.
const (
	minTiledWork = 1 << 15 // less than this gains nothing from tiles or threads
	taskWork     = 1 << 16 // takes a few times as long as handing a task to a thread
	maxTileWork  = 1 << 24 // keeps each stay in machine code, which cannot be preempted, under a millisecond
	maxTasks     = 64

	// tileElements is the size at which the few arrays that a kernel touches stay in the faster caches.
	tileElements = 1 << 13

	// maxRowElements is the longest row that still fits the second-level cache.
	maxRowElements = 1 << 16

	// productRows is how many rows repay one pass of Gemm over its other factor.
	productRows = 96

	// workPerPartial is the work that a task must do for each element of its own partial sums, which
	// it clears, and which are then added up.
	workPerPartial = 256

	// negligibleShare is the part of a loop's work that may run badly.
	negligibleShare = 0.1
)

// chooseTiles gives each root its tiled axis and its stage, and returns the groups in the order in which they run.
func chooseTiles(roots []*node) []*group {
	for _, n := range roots {
		n.chooseTileAxis()
	}
	for _, n := range slices.Backward(roots) {
		n.sink()
	}
	var groups []*group
	byKey := map[[2]int]*group{}
	for _, n := range roots {
		key := [2]int{n.stage, n.groupRows()}
		if byKey[key] == nil {
			byKey[key] = &group{stage: n.stage, rows: n.groupRows()}
			groups = append(groups, byKey[key])
		}
		n.group = byKey[key]
		n.group.roots = append(n.group.roots, n)
	}
	slices.SortFunc(groups, func(a, b *group) int { return cmp.Or(a.stage-b.stage, a.rows-b.rows) })
	return groups
}

func (n *node) groupRows() int {
	switch {
	case n.tileAxis != none:
		return n.domain[n.tileAxis]
	case n.role == call && n.call.Concurrent:
		return sideBySide
	}
	return untiled
}

// rowAxis returns the axis of the reader's domain that follows the rows of what it reads, or none.
func (r read) rowAxis() int {
	if k := r.node.resultAxis(r.node.tileAxis); k != none {
		return r.axes[k]
	}
	return none
}

// earliestStage returns the first stage in which the root could run, if it were tiled along an axis.
func (n *node) earliestStage(axis int) (stage int) {
	for _, r := range n.reads {
		ready := r.node.stage
		if sameRows := axis != none && r.rowAxis() == axis; r.node.groupRows() != untiled && !sameRows {
			ready++
		}
		stage = max(stage, ready)
	}
	return stage
}

// chooseTileAxis follows the rows of what the root reads if that lets it join their loop, unless that
// would walk a much larger array against its grain.
func (n *node) chooseTileAxis() {
	isSmall, largest := n.work() < minTiledWork, n.size()
	for _, r := range n.reads {
		largest = max(largest, r.node.size())
	}
	if !isSmall {
		n.tileAxis = n.naturalAxis()
	}
	n.stage = n.earliestStage(n.tileAxis)
	tried := map[int]bool{none: true}
	for _, r := range n.reads {
		const maxRatio = 4
		axis := r.rowAxis()
		if tried[axis] || !n.canTile(axis) || !isSmall && r.node.size()*maxRatio < largest {
			continue
		}
		tried[axis] = true
		if stage := n.earliestStage(axis); stage < n.stage {
			n.tileAxis, n.stage = axis, stage
		}
	}
}

// canTile reports whether an axis may be tiled. Each task has its own copy of a result that reduces the
// axis, so that must be long.
func (n *node) canTile(axis int) bool {
	const minReducedRows = 16
	const maxTiledCuts = 64 // every tile visits every segment, if only to skip it
	return n.cuts <= maxTiledCuts && (n.resultAxis(axis) != none || n.domain[axis] >= minReducedRows)
}

// naturalAxis returns the axis along which a root is best tiled on its own, or none.
func (n *node) naturalAxis() int {
	const minRows = 4 // enough to share among threads
	longest := none
	for axis, length := range n.domain {
		if n.canTile(axis) && (longest == none || length > n.domain[longest]) {
			longest = axis
		}
	}
	for axis, length := range n.domain {
		// Copies of a large result cost too much unless each gathers many rows.
		cheapPartials := n.resultAxis(axis) != none || length >= workPerPartial || n.size() <= workPerPartial
		suits := n.isLoop(axis) && Size(n.domain)/length <= maxRowElements
		if n.role == product {
			inMatrix := axis == n.rows || axis == n.cols || axis == n.depth
			// A batch needs no second pass over either factor, so it wins unless it gives far fewer tasks.
			enoughBatches := !inMatrix && length*minRows > n.domain[longest]/productRows
			nearlyLongest := length*minRows > n.domain[longest]
			suits = enoughBatches || nearlyLongest
		}
		if suits && length >= minRows && n.canTile(axis) && cheapPartials {
			return axis
		}
	}
	return longest
}

// sink moves a root into a later loop that alone reads it, row for row, so that it becomes local. It
// stays if that would keep larger values waiting in its place.
func (n *node) sink() {
	if n.tileAxis == none || n.output || n.readers[0].stage == n.stage {
		return
	}
	waiting := 0
	for _, r := range n.reads {
		if r.node.tileAxis != none && r.node.stage == n.stage {
			waiting += r.node.size()
		}
	}
	stage, axis := n.readers[0].stage, none
	for _, reader := range n.readers {
		for _, r := range reader.reads {
			if r.node != n {
				continue
			}
			k := slices.Index(r.axes, reader.tileAxis)
			if reader.stage != stage || reader.tileAxis == none || k < 0 || n.kept[k] == none || axis != none && axis != n.kept[k] {
				return
			}
			axis = n.kept[k]
		}
	}
	if waiting <= n.size() {
		n.stage, n.tileAxis = stage, axis
	}
}

// local reports whether the root is read only within the tile that computes it.
func (n *node) local() bool {
	return n.resultAxis(n.tileAxis) != none && !n.output &&
		!slices.ContainsFunc(n.readers, func(reader *node) bool { return reader.group != n.group })
}

// partial reports whether each task has its own part of the root's result to add up.
func (n *node) partial() bool { return n.tileAxis != none && n.resultAxis(n.tileAxis) == none }

// cut chooses the rows of a task and of a tile.
func (g *group) cut() {
	var work, workAlongRows, partials float64
	widest, leastRows := 1, 1
	for _, n := range g.roots {
		if work += n.work(); len(n.loopAxes()) == 1 {
			workAlongRows += n.work()
		}
		if n.partial() {
			partials += float64(n.size())
		} else if n.stored {
			widest = max(widest, n.size()/g.rows)
		}
		for _, r := range n.reads {
			if r.node.group != g && slices.Contains(r.axes, n.tileAxis) {
				widest = max(widest, r.node.size()/g.rows)
			}
		}
		if n.role == product && (n.tileAxis == n.rows || n.tileAxis == n.cols || n.tileAxis == n.depth) {
			leastRows = productRows
		}
	}
	// A root with no other loop is vectorised along the rows, and runs badly on fewer than a few vectors.
	if workAlongRows > negligibleShare*work {
		leastRows = max(leastRows, 4*vectorLanes)
	}
	byWork, byPartials, byRows := work/taskWork, work/workPerPartial/max(1, partials), float64(g.rows/leastRows)
	tasks := min(byWork, maxTasks, max(2, min(byPartials, byRows))) // a second thread outweighs those two costs
	// A power of two is shared evenly by the usual numbers of threads.
	g.taskRows = evenParts(g.rows, 1<<(bits.Len(uint(max(1, tasks)))-1))

	rows := tileElements / widest
	if widest <= tileElements/2 {
		rows = max(rows, vectorLanes)
	}
	rows = max(leastRows, min(rows, int(maxTileWork*float64(g.rows)/work)))
	g.tileRows = min(g.taskRows, evenParts(g.taskRows, max(1, (g.taskRows+rows/2)/rows)))
}

// vectorLanes is the width that the planner assumes. It is fixed, so that a plan is the same everywhere.
const vectorLanes = 8

// evenParts returns the length of so many parts of n, in whole vectors unless they would fill half of one at most.
func evenParts(n, parts int) int {
	length := (n + parts - 1) / parts
	if length > vectorLanes/2 {
		return roundUp(length, vectorLanes)
	}
	return length
}

func roundUp(n, multiple int) int { return (n + multiple - 1) / multiple * multiple }

// markTooLarge marks the values that would wait in memory for a later loop although they are far larger
// than what they are computed from, as the distances between all pairs of points are. It reports
// whether it found a new one.
func markTooLarge(roots []*node) (found bool) {
	const largeSize, minGrowth = 1 << 21, 8
	for _, n := range roots {
		grown := n.size() >= largeSize && n.size() >= minGrowth*n.sources
		if grown && n.isScalarCode() && !n.local() && !n.recompute {
			n.recompute, found = true, true
		}
	}
	return found
}
