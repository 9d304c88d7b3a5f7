// Package slope estimates the derivative of a function of one variable by finite differences, and
// bounds the error of the estimate.
//
// The method is Richardson extrapolation over a geometric sequence of step sizes, as in Ridders,
// "Accurate computation of F′(x) and F′(x)F″(x)", Advances in Engineering Software 4 (1982).
// The function's noise is estimated from its high-order differences, as in Moré and Wild,
// "Estimating computational noise", SIAM Journal on Scientific Computing 33 (2011).
// A long step suffers from truncation error and a short one from noise, so the step is searched for:
//
//  1. Sample f(x ± h) at h = h₀·exp(−k) for k = 0, 1, 2, …, where h₀ = 0.1·max(|x|, 1). The ratio
//     of the steps is irrational, so that no periodic function can look smooth at all of them.
//  2. Interpolate each run of consecutive steps by a polynomial through (x, f(x)). Its derivative
//     at x estimates the slope, and its highest divided differences estimate the noise and the
//     truncation error together (stencil.go).
//  3. Assume that noise seen at a short step is present at every longer one, which gives each
//     polynomial an error bound. Choose the least bound among the slopes that no shorter step
//     contradicts (estimator.go).
//  4. Shrink the step until the bound meets the goal or stops improving. Then grow it beyond h₀
//     if noise is what limits the estimate (search.go).
//
// Three kinds of function need more. At a kink the one-sided slopes differ, and the estimate spans
// both (estimate.go). A function that is rounded, or computed to a tolerance, has small jumps that
// must be counted as noise (quantisation.go). At the edge of its domain a function may behave as a
// fractional power, which no polynomial fits (edge.go).
//
// # Terms
//
//   - The origin is the point x at which the slope is wanted.
//   - The level of a step is its index k. A higher level has a shorter step, and a negative level
//     has a step longer than h₀.
//   - A stencil is the set of samples behind one polynomial: central, left or right of the origin.
//   - A secant is the slope (f(x+t) − f(x))/t of a chord. The steepest secant of a stencil is the
//     scale for its errors, since it stays positive where the derivative itself is zero.
//   - Roundoff is the error that float64 must cause in a value of f. Noise is all the error that
//     is seen in the values, and is never less than roundoff.
//   - The quantum is the height of the jumps of a quantised function.
//
// The bounds are estimates from a few samples, not proofs. Where a threshold does not follow from a
// formula it is a margin, whose comment says what it separates. The corpus tests of package
// gradcheck show the effect of changing one.
package slope
