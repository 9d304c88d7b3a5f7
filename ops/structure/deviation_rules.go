package structure

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// opForAnyShape returns the op of an elementwise expression. One that ops.Vmap has made fits only the shapes of its batch.
func opForAnyShape(e *graph.Expr) graph.Op {
	op := e.Op()
	for {
		batch, isBatch := op.(interface{ ForOneItem() graph.Op })
		if !isBatch {
			return op
		}
		op = batch.ForOneItem()
	}
}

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
		return graph.Apply(opForAnyShape(e), args...)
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
		return divided(scatter(terms, fuse.List(into), len(views)), divisor)
	}
	return func() *graph.Expr {
		if len(moved) == allTerms {
			return total(deviated())
		}
		return add(elementsOf(e, views), total(sub(deviated(), elementsOf(terms, moved))))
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
		return scatter(flatten(parts...), fuse.List(slices.Concat(places...)), len(views))
	}
}

// asSumOfProducts restates the matrix product e, without the terms in which a constant factor is zero.
// It returns nil if there are too many terms.
func asSumOfProducts(e *graph.Expr, form fuse.Form) *graph.Expr {
	shape, a, b := e.Shape(), e.Args()[0], e.Args()[1]
	batch, rows, cols := shape[:len(shape)-2], shape[len(shape)-2], shape[len(shape)-1]
	left, right := newLines(a, batch, form.Transposed[0]), newLines(b, batch, !form.Transposed[1])
	if e.Size()*left.length > maxViews {
		return nil
	}
	leftMask, rightMask := valuesWithZeros(a), valuesWithZeros(b)
	var ofLeft, ofRight, into []int
	for k := range e.Size() {
		row, column := left.line(k/(rows*cols), k/cols%rows), right.line(k/(rows*cols), k%cols)
		for term := range left.length {
			if i, j := row.at(term), column.at(term); (leftMask == nil || leftMask[i] != 0) && (rightMask == nil || rightMask[j] != 0) {
				ofLeft, ofRight, into = append(ofLeft, i), append(ofRight, j), append(into, k)
			}
		}
	}
	products := mul(gather(a, fuse.List(ofLeft)), gather(b, fuse.List(ofRight)))
	return reshape(scatter(products, fuse.List(into), e.Size()), shape)
}
