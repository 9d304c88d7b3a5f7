// Package structure analyses graphs for the solvers. It finds which elements depend on which, evaluates
// sparse Jacobians in few passes, gives variables to the sums that would make those dense, and restates
// a game's costs as they are when each player alone deviates.
//
// It serves package ops and the problems of Gradus. It is public because it
// imports package graph, which nothing in the top-level internal folder may do.
// Each function that it compiles serves one goroutine at a time.
package structure
