package graphfunc

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// An epigraph removes convex kinks from expressions that a program wants to be small. It gives
// each kink a variable t, which the minimisation then presses down onto the kink's value:
//
//	|u|        becomes  t,             with u − t ≤ 0 and −u − t ≤ 0;
//	max(u, v)  becomes  t,             with u − t ≤ 0 and v − t ≤ 0, and likewise along axes;
//	‖u‖        becomes  (‖u‖²/t + t)/2, with t ≥ 0.
//
// That is exact only where the whole rises with the kink, so it follows only linear ops whose
// coefficients have one sign. Any other kink stays as it is.
type epigraph struct {
	auxiliaries []auxiliary
	constraints []*graph.Expr // whose elements must be at most zero
	done        map[pressed]*graph.Expr
}

// An auxiliary is a variable that stands for a part of the original program.
type auxiliary struct {
	variable *graph.Expr
	value    *graph.Expr // that part, in the original variables
	lower    float64
}

// A pressure is the way in which a program wants an expression to move.
type pressure int

const down, up, neither pressure = 1, -1, 0

type pressed struct {
	e *graph.Expr
	p pressure
}

// smooth returns e without the kinks that the pressure can rest on.
func (g *epigraph) smooth(e *graph.Expr, p pressure) *graph.Expr {
	if p == neither || e.IsConst() || e.Op() == nil {
		return e
	}
	key := pressed{e, p}
	if g.done[key] == nil {
		g.done[key] = g.rewrite(e, p)
	}
	return g.done[key]
}

func (g *epigraph) rewrite(e *graph.Expr, p pressure) *graph.Expr {
	args := e.Args()
	switch name := e.Op().String(); {
	case name == "Abs" && p == down:
		return g.bound(e, p, args[0], ops.Neg(args[0]))
	case (name == "Maximum" || name == "Max") && p == down, name == "Minimum" && p == up:
		return g.bound(e, p, args...)
	case name == "Norm" && p == down:
		t := g.add(e, 0)
		return ops.Scale(ops.Add(ops.Div(ops.Square(e), t), t), 0.5)
	case name == "Mean": // Its first argument is its value, computed from the second.
		return graph.Substitute([]*graph.Expr{e}, args[1:], []*graph.Expr{g.smooth(args[1], p)})[0]
	}
	smoothed := slices.Clone(args)
	for i, arg := range args {
		if !arg.IsConst() {
			smoothed[i] = g.smooth(arg, p*passedOn(e, i))
		}
	}
	if slices.Equal(smoothed, args) {
		return e
	}
	return graph.Apply(e.Op(), smoothed...)
}

// addingOps only move and add the elements of their arguments.
var addingOps = []string{"Add", "Sum", "Reshape", "Broadcast", "Transpose", "Concat", "Gather", "ScatterAdd"}

// passedOn returns down if e is linear in argument i and rises with it, up if it falls, and otherwise neither.
func passedOn(e *graph.Expr, i int) pressure {
	switch name := e.Op().String(); {
	case slices.Contains(addingOps, name):
		return down
	case name == "Neg", name == "Sub" && i == 1:
		return up
	case name == "Sub":
		return down
	case name == "Mul", name == "MatMul", name == "Div" && i == 0:
		return signOf(e.Args()[1-i])
	}
	return neither
}

// signOf returns down for a constant with no negative element, up for one with no positive element, and otherwise neither.
func signOf(coefficient *graph.Expr) pressure {
	if !coefficient.IsConst() {
		return neither
	}
	values, err := coefficient.Value()
	switch {
	case err != nil || len(values) == 0:
		return neither
	case slices.Min(values) >= 0:
		return down
	case slices.Max(values) <= 0:
		return up
	}
	return neither
}

// bound returns a variable for the kink e, which the pieces keep from moving further with the pressure.
func (g *epigraph) bound(e *graph.Expr, p pressure, pieces ...*graph.Expr) *graph.Expr {
	t := g.add(e, math.Inf(-1))
	for _, piece := range pieces {
		g.constraints = append(g.constraints, ops.Scale(ops.Sub(g.smooth(piece, p), t), float64(p)))
	}
	return t
}

func (g *epigraph) add(value *graph.Expr, lower float64) *graph.Expr {
	t := graph.Var("epigraph", value.Shape()...)
	g.auxiliaries = append(g.auxiliaries, auxiliary{t, value, lower})
	return t
}
