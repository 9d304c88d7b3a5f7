package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
)

// A body is the step of a loop, as a closed function of its inputs.
type body struct{ inputs, outputs []*graph.Expr }

// closeOver makes a body from outputs that were built on vars. Whatever they use that varies but does
// not depend on vars is computed once outside the loop: it becomes a further input, and is returned.
func closeOver(vars, outputs []*graph.Expr) (b body, captured []*graph.Expr) {
	inside, met := map[*graph.Expr]bool{}, map[*graph.Expr]bool{}
	for _, v := range vars {
		inside[v] = true
	}
	b.inputs = slices.Clone(vars)
	capture := func(exprs []*graph.Expr) {
		for _, e := range exprs {
			if !inside[e] && !e.IsConst() && !met[e] {
				met[e] = true
				captured, b.inputs = append(captured, e), append(b.inputs, graph.Var("parameter", e.Shape()...))
			}
		}
	}
	var visit func(e *graph.Expr) bool
	visit = func(e *graph.Expr) bool {
		if is, seen := inside[e]; seen || e.IsConst() {
			return is
		}
		is := false
		inside[e] = false
		for _, a := range e.Args() {
			is = visit(a) || is
		}
		if inside[e] = is; is {
			capture(e.Args())
		}
		return is
	}
	for _, e := range outputs {
		visit(e)
	}
	capture(outputs)
	b.outputs = graph.Substitute(outputs, captured, b.inputs[len(vars):])
	return b, captured
}

// pullBack returns the VJP of the body at the inputs at, for those that are wanted. A nil cotangent
// is zero.
func (b body) pullBack(at, cotangents []*graph.Expr, wanted []bool) []*graph.Expr {
	var ys, gs, wrt []*graph.Expr
	for k, g := range cotangents {
		if g != nil {
			ys, gs = append(ys, b.outputs[k]), append(gs, markOuterCotangent(g, b.outputs[k]))
		}
	}
	for i, x := range b.inputs {
		if wanted[i] {
			wrt = append(wrt, x)
		}
	}
	pulled := withOuterVariables(graph.Substitute(graph.VJP(ys, gs, wrt), b.inputs, at), at)
	out := make([]*graph.Expr, len(wanted))
	for i := range out {
		if wanted[i] {
			out[i], pulled = pulled[0], pulled[1:]
		}
	}
	return out
}
