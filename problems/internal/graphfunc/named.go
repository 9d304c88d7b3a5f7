package graphfunc

import "github.com/gradus-go/gradus/graph"

// Named calls build, and has a diagnosis speak of what it makes by a name and an equation of the problem's paper.
func Named(equation, name string, build func() *graph.Expr) *graph.Expr {
	return graph.Within(&graph.Place{Equation: equation, Text: name}, func() []*graph.Expr { return []*graph.Expr{build()} })[0]
}
