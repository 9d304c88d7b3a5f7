package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
)

// Sinh returns sinh x.
func Sinh(x *graph.Expr) *graph.Expr {
	value := Mul(Tanh(x), Cosh(x)) // eˣ − e⁻ˣ would cancel for small x
	return composite{"Sinh", func(g, _, x *graph.Expr) *graph.Expr { return times(g, Cosh(x)) }}.of(value, x)
}

// Cosh returns cosh x.
func Cosh(x *graph.Expr) *graph.Expr {
	// eˣ overflows a little before cosh x does, so it is halved as the square of its root.
	root := Exp(Scale(Abs(x), 0.5))
	half := Mul(Scale(root, 0.5), root)
	value := Add(half, Div(graph.Scalar(0.25), half))
	return composite{"Cosh", func(g, _, x *graph.Expr) *graph.Expr { return times(g, Sinh(x)) }}.of(value, x)
}

// Arcsin returns the angle in [−π/2, π/2] whose sine is x.
func Arcsin(x *graph.Expr) *graph.Expr {
	vjp := func(g, _, x *graph.Expr) *graph.Expr { return over(g, otherLeg(x)) }
	return composite{"Arcsin", vjp}.of(Arctan2(x, otherLeg(x)), x)
}

// Arccos returns the angle in [0, π] whose cosine is x.
func Arccos(x *graph.Expr) *graph.Expr {
	vjp := func(g, _, x *graph.Expr) *graph.Expr { return Neg(over(g, otherLeg(x))) }
	return composite{"Arccos", vjp}.of(Arctan2(otherLeg(x), x), x)
}

// otherLeg returns √(1 − x²). Near ±1 the difference would cancel, and near 0 the derivative of
// (1 − x)(1 + x) would, so each form serves where the other fails.
func otherLeg(x *graph.Expr) *graph.Expr {
	one := graph.Scalar(1)
	return Sqrt(Where(Less(Abs(x), graph.Scalar(0.5)), Sub(one, Square(x)), Mul(Sub(one, x), Add(one, x))))
}

// Arctan returns the angle in [−π/2, π/2] whose tangent is x.
func Arctan(x *graph.Expr) *graph.Expr {
	return scalarFunction("Arctan", math.Atan, x, func(g, _, x *graph.Expr) *graph.Expr {
		return over(g, Add(Square(x), graph.Scalar(1)))
	})
}

// Arctan2 returns the angle of the point (x, y), in [−π, π]. It has no derivative at the origin.
func Arctan2(y, x *graph.Expr) *graph.Expr {
	both := each("Arctan2", 0).of(y, x) // for its shape alone
	if both.Err() != nil {
		return both
	}
	return graph.Apply(arctan2{}, Broadcast(y, both.Shape()...), Broadcast(x, both.Shape()...))
}

// arctan2 takes y and x, of one shape.
type arctan2 struct{}

func (arctan2) String() string                                { return "Arctan2" }
func (arctan2) TakesBatches()                                 {}
func (arctan2) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (arctan2) Kernel([]graph.Shape) graph.Kernel {
	return inBlocks(1, func(dst []float64, args [][]float64, from, to int) {
		for i := from; i < to; i++ {
			// math.Atan2 loses the sign of y where y/x underflows.
			dst[i] = math.Copysign(math.Atan2(args[0][i], args[1][i]), args[0][i])
		}
	})
}

// VJP gives (x, −y)/(x² + y²), from the point scaled so that the squares stay in range. The result
// does not depend on the scale, which therefore needs no derivative.
func (arctan2) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	scale := StopGradient(Maximum(Abs(args[0]), Abs(args[1])))
	y, x := Div(args[0], scale), Div(args[1], scale)
	divisor := Mul(Add(Square(x), Square(y)), scale)
	return []*graph.Expr{times(g, Div(x, divisor)), Neg(times(g, Div(y, divisor)))}
}
