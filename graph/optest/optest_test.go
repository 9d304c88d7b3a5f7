package optest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/optest"
	"github.com/gradus-go/gradus/ops"
)

// cube is x³, with a choice of faults.
type cube struct {
	slope            float64
	adds, overwrites bool
}

func (cube) String() string                                { return "Cube" }
func (cube) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (c cube) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		for i, x := range args[0] {
			if !c.adds {
				dst[i] = 0
			}
			dst[i] += x * x * x
		}
		if c.overwrites {
			clear(args[0])
		}
		return nil
	}
}

func (c cube) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{ops.Mul(g, ops.Scale(ops.Square(args[0]), c.slope))}
}

// printer stands in for a *testing.T.
type printer struct{ strings.Builder }

func (*printer) Helper()                             {}
func (*printer) Logf(string, ...any)                 {}
func (p *printer) Errorf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func TestFaultsAreFound(t *testing.T) {
	point := graph.Const([]float64{1, -2, 0.5})
	optest.TestVJP(t, cube{slope: 3}, point)
	for op, want := range map[cube]string{
		{slope: -3}:                  "sign",
		{slope: 3.001}:               "fail",
		{slope: 3, adds: true}:       "does not overwrite",
		{slope: 3, overwrites: true}: "changes its arguments",
	} {
		var got printer
		if optest.TestVJP(&got, op, point); !strings.Contains(got.String(), want) {
			t.Errorf("%+v: got %q, want %q", op, got.String(), want)
		}
	}
}

func ExampleTestVJP() {
	var t printer // in a test, the *testing.T
	optest.TestVJP(&t, cube{slope: -3}, graph.Const([]float64{1, 2}))
	fmt.Println(t.String()[:len("Cube: fail")])
	// Output: Cube: fail
}
