package structure

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// A View is one element of an expression as it would be if one player alone deviated.
type View struct{ Player, Element int }

// maxViews bounds the views of all the ops of one deviation, each of which takes about a hundred bytes.
const maxViews = 10_000_000

var errTooManyViews = errors.New("too many values depend on too many players")

// Deviate returns a vector with an entry for each view: that element of e when the player's variables take
// their values from y, and all others from x. Variable k belongs to owners[k], and the owners ascend from 0.
//
// A pass from e back to x finds the views that are needed of each op, and a pass forwards builds them.
// A sum is its value at x plus the change in the terms that the player moves, so the graph of an aggregative
// or a network game grows in step with its players. It fails for an op that has no such rule.
func Deviate(e, x, y *graph.Expr, owners []int, views []View) (*graph.Expr, error) {
	d := &deviation{players: playerDependence(x, owners), needed: map[*graph.Expr]*viewSet{}}
	d.sort(e)
	result := d.request(e, views)
	builders := make([]func() *graph.Expr, len(d.order))
	for k, node := range slices.Backward(d.order) {
		var err error
		switch views := d.needed[node].views; {
		case len(views) == 0:
		case node == x:
			builders[k] = func() *graph.Expr { return elementsOf(y, views) }
		default:
			builders[k], err = d.rule(node, views)
		}
		if err != nil {
			return nil, err
		}
		if d.count > maxViews {
			return nil, errTooManyViews
		}
	}
	for k, node := range d.order {
		if builders[k] != nil {
			d.needed[node].value = graph.InPlaceOf(node, func() []*graph.Expr { return []*graph.Expr{builders[k]()} })[0]
		}
	}
	deviated := result()
	return deviated, deviated.Err()
}

// Influences returns the views of e that may differ from e itself: each element with each player that it involves.
func Influences(e, x *graph.Expr, owners []int) (views []View, err error) {
	for element, players := range playerDependence(x, owners).rows(e) {
		if len(views)+len(players) > maxViews {
			return nil, errTooManyViews
		}
		for _, p := range players {
			views = append(views, View{int(p), element})
		}
	}
	return views, nil
}

// playerDependence returns an analysis whose sets hold players in place of variables.
func playerDependence(x *graph.Expr, owners []int) *dependence {
	players := graph.Var("players", owners[len(owners)-1]+1)
	d, each := newDependence(players), make([]setID, len(owners))
	for k, p := range owners {
		each[k] = d.known[players].each[p]
	}
	d.known[x], d.ofValues = elementSets{each: each}, true
	return d
}

// A viewSet holds the distinct views that are needed of one expression, and then the vector of their values.
type viewSet struct {
	views    []View
	position map[View]int
	value    *graph.Expr
	product  *graph.Expr // of a matrix product: the same value as a sum of elementwise products
}

type deviation struct {
	players *dependence
	order   []*graph.Expr // each after its arguments
	needed  map[*graph.Expr]*viewSet
	count   int
}

func formOf(e *graph.Expr) fuse.Form {
	if former, ok := e.Op().(fuse.Former); ok {
		return former.Form()
	}
	return fuse.Form{}
}

func (d *deviation) sort(e *graph.Expr) {
	if e.IsConst() || d.needed[e] != nil {
		return
	}
	set := &viewSet{position: map[View]int{}}
	d.needed[e] = set
	for _, arg := range e.Args() {
		d.sort(arg)
	}
	if form := formOf(e); form.Kind == fuse.MatMul {
		if set.product = asSumOfProducts(e, form); set.product != nil {
			d.sort(set.product)
		}
	}
	d.order = append(d.order, e)
}

// request notes that some views of e are needed, and returns the function that later builds their vector.
func (d *deviation) request(e *graph.Expr, views []View) func() *graph.Expr {
	sets, set := d.players.of(e), d.needed[e]
	positions, moved := make([]int, len(views)), 0 // in the elements of e, followed by its needed views
	d.count += len(views)
	for k, v := range views {
		if _, moves := slices.BinarySearch(d.players.sets[sets.at(v.Element)], int32(v.Player)); !moves {
			positions[k] = v.Element
			continue
		}
		at, known := set.position[v]
		if !known {
			at, set.position[v], set.views = len(set.views), len(set.views), append(set.views, v)
		}
		positions[k], moved = e.Size()+at, moved+1
	}
	return func() *graph.Expr {
		switch moved {
		case 0:
			return elementsOf(e, views)
		case len(views):
			for k := range positions {
				positions[k] -= e.Size()
			}
			return gather(set.value, fuse.List(positions))
		}
		return gather(flatten(e, set.value), fuse.List(positions))
	}
}

// elementsOf returns the elements that the views name, whoever deviates.
func elementsOf(e *graph.Expr, views []View) *graph.Expr {
	elements := make([]int, len(views))
	for k, v := range views {
		elements[k] = v.Element
	}
	return gather(e, fuse.List(elements))
}

// moveViews returns the views with each element k replaced by source[k].
func moveViews(views []View, source []int) []View {
	moved := make([]View, len(views))
	for k, v := range views {
		moved[k] = View{v.Player, source[v.Element]}
	}
	return moved
}

// rule requests what some views of e need of its arguments, and returns the function that builds them.
func (d *deviation) rule(e *graph.Expr, views []View) (func() *graph.Expr, error) {
	form, args := formOf(e), e.Args()
	switch first := args[0]; {
	case e.Op().String() == "Mean": // Its first argument is its value, computed from the second.
		return d.sum(e, args[1], broadcastIndex(e.Shape(), args[1].Shape()), float64(args[1].Size()/e.Size()), views), nil
	case form.Kind == fuse.Reshape && len(args) == 1:
		return d.request(first, views), nil
	case form.Kind == fuse.Map && form.Code == kernel.Copy && first.Size() != e.Size():
		return d.request(first, moveViews(views, broadcastIndex(first.Shape(), e.Shape()))), nil
	case form.Kind == fuse.Map, statesItsDerivative(e) && isElementwise(first, args[1]):
		return d.elementwise(e, views), nil
	case form.Kind == fuse.Transpose:
		return d.request(first, moveViews(views, transposeIndex(first.Shape(), form.Perm))), nil
	case form.Kind == fuse.Take:
		return d.request(first, moveViews(views, takeIndex(first.Shape(), form))), nil
	case form.Kind == fuse.Scatter:
		return d.sum(e, first, takeIndex(e.Shape(), form), 1, views), nil
	case form.Kind == fuse.Reduce && form.Code == kernel.Add:
		return d.sum(e, first, broadcastIndex(e.Shape(), first.Shape()), 1, views), nil
	case form.Kind == fuse.Concat:
		return d.concatenation(e, form.Axis, views), nil
	case d.needed[e].product != nil:
		return d.request(d.needed[e].product, views), nil
	}
	return nil, fmt.Errorf("%v cannot be evaluated for all players' deviations at once", e)
}
