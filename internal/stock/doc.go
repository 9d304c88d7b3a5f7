// Package stock computes with stock gorgonia: its built-in ops, its Grad and its TapeMachine. It is
// the ground of the route "gorgonia", and holds no kernel and no derivative rule of its own.
//
// A [Function] is a small graph, written with the methods of [Node]. Calling it on [Value]s runs the
// graph and records the call. [Gradient] goes through the recorded calls in reverse, and for each
// runs the graph that gorgonia.Grad derives. Loops are therefore Go loops round one graph, and are
// never unrolled, which would take gorgonia quadratic time to compile.
//
// Several parts of gorgonia v0.9.18 give wrong results with no error. They are avoided as follows.
//
//   - Reshape, Transpose and Slice share memory with their operand, which a later op may overwrite in
//     place. LogSumExp, SoftMax, ByIndices, Norm, Sigmoid and Softplus are wrong for some inputs. So
//     only elementwise ops and the matrix product are used; sums, broadcasts and gathers are products
//     with constant matrices.
//   - An axis of length 1 makes gorgonia take a matrix for a vector or a scalar. Such an axis is
//     stored twice over. The machine then meets only proper matrices, whose shapes were checked
//     beforehand; that matters because a panic on its goroutine cannot be recovered.
//   - Constants that print alike are merged, so each is an input with a name of its own.
//   - Nodes whose 32-bit hashes collide are merged. Each graph is built twice, under different names,
//     and is used only if no node went missing.
//   - Nodes cache their derivative, so each graph is differentiated once.
//
// Functions and values serve one goroutine at a time.
package stock
