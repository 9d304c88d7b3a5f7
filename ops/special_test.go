package ops_test

import (
	"math"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func TestTailsOfSpecialFunctions(t *testing.T) {
	const euler, zeta3 = 0.5772156649015329, 1.2020569031595942
	for _, c := range []struct {
		f    func(*graph.Expr) *graph.Expr
		at   float64
		want [3]float64 // the value and two derivatives, from closed forms or series
	}{
		{ops.LogNdtr, -1e6, [3]float64{-5e11 - math.Log(1e6*math.Sqrt(2*math.Pi)), 1e6 + 1e-6, -1 + 1e-12}},
		{ops.Digamma, 1, [3]float64{-euler, math.Pi * math.Pi / 6, -2 * zeta3}},
		{ops.Gammaln, -0.5, [3]float64{math.Log(2 * math.SqrtPi), 2 - euler - 2*math.Ln2, math.Pi*math.Pi/2 + 4}},
		{ops.Sinh, 1e-20, [3]float64{1e-20, 1, 1e-20}},
		{ops.Arcsin, 1e-20, [3]float64{1e-20, 1, 1e-20}},
		{ops.Arctan, 1e30, [3]float64{math.Pi / 2, 1e-60, -2e-90}},
	} {
		x := graph.Var("x")
		y := c.f(x)
		first := graph.Grad(y, x)[0]
		for order, got := range run(t, x, []float64{c.at}, y, first, graph.Grad(first, x)[0]) {
			if !(math.Abs(got[0]/c.want[order]-1) <= 1e-12) {
				t.Errorf("%v at %v, derivative %d: got %v, want %v", y, c.at, order, got[0], c.want[order])
			}
		}
	}
}
