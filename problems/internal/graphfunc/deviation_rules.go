package graphfunc

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/ops"
)

// elementwise applies e's op to the matching views of its arguments.
func (d *deviation) elementwise(e *graph.Expr, views []View) func() *graph.Expr {
	var builders []func() *graph.Expr
	for _, arg := range e.Args() {
		builders = append(builders, d.request(arg, moveViews(views, broadcastIndex(arg.Shape(), e.Shape()))))
	}
	return func() *graph.Expr {
		args := make([]*graph.Expr, len(builders))
		for i, build := range builders {
			args[i] = build()
		}
		if formOf(e).Code == kernel.Copy && formOf(e).Kind == fuse.Map && e.Op().String() != "StopGradient" {
			return args[0] // a broadcast that only adds axes
		}
		return graph.Apply(e.Op(), args...)
	}
}

// isElementwise reports whether only elementwise ops, and no tensor of constants, lead from x to value.
func isElementwise(value, x *graph.Expr) bool {
	if value == x || value.IsConst() && value.Size() == 1 {
		return true
	}
	if value.IsConst() || formOf(value).Kind != fuse.Map || value.Size() != x.Size() {
		return false
	}
	return !slices.ContainsFunc(value.Args(), func(arg *graph.Expr) bool { return !isElementwise(arg, x) })
}

// sum builds the views of e, to whose element to[k] term k is added after division by the divisor.
func (d *deviation) sum(e, terms *graph.Expr, to []int, divisor float64, views []View) func() *graph.Expr {
	viewsOf, position := make([][]int, e.Size()), d.needed[e].position
	for at, v := range views {
		viewsOf[v.Element] = append(viewsOf[v.Element], at)
	}
	var moved []View
	var into []int
	allTerms := 0
	for k, players := range d.players.rows(terms) {
		wanted := viewsOf[to[k]]
		if allTerms += len(wanted); len(moved) > maxViews {
			d.count += len(moved)
			return nil
		}
		// Go through the shorter list: the players who move this term, or those who view its sum.
		if len(players) < len(wanted) {
			for _, p := range players {
				if at, ok := position[View{int(p), to[k]}]; ok {
					moved, into = append(moved, View{int(p), k}), append(into, at)
				}
			}
			continue
		}
		for _, at := range wanted {
			if _, ok := slices.BinarySearch(players, int32(views[at].Player)); ok {
				moved, into = append(moved, View{views[at].Player, k}), append(into, at)
			}
		}
	}
	deviated := d.request(terms, moved)
	total := func(terms *graph.Expr) *graph.Expr {
		return ops.Div(ops.ScatterAdd(terms, 0, into, len(views)), graph.Scalar(divisor))
	}
	return func() *graph.Expr {
		if len(moved) == allTerms {
			return total(deviated())
		}
		return ops.Add(elementsOf(e, views), total(ops.Sub(deviated(), elementsOf(terms, moved))))
	}
}

// concatenation takes each view from the argument that holds its element.
func (d *deviation) concatenation(e *graph.Expr, axis int, views []View) func() *graph.Expr {
	args := e.Args()
	outer, _ := fuse.Around(e.Shape(), axis)
	argOf, elementOf := make([]int, 0, e.Size()), make([]int, 0, e.Size())
	for block := range outer {
		for i, arg := range args {
			length := arg.Size() / outer
			for k := range length {
				argOf, elementOf = append(argOf, i), append(elementOf, block*length+k)
			}
		}
	}
	byArg, places := make([][]View, len(args)), make([][]int, len(args))
	for at, v := range views {
		i := argOf[v.Element]
		byArg[i], places[i] = append(byArg[i], View{v.Player, elementOf[v.Element]}), append(places[i], at)
	}
	var builders []func() *graph.Expr
	for i, arg := range args {
		if len(byArg[i]) > 0 {
			builders = append(builders, d.request(arg, byArg[i]))
		}
	}
	return func() *graph.Expr {
		parts := make([]*graph.Expr, len(builders))
		for i, build := range builders {
			parts[i] = build()
		}
		return ops.ScatterAdd(Flatten(parts), 0, slices.Concat(places...), len(views))
	}
}

// asSumOfProducts restates the matrix product e, or returns nil if it has too many terms.
func asSumOfProducts(e *graph.Expr, form fuse.Form) *graph.Expr {
	// Both factors are laid out as (…, row, column, term), with length 1 on the axis that they lack.
	layOut := func(factor *graph.Expr, transpose bool, missingAxis int) *graph.Expr {
		shape := factor.Shape()
		rank := len(shape)
		if transpose {
			perm := make([]int, rank)
			for i := range perm {
				perm[i] = i
			}
			perm[rank-2], perm[rank-1] = rank-1, rank-2
			factor = ops.Transpose(factor, perm...)
		}
		return ops.Reshape(factor, slices.Insert(factor.Shape(), rank-2+missingAxis, 1)...)
	}
	left, right := layOut(e.Args()[0], form.Transposed[0], 1), layOut(e.Args()[1], !form.Transposed[1], 0)
	if shape := left.Shape(); e.Size()*shape[len(shape)-1] > maxViews {
		return nil
	}
	products := ops.Mul(left, right)
	return ops.Sum(products, len(products.Shape())-1)
}
