// Package ops provides the mathematics of graph expressions.
//
// Primitives have NumPy's meaning, broadcasting included, and an axis may be counted from the end
// with a negative number. Chains of them are fused and run on all cores. [FixedPoint] and [Scan] hold
// a body written with other ops, and get their derivatives by differentiating it. [SoftBellman] and
// [OperatorProduct] are tuned kernels for two common recursions.
//
// Derivatives follow these rules:
//   - A zero cotangent contributes zero, whatever the local derivative. So a branch that [Where] did
//     not take never turns a gradient into NaN.
//   - 0·log 0 is 0 in [XLogY]. [Norm] at zero, and [LogSumExp] of nothing but −∞, have gradient zero.
//   - Ties in a maximum or minimum share the gradient equally, and [Abs] has slope 0 at 0.
//   - Every op has derivatives of all orders, unless its comment says otherwise. A missing derivative
//     is an error, never a zero.
package ops
