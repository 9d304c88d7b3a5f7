package graph_test

import (
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
)

type exprs = []*graph.Expr

func vector(values ...float64) *graph.Expr { return graph.Const(values) }

// expect requires the outputs, one after another, to be want when the inputs are at.
func expect(t *testing.T, inputs, outputs exprs, at [][]float64, want ...float64) {
	t.Helper()
	p, err := graph.Compile(inputs, outputs)
	if err != nil {
		t.Fatal(err)
	}
	for range 2 { // a second run must not add to the first
		out, err := p.Run(at...)
		if got := slices.Concat(out...); err != nil || !floats.EqualApprox(got, want, 1e-13) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	}
}

func mentions(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not mention %q", err, word)
		}
	}
}

// custom is a unary op made of closures.
type custom struct {
	kernel graph.Kernel
	vjp    func(g *graph.Expr) *graph.Expr
}

func (custom) String() string                                { return "Custom" }
func (custom) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }
func (c custom) Kernel([]graph.Shape) graph.Kernel           { return c.kernel }

func (c custom) VJP(g, _ *graph.Expr, _ exprs, _ []bool) exprs { return exprs{c.vjp(g)} }

func scaling(by float64) custom {
	return custom{
		kernel: func(dst []float64, args [][]float64) error { floats.ScaleTo(dst, by, args[0]); return nil },
		vjp:    func(g *graph.Expr) *graph.Expr { return graph.Apply(scaling(by), g) },
	}
}
