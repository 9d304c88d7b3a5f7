// Package route names the ways in which Gradus computes a gradient.
//
// Every kind of problem takes its routes from this one list, and says which of them it has.
// Routes that share no code are witnesses for each other: that they agree is evidence that
// both are right.
package route

// A Route is a way to a gradient. The zero value means Autodiff.
type Route string

// The routes.
const (
	Autodiff  Route = "autodiff"  // reverse mode on the problem's graph, with the tuned ops
	Primitive Route = "primitive" // reverse mode through FixedPoint, Scan and primitives alone
	Analytic  Route = "analytic"  // formulas derived by hand: a paper's, or a script's own
	Adjoint   Route = "adjoint"   // a hand-written backward pass on the engines of the tuned ops
	Finite    Route = "finite"    // extrapolated finite differences
	Gorgonia  Route = "gorgonia"  // gorgonia's own ops and gorgonia.Grad; it refuses large problems
)
