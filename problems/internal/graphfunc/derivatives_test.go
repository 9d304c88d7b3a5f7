package graphfunc

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/solvers"
)

func randomVector(rng *rand.Rand, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = rng.NormFloat64()
	}
	return v
}

// randomExpr applies a few random ops to x, which has shape (4, 6), as has the result.
func randomExpr(rng *rand.Rand, x *graph.Expr, depth int) *graph.Expr {
	if depth == 0 {
		return x
	}
	a, axis := randomExpr(rng, x, depth-1), rng.IntN(2)
	other := func() *graph.Expr { return randomExpr(rng, x, rng.IntN(depth)) }
	withZeros := func(shape ...int) *graph.Expr {
		values := randomVector(rng, graph.Shape(shape).Size())
		for i := range values {
			values[i] *= float64(rng.IntN(3) / 2)
		}
		return graph.Const(values, shape...)
	}
	choices := []func() *graph.Expr{
		func() *graph.Expr { return ops.Mul(ops.Sin(a), other()) },
		func() *graph.Expr { return ops.Add(ops.Mul(withZeros(6), a), ops.Mul(other(), withZeros(4, 6))) },
		func() *graph.Expr { return ops.Gather(a, 1, []int{5, 0, 0, 3, 1, 2}) },
		func() *graph.Expr { return ops.ScatterAdd(a, 0, []int{2, 0, 2, 1}, 4) },
		func() *graph.Expr {
			return ops.Concat(axis, ops.Slice(a, axis, 1, 4+2*axis), ops.Slice(other(), axis, 0, 1))
		},
		func() *graph.Expr { return ops.Reshape(ops.Transpose(ops.Reshape(a, 2, 3, 4), 2, 0, 1), 4, 6) },
		func() *graph.Expr { return ops.Mul(ops.Mean(a, 0), other()) },
		func() *graph.Expr { return ops.Mul(ops.Index(ops.Index(a, 0, 1), 0, 2), other()) },
		func() *graph.Expr { return ops.Softmax(a, axis) },
		func() *graph.Expr { return ops.MatMul(withZeros(4, 4), a) },
		func() *graph.Expr { return ops.MatMul(a, withZeros(6, 6)) },
		func() *graph.Expr {
			return ops.Reshape(ops.MatMul(ops.Reshape(ops.Tanh(a), 6, 2, 2), ops.Reshape(other(), 6, 2, 2)), 4, 6)
		},
		func() *graph.Expr { return ops.Where(ops.Greater(other(), graph.Scalar(0.1)), ops.Square(a), other()) },
		func() *graph.Expr {
			_, ys := ops.Scan(func(carry, x *graph.Expr) (*graph.Expr, *graph.Expr) {
				next := ops.Tanh(ops.Add(carry, x))
				return next, next
			}, graph.Zeros(6), a)
			return ys
		},
	}
	return choices[rng.IntN(len(choices))]()
}

func TestSparseDerivativesEqualDenseOnes(t *testing.T) {
	const n = 24
	seeds := uint64(30)
	if testing.Short() {
		seeds = 8
	}
	for seed := range seeds {
		rng, x := rand.New(rand.NewPCG(seed, 0)), graph.Var("x", n)
		matrix := ops.Reshape(x, 4, 6)
		objective := ops.Sum(ops.Sin(randomExpr(rng, matrix, 2)))
		g := Flatten([]*graph.Expr{randomExpr(rng, matrix, 2), ops.Sum(ops.Square(x))})
		at, lambda := randomVector(rng, n), randomVector(rng, g.Size())
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		plan, err := planDerivatives(objective, g, x)
		must(err)
		d, err := plan.compile()
		must(err)
		compare := func(name string, y *graph.Expr, rows, cols []int, values []float64) {
			dense, err := Jacobian(y, x)
			must(err)
			want, got := make([]float64, y.Size()*n), make([]float64, y.Size()*n)
			must(dense(want, at))
			for k, v := range values {
				if got[rows[k]*n+cols[k]] += v; name == "Hessian" && rows[k] != cols[k] {
					got[cols[k]*n+rows[k]] += v
				}
			}
			if !floats.EqualApprox(got, want, 1e-10) {
				t.Errorf("seed %d: the %s is off by %g", seed, name, floats.Distance(got, want, math.Inf(1)))
			}
		}
		jacobian, hessian := make([]float64, len(d.JacobianRows)), make([]float64, len(d.HessianRows))
		must(d.Jacobian(jacobian, at))
		must(d.Hessian(hessian, at, 0.7, lambda))
		compare("Jacobian", g, d.JacobianRows, d.JacobianCols, jacobian)
		lagrangian := ops.Add(ops.Scale(objective, 0.7), ops.MatMul(graph.Const(lambda), g))
		compare("Hessian", graph.Grad(lagrangian, x)[0], d.HessianRows, d.HessianCols, hessian)
	}
}

func TestSumOfAllVariablesStaysSparse(t *testing.T) {
	// Minimise ‖x − a‖² + n·mean(x)² with Σ(−1)ⁱxᵢ = 0, where aᵢ is 1 and 3 in turn. Then x = 1 and ν = −2.
	const n = 3000
	x, target, signs := graph.Var("x", n), make([]float64, n), make([]float64, n)
	for i := range n {
		target[i], signs[i] = float64(1+2*(i%2)), float64(1-2*(i%2))
	}
	s := Program{
		X: x, Equalities: []*graph.Expr{ops.MatMul(graph.Const(signs), x)},
		Objective: ops.Add(ops.Sum(ops.Square(ops.Sub(x, graph.Const(target)))), ops.Scale(ops.Square(ops.Mean(x)), n)),
	}.Smooth()
	if err := s.Differentiate(true); err != nil || s.plan.passes() > 5 {
		t.Fatalf("the derivatives take %d passes, with the error %v", s.plan.passes(), err)
	}
	r, err := s.Minimize(t.Context(), make([]float64, n), solvers.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	got, want := append([]float64{floats.Min(r.X), floats.Max(r.X), r.Value}, r.Multipliers...), []float64{1, 1, 3 * n, -2}
	if len(r.X) != n || !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("the range of x, the value and ν are %v, want %v", got, want)
	}
}
