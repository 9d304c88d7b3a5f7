package ops_test

import (
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func scaledIdentity(n int, scale float64) []float64 {
	data := make([]float64, n*n)
	for k := range n {
		data[k*n+k] = scale
	}
	return data
}

// spectral returns V·f(Λ)·Vᵀ.
func spectral(a *graph.Expr, f func(*graph.Expr) *graph.Expr) *graph.Expr {
	values, v := ops.Eigh(a)
	return ops.Einsum("...ij,...j,...kj->...ik", v, f(values), v)
}

// matrixSteps map a batch of matrices with elements up to 1 to another, smoothly.
func matrixSteps(x *graph.Expr, n int) []func() *graph.Expr {
	a := ops.Add(x, graph.Const(scaledIdentity(n, float64(2*n)), n, n)) // its diagonal dominates
	shuffled := ops.Concat(-2, ops.Slice(a, -2, 1, n), ops.Slice(a, -2, 0, 1))
	scaled := func(by *graph.Expr) *graph.Expr { return ops.Einsum("...,...ij->...ij", by, x) }
	return []func() *graph.Expr{
		func() *graph.Expr { return ops.Solve(shuffled, x) },
		func() *graph.Expr { return ops.Inv(shuffled) },
		func() *graph.Expr { return ops.SolveTriangular(a, x, true) },
		func() *graph.Expr { return ops.SolveTriangular(a, x, false) },
		func() *graph.Expr { return scaled(ops.Det(ops.Scale(shuffled, 0.5/float64(n)))) },
		func() *graph.Expr { return scaled(ops.Mul(ops.SlogDet(shuffled))) },
		func() *graph.Expr { return ops.Cholesky(a) },
		func() *graph.Expr { return spectral(a, ops.Log) },
		func() *graph.Expr { return ops.Expm(ops.Scale(x, 1/float64(n))) },
		func() *graph.Expr { return ops.Sub(ops.Tril(x, 0), ops.Triu(x, -1)) },
		func() *graph.Expr { return ops.Kron(ops.Slice(x, -1, 0, 1), ops.Mean(x, 0, 1)) },
		func() *graph.Expr {
			last, _ := ops.Scan(func(carry, t *graph.Expr) (next, y *graph.Expr) {
				return ops.Solve(ops.Add(shuffled, ops.Sin(carry)), ops.Solve(a, ops.Add(x, t))), t
			}, x, graph.Const([]float64{1, 2, 3, 4, 5, 6, 7, 8}))
			return last
		},
	}
}

func TestRandomMatrixCompositionsMatchFiniteDifferences(t *testing.T) {
	for seed := range seeds(12) {
		rng := seeded(seed)
		n := []int{2, 3, 5, 18}[rng.IntN(4)]
		x := graph.Var("x", []int{1, 2, 9}[rng.IntN(3)], n, n)
		steps := matrixSteps(ops.Sin(x), n)
		y := steps[int(seed)%len(steps)]()
		y = matrixSteps(ops.Sin(ops.Add(x, y)), n)[rng.IntN(len(steps))]()
		checkDerivatives(seedFailer{t, seed}, rng, y, x, normals(rng, x.Size()), 2)
	}
}

func TestMatrixFunctionsHaveThirdDerivatives(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles large graphs")
	}
	const n = 5
	rng, x := seeded(1), graph.Var("x", 1, n, n)
	for k, step := range matrixSteps(ops.Sin(x), n)[:9] {
		checkDerivatives(seedFailer{t, uint64(k)}, rng, step(), x, normals(rng, x.Size()), 3)
	}
}

func TestDeterminantHasAGradientWhereItIsZero(t *testing.T) {
	for _, n := range []int{2, 4, 5} {
		for lost := 1; lost <= 2; lost++ {
			rng, x := seeded(uint64(n)), graph.Var("x", n, n)
			at := normals(rng, n*n)
			clear(at[:lost*n])
			// The determinant is linear in each element, so a difference is exact.
			nudges := graph.Const(scaledIdentity(n*n, 1), n*n, n, n)
			want := run(t, x, at, ops.Det(ops.Add(x, nudges)))[0]
			near(t, "the cofactors", run(t, x, at, graph.Grad(ops.Det(x), x)...)[0], want, 1e-12)
		}
	}
}

