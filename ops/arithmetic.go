package ops

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Add returns a + b.
func Add(a, b *graph.Expr) *graph.Expr { return each("Add", kernel.Add, passed, passed).of(a, b) }

// Sub returns a − b.
func Sub(a, b *graph.Expr) *graph.Expr { return each("Sub", kernel.Sub, passed, negated).of(a, b) }

// Neg returns −x.
func Neg(x *graph.Expr) *graph.Expr { return each("Neg", kernel.Neg, negated).of(x) }

func negated(p point) *graph.Expr { return Neg(p.g) }

// Scale returns c·x.
func Scale(x *graph.Expr, c float64) *graph.Expr { return Mul(x, graph.Scalar(c)) }

// Mul returns a·b, element by element.
func Mul(a, b *graph.Expr) *graph.Expr {
	if a == b {
		return Square(a)
	}
	return each("Mul", kernel.Mul,
		func(p point) *graph.Expr { return times(p.g, p.b) },
		func(p point) *graph.Expr { return times(p.g, p.a) },
	).of(a, b)
}

// Div returns a/b.
func Div(a, b *graph.Expr) *graph.Expr {
	return each("Div", kernel.Div,
		func(p point) *graph.Expr { return over(p.g, p.b) },
		func(p point) *graph.Expr { return Neg(times(over(p.g, p.b), p.y)) },
	).of(a, b)
}

// Square returns x². The square of a Norm is smooth at zero to all orders.
func Square(x *graph.Expr) *graph.Expr {
	if op, ok := x.Op().(norm); ok {
		return Reshape(sumTo(Square(x.Args()[1]), op.kept), x.Shape()...)
	}
	return each("Square", kernel.Square, func(p point) *graph.Expr { return times(Scale(p.g, 2), p.a) }).of(x)
}

// Pow returns aᵇ.
func Pow(a, b *graph.Expr) *graph.Expr {
	if b.IsConst() && len(b.Shape()) == 0 {
		if v, err := b.Value(); err == nil && v[0] == 2 {
			return Square(a)
		}
	}
	return each("Pow", kernel.Pow,
		func(p point) *graph.Expr { return times(p.g, times(p.b, Pow(p.a, Sub(p.b, graph.Scalar(1))))) },
		func(p point) *graph.Expr { return times(p.g, times(p.y, Log(p.a))) },
	).of(a, b)
}

// Abs returns |x|. Its slope at 0 is 0.
func Abs(x *graph.Expr) *graph.Expr {
	return each("Abs", kernel.Abs, func(p point) *graph.Expr {
		return vanishingWith(p.g, times(sign(p.a), p.g))
	}).of(x)
}

func sign(x *graph.Expr) *graph.Expr { return each("Sign", kernel.Sign).of(x) }

// Maximum returns the larger of a and b. A tie gives each half of the gradient.
func Maximum(a, b *graph.Expr) *graph.Expr {
	return each("Maximum", kernel.Max, ifFirstLarger, ifSecondLarger).of(a, b)
}

// Minimum returns the smaller of a and b. A tie gives each half of the gradient.
func Minimum(a, b *graph.Expr) *graph.Expr {
	return each("Minimum", kernel.Min, ifSecondLarger, ifFirstLarger).of(a, b)
}

func ifFirstLarger(p point) *graph.Expr  { return times(larger(p.a, p.b), p.g) }
func ifSecondLarger(p point) *graph.Expr { return times(larger(p.b, p.a), p.g) }

// larger is 1 where a > b, ½ where they tie, and 0 elsewhere.
func larger(a, b *graph.Expr) *graph.Expr {
	return Where(Equal(a, b), graph.Scalar(0.5), Greater(a, b))
}

// Greater is 1 where a > b and 0 elsewhere.
func Greater(a, b *graph.Expr) *graph.Expr { return each("Greater", kernel.Greater).of(a, b) }

// Less is 1 where a < b and 0 elsewhere.
func Less(a, b *graph.Expr) *graph.Expr { return each("Less", kernel.Greater).of(b, a) }

// Equal is 1 where a = b and 0 elsewhere.
func Equal(a, b *graph.Expr) *graph.Expr { return each("Equal", kernel.Equal).of(a, b) }

// Where returns a where condition is not zero, and b elsewhere. The branch that is not taken adds
// nothing to the gradient, even where it is NaN.
func Where(condition, a, b *graph.Expr) *graph.Expr {
	return each("Where", kernel.Where, nil,
		func(p point) *graph.Expr { return keepIf(p.a, p.g) },
		func(p point) *graph.Expr { return Where(p.a, graph.Scalar(0), p.g) },
	).of(condition, a, b)
}

// StopGradient returns x, which differentiation then treats as a constant.
func StopGradient(x *graph.Expr) *graph.Expr { return each("StopGradient", kernel.Copy).of(x) }
