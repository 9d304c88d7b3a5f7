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
		return Where(s.sum, Add(Log(s.sum), s.shift), graph.Scalar(math.Inf(-1)))
	})
}

// Softmax returns eˣ/Σeˣ along an axis. Where every element is −∞, it is all zeros.
func Softmax(x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis("Softmax", x, axis)
	if bad != nil {
		return bad
	}
	s := newShifted(x, resized(x.Shape(), axis, 1))
	return Div(s.exp, s.positiveSum())
}

// LogSoftmax returns x − log Σeˣ along an axis.
func LogSoftmax(x *graph.Expr, axis int) *graph.Expr {
	axis, bad := findAxis("LogSoftmax", x, axis)
	if bad != nil {
		return bad
	}
	s := newShifted(x, resized(x.Shape(), axis, 1))
	return Sub(s.x, Log(s.positiveSum()))
}

// shifted holds x − shift, its exponential and the sum of that. The shift is the maximum where that
// is finite. It cancels in every result, so it needs no derivative.
type shifted struct{ shift, x, exp, sum *graph.Expr }

func newShifted(x *graph.Expr, kept graph.Shape) (s shifted) {
	most := maxTo(x, kept)
	s.shift = StopGradient(keepIf(Less(Abs(most), graph.Scalar(math.Inf(1))), most))
	s.x = Sub(x, s.shift)
	s.exp = Exp(s.x)
	s.sum = sumTo(s.exp, kept)
	return s
}

func (s shifted) positiveSum() *graph.Expr { return Where(s.sum, s.sum, graph.Scalar(1)) }
