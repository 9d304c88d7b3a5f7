package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Sqrt returns √x.
func Sqrt(x *graph.Expr) *graph.Expr {
	return each("Sqrt", kernel.Sqrt, func(p point) *graph.Expr { return over(Scale(p.g, 0.5), p.y) }).of(x)
}

// Exp returns eˣ.
func Exp(x *graph.Expr) *graph.Expr {
	return each("Exp", kernel.Exp, func(p point) *graph.Expr { return times(p.g, p.y) }).of(x)
}

// Expm1 returns eˣ − 1, accurately for small x.
func Expm1(x *graph.Expr) *graph.Expr {
	// tanh(x/2) = (eˣ − 1)/(eˣ + 1), and neither factor cancels.
	value := Mul(Tanh(Scale(x, 0.5)), Add(Exp(x), graph.Scalar(1)))
	return composite{"Expm1", func(g, _, x *graph.Expr) *graph.Expr { return times(g, Exp(x)) }}.of(value, x)
}

// Log returns the natural logarithm of x.
func Log(x *graph.Expr) *graph.Expr {
	return each("Log", kernel.Log, func(p point) *graph.Expr { return over(p.g, p.a) }).of(x)
}

// Log2 returns the binary logarithm of x.
func Log2(x *graph.Expr) *graph.Expr { return Div(Log(x), graph.Scalar(math.Ln2)) }

// Log1p returns log(1 + x), accurately for small x.
func Log1p(x *graph.Expr) *graph.Expr {
	return each("Log1p", kernel.Log1p, func(p point) *graph.Expr { return over(p.g, Add(p.a, graph.Scalar(1))) }).of(x)
}

// XLogY returns x·log y, which is 0 where x is 0.
//
// Where both are 0 the slope in x is −∞, and is given as −708, the logarithm of the smallest normal
// number. An outcome that cannot happen then adds nothing to a gradient, and a variable that can leave
// zero is still pushed off it.
func XLogY(x, y *graph.Expr) *graph.Expr {
	zero := graph.Scalar(0)
	standIn := Where(Equal(y, zero), graph.Scalar(0x1p-1022), graph.Scalar(1))
	return times(x, Log(Where(x, y, Where(Greater(y, zero), y, standIn))))
}

// Sin returns sin x.
func Sin(x *graph.Expr) *graph.Expr {
	return each("Sin", kernel.Sin, func(p point) *graph.Expr { return times(p.g, Cos(p.a)) }).of(x)
}

// Cos returns cos x.
func Cos(x *graph.Expr) *graph.Expr {
	return each("Cos", kernel.Cos, func(p point) *graph.Expr { return Neg(times(p.g, Sin(p.a))) }).of(x)
}

// Tanh returns tanh x.
func Tanh(x *graph.Expr) *graph.Expr {
	return each("Tanh", kernel.Tanh, func(p point) *graph.Expr {
		// 1 − y² would cancel to 0 for large x.
		return times(p.g, Scale(Mul(Sigmoid(Scale(p.a, 2)), Sigmoid(Scale(p.a, -2))), 4))
	}).of(x)
}

// Sigmoid returns 1/(1 + e⁻ˣ).
func Sigmoid(x *graph.Expr) *graph.Expr {
	return each("Sigmoid", kernel.Sigmoid, func(p point) *graph.Expr {
		// y·(1 − y) would cancel to 0 for large x.
		return times(p.g, Mul(p.y, Sigmoid(Neg(p.a))))
	}).of(x)
}

// Softplus returns log(1 + eˣ).
func Softplus(x *graph.Expr) *graph.Expr {
	return each("Softplus", kernel.Softplus, func(p point) *graph.Expr { return times(p.g, Sigmoid(p.a)) }).of(x)
}
