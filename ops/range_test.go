package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// nearRelative holds every entry to a tolerance relative to its own size, however small it is.
func nearRelative(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(g, w float64) bool { return g == w || math.Abs(g/w-1) <= tolerance }) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func valueAndGradient(t *testing.T, f func(x *graph.Expr) *graph.Expr, at ...float64) []float64 {
	t.Helper()
	x := graph.Var("x", len(at))
	y := f(x)
	return slices.Concat(run(t, x, at, y, graph.Grad(y, x)[0])...)
}

func TestReductionsAcrossTheRange(t *testing.T) {
	norm := func(x *graph.Expr) *graph.Expr { return ops.Norm(x) }
	for exponent := -305; exponent <= 305; exponent += 5 {
		s := math.Pow10(exponent)
		nearRelative(t, "Norm", valueAndGradient(t, norm, 3*s, 0, -4*s), []float64{5 * s, 0.6, 0, -0.8}, 1e-15)
	}
	nearRelative(t, "Norm of mixed sizes", valueAndGradient(t, norm, 1e200, 1), []float64{1e200, 1, 1e-200}, 1e-15)
	nearRelative(t, "Norm of whole numbers", valueAndGradient(t, norm, 5, 12)[:1], []float64{13}, 0)
	x := graph.Var("x", 2, 2)
	nearRelative(t, "Norm by rows", run(t, x, []float64{3e200, 4e200, 3e-200, 4e-200}, ops.Norm(x, 1))[0], []float64{5e200, 5e-200}, 1e-15)

	mean := func(x *graph.Expr) *graph.Expr { return ops.Mean(x) }
	nearRelative(t, "Mean", valueAndGradient(t, mean, 1e308, 1.5e308), []float64{1.25e308, 0.5, 0.5}, 1e-15)

	prod := func(x *graph.Expr) *graph.Expr { return ops.Prod(x) }
	nearRelative(t, "Prod past both ends", valueAndGradient(t, prod, 1e200, 1e-200, -2e200, 1e-200),
		[]float64{-2, -2e-200, -2e200, 1e-200, -2e200}, 1e-12)
	nearRelative(t, "Prod through a subnormal", valueAndGradient(t, prod, 1e-160, 1e150, 1e-160, 1e150),
		[]float64{1e-20, 1e140, 1e-170, 1e140, 1e-170}, 1e-12)
	nearRelative(t, "Prod that underflows", valueAndGradient(t, prod, 1e-200, 2e-200), []float64{0, 2e-200, 1e-200}, 0)
}

// At x = (gap, 0, 1) the probabilities are (1, a, b)/(1 + a + b), and no reference below subtracts.
func TestSoftmaxFamilyInTheTail(t *testing.T) {
	for _, gap := range []float64{1, 2, 10, 20, 30, 36, 37, 38, 45, 100, 700} {
		a, b := math.Exp(-gap), math.Exp(1-gap)
		p, q, r := 1/(1+a+b), a/(1+a+b), b/(1+a+b)
		logSum := math.Log1p(a + b)
		const weight = 0.3 // a cotangent that rounds
		check := func(name string, f func(x *graph.Expr) *graph.Expr, top float64, want ...float64) {
			for i := range want {
				want[i] *= weight
			}
			got := valueAndGradient(t, func(x *graph.Expr) *graph.Expr { return ops.Scale(f(x), weight) }, top, top-gap, top-gap+1)
			nearRelative(t, fmt.Sprint(name, " at a gap of ", gap), got, want, 1e-14)
		}
		check("LogSumExp", func(x *graph.Expr) *graph.Expr { return ops.LogSumExp(x) }, 0, logSum, p, q, r)
		check("LogSoftmax", func(x *graph.Expr) *graph.Expr { return ops.Index(ops.LogSoftmax(x, 0), 0, 0) }, gap, -logSum, q+r, -q, -r)
		check("Softmax", func(x *graph.Expr) *graph.Expr { return ops.Index(ops.Softmax(x, 0), 0, 0) }, gap, p, p*(q+r), -p*q, -p*r)
		check("the slope of LogSumExp", func(x *graph.Expr) *graph.Expr {
			return ops.Index(graph.Grad(ops.LogSumExp(x), x)[0], 0, 0)
		}, gap, p, p*(q+r), -p*q, -p*r)
		check("the slope of LogSoftmax", func(x *graph.Expr) *graph.Expr {
			return ops.Index(graph.Grad(ops.Index(ops.LogSoftmax(x, 0), 0, 0), x)[0], 0, 0)
		}, gap, q+r, -p*(q+r), p*q, p*r)
	}
}

func TestExpm1(t *testing.T) {
	f := func(x *graph.Expr) *graph.Expr { return ops.Sum(ops.Expm1(x)) }
	for _, size := range []float64{0, 1e-300, 1e-20, 1e-9, 0.01, 0.7, 3, 38, 45, 700} {
		for _, v := range []float64{size, -size} {
			nearRelative(t, fmt.Sprint("at ", v), valueAndGradient(t, f, v), []float64{math.Expm1(v), math.Exp(v)}, 1e-15)
		}
	}
	nearRelative(t, "at −∞", valueAndGradient(t, f, -inf), []float64{-1, 0}, 0)
}

func TestLogisticFunctionsInTheTail(t *testing.T) {
	e := math.Exp(-100)
	for name, c := range map[string]struct {
		f    func(x *graph.Expr) *graph.Expr
		at   float64
		want []float64
	}{
		"Sigmoid above": {ops.Sigmoid, 100, []float64{1, e}}, "Sigmoid below": {ops.Sigmoid, -100, []float64{e, e}},
		"Softplus above": {ops.Softplus, 1e300, []float64{1e300, 1}}, "Softplus below": {ops.Softplus, -100, []float64{e, e}},
		"Tanh": {ops.Tanh, 50, []float64{1, 4 * e}},
	} {
		nearRelative(t, name, valueAndGradient(t, func(x *graph.Expr) *graph.Expr { return ops.Sum(c.f(x)) }, c.at), c.want, 1e-15)
	}
}
