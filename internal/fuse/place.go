package fuse

import "slices"

const (
	minRows    = 32 // shorter axes are not worth a loop
	maxColumns = 64 // of one tensor in a loop
	maxStride  = 16 // wider rows cost more to take apart than fusing saves
)

// placement is where and when a node runs.
type placement struct {
	rows   int   // the length of its loop, or 0 outside any
	axis   int   // the loop's axis in the node's domain, or flat
	stride int   // elements from one row of the result to the next, or 0 where the loop reduces it
	view   bool  // its elements lie within its argument's
	stage  int   // loops and concurrent calls that must finish, one after another, before it
	stored bool  // it is written to memory
	shaped bool  // something reads it row-major; otherwise it is stored column by column
	heirOf *node // the node whose memory it takes over, if any
	state  any
	step   int // the step that writes it, or −1
}

// flat is the axis of a loop over all elements.
const flat = -1

// domain returns the shape that the node iterates over.
func (n *node) domain() []int {
	if n.form.Kind == Reduce {
		return n.args[0].shape
	}
	return n.shape
}

// place chooses the node's loop and stage, once its arguments have theirs.
func (n *node) place() {
	switch f := n.form; {
	case f.Kind == opaque || f.Kind == Reshape || Size(n.domain()) == 0:
	case f.Kind == Take && f.Index.list == nil && Size(n.shape[:f.Axis]) == 1 && n.args[0].node.rows == 0:
		n.view = true
	default:
		n.chooseLoop()
	}
	for i, a := range n.args {
		stage := a.node.stage
		if a.node.late() && !n.chained(i) {
			stage++
		}
		n.stage = max(n.stage, stage)
	}
	for i, a := range n.args {
		if !n.chained(i) || a.node.stage != n.stage {
			a.node.stored = true
			a.node.shaped = a.node.shaped || !n.sharesColumns(i)
		}
	}
}

// late reports whether the node runs at the end of its stage.
func (n *node) late() bool { return n.rows > 0 || n.call != nil && n.call.Concurrent }

func (n *node) chooseLoop() {
	domain := n.domain()
	size := Size(domain)
	if size < minRows {
		return
	}
	rows := slices.Max(domain)
	axis := slices.Index(domain, rows)
	outer, inner := Around(domain, axis)
	followsFlat := slices.ContainsFunc(n.args, func(a Value) bool { return a.node.rows == size })
	switch {
	case rows >= minRows && outer*inner <= maxColumns && inner <= maxStride && n.splits(axis) &&
		(!followsFlat || !n.flattens()):
		n.rows, n.axis = rows, axis
		if n.shape[axis] == rows {
			_, n.stride = Around(n.shape, axis)
		}
	case n.flattens():
		n.rows, n.axis = size, flat
		if n.form.Kind == Map {
			n.stride = 1
		}
	}
}

// splits reports whether the node can be computed in columns along an axis.
func (n *node) splits(axis int) bool {
	switch f := n.form; {
	case f.Kind == Concat:
		return f.Axis != axis
	case f.Kind == Scatter && f.Axis == axis:
		return f.Index.list != nil
	case (f.Kind == Take || f.Kind == Scatter) && f.Axis != axis:
		return Size(n.args[0].shape) <= maxColumns*n.shape[axis]
	}
	return true
}

// flattens reports whether the node treats its elements alike, whatever their shape.
func (n *node) flattens() bool {
	if n.form.Kind == Reduce {
		return Size(n.shape) == 1
	}
	return n.form.Kind == Map && !slices.ContainsFunc(n.args, func(a Value) bool {
		return Size(a.shape) != 1 && Size(a.shape) != Size(n.shape)
	})
}

// indexed reports whether the node reads other rows of its argument than it writes.
func (n *node) indexed() bool {
	return (n.form.Kind == Take || n.form.Kind == Scatter) && n.form.Axis == n.axis
}

// along returns the shape of argument i as the loop sees it, and the loop's axis in that shape.
// The axis has length 1 where the argument is the same for all rows.
func (n *node) along(i int) (shape []int, axis int) {
	shape = n.args[i].shape
	switch {
	case n.axis == flat:
		return []int{Size(shape)}, 0
	case n.form.Kind == Transpose:
		return shape, n.form.Perm[n.axis]
	}
	return withRank(shape, len(n.shape)), n.axis
}

// sharesColumns reports whether the node sees argument i as the columns in which it is computed.
func (n *node) sharesColumns(i int) bool {
	a := n.args[i].node
	if n.rows == 0 || a.rows == 0 {
		return false
	}
	shape, axis := n.along(i)
	_, stride := Around(shape, axis)
	return shape[axis] == a.rows && stride == a.stride
}

// chained reports whether the node can take argument i from the tile in which it is computed.
func (n *node) chained(i int) bool {
	return n.sharesColumns(i) && n.args[i].node.rows == n.rows && !n.indexed()
}

// contiguous reports whether the node's columns lie contiguously, for one who sees it with a stride.
func (n *node) contiguous(stride int) bool { return stride == 1 || n.rows > 0 && !n.shaped }

// storedColumns returns the node's data from the first element of each column, and the step between
// rows, for one who sees it with the given rows and stride.
func (n *node) storedColumns(rows, stride int) (starts [][]float64, step int) {
	if n.contiguous(stride) {
		stride = 1
	}
	for data := n.data; len(data) > 0; data = data[rows*stride:] {
		for i := range stride {
			starts = append(starts, data[i:])
		}
	}
	return starts, stride
}
