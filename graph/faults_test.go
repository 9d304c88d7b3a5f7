package graph_test

import (
	"math"
	"runtime/debug"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
)

// Each case is a fault of gorgonia v0.9.18 that must not reach a user.
func TestGorgoniaFaultsStayOut(t *testing.T) {
	x, y, m := graph.Var("x", 2), graph.Var("x", 2), graph.Var("m", 2, 3)
	a, b := graph.Var("agent_241569", 2), graph.Var("agent_1207120", 2)
	cubes := ops.Sum(ops.Mul(x, ops.Square(x)))
	first := graph.Grad(cubes, x)[0]
	shifted := ops.Add(ops.Reshape(x, 2, 1), graph.Scalar(10))
	rows := []float64{1000, 1001, 1002, 0, 1, 2}
	p := []float64{0.09003057317038046, 0.24472847105479767, 0.6652409557748219}
	logSum := 2.40760596444438
	nine := func(middle float64) *graph.Expr { return vector(1, 1, 1, 1, middle, 1, 1, 1, 1) }
	fan := ops.Add(x, y)

	for name, c := range map[string]struct {
		inputs, outputs exprs
		at              [][]float64
		want            []float64
	}{
		"a second Grad": {exprs{x}, exprs{first, graph.Grad(ops.Sum(first), x)[0], graph.Grad(cubes, x)[0]},
			[][]float64{{1, 2}}, []float64{3, 12, 6, 12, 3, 12}},
		"Add of a Reshape": {exprs{x}, exprs{shifted, x, graph.Grad(ops.Sum(ops.Mul(ops.Reshape(shifted, 2), x)), x)[0]},
			[][]float64{{1, 2}}, []float64{11, 12, 1, 2, 12, 14}},
		"LogSumExp": {exprs{m}, exprs{ops.LogSumExp(m, 1), graph.Grad(ops.Sum(ops.LogSumExp(m, 1)), m)[0]},
			[][]float64{rows}, slices.Concat([]float64{1000 + logSum, logSum}, p, p)},
		"indices on the last axis": {exprs{m}, graph.Grad(ops.Sum(ops.Mul(ops.Gather(m, 1, []int{2, 0, 2}), vector(1, 10, 100))), m),
			[][]float64{rows}, []float64{10, 0, 101, 10, 0, 101}},
		"Softmax beside LogSoftmax": {exprs{m}, exprs{ops.Softmax(m, 1), ops.Index(ops.LogSoftmax(m, 1), 0, 1)},
			[][]float64{rows}, slices.Concat(p, p, []float64{-logSum, 1 - logSum, 2 - logSum})},
		"constants alike at the ends": {nil, exprs{ops.Sum(ops.Sub(nine(5), nine(2)))}, nil, []float64{3}},
		"variables of one name": {exprs{x, y}, graph.Grad(ops.Sum(ops.Mul(x, y)), x, y),
			[][]float64{{1, 2}, {3, 4}}, []float64{3, 4, 1, 2}},
		"ops of one name": {exprs{x}, exprs{graph.Apply(scaling(2), x), graph.Apply(scaling(3), x)},
			[][]float64{{1, 2}}, []float64{2, 4, 3, 6}},
		"names whose hashes collide": {exprs{a, b}, graph.Grad(ops.Sum(ops.Mul(a, b)), a, b),
			[][]float64{{1, 2}, {3, 4}}, []float64{3, 4, 1, 2}},
		"Norm at zero": {exprs{x}, graph.Grad(ops.Norm(x), x), [][]float64{{0, 0}}, []float64{0, 0}},
		"large inputs": {exprs{x}, exprs{ops.Log(ops.Sigmoid(x)), ops.Log(ops.Softplus(x)), ops.Log(graph.Grad(ops.Sum(ops.Sigmoid(x)), x)[0])},
			[][]float64{{-100, 100}}, []float64{-100, 0, -100, math.Log(100), -100, -100}},
		"Add at a fan-out": {exprs{x, y}, graph.VJP(exprs{fan, fan, x}, exprs{y, y, y}, exprs{x, y}),
			[][]float64{{1, 2}, {3, 4}}, []float64{9, 12, 6, 8}},
		"an unused variable": {exprs{x, y}, graph.Grad(cubes, y), [][]float64{{1, 2}, {3, 4}}, []float64{0, 0}},
	} {
		t.Run(name, func(t *testing.T) { expect(t, c.inputs, c.outputs, c.at, c.want...) })
	}
}

func TestEachRunSeesItsOwnInput(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1)) // gorgonia's tensors have crashed the collector
	x := graph.Var("x", 2)
	for k := range 50 {
		f, err := graph.Objective(ops.Sum(ops.Square(x)), x)
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range []float64{1, float64(k)} {
			grad := []float64{7, 7}
			if value, err := f(grad, []float64{v, 0}); value != v*v || grad[0] != 2*v || grad[1] != 0 || err != nil {
				t.Fatalf("at %v: %v, %v, %v", v, value, grad, err)
			}
		}
	}
}

func TestPanicInAnOpIsAnError(t *testing.T) {
	x := graph.Var("x")
	op := scaling(2)
	op.kernel = func(dst []float64, args [][]float64) error { dst[int(args[0][0])] = 1; return nil }
	f, err := graph.Objective(graph.Apply(op, x), x)
	if err != nil {
		t.Fatal(err)
	}
	_, err = f(nil, []float64{5})
	mentions(t, err, "Custom", "panic", "faults_test.go")
	if value, err := f(nil, []float64{0}); value != 1 || err != nil {
		t.Errorf("after the panic: %v, %v", value, err)
	}
}

func gorgoniaObjective(t *testing.T, loss func(x *gorgonia.Node) (*gorgonia.Node, error)) gradcheck.Func {
	x := gorgonia.NewMatrix(gorgonia.NewGraph(), tensor.Float64, gorgonia.WithShape(2, 3), gorgonia.WithName("x"))
	total := gorgonia.Must(gorgonia.Sum(gorgonia.Must(loss(x))))
	f, err := graph.FromGorgonia(total, x)
	if err != nil {
		t.Fatal(err)
	}
	_, err = graph.FromGorgonia(total, x)
	mentions(t, err, "differentiated before")
	return f
}

func TestCheckerCatchesGorgoniasOwnGradient(t *testing.T) {
	verdict := func(f gradcheck.Func) gradcheck.Verdict {
		at, grad := []float64{0.3, -1, 2, 0.5, 1.5, -0.7}, make([]float64, 6)
		if _, err := f(grad, at); err != nil {
			t.Fatal(err)
		}
		return gradcheck.CheckVector(f, grad, nil, at, nil).Verdict
	}
	if got := verdict(gorgoniaObjective(t, gorgonia.Cube)); got != gradcheck.Pass {
		t.Errorf("Cube: %v", got)
	}
	if got := verdict(gorgoniaObjective(t, func(x *gorgonia.Node) (*gorgonia.Node, error) {
		indices := gorgonia.NodeFromAny(x.Graph(), tensor.New(tensor.WithBacking([]int{2, 0})), gorgonia.WithName("indices"))
		return gorgonia.Square(gorgonia.Must(gorgonia.ByIndices(x, indices, 1)))
	})); got != gradcheck.Fail {
		t.Errorf("ByIndices on the last axis: %v", got)
	}
}
