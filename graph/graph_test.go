package graph_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func thisLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("graph_test.go:%d", line)
}

func TestShapeErrorNamesOpShapesAndLine(t *testing.T) {
	x := graph.Var("x", 2, 3)
	bad, line := ops.Add(x, graph.Var("y", 4)), thisLine()
	_, err := graph.Objective(ops.Sum(ops.Softmax(ops.MatMul(bad, x), 5)), x)
	mentions(t, err, "Add", "(2, 3)", "(4)", line)
	mentions(t, graph.At("model.star:7", func() exprs { return exprs{ops.Softmax(x, 2)} })[0].Err(), "model.star:7", "Softmax")
}

func TestBadInputIsAnError(t *testing.T) {
	x := graph.Var("x", 2)
	for want, e := range map[string]*graph.Expr{
		"negative":        graph.Var("x", -1),
		"past the limit":  graph.Zeros(1<<20, 1<<20),
		"do not fill":     graph.Const([]float64{1}, 2),
		"nil":             ops.Exp(nil),
		"not built":       ops.Sum(&graph.Expr{}),
		"needs an op":     graph.Apply(nil, x),
		"not one element": graph.Grad(x, x)[0],
		"not a variable":  graph.Grad(ops.Sum(x), ops.Exp(x))[0],
		"a cotangent of":  graph.VJP(exprs{x}, exprs{graph.Scalar(1)}, exprs{x})[0],
		"cannot stand":    graph.Substitute(exprs{x}, exprs{x}, exprs{graph.Scalar(1)})[0],
		"nil or empty":    graph.FromMatrix(nil),
		"float64":         graph.FromTensor(tensor.New(tensor.WithBacking([]int{1}))),
	} {
		mentions(t, e.Err(), want)
	}
	_, err := graph.Compile(nil, exprs{x})
	mentions(t, err, "not among the inputs")
	_, err = graph.Compile(exprs{x}, exprs{ops.Add(ops.Broadcast(x, 1<<27, 2), x)})
	mentions(t, err, "memory limit")
	f, _ := graph.Objective(ops.Sum(x), x)
	_, err = f(nil, []float64{1})
	mentions(t, err, "takes 2")
	_, err = f([]float64{}, []float64{1, 2})
	mentions(t, err, "room for 0")
}

func TestMissingDerivativeIsAnErrorAndNeverZero(t *testing.T) {
	x := graph.Var("x", 2)
	none, misshapen := scaling(2), scaling(2)
	none.vjp = func(*graph.Expr) *graph.Expr { return nil }
	misshapen.vjp = func(g *graph.Expr) *graph.Expr { return ops.Sum(g) }
	mentions(t, graph.Grad(ops.Sum(graph.Apply(none, ops.Exp(x))), x)[0].Err(), "Custom has no derivative")
	mentions(t, graph.Grad(ops.Sum(graph.Apply(misshapen, x)), x)[0].Err(), "shape ()", "shape (2)")
	stopped := ops.Sum(ops.Mul(x, graph.Apply(none, ops.StopGradient(x))))
	expect(t, exprs{x}, graph.Grad(stopped, x), [][]float64{{1, 2}}, 2, 4)
}

func TestNonFiniteResultNamesItsSource(t *testing.T) {
	x := graph.Var("x", 2)
	logs, line := ops.Log(x), thisLine()
	for _, c := range []struct {
		loss *graph.Expr
		at   []float64
		want []string
	}{
		{ops.Sum(ops.Exp(logs)), []float64{1, -1}, []string{"Log produced NaN", line}},
		{ops.Sum(logs), []float64{1, 0}, []string{"Log produced -Inf"}},
		{ops.Sum(ops.Sqrt(x)), []float64{1, 0}, []string{"in the derivative of Sqrt", "+Inf"}},
		{ops.Sum(x), []float64{1, math.NaN()}, []string{"x(2) holds NaN"}},
	} {
		f, _ := graph.Objective(c.loss, x)
		_, err := f(make([]float64, 2), c.at)
		if nonFinite := new(graph.NonFiniteError); !errors.As(err, &nonFinite) {
			t.Errorf("got %v", err)
		}
		_, _ = f(nil, []float64{1, 1}) // the message must not depend on later runs
		mentions(t, err, c.want...)
	}
}

func TestJVPAndSeveralVariables(t *testing.T) {
	a, x := graph.Var("a", 2, 2), graph.Var("x", 2)
	y := ops.Square(ops.MatMul(a, x))
	// Ax = (5, 11), so the JVP along (1, 0) is 2·Ax·(1, 3).
	expect(t, exprs{a, x}, append(graph.Grad(ops.Sum(y), a, x), graph.JVP(y, x, vector(1, 0))),
		[][]float64{{1, 2, 3, 4}, {1, 2}}, 10, 20, 22, 44, 76, 108, 10, 66)
}

