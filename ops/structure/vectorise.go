package structure

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// vectorise returns the elements of the expressions as one vector. A game that is stated player by player repeats
// a few small ops for each, and this makes one vector op of all that are alike and lie at one depth, as a
// compiler's superword-level parallelism does. The graph then no longer grows with the players.
func vectorise(exprs []*graph.Expr) *graph.Expr {
	v := &vectoriser{lanes: map[*graph.Expr][]lane{}, kept: map[*graph.Expr]*pack{}, byKey: map[string]*pack{}}
	var result []lane
	for _, e := range exprs {
		result = append(result, v.lanesOf(e, nil)...)
	}
	const nodesPerPack = 4 // a pack takes about so many to gather its arguments and apply its op
	if nodesPerPack*len(v.packs) > len(v.lanes) {
		return flatten(exprs...)
	}
	v.constants.vector = graph.Const(v.numbers)
	slices.SortStableFunc(v.packs, func(a, b *pack) int { return cmp.Compare(a.depth, b.depth) })
	for _, p := range v.packs {
		p.vector = graph.InPlaceOf(p.model, func() []*graph.Expr { return []*graph.Expr{p.build()} })[0]
	}
	return collect(result)
}

// maxLanes is the most elements of an expression that joins a pack. A larger one is vector enough as it is.
const maxLanes = 64

// A lane is the place of one element in a pack.
type lane struct {
	*pack
	at int
}

// A pack is a vector: the results of alike ops, or an expression that is kept whole.
type pack struct {
	model  *graph.Expr // the first of the ops
	depth  int         // of packs below it
	size   int
	args   [][]lane
	into   []int // of sums: the element to which each term is added
	vector *graph.Expr
}

type vectoriser struct {
	lanes map[*graph.Expr][]lane // of each small expression; nil if it is kept whole
	kept  map[*graph.Expr]*pack
	byKey map[string]*pack
	packs []*pack

	constants pack
	numbers   []float64 // its elements
}

// lanesOf returns the places of the listed elements of e, or of all if the list is nil.
func (v *vectoriser) lanesOf(e *graph.Expr, elements []int) []lane {
	all, known := v.lanes[e]
	if !known && e.Size() <= maxLanes {
		all = v.place(e)
		v.lanes[e] = all
	}
	if all == nil && v.kept[e] == nil {
		v.kept[e] = &pack{size: e.Size(), vector: e}
	}
	if elements == nil {
		elements = broadcastIndex(e.Shape(), e.Shape())
	}
	lanes := make([]lane, len(elements))
	for k, at := range elements {
		if lanes[k] = (lane{v.kept[e], at}); all != nil {
			lanes[k] = all[at]
		}
	}
	return lanes
}

// place finds lanes for the elements of a small expression, or returns nil. An op that only moves elements needs no pack.
func (v *vectoriser) place(e *graph.Expr) (lanes []lane) {
	form, args := formOf(e), e.Args()
	switch {
	case e.Size() == 0, e.Op() == nil && !e.IsConst():
		return nil
	case e.IsConst():
		values, _ := e.Value() // After a fault it is kept, for the program to report.
		for _, value := range values {
			lanes, v.numbers = append(lanes, lane{&v.constants, len(v.numbers)}), append(v.numbers, value)
		}
		return lanes
	case form.Kind == fuse.Reshape && len(args) == 1:
		return v.lanesOf(args[0], nil)
	case form.Kind == fuse.Take:
		return v.lanesOf(args[0], takeIndex(args[0].Shape(), form))
	case form.Kind == fuse.Transpose:
		return v.lanesOf(args[0], transposeIndex(args[0].Shape(), form.Perm))
	case form.Kind == fuse.Concat && e.Shape()[:form.Axis].Size() == 1:
		for _, arg := range args {
			lanes = append(lanes, v.lanesOf(arg, nil)...)
		}
		return lanes
	case e.Op().String() == "Broadcast":
		return v.lanesOf(args[0], broadcastIndex(args[0].Shape(), e.Shape()))
	case form.Kind == fuse.Map:
		return v.join(e, args, nil)
	case statesItsDerivative(e) && isElementwise(args[0], args[1]):
		return v.join(e, args[1:], nil)
	case e.Op().String() == "Mean" && args[1].Size() <= maxLanes: // Its first argument is its value, computed from the second.
		sums := scatter(flatten(args[1]), fuse.List(broadcastIndex(e.Shape(), args[1].Shape())), e.Size())
		return v.lanesOf(divided(sums, float64(args[1].Size()/e.Size())), nil)
	case args[0].Size() == 0, args[0].Size() > maxLanes && form.Kind != fuse.MatMul:
	case form.Kind == fuse.Reduce && form.Code == kernel.Add:
		return v.join(e, args, broadcastIndex(e.Shape(), args[0].Shape()))
	case form.Kind == fuse.Scatter:
		return v.join(e, args, takeIndex(e.Shape(), form))
	case form.Kind == fuse.MatMul:
		if product := asSumOfProducts(e, form); product != nil {
			return v.lanesOf(product, nil)
		}
	}
	return nil
}

