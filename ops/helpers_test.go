package ops_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// failer is what the helpers need of *testing.T and *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// run evaluates outputs at x = at. Non-finite results are returned like any other.
func run(t failer, x *graph.Expr, at []float64, outputs ...*graph.Expr) [][]float64 {
	t.Helper()
	p, err := graph.Compile([]*graph.Expr{x}, outputs)
	if err != nil {
		t.Fatalf("%v", err)
	}
	out, err := p.Run(at)
	if nonFinite := new(graph.NonFiniteError); err != nil && !errors.As(err, &nonFinite) {
		t.Fatalf("%v", err)
	}
	return out
}

func near(t failer, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	scale := 1.0
	for _, w := range want {
		if !math.IsInf(w, 0) {
			scale = max(scale, math.Abs(w))
		}
	}
	for i := range got {
		if got[i] != want[i] && !(math.Abs(got[i]-want[i]) <= tolerance*scale) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], want[i])
		}
	}
}

func normals(rng *rand.Rand, n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = rng.NormFloat64()
	}
	return v
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// slope returns the derivative of e along v, by five-point differences.
func slope(t failer, e, x *graph.Expr, at, v []float64) []float64 {
	const h = 1e-4
	out := make([]float64, e.Size())
	for k, weight := range map[float64]float64{-2: 1, -1: -8, 1: 8, 2: -1} {
		moved := make([]float64, len(at))
		for i := range moved {
			moved[i] = at[i] + k*h*v[i]
		}
		for i, y := range run(t, x, moved, e)[0] {
			out[i] += weight * y / (12 * h)
		}
	}
	return out
}

// checkDerivatives compares derivatives of y up to an order, in random directions, with finite
// differences of the order below.
func checkDerivatives(t failer, rng *rand.Rand, y, x *graph.Expr, at []float64, order int) {
	t.Helper()
	loss := ops.Sum(ops.Mul(y, ops.Reshape(graph.Const(normals(rng, y.Size())), y.Shape()...)))
	for range order {
		v := normals(rng, len(at))
		next := ops.Sum(ops.Mul(graph.Grad(loss, x)[0], ops.Reshape(graph.Const(v), x.Shape()...)))
		near(t, "the derivative", run(t, x, at, next)[0], slope(t, loss, x, at, v), 1e-6)
		loss = next
	}
}

func mustSparse(t testing.TB, rows, cols int, entries []ops.Entry) *ops.Sparse {
	t.Helper()
	s, err := ops.NewSparse(rows, cols, entries)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// randomTransitions returns (states·actions)×states transitions with up to three successors.
func randomTransitions(rng *rand.Rand, states, actions int) *ops.Sparse {
	var entries []ops.Entry
	for row := range states * actions {
		for _, p := range []float64{0.5, 0.3, 0.2} {
			entries = append(entries, ops.Entry{Row: row, Col: rng.IntN(states), Value: p})
		}
	}
	s, _ := ops.NewSparse(states*actions, states, entries)
	return s
}
