// Package gradcheck tells whether a derivative is right and, if not, what is wrong with it.
// It works on plain Go functions.
//
//	report := gradcheck.Check(f, gradient, x, nil)
//	fmt.Println(report) // fail: the claim is ln 2 = 0.693147 times the right value: …
//
// A difference at one fixed step cannot tell a wrong gradient from its own error. Here the step is
// chosen for each entry, the differences are extrapolated, and the function's noise is measured,
// so each comes with an error bound. A claim fails only if it lies outside that bound, and passes
// only if the bound is tight. In between, the verdict is [Inconclusive], with a [Reason].
//
// Choose the check by what is claimed:
//
//   - a gradient: [Check], [Test] in a test, or [CheckVector] if it is already computed;
//   - a Jacobian, whole or as products: [CheckJacobian], [CheckVJP], [CheckJVP];
//   - Hessian-vector products: [CheckHessian];
//   - several routes to one vector: [Compare], or [CompareGradients] with differences as referee;
//   - a sampled estimator: [CheckBias].
//
// [Finite] returns the differences themselves. The more that [Settings] says about the problem
// (its layout, constants and terms), the more a [Diagnosis] can name.
//
// The check of a whole problem, such as a script or a game, takes a [Request] and returns a [Table]
// with a [Stage] for each comparison. It may revise a verdict only by the rules of this package:
// [Report.AllowRounding], [Report.AllowSaturation], [Report.AllowSmallGradient],
// [Report.Corroborate] and [CompareIndependent].
//
// A check calls its functions one at a time and never modifies x. On bad input it returns an
// inconclusive report whose Err says what to mend.
package gradcheck
