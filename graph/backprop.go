package graph

import (
	"cmp"
	"slices"

	"gorgonia.org/gorgonia"
)

// stretchLength is the most expressions in one gorgonia graph, whose cost is quadratic in its size.
const stretchLength = 256

// terms holds, for each expression, the cotangents that have reached it.
type terms map[*Expr][]*Expr

// backpropagate pulls the cotangents of ys back to the variables wrt. The order holds the
// expressions below ys, which gorgonia takes a stretch at a time, from the results down.
func backpropagate(order, ys, cotangents, wrt []*Expr) (terms, error) {
	active, pending := map[*Expr]bool{}, terms{}
	for _, x := range wrt {
		active[x] = true
	}
	var between []*Expr
	for _, e := range order {
		if slices.ContainsFunc(e.args, func(a *Expr) bool { return active[a] }) {
			active[e], between = true, append(between, e)
		}
	}
	for k, y := range ys {
		pending[y] = append(pending[y], cotangents[k])
	}
	for _, stretch := range slices.Backward(slices.Collect(slices.Chunk(between, stretchLength))) {
		var found terms
		err := unmerged(func(l *lowering) (err error) {
			r := &reverse{lowering: l, active: active, lowered: map[*Expr]*gorgonia.Node{}, unused: map[*gorgonia.Node][]*Expr{}}
			found, err = r.run(stretch, pending)
			return err
		})
		if err != nil {
			return nil, err
		}
		for e, more := range found {
			pending[e] = append(pending[e], more...)
		}
	}
	return pending, nil
}

// A reverse is one run of gorgonia's Backpropagate. Each expression is a node, and so is what it
// gives back to each argument.
type reverse struct {
	*lowering
	active  map[*Expr]bool // it depends on the variables
	lowered map[*Expr]*gorgonia.Node
	below   []*Expr                    // the active arguments that are not in the stretch
	unused  map[*gorgonia.Node][]*Expr // the terms of the cotangent nodes that have not been lifted
	err     error                      // gorgonia hides the errors that it wraps
}

// run pulls the pending cotangents of a stretch back to the expressions below it.
func (r *reverse) run(stretch []*Expr, pending terms) (terms, error) {
	var heads, seeds []*Expr
	for _, e := range stretch {
		r.lowered[e] = r.lower(e.shape.Size(), e.args, func(g []*Expr, wanted []bool) []*Expr {
			return e.pullBack(sum(g, e.shape), wanted)
		})
		if pending[e] != nil {
			heads, seeds = append(heads, e), append(seeds, sum(pending[e], e.shape))
		}
	}
	// One root hands out the cotangents, since Backpropagate wants no result to depend on another.
	root := r.lower(1, heads, func([]*Expr, []bool) []*Expr { return seeds })
	seed, err := r.input(1)
	if err := cmp.Or(r.err, err); err != nil {
		return nil, err
	}
	r.unused[seed] = nil
	inputs := make(gorgonia.Nodes, len(r.below))
	for i, e := range r.below {
		inputs[i] = r.lowered[e]
	}
	grads, err := gorgonia.Backpropagate(gorgonia.Nodes{root}, gorgonia.Nodes{seed}, inputs)
	if err := cmp.Or(r.err, err); err != nil {
		return nil, err
	}
	found := terms{}
	for i, e := range r.below {
		found[e] = r.lift(grads[i])
	}
	if len(r.unused) > 0 {
		return nil, errMerged
	}
	return found, r.err
}

// lower adds a node on the active ones among args. After an error it does nothing.
func (r *reverse) lower(size int, args []*Expr, pullBack func(g []*Expr, wanted []bool) []*Expr) (node *gorgonia.Node) {
	var children gorgonia.Nodes
	slot, wanted := map[*Expr]int{}, make([]bool, len(args))
	for i, a := range args {
		wanted[i] = r.active[a]
		if _, twice := slot[a]; twice || !wanted[i] || r.err != nil {
			continue
		}
		if r.lowered[a] == nil {
			r.below = append(r.below, a)
			r.lowered[a], r.err = r.input(a.shape.Size())
		}
		slot[a], children = len(children), append(children, r.lowered[a])
	}
	diff := func(g *gorgonia.Node) (gorgonia.Nodes, error) {
		given, nodes := make([][]*Expr, len(children)), make(gorgonia.Nodes, len(children))
		for i, term := range pullBack(r.lift(g), wanted) {
			if wanted[i] {
				given[slot[args[i]]] = append(given[slot[args[i]]], term)
			}
		}
		for k := 0; k < len(nodes) && r.err == nil; k++ {
			nodes[k], r.err = r.apply(&adapter{size: children[k].Shape()[0]}, g)
			r.unused[nodes[k]] = given[k]
		}
		return nodes, r.err
	}
	if r.err == nil {
		node, r.err = r.apply(&adapter{size: size, diff: diff}, children...)
	}
	return node
}

// lift returns the terms of a cotangent node. Those that gorgonia made itself are sums, by an Add that
// works in place and is never run. Each of ours is lifted exactly once unless nodes were merged.
func (r *reverse) lift(n *gorgonia.Node) []*Expr {
	all, ok := r.unused[n]
	switch {
	case ok:
		delete(r.unused, n)
	case r.nodes[n]:
		r.err = errMerged
	default:
		for parts := r.graph.From(n.ID()); parts.Next(); {
			all = append(all, r.lift(parts.Node().(*gorgonia.Node))...)
		}
	}
	return all
}
