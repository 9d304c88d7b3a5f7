// Package graph builds, differentiates and runs float64 computation graphs on gorgonia.
//
// An [Expr] is an immutable expression with a shape. Start from [Var] and [Const], and combine them
// with the functions of package ops:
//
//	x := graph.Var("x", 3)
//	loss := ops.LogSumExp(x)
//	f, err := graph.Objective(loss, x)
//
// Building never fails on the spot. A mistake makes an expression that carries its error, with the
// op, the shapes and the caller's line, and the first such error surfaces when the graph is compiled.
//
// [Grad] and [VJP] return expressions, so derivatives can be differentiated again. [Compile] turns
// expressions into a [Program] that is run many times over the same buffers. To add an operation of
// your own, implement [Op] and pass it to [Apply].
//
// Gorgonia supplies the reverse-mode traversal, and does none of the arithmetic. It sees flat vectors
// and ops of this package's making, in a fresh graph for each differentiation, because several of its
// built-in ops and caches give wrong gradients without an error.
package graph