func TestSolvePivotsAndTakesAnyScale(t *testing.T) {
	x := graph.Var("x", 2, 2)
	solution := ops.Solve(x, graph.Const([]float64{1, 2}))
	near(t, "a tiny corner", run(t, x, []float64{1e-20, 1, 1, 1}, solution)[0], []float64{1, 1}, 1e-15)
	near(t, "mixed scales", run(t, x, []float64{1e-100, 0, 0, 1e100}, ops.Log(solution))[0], []float64{math.Log(1e100), math.Log(2e-100)}, 1e-15)
}

func TestRepeatedEigenvalues(t *testing.T) {
	const n = 3
	x := graph.Var("x", n, n)
	a := ops.Add(x, ops.Transpose(x))
	weights := graph.Const(normals(seeded(1), n*n), n, n)
	values, vectors := ops.Eigh(a)
	again, _ := ops.Eigh(a)
	_, logDet := ops.SlogDet(a)
	weigh := func(m *graph.Expr) *graph.Expr { return ops.Sum(ops.Mul(weights, m)) }
	direction := ops.Sin(weights)
	grad := func(y *graph.Expr) *graph.Expr { return graph.Grad(y, x)[0] }
	double, triple := []float64{2, 1, 1, 1, 2, 1, 1, 1, 2}, scaledIdentity(n, 0.5)

	for name, pair := range map[string][2]*graph.Expr{
		"a symmetric function": {grad(ops.Sum(ops.Log(values))), grad(logDet)},
		"its Hessian":          {graph.HVP(ops.Sum(ops.Log(values)), x, direction), graph.HVP(logDet, x, direction)},
		"a matrix function":    {grad(weigh(spectral(a, ops.Exp))), grad(weigh(ops.Expm(a)))},
	} {
		for _, at := range [][]float64{double, triple} {
			out := run(t, x, at, pair[:]...)
			near(t, name, out[0], out[1], 1e-10)
		}
	}
	// The largest eigenvalue of double stands alone.
	checkDerivatives(t, seeded(2), ops.Mul(ops.Index(values, 0, 2), ops.Square(ops.Index(vectors, 1, 2))), x, double, 1)

	for name, y := range map[string]*graph.Expr{
		"one eigenvalue":      grad(ops.Index(values, 0, 0)),
		"one eigenvector":     grad(weigh(ops.Index(vectors, 1, 0))),
		"one and a function":  grad(ops.Add(ops.Index(values, 0, 0), weigh(spectral(a, ops.Exp)))),
		"two calls":           grad(weigh(ops.MatMul(ops.Div(vectors, again), ops.Transpose(vectors)))),
		"a stationary vector": grad(ops.Square(ops.Index(ops.Index(vectors, 1, 0), 0, 0))),
		"a second derivative": graph.HVP(weigh(spectral(a, ops.Exp)), x, direction),
	} {
		program, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{y})
		if err == nil {
			_, err = program.Run(triple)
		}
		if err == nil || !strings.Contains(err.Error(), "eigenvalues repeat") {
			t.Errorf("%s: got %v, want an error about repeated eigenvalues", name, err)
		}
	}
}

func TestEmptyMatrices(t *testing.T) {
	for _, shape := range []graph.Shape{{0, 0}, {0, 3, 3}, {2, 0, 0}} {
		x := graph.Var("x", shape...)
		total := ops.Sum(ops.Det(x))
		for _, y := range []*graph.Expr{ops.Inv(x), ops.Cholesky(x), ops.Expm(x), spectral(x, ops.Exp)} {
			total = ops.Add(total, ops.Sum(y))
		}
		want := float64(shape[:len(shape)-2].Size()) // an empty product is 1
		near(t, "the sum", run(t, x, []float64{}, total, graph.Grad(total, x)[0])[0], []float64{want}, 0)
	}
}

func TestFactorisationsHaveTheSameBitsOnAnyThreads(t *testing.T) {
	const n = 300
	x, at := graph.Var("x", n, n), normals(seeded(1), n*n)
	y := ops.Sum(ops.Solve(x, ops.Cholesky(ops.Add(x, graph.Const(scaledIdentity(n, n), n, n)))))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := run(t, x, at, graph.Grad(y, x)...)[0]
	runtime.GOMAXPROCS(3)
	near(t, "the gradient", run(t, x, at, graph.Grad(y, x)...)[0], one, 0)
}
