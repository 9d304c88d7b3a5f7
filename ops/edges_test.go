package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// Products are cut into blocks of 96, so these leave a last block of one row or one column.
func TestMatMulMatchesGonumAtTheEdgeOfABlock(t *testing.T) {
	rng := seeded(1)
	for _, d := range [][3]int{{64, 64, 97}, {97, 64, 64}, {64, 97, 64}, {1, 3000, 97}, {97, 3000, 1}, {3000, 97, 1}, {193, 40, 97}} {
		random := func(rows, cols int) *mat.Dense { return mat.NewDense(rows, cols, normals(rng, rows*cols)) }
		a, b, g := random(d[0], d[1]), random(d[1], d[2]), random(d[0], d[2])
		vars := []*graph.Expr{graph.Var("a", d[0], d[1]), graph.Var("b", d[1], d[2])}
		y := []*graph.Expr{ops.MatMul(vars[0], vars[1])}
		p, err := graph.Compile(vars, slices.Concat(y, graph.VJP(y, []*graph.Expr{graph.FromMatrix(g)}, vars)))
		if err != nil {
			t.Fatal(err)
		}
		got, err := p.Run(a.RawMatrix().Data, b.RawMatrix().Data)
		if err != nil {
			t.Fatal(err)
		}
		for i, factors := range [][2]mat.Matrix{{a, b}, {g, b.T()}, {a.T(), g}} {
			var want mat.Dense
			want.Mul(factors[0], factors[1])
			near(t, fmt.Sprint("product ", i, " of ", d), got[i], want.RawMatrix().Data, 1e-12)
		}
	}
}

func TestFixedPointConvergesBesideANaN(t *testing.T) {
	x := graph.Var("x", 2)
	z := ops.FixedPoint(func(z *graph.Expr) *graph.Expr { return ops.Add(x, ops.Scale(z, 0.5)) }, graph.Zeros(2), nil)
	near(t, "2x", run(t, x, []float64{math.NaN(), 1}, z)[0][1:], []float64{2}, 1e-12)
	near(t, "the slope of √(2x)", run(t, x, []float64{-1, 2}, graph.Grad(ops.Sum(ops.Sqrt(z)), x)...)[0][1:], []float64{0.5}, 1e-12)

	// This one makes its own NaN, at the second step.
	residualOf(t, ops.FixedPoint(ops.Log, scalar(0.5), nil))
}

func TestAnUnusedElementChangesNeitherGradientNorHessian(t *testing.T) {
	x := graph.Var("x", 2)
	pairs, cells := ops.Stack(1, x, ops.Square(x)), ops.Reshape(x, 2, 1, 1)
	scanned, _ := ops.Scan(func(c, r *graph.Expr) (_, _ *graph.Expr) { return ops.Mul(ops.Sqrt(c), r), nil }, x, ops.Transpose(pairs))
	for name, y := range map[string]*graph.Expr{
		"Expm1": ops.Expm1(x), "Mean": ops.Mean(pairs, 1),
		"Softmax": ops.Index(ops.Softmax(pairs, 1), 1, 0), "LogSoftmax": ops.Index(ops.LogSoftmax(pairs, 1), 1, 0),
		"Abs": ops.Abs(x), "Tanh": ops.Tanh(x), "Softplus": ops.Softplus(x), "Pow": ops.Pow(x, x), "XLogY": ops.XLogY(x, x),
		"Div": ops.Div(ops.Sin(x), x), "Maximum": ops.Maximum(ops.Square(x), x), "Scan": scanned,
		"Norm": ops.Norm(pairs, 1), "Prod": ops.Prod(pairs, 1), "Max": ops.Max(pairs, 1), "LogSumExp": ops.LogSumExp(pairs, 1),
		"MatMul": ops.Reshape(ops.MatMul(ops.Sin(cells), ops.MatMul(cells, ops.Sqrt(cells))), 2),
		"FixedPoint": ops.FixedPoint(func(z *graph.Expr) *graph.Expr {
			return ops.Add(ops.Log(x), ops.Scale(ops.Sin(z), 0.3))
		}, graph.Zeros(2), nil),
	} {
		loss := ops.Sum(ops.Square(ops.Where(graph.Const([]float64{0, 1}), y, scalar(0))))
		all := []*graph.Expr{loss, graph.Grad(loss, x)[0], ops.Hessian(loss, x)}
		want := slices.Concat(run(t, x, []float64{0.7, 1.3}, all...)...)
		for _, unused := range []float64{math.NaN(), inf, -inf, 0, -1} {
			near(t, fmt.Sprint(name, " beside ", unused), slices.Concat(run(t, x, []float64{unused, 1.3}, all...)...), want, 1e-9)
		}
	}
}

func TestLogSumExpOfNothing(t *testing.T) {
	x := graph.Var("x", 2, 0)
	y := ops.LogSumExp(x, 1)
	near(t, "the sums", slices.Concat(run(t, x, nil, y, ops.Softmax(x, 1), graph.Grad(ops.Sum(y), x)[0])...), []float64{-inf, -inf}, 0)
}

func TestScatterAddLeavesPositiveZeros(t *testing.T) {
	x := graph.Var("x", 2)
	y := ops.Div(scalar(1), ops.ScatterAdd(ops.Neg(x), 0, []int{2, 0}, 3))
	near(t, "the reciprocals", run(t, x, []float64{1, 2}, y)[0], []float64{-0.5, inf, -1}, 0)
}
