package fuse

import "slices"

// bequeath lets a loop write a result over an argument that nothing else reads. The memory is then in
// the cache already, which matters once tensors are larger than it.
func bequeath(groups [][]*node, outputs []Value) {
	const several = -1
	readBy := map[*node]int{} // the one group that reads a node, row for row
	for g, group := range groups {
		for _, n := range group {
			for i, a := range n.args {
				if n.call != nil && slices.Contains(n.call.Unread, i) {
					continue
				}
				if earlier, ok := readBy[a.node]; ok && earlier != g || !n.readsInStep(i) {
					readBy[a.node] = several
				} else {
					readBy[a.node] = g
				}
			}
		}
	}
	for _, v := range outputs {
		readBy[v.node] = several
	}
	for g, group := range groups {
		var spent []*node
		for _, n := range group {
			for _, a := range n.args {
				if d := a.node; n.rows > 0 && readBy[d] == g && len(d.args) > 0 && !d.view && (d.stage < n.stage || !d.late()) {
					spent, readBy[d] = append(spent, d), several
				}
			}
		}
		for _, n := range group {
			k := slices.IndexFunc(spent, func(d *node) bool { return Size(d.shape) == Size(n.shape) })
			if k >= 0 && n.stored && n.stride > 0 && n.contiguous(n.stride) {
				n.heirOf = spent[k]
				spent = slices.Delete(spent, k, k+1)
			}
		}
	}
}

// readsInStep reports whether each tile of the node's loop reads argument i as contiguous columns,
// and only at its own rows.
func (n *node) readsInStep(i int) bool {
	if n.rows == 0 || n.indexed() {
		return false
	}
	shape, axis := n.along(i)
	_, stride := Around(shape, axis)
	return shape[axis] == n.rows && n.args[i].node.contiguous(stride)
}
