package graphfunc

import (
	"slices"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func TestConstraints(t *testing.T) {
	// g = (x₀², x₁², x₀x₁), from a vector and a scalar.
	x := graph.Var("x", 2)
	c, err := Constraints(x, []*graph.Expr{ops.Square(x), ops.Mul(ops.Index(x, 0, 0), ops.Index(x, 0, 1))})
	if err != nil {
		t.Fatal(err)
	}
	at, lambda := []float64{2, 3}, []float64{1, 10, 100}
	got := make([]float64, c.Count+2+4)
	for _, err := range []error{c.Values(got[:3], at), c.Gradient(got[3:5], at, lambda), c.Hessian(got[5:], at, lambda)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := []float64{4, 9, 6, 304, 260, 2, 100, 100, 20}; !slices.Equal(got, want) {
		t.Errorf("values, gradient and Hessian are %v, want %v", got, want)
	}
}

func TestNoConstraints(t *testing.T) {
	x := graph.Var("x", 2)
	for _, exprs := range [][]*graph.Expr{nil, {ops.Slice(x, 0, 0, 0)}} {
		if c, err := Constraints(x, exprs); c != nil || err != nil {
			t.Errorf("got %v and %v, want neither", c, err)
		}
	}
}