// join adds e to the pack of its op and depth. It is elementwise in args or, unless into is nil, adds up the one that there is.
func (v *vectoriser) join(e *graph.Expr, args []*graph.Expr, into []int) []lane {
	argLanes, depth := make([][]lane, len(args)), 0
	for i, arg := range args {
		if into != nil {
			argLanes[i] = v.lanesOf(arg, nil)
		} else {
			argLanes[i] = v.lanesOf(arg, broadcastIndex(arg.Shape(), e.Shape()))
		}
		for _, l := range argLanes[i] {
			depth = max(depth, l.depth+1)
		}
	}
	key := fmt.Sprintf("%T %v %v %d %d", opForAnyShape(e), e.Op(), formOf(e).Code, len(args), depth)
	p := v.byKey[key]
	if p == nil {
		p = &pack{model: e, depth: depth, args: make([][]lane, len(args))}
		v.byKey[key], v.packs = p, append(v.packs, p)
	}
	for i := range args {
		p.args[i] = append(p.args[i], argLanes[i]...)
	}
	for _, at := range into {
		p.into = append(p.into, p.size+at)
	}
	lanes := make([]lane, e.Size())
	for k := range lanes {
		lanes[k], p.size = lane{p, p.size}, p.size+1
	}
	return lanes
}

// build applies the pack's op, once the packs below it have their vectors.
func (p *pack) build() *graph.Expr {
	args := make([]*graph.Expr, len(p.args))
	for i, lanes := range p.args {
		args[i] = collect(lanes)
	}
	switch {
	case p.into != nil:
		return scatter(args[0], fuse.List(p.into), p.size)
	case statesItsDerivative(p.model):
		return onVector(p.model, p.model.Args()[1], args[0])
	}
	return graph.Apply(opForAnyShape(p.model), args...)
}

// onVector returns e, which is elementwise in x, with a vector in the place of x.
func onVector(e, x, vector *graph.Expr) *graph.Expr {
	switch {
	case e == x:
		return vector
	case e.IsConst():
		return reshape(e, nil)
	}
	args := e.Args()
	for i, arg := range args {
		args[i] = onVector(arg, x, vector)
	}
	return graph.Apply(opForAnyShape(e), args...)
}

// collect returns the vector of the elements in the lanes.
func collect(lanes []lane) *graph.Expr {
	var sources []*graph.Expr
	first, positions, size := map[*pack]int{}, make([]int, len(lanes)), 0
	for k, l := range lanes {
		if _, known := first[l.pack]; !known {
			first[l.pack], sources, size = size, append(sources, l.vector), size+l.vector.Size()
		}
		positions[k] = first[l.pack] + l.at
	}
	return gather(flatten(sources...), fuse.List(positions))
}
