package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/special"
)

// Erf returns the error function of x.
func Erf(x *graph.Expr) *graph.Expr {
	return scalarFunction("Erf", math.Erf, x, func(g, _, x *graph.Expr) *graph.Expr {
		return times(g, Scale(Exp(Neg(Square(x))), 2/math.SqrtPi))
	})
}

// Ndtr returns Φ(x), the standard normal distribution function.
func Ndtr(x *graph.Expr) *graph.Expr {
	return scalarFunction("Ndtr", special.Ndtr, x, func(g, _, x *graph.Expr) *graph.Expr {
		return times(g, Scale(Exp(Scale(Square(x), -0.5)), 1/(math.Sqrt2*math.SqrtPi)))
	})
}

// LogNdtr returns log Φ(x). It and its derivatives stay accurate where Φ(x) underflows or rounds to 1.
func LogNdtr(x *graph.Expr) *graph.Expr {
	return scalarFunction("LogNdtr", special.LogNdtr, x, func(g, _, x *graph.Expr) *graph.Expr {
		return times(g, inverseMills(x))
	})
}

// inverseMills returns h = φ(x)/Φ(x). Its derivative is −h·(x + h), and that sum is the first moment ratio.
func inverseMills(x *graph.Expr) *graph.Expr {
	return scalarFunction("LogNdtr", special.InverseMills, x, func(g, h, x *graph.Expr) *graph.Expr {
		return Neg(times(times(g, h), momentRatio(1, x)))
	})
}

// momentRatio returns the rₖ of [special.MomentRatio]. Its derivative is rₖ·(rₖ₊₁ − rₖ).
func momentRatio(k int, x *graph.Expr) *graph.Expr {
	value := func(x float64) float64 { return special.MomentRatio(k, x) }
	return scalarFunction("LogNdtr", value, x, func(g, r, x *graph.Expr) *graph.Expr {
		return times(g, Mul(r, Sub(momentRatio(k+1, x), r)))
	})
}

// Gammaln returns log |Γ(x)|.
func Gammaln(x *graph.Expr) *graph.Expr {
	value := func(x float64) float64 {
		y, _ := math.Lgamma(x)
		return y
	}
	return scalarFunction("Gammaln", value, x, func(g, _, x *graph.Expr) *graph.Expr { return times(g, Digamma(x)) })
}

// Digamma returns the derivative of log |Γ(x)|.
func Digamma(x *graph.Expr) *graph.Expr { return polygamma(0, x) }

func polygamma(n int, x *graph.Expr) *graph.Expr {
	value := func(x float64) float64 { return special.Polygamma(n, x) }
	return scalarFunction("Digamma", value, x, func(g, _, x *graph.Expr) *graph.Expr { return times(g, polygamma(n+1, x)) })
}

// scalarFunction applies a function of Go to each element. Its vjp is as that of a composite.
func scalarFunction(name string, value func(float64) float64, x *graph.Expr, vjp func(g, y, x *graph.Expr) *graph.Expr) *graph.Expr {
	return graph.Apply(&scalarOp{name, value, vjp}, x)
}

type scalarOp struct {
	name  string
	value func(float64) float64
	vjp   func(g, y, x *graph.Expr) *graph.Expr
}

func (op *scalarOp) String() string                             { return op.name }
func (*scalarOp) TakesBatches()                                 {}
func (*scalarOp) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (op *scalarOp) Kernel([]graph.Shape) graph.Kernel {
	return inBlocks(1, func(dst []float64, args [][]float64, from, to int) {
		for i := from; i < to; i++ {
			dst[i] = op.value(args[0][i])
		}
	})
}

func (op *scalarOp) VJP(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{op.vjp(g, y, args[0])}
}

// inBlocks returns a kernel that has fill write dst[from:to], for blocks of whole rows, in parallel.
func inBlocks(row int, fill func(dst []float64, args [][]float64, from, to int)) graph.Kernel {
	const elements = 2048 // tens of microseconds of work, which repays handing it to another thread
	row = max(row, 1)
	block := row * max(1, elements/row)
	var dst []float64
	var args [][]float64
	task := func(_, k int) { fill(dst, args, k*block, min((k+1)*block, len(dst))) }
	return func(result []float64, given [][]float64) error {
		dst, args = result, given
		kernel.Parallel((len(dst)+block-1)/block, task)
		dst, args = nil, nil
		return nil
	}
}
