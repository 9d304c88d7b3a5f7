package ops_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// withinMemory returns the value and gradient of a loss, and fails if compiling and running it
// allocates more than so many megabytes.
func withinMemory(t *testing.T, megabytes uint64, loss, x *graph.Expr, at []float64) (float64, []float64) {
	t.Helper()
	grad := make([]float64, len(at))
	var before, after runtime.MemStats
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // each thread has scratch memory of its own
	runtime.ReadMemStats(&before)
	f, err := graph.Objective(loss, x)
	if err != nil {
		t.Fatal(err)
	}
	value, err := f(grad, at)
	if err != nil {
		t.Fatal(err)
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > megabytes<<20 {
		t.Errorf("it took %d MB", (after.TotalAlloc-before.TotalAlloc)>>20)
	}
	return value, grad
}

// The pairs would take 32 MB, and the maximum and the sum each need all of them before the next pass.
func TestMemoryFollowsThePointsAndNotThePairs(t *testing.T) {
	const n = 2000
	x, at := graph.Var("x", n), normals(seeded(1), n)
	loss := ops.LogSumExp(ops.Neg(ops.Square(ops.Sub(ops.Reshape(x, n, 1), x))))
	value, grad := withinMemory(t, 8, loss, x, at)

	total, want := 0.0, make([]float64, n)
	for i, a := range at {
		for _, b := range at {
			weight := math.Exp(-(a - b) * (a - b))
			total, want[i] = total+weight, want[i]-4*(a-b)*weight
		}
	}
	for i := range want {
		want[i] /= total
	}
	near(t, "the value", []float64{value}, []float64{math.Log(total)}, 1e-12)
	near(t, "the gradient", grad, want, 1e-14)
}

// Each of the sixty steps would take 2 MB.
func TestLongChainReusesItsMemory(t *testing.T) {
	const n = 500
	x := graph.Var("x", n, n)
	y := ops.StopGradient(x)
	for range 60 {
		y = ops.Softmax(y, 1)
	}
	_, grad := withinMemory(t, 20, ops.Sum(ops.Mul(x, y)), x, normals(seeded(1), n*n))
	near(t, "the gradient, which has become uniform", []float64{grad[0], grad[n*n-1]}, []float64{1.0 / n, 1.0 / n}, 1e-15)
}

// A copy of the right factor for each product, or of its cotangent, would take 130 MB.
func TestSharedFactorIsNotCopied(t *testing.T) {
	const batch, rows, n = 1000, 2, 128
	data := normals(seeded(1), batch*rows*n)
	x := graph.Var("x", n, n)
	loss := ops.Sum(ops.Sin(ops.MatMul(graph.Const(data, batch, rows, n), x)))
	_, grad := withinMemory(t, 12, loss, x, make([]float64, n*n))
	sums := make([]float64, n)
	for k, v := range data {
		sums[k%n] += v
	}
	for i, sum := range sums {
		near(t, "the gradient", []float64{grad[i*n], grad[i*n+n-1]}, []float64{sum, sum}, 1e-11)
	}
}
