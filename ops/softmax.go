package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
)

// LogSumExp returns log Σeˣ along the axes, or along all, without overflow. Where every element is
// −∞, it is −∞ with gradient zero.
func LogSumExp(x *graph.Expr, axes ...int) *graph.Expr {
	return along("LogSumExp", x, axes, func(x *graph.Expr, kept graph.Shape) *graph.Expr {
		s := newShifted(x, kept)
		return composite{"LogSumExp", func(g, _, x *graph.Expr) *graph.Expr {
			return times(g, softmax(x, kept))
		}}.of(Add(s.max, s.logSum()), x)
	})
}

// Softmax returns eˣ/Σeˣ along an axis. Where every element is −∞, it is all zeros.
func Softmax(x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis("Softmax", x, axis)
	if bad != nil {
		return bad
	}
	return softmax(x, resized(x.Shape(), axis, 1))
}

// softmax normalises over the axes on which kept has length 1. Its VJP is p·(g − Σg·p).
func softmax(x *graph.Expr, kept graph.Shape) *graph.Expr {
	s := newShifted(x, kept)
	one := graph.Scalar(1)
	return composite{"Softmax", func(g, p, _ *graph.Expr) *graph.Expr {
		mean := sumTo(times(g, p), kept)
		return summingToZero(times(Sub(g, mean), p), p, kept)
	}}.of(Mul(s.exp, Div(one, Where(s.sum, s.sum, one))), x)
}

// LogSoftmax returns x − log Σeˣ along an axis.
func LogSoftmax(x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis("LogSoftmax", x, axis)
	if bad != nil {
		return bad
	}
	kept := resized(x.Shape(), axis, 1)
	s := newShifted(x, kept)
	return composite{"LogSoftmax", func(g, _, x *graph.Expr) *graph.Expr {
		// The VJP is g − p·Σg. The second pass removes the rounding error of the first.
		p := softmax(x, kept)
		return summingToZero(summingToZero(g, p, kept), p, kept)
	}}.of(Sub(s.x, s.logSum()), x)
}

// summingToZero returns h − p·Σh, for probabilities p.
//
// A function that ignores a common shift of x has a gradient that sums to zero. When one probability
// rounds to 1, its entry of that gradient is lost to cancellation, while the others stay accurate.
// Their sum is then the error, and this step gives it back to the entry that lost it.
func summingToZero(h, p *graph.Expr, kept graph.Shape) *graph.Expr {
	return Sub(h, times(sumTo(h, kept), p))
}

// shifted holds x less its maximum, the exponential of that, and the sum of the exponential. A
// maximum that is not finite is not subtracted.
type shifted struct{ max, x, exp, sum *graph.Expr }

func newShifted(x *graph.Expr, kept graph.Shape) (s shifted) {
	s.max = maxTo(x, kept)
	s.x = Sub(x, keepIf(isFinite(s.max), s.max))
	s.exp = Exp(s.x)
	s.sum = sumTo(s.exp, kept)
	return s
}

// logSum returns the logarithm of the sum, and 0 for a sum of zero.
//
// The maximum adds exactly 1 to the sum, which would absorb terms below 1e-16. So those below the
// maximum are summed apart, for log1p. A sum of 2 or more may hold ties, and has no such need.
func (s shifted) logSum() *graph.Expr {
	belowMax := sumTo(keepIf(s.x, s.exp), s.sum.Shape())
	return Log1p(Where(Less(s.sum, graph.Scalar(2)), belowMax, Sub(s.sum, graph.Scalar(1))))
}

func isFinite(x *graph.Expr) *graph.Expr { return Less(Abs(x), graph.Scalar(math.Inf(1))) }
