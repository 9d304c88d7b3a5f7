package graph_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/optest"
	"github.com/gradus-go/gradus/ops"
)

// sincos gives sin x and cos x. Each is the other's derivative, so the backward pass computes neither again.
type sincos struct{}

func (sincos) String() string { return "Sincos" }
func (sincos) Results() int   { return 2 }

func (sincos) Shapes(args []graph.Shape) ([]graph.Shape, error) {
	return []graph.Shape{args[0], args[0]}, nil
}

func (sincos) Kernel([]graph.Shape) func(results, args [][]float64) error {
	return func(results, args [][]float64) error {
		for i, x := range args[0] {
			results[0][i], results[1][i] = math.Sincos(x)
		}
		return nil
	}
}

func (sincos) VJP(gs, results, _ []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{ops.Sub(ops.Mul(gs[0], results[1]), ops.Mul(gs[1], results[0]))}
}

func ExampleApplyMulti() {
	x := graph.Var("x")
	both := graph.ApplyMulti(sincos{}, x)
	y := ops.Mul(both[0], both[1]) // ½·sin 2x
	slope := graph.Grad(y, x)[0]
	program, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{y, slope, graph.Grad(slope, x)[0]})
	if err != nil {
		panic(err)
	}
	out, err := program.Run([]float64{math.Pi / 6})
	fmt.Printf("%.4f %v\n", out, err)
	// Output: [[0.4330] [0.5000] [-1.7321]] <nil>
}

// sine keeps the cosines that come with its values, for sineBackward.
type sine struct{}

func (sine) String() string                                { return "Sine" }
func (sine) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (s sine) Kernel(args []graph.Shape) graph.Kernel {
	k, _ := s.StatefulKernel(args, nil)
	return k
}

func (sine) StatefulKernel(args []graph.Shape, _ []any) (graph.Kernel, any) {
	cosines := make([]float64, args[0].Size())
	return func(dst []float64, args [][]float64) error {
		for i, x := range args[0] {
			dst[i], cosines[i] = math.Sincos(x)
		}
		return nil
	}, cosines
}

func (sine) VJP(g, result *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Apply(sineBackward{}, g, result, args[0])}
}

// sineBackward takes the cotangent, the result and the argument of sine.
type sineBackward struct{ needsState bool }

func (sineBackward) String() string                                { return "the gradient of Sine" }
func (sineBackward) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (sineBackward) VJP(_, _ *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr { return nil }

func (b sineBackward) Kernel(args []graph.Shape) graph.Kernel {
	k, _ := b.StatefulKernel(args, make([]any, len(args)))
	return k
}

func (b sineBackward) StatefulKernel(_ []graph.Shape, states []any) (graph.Kernel, any) {
	cosines, kept := states[1].([]float64)
	return func(dst []float64, args [][]float64) error {
		for i, g := range args[0] {
			switch {
			case kept:
				dst[i] = g * cosines[i]
			case b.needsState:
				return errors.New("no state")
			default:
				dst[i] = g * math.Cos(args[2][i])
			}
		}
		return nil
	}, nil
}

// needySine has a backward pass that cannot do without the state.
type needySine struct{ sine }

func (needySine) VJP(g, result *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Apply(sineBackward{needsState: true}, g, result, args[0])}
}

// halfSincos forgets the cotangent of its second result.
type halfSincos struct{ sincos }

func (halfSincos) VJP(gs, results, _ []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{ops.Mul(gs[0], results[1])}
}

type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestOpsWithStateOrSeveralResults(t *testing.T) {
	at := graph.Const([]float64{0.3, -1, 2})
	optest.TestMultiVJP(t, sincos{}, at)
	optest.TestVJP(t, sine{}, at)

	wrong, needy := &complaints{TB: t}, &complaints{TB: t}
	optest.TestMultiVJP(wrong, halfSincos{}, at)
	optest.TestVJP(needy, needySine{}, at)
	if wrong.text == "" {
		t.Error("a VJP that forgets a result passed")
	}
	if !strings.HasPrefix(needy.text, "Sine: without its state") {
		t.Errorf("an op that needs its state gave %q, want it to fail only without", needy.text)
	}
	if results := graph.ApplyMulti(sincos{}, graph.Errorf("bad")); len(results) != 2 || results[1].Err() == nil {
		t.Errorf("a bad argument gave %v", results)
	}
	if graph.ApplyMulti(nil, at)[0].Err() == nil {
		t.Error("a nil op gave no error")
	}
}

// A loop takes the packed results apart from the op that made them, if they are the same at every step.
func TestSeveralResultsInALoop(t *testing.T) {
	x := graph.Var("x")
	last, _ := ops.Scan(func(carry, _ *graph.Expr) (next, y *graph.Expr) {
		return ops.Add(ops.Mul(carry, graph.ApplyMulti(sincos{}, x)[1]), graph.ApplyMulti(sincos{}, carry)[0]), carry
	}, x, graph.Zeros(1))
	f, err := graph.Objective(last, x)
	if err != nil {
		t.Fatal(err)
	}
	grad := make([]float64, 1)
	if _, err := f(grad, []float64{1}); err != nil || math.Abs(grad[0]-(2*math.Cos(1)-math.Sin(1))) > 1e-14 {
		t.Errorf("the slope of x·cos x + sin x at 1 is given as %v, %v", grad, err)
	}
}
