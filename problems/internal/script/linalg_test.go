package script_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func TestLinearAlgebraAgainstNumPyAndJAX(t *testing.T) {
	var reference struct {
		Prelude string
		Cases   []struct {
			Source string
			Shape  graph.Shape
			Want   [][]float64 // the value, the gradient and a Hessian-vector product
		}
	}
	data, err := os.ReadFile("testdata/linalg.json")
	if err := errors.Join(err, json.Unmarshal(data, &reference)); err != nil || len(reference.Cases) == 0 {
		t.Fatal(err)
	}
	for k, c := range reference.Cases {
		if testing.Short() && k%5 != 0 {
			continue
		}
		x := graph.Var("x", 3)
		y, err := build(source("def f(x):"+strings.ReplaceAll(reference.Prelude, "\n", "\n  ")+"return "+c.Source), x)
		if err != nil || !slices.Equal(y.Shape(), c.Shape) {
			t.Errorf("%s has shape %v, want %v: %v", c.Source, y.Shape(), c.Shape, err)
			continue
		}
		weights := make([]float64, y.Size())
		for i := range weights {
			weights[i] = math.Cos(float64(i))
		}
		loss := ops.MatMul(ops.Reshape(y, -1), graph.Const(weights))
		outputs := []*graph.Expr{loss, graph.Grad(loss, x)[0], graph.HVP(loss, x, graph.Const([]float64{1, 0.5, -2}))}
		program, err := graph.Compile([]*graph.Expr{x}, outputs)
		if err != nil {
			t.Fatalf("%s: %v", c.Source, err)
		}
		got, err := program.Run([]float64{0.3, -0.7, 0.5})
		if err != nil {
			t.Fatalf("%s: %v", c.Source, err)
		}
		for order, want := range c.Want {
			if !floats.EqualApprox(got[order], want, 1e-8) {
				t.Errorf("%s: derivative %d is %v, want %v", c.Source, order, got[order], want)
			}
		}
	}
}

func TestBadMatricesNameTheirLine(t *testing.T) {
	for expression, want := range map[string]string{
		"solve(x[0] * arange(1, 10).reshape(3, 3), ones(3))":                         "singular",
		"inv(x[0] * 0.1 * arange(36).reshape(6, 6))":                                 "singular",
		"solve_triangular(diag(x - 1), x)":                                           "singular",
		"inv(stack([eye(2), x[0] * ones((2, 2))]))":                                  "item 1 of the batch",
		"cholesky(-diag(x))":                                                         "not positive definite",
		"cholesky(eye(40) - x[0] * ones((40, 40)))":                                  "not positive definite",
		"scan(lambda c, t: (c, inv(t * c)), diag(x), arange(20) - 9)[1]":             "singular",
		"scan(lambda c, t: (cholesky(c - t), t), diag(x), 1.0 * arange(20))[0] * 2 ": "not positive definite",
		"solve(diag(x), ones(3))":                                                    "do not align",
		"det(x)":                                                                     "square",
		"einsum('i,i', x, ones(3))":                                                  "does not match",
		"einsum('ij', x)":                                                            "does not fit",
		"einsum('i->j', x)":                                                          "in no operand",
	} {
		_, _, err := evaluate(source("def f(x):\n  y = "+expression+"\n  return 2 * y"), 1, 2)
		if err == nil || !strings.Contains(err.Error(), "f.star:2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want line 2 and %q", expression, err, want)
		}
	}
}
