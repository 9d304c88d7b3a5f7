package ops_test

import (
	"math"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// Random bodies, with lengths and widths on both sides of those at which work leaves the loop, must
// give what the same steps give when they are written out.
func TestRandomScansMatchTheirUnrolling(t *testing.T) {
	for seed := range seeds(50) {
		t, rng := seedFailer{t, seed}, seeded(seed)
		steps, width := []int{1, 7, 8, 13}[rng.IntN(4)], []int{1, 3, 12, 20, 257}[rng.IntN(5)]
		x := graph.Var("x", steps+width, width)
		xs, matrix := ops.Slice(x, 0, 0, steps), ops.Scale(ops.Slice(x, 0, steps, steps+width), 1/float64(width))
		step := func(carry, row *graph.Expr) (next, y *graph.Expr) {
			rng := seeded(seed) // every step is the same
			pool := []*graph.Expr{carry, row, ops.Mean(matrix, 0)}
			earlier := func() *graph.Expr { return pool[rng.IntN(len(pool))] }
			for range 6 {
				a, b := earlier(), earlier()
				pool = append(pool, []*graph.Expr{
					ops.MatMul(matrix, a), ops.MatMul(a, matrix), ops.Sin(ops.Add(a, b)), ops.Mul(ops.Tanh(a), b),
					ops.Softmax(a, 0), ops.Sub(a, ops.Mean(b)), ops.Concat(0, ops.Slice(a, 0, 1, width), ops.Slice(b, 0, 0, 1)),
					ops.Take(a, 0, ops.Greater(b, scalar(inf))), ops.Add(carry, ops.Cos(row)),
				}[rng.IntN(9)])
			}
			return pool[len(pool)-1], earlier()
		}
		carry, rows := ops.Index(xs, 0, 0), make([]*graph.Expr, steps)
		last, ys := ops.Scan(step, carry, xs)
		for k := range rows {
			carry, rows[k] = step(carry, ops.Index(xs, 0, k))
		}
		at := normals(rng, x.Size())
		derivatives := func(last, ys *graph.Expr) []float64 {
			loss := ops.Add(ops.Sum(ops.Sin(last)), ops.Sum(ops.Cos(ys)))
			return slices.Concat(run(t, x, at, last, ys, graph.Grad(loss, x)[0], graph.HVP(loss, x, x))...)
		}
		near(t, "the scan", derivatives(last, ys), derivatives(carry, ops.Stack(0, rows...)), 1e-10)
	}
}

// The carries of all steps would take 1.3 GB. The recursion y ← a·y has a closed form.
func TestLongScanKeepsOnlyCheckpoints(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	const steps, width, a = 2010, 80_000, 0.9995
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(400 << 20))
	x := graph.Var("x", steps)
	last, means := ops.Scan(func(y, rate *graph.Expr) (_, _ *graph.Expr) {
		return ops.Mul(y, rate), ops.Mean(y)
	}, ops.Broadcast(scalar(1), width), x)
	got := run(t, x, slices.Repeat([]float64{a}, steps), means, graph.Grad(ops.Mean(last), x)[0])
	for k := range steps {
		near(t, "a mean and a slope", []float64{got[0][k], got[1][k]}, []float64{math.Pow(a, float64(k)), math.Pow(a, steps-1)}, 1e-11)
	}
}
