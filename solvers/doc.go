// Package solvers minimises functions and finds equilibria of games. It takes
// plain functions, so gradients may come from autodiff or from a derivation.
//
// [Minimize] descends an [Objective]. Simple constraints are a [Set], which is
// kept by projection, so the objective is never evaluated outside it. Any other
// smooth inequalities are [Constraints], which hold only at the solution.
//
//	best, err := solvers.Minimize(ctx, f, start, &solvers.Settings{Set: solvers.NonNegative})
//
// Given sparse [Derivatives], it runs an interior-point method, which takes far fewer steps under constraints.
//
// [Equilibrium] finds a variational equilibrium of a [Game], whether or not it
// has a potential, and [Gains] measures what each player would win by deviating.
//
// A nil error always means [Converged]. A solve that began and ended otherwise
// returns its best point together with an error that wraps [ErrNotConverged] or
// the context's error. Only bad input gives a nil [Result].
package solvers