func swarm(n int) (func(grad, x []float64) (float64, error), []float64) {
	x, at, next := graph.Var("x", n, 2), make([]float64, 2*n), make([]int, n)
	for i := range n {
		at[2*i], at[2*i+1], next[i] = math.Sin(float64(i)), math.Cos(float64(3*i)), i*7%n
	}
	mixed := ops.MatMul(x, graph.Const([]float64{1, 2, 3, 4}, 2, 2))
	f, _ := graph.Objective(ops.Sum(ops.Exp(ops.Neg(ops.Norm(ops.Sub(mixed, ops.Gather(x, 0, next)), 1)))), x)
	return f, at
}

func TestRerunsAllocateNoTensors(t *testing.T) {
	f, at := swarm(50_000)
	grad := make([]float64, len(at))
	const runs = 20 // each thread makes its scratch space once, whenever it first gets work
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range runs {
		if _, err := f(grad, at); err != nil {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	if bytes := (after.TotalAlloc - before.TotalAlloc) / runs; bytes > 20_000 {
		t.Errorf("a rerun allocated %d bytes; one tensor has %d", bytes, 8*len(at))
	}
}

func TestSameBitsOnAnyNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	var first []float64
	for _, threads := range []int{1, 2, 5} {
		runtime.GOMAXPROCS(threads)
		f, at := swarm(50_000)
		got := make([]float64, len(at)+1)
		got[0], _ = f(got[1:], at)
		if first == nil {
			first = got
		}
		if !slices.Equal(got, first) {
			t.Errorf("%d threads give other bits", threads)
		}
	}
}

func TestLongGraphs(t *testing.T) {
	x := graph.Var("x")
	chain := func(n int) *graph.Expr {
		y := x
		for range n {
			y = ops.Add(ops.Abs(y), x)
		}
		return y
	}
	expect(t, exprs{x}, graph.Grad(chain(1000), x), [][]float64{{1}}, 1001)
	if _, err := graph.Objective(chain(graph.MaxNodes), x); !errors.Is(err, graph.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestMatricesAndTensorsGoInAndComeOut(t *testing.T) {
	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	dense := tensor.New(tensor.WithShape(2, 3), tensor.WithBacking([]float64{1, 2, 3, 4, 5, 6}))
	if err := dense.T(); err != nil {
		t.Fatal(err)
	}
	expect(t, nil, exprs{graph.FromMatrix(m.T()), graph.FromTensor(dense), graph.FromMatrix(m.ColView(1)), graph.FromMatrix(m.Slice(0, 2, 1, 3))},
		nil, 1, 4, 2, 5, 3, 6, 1, 4, 2, 5, 3, 6, 2, 5, 2, 3, 5, 6)
	if back, err := (graph.Shape{2, 3}).Matrix(m.RawMatrix().Data); err != nil || !mat.Equal(back, m) {
		t.Errorf("got %v, %v", back, err)
	}
	if back, err := (graph.Shape{3, 1, 2}).Tensor(m.RawMatrix().Data); err != nil || !slices.Equal(back.Shape(), []int{3, 1, 2}) {
		t.Errorf("got %v, %v", back, err)
	}
	_, err := graph.Shape{4}.Matrix([]float64{1})
	mentions(t, err, "not a matrix")
}

func TestNamesStayTextInDOT(t *testing.T) {
	x := graph.Var("\"]; evil \\N &lt;\n")
	p, _ := graph.Compile(exprs{x}, exprs{x})
	var dot strings.Builder
	if err := p.WriteDOT(&dot); err != nil || !strings.Contains(dot.String(), `[label="\"]; evil \\N &amp;lt; \n()"`) {
		t.Errorf("got %s, %v", dot.String(), err)
	}
}

// BenchmarkCompile times differentiation apart from compilation.
func BenchmarkCompile(b *testing.B) {
	for _, nodes := range []int{1000, 10_000} {
		x := graph.Var("x")
		y := x
		for range nodes / 2 {
			y = ops.Add(ops.Sin(y), x)
		}
		outputs := append(graph.Grad(y, x), y)
		b.Run(fmt.Sprint("Grad/", nodes), func(b *testing.B) {
			for b.Loop() {
				if err := graph.Grad(y, x)[0].Err(); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("Compile/", nodes), func(b *testing.B) {
			for b.Loop() {
				if _, err := graph.Compile(exprs{x}, outputs); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
