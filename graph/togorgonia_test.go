package graph_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func gorgoniaInput(g *gorgonia.ExprGraph, name string, shape ...int) *gorgonia.Node {
	if len(shape) == 0 {
		return gorgonia.NewScalar(g, tensor.Float64, gorgonia.WithName(name))
	}
	return gorgonia.NewTensor(g, tensor.Float64, len(shape), gorgonia.WithShape(shape...), gorgonia.WithName(name))
}

// matchesReference compares a gorgonia graph with the same loss written in Gradus alone: its value
// directly, and its gradient with finite differences of that value. It runs the machine at two points.
func matchesReference(t *testing.T, loss *gorgonia.Node, inputs gorgonia.Nodes, reference *graph.Expr, vars ...*graph.Expr) {
	t.Helper()
	got, err := graph.FromGorgonia(loss, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	objective, err := graph.Objective(reference, vars...)
	if err != nil {
		t.Fatal(err)
	}
	want := func(x []float64) float64 {
		value, err := objective(nil, x)
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	for run := range 2 {
		var x []float64
		for _, v := range vars {
			for range v.Size() {
				x = append(x, math.Sin(float64(1+run+3*len(x))))
			}
		}
		grad := make([]float64, len(x))
		value, err := got(grad, x)
		if err != nil {
			t.Fatal(err)
		}
		slopes := fd.Gradient(nil, want, x, &fd.Settings{Formula: fd.Central, Step: 1e-4})
		if !(math.Abs(value-want(x)) <= 1e-12*max(1, math.Abs(value))) || !floats.EqualApprox(grad, slopes, 1e-6) {
			t.Errorf("value %v and gradient %v, want %v and %v", value, grad, want(x), slopes)
		}
	}
}

func TestToGorgoniaTakesAnyShapes(t *testing.T) {
	must := gorgonia.Must
	for _, shape := range [][]int{{}, {1}, {3}, {1, 1}, {1, 3}, {3, 1}, {2, 3}, {2, 1, 3}, {2, 3, 2, 2}} {
		t.Run(fmt.Sprint(shape), func(t *testing.T) {
			x, scale, unused := graph.Var("x", shape...), graph.Var("scale"), graph.Var("unused", 2)
			vars, g := []*graph.Expr{x, scale, unused}, gorgonia.NewGraph()
			inputs := gorgonia.Nodes{gorgoniaInput(g, "x", shape...), gorgoniaInput(g, "scale"), gorgoniaInput(g, "unused", 2)}
			inner := ops.Exp(ops.Mul(x, scale))
			y := graph.Var("y", shape...)
			squared := must(gorgonia.Square(must(graph.ToGorgonia(inner, vars, inputs...))))
			loss := must(graph.ToGorgonia(ops.Sum(ops.Tanh(y)), []*graph.Expr{y}, squared))
			matchesReference(t, loss, inputs, ops.Sum(ops.Tanh(ops.Square(inner))), vars...)
		})
	}
}

// The nodes print alike and have the same arguments, feed several others, and are overwritten in place by Add.
func TestToGorgoniaWithFanOutAndSeveralUses(t *testing.T) {
	must := gorgonia.Must
	a, b, g := graph.Var("a", 2, 3), graph.Var("b", 2, 3), gorgonia.NewGraph()
	vars, x, y := []*graph.Expr{a, b}, gorgoniaInput(g, "x", 2, 3), gorgoniaInput(g, "y", 2, 3)
	first := func(a, b *graph.Expr) *graph.Expr { return ops.Mul(ops.Tanh(a), b) }
	second := func(a, b *graph.Expr) *graph.Expr { return ops.Mul(ops.Exp(a), b) }

	u, v := must(graph.ToGorgonia(first(a, b), vars, x, y)), must(graph.ToGorgonia(second(a, b), vars, x, y))
	sum := must(gorgonia.Add(u, v))
	twice := must(graph.ToGorgonia(first(a, b), vars, sum, sum))
	identity := must(graph.ToGorgonia(a, vars[:1], x))
	total := must(gorgonia.Add(must(gorgonia.Add(identity, must(gorgonia.HadamardProd(twice, u)))), y))

	wantSum := ops.Add(first(a, b), second(a, b))
	wantTotal := ops.Add(ops.Add(a, ops.Mul(first(wantSum, wantSum), first(a, b))), b)
	matchesReference(t, must(gorgonia.Sum(must(gorgonia.Square(total)))), gorgonia.Nodes{x, y}, ops.Sum(ops.Square(wantTotal)), a, b)
}

func TestToGorgoniaThroughSoftBellman(t *testing.T) {
	must := gorgonia.Must
	transitions, err := ops.NewSparse(4, 2, []ops.Entry{
		{Row: 0, Col: 0, Value: 1}, {Row: 1, Col: 1, Value: 1}, {Row: 2, Col: 0, Value: 0.3}, {Row: 2, Col: 1, Value: 0.7}, {Row: 3, Col: 0, Value: 1},
	})
	if err != nil {
		t.Fatal(err)
	}
	solve := func(rewards *graph.Expr) *graph.Expr { return ops.SoftBellman(transitions, rewards, 0.5, 0.5) }
	rewards, features, weights, g := graph.Var("rewards", 2, 2), graph.Var("features", 2, 3), graph.Var("weights", 3, 2), gorgonia.NewGraph()
	inputs := gorgonia.Nodes{gorgoniaInput(g, "features", 2, 3), gorgoniaInput(g, "weights", 3, 2)}
	q := must(graph.ToGorgonia(solve(rewards), []*graph.Expr{rewards}, must(gorgonia.Mul(inputs[0], inputs[1]))))
	matchesReference(t, must(gorgonia.Sum(must(gorgonia.Square(q)))), inputs,
		ops.Sum(ops.Square(solve(ops.MatMul(features, weights)))), features, weights)
}

func TestToGorgoniaReadsViews(t *testing.T) {
	table := func() *tensor.Dense {
		return tensor.New(tensor.WithShape(2, 3), tensor.WithBacking([]float64{1, 2, 3, 4, 5, 6}))
	}
	transposed := table()
	columns, err := table().Slice(nil, gorgonia.S(1, 3))
	if err != nil || transposed.T() != nil {
		t.Fatal("the views could not be made")
	}
	for view, want := range map[tensor.Tensor][]float64{transposed: {1, 4, 2, 5, 3, 6}, columns: {2, 3, 5, 6}} {
		x, g := graph.Var("x", view.Shape()...), gorgonia.NewGraph()
		node := gorgonia.Must(graph.ToGorgonia(x, []*graph.Expr{x}, gorgonia.NodeFromAny(g, view)))
		if err := gorgonia.NewTapeMachine(g).RunAll(); err != nil {
			t.Fatal(err)
		}
		if got := node.Value().(*tensor.Dense).Float64s(); !floats.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestToGorgoniaReportsMistakes(t *testing.T) {
	x, y, g := graph.Var("x", 2, 3), graph.Var("y", 2, 3), gorgonia.NewGraph()
	node, one := gorgoniaInput(g, "x", 2, 3), []*graph.Expr{x}
	failure := func(_ *gorgonia.Node, err error) error { return err }
	for want, err := range map[string]error{
		"was not built":        failure(graph.ToGorgonia(nil, one, node)),
		"not among the inputs": failure(graph.ToGorgonia(y, one, node)),
		"variable is needed":   failure(graph.ToGorgonia(graph.Scalar(1), nil)),
		"0 nodes for 1":        failure(graph.ToGorgonia(x, one)),
		"is nil":               failure(graph.ToGorgonia(x, one, nil)),
		"has shape (3, 2)":     failure(graph.ToGorgonia(x, one, gorgoniaInput(g, "turned", 3, 2))),
		"not float64":          failure(graph.ToGorgonia(x, one, gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithShape(2, 3)))),
		"same graph":           failure(graph.ToGorgonia(x, []*graph.Expr{x, y}, node, gorgoniaInput(gorgonia.NewGraph(), "y", 2, 3))),
	} {
		mentions(t, err, want)
	}
}

func TestToGorgoniaReportsFailuresAsErrors(t *testing.T) {
	x := graph.Var("x", 2)
	embed := func(e *graph.Expr) (loss, input *gorgonia.Node) {
		input = gorgonia.NodeFromAny(gorgonia.NewGraph(), tensor.New(tensor.WithBacking([]float64{-1, 1})))
		return gorgonia.Must(graph.ToGorgonia(ops.Sum(e), []*graph.Expr{x}, input)), input
	}
	loss, _ := embed(ops.Log(x))
	mentions(t, gorgonia.NewTapeMachine(loss.Graph()).RunAll(), "NaN")

	broken := custom{kernel: func([]float64, [][]float64) error { panic("broken kernel") }, vjp: func(*graph.Expr) *graph.Expr { return nil }}
	loss, input := embed(graph.Apply(broken, x))
	mentions(t, gorgonia.NewTapeMachine(loss.Graph()).RunAll(), "broken kernel")
	_, err := gorgonia.Grad(loss, input)
	mentions(t, err, "no derivative")

	loss, input = embed(ops.Exp(x))
	gradients, err := gorgonia.Grad(loss, input)
	if err != nil {
		t.Fatal(err)
	}
	_, err = gorgonia.Grad(gorgonia.Must(gorgonia.Sum(gradients[0])), input)
	mentions(t, err, "no second derivative")
}
