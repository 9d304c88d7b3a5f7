package graph

import (
	"slices"

	"gorgonia.org/gorgonia"
)

// A reverse is one run of gorgonia's Backpropagate. Only expressions between the variables and the
// results are lowered, and each cotangent that an op gives is one more node.
type reverse struct {
	*lowering
	lowered    map[*Expr]*gorgonia.Node
	cotangents map[*gorgonia.Node]*Expr // those that have not been used yet
	err        error                    // gorgonia hides the errors that it wraps
}

// backpropagate returns the cotangent of each variable of wrt on which ys depend. The order holds
// the expressions below ys.
func backpropagate(l *lowering, order, ys, cotangents, wrt []*Expr) (map[*Expr]*Expr, error) {
	r := &reverse{lowering: l, lowered: map[*Expr]*gorgonia.Node{}, cotangents: map[*gorgonia.Node]*Expr{}}
	var used []*Expr
	var inputs gorgonia.Nodes
	for _, e := range order {
		var err error
		if e.isVar() && slices.Contains(wrt, e) {
			r.lowered[e], err = l.input(e.shape.Size())
			used, inputs = append(used, e), append(inputs, r.lowered[e])
		} else {
			r.lowered[e], err = r.lower(e.shape.Size(), e.args, e.pullBack)
		}
		if err != nil {
			return nil, err
		}
	}
	// One root hands out the cotangents, since Backpropagate drops one where two results coincide.
	root, err := r.lower(1, ys, func(*Expr, []bool) []*Expr { return cotangents })
	if root == nil {
		return nil, err
	}
	seed, err := l.input(1)
	if err != nil {
		return nil, err
	}
	r.cotangents[seed] = Scalar(1)
	grads, err := gorgonia.Backpropagate(gorgonia.Nodes{root}, gorgonia.Nodes{seed}, inputs)
	if r.err != nil {
		return nil, r.err
	}
	if err != nil {
		return nil, err
	}
	found := map[*Expr]*Expr{}
	for i, x := range used {
		found[x] = r.lift(grads[i])
	}
	if len(r.cotangents) > 0 {
		return nil, errMerged
	}
	return found, r.err
}

// lower adds a node on those of args that depend on the variables. It returns nil if none does.
func (r *reverse) lower(size int, args []*Expr, pullBack func(*Expr, []bool) []*Expr) (*gorgonia.Node, error) {
	var children gorgonia.Nodes
	slot, wanted := map[*Expr]int{}, make([]bool, len(args))
	for i, a := range args {
		wanted[i] = r.lowered[a] != nil
		if _, twice := slot[a]; wanted[i] && !twice {
			slot[a], children = len(children), append(children, r.lowered[a])
		}
	}
	if children == nil {
		return nil, nil
	}
	diff := func(g *gorgonia.Node) (gorgonia.Nodes, error) {
		sums, nodes := make([]*Expr, len(children)), make(gorgonia.Nodes, len(children))
		if cotangent := r.lift(g); r.err == nil {
			for i, part := range pullBack(cotangent, wanted) {
				if wanted[i] {
					sums[slot[args[i]]] = plus(sums[slot[args[i]]], part)
				}
			}
		}
		for k := 0; k < len(sums) && r.err == nil; k++ {
			nodes[k], r.err = r.apply(&adapter{size: children[k].Shape()[0]}, g)
			r.cotangents[nodes[k]] = sums[k]
		}
		return nodes, r.err
	}
	return r.apply(&adapter{size: size, diff: diff}, children...)
}

// lift returns the expression for a cotangent node. Those that gorgonia made itself are sums, whose
// in-place Add becomes our own. Each cotangent is used exactly once unless nodes were merged.
func (r *reverse) lift(n *gorgonia.Node) *Expr {
	if e, ok := r.cotangents[n]; ok {
		delete(r.cotangents, n)
		return e
	}
	if r.nodes[n] {
		r.err = errMerged
		return Zeros()
	}
	var sum *Expr
	for terms := r.graph.From(n.ID()); terms.Next(); {
		sum = plus(sum, r.lift(terms.Node().(*gorgonia.Node)))
	}
	return sum
}
