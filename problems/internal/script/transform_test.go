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

func TestDerivativesAgainstJAX(t *testing.T) {
	var jax struct {
		X     []float64
		Cases []struct {
			Source  string
			Shape   graph.Shape
			Results [3][]float64
		}
	}
	data, err := os.ReadFile("testdata/jax.json")
	if err := errors.Join(err, json.Unmarshal(data, &jax)); err != nil || len(jax.Cases) == 0 {
		t.Fatal(err)
	}
	x, direction := graph.Var("x", len(jax.X)), make([]float64, len(jax.X))
	for i := range direction {
		direction[i] = math.Cos(float64(i))
	}
	for _, c := range jax.Cases {
		y, err := build(source("def f(x):\n  m, v = x.reshape(3, 4), x[1::3] * 1.1\n  return "+c.Source), x)
		if err != nil || !slices.Equal(y.Shape(), c.Shape) {
			t.Errorf("%s: got shape %v and %v, want %v", c.Source, y.Shape(), err, c.Shape)
			continue
		}
		loss := ops.Sum(ops.Sin(y))
		var got [][]float64
		program, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{y, graph.Grad(loss, x)[0], graph.HVP(loss, x, graph.Const(direction))})
		if err == nil {
			got, err = program.Run(jax.X)
		}
		if err != nil {
			t.Errorf("%s: %v", c.Source, err)
			continue
		}
		for order, want := range c.Results {
			if !floats.EqualApprox(got[order], want, 1e-8) {
				t.Errorf("%s, derivative %d: got %v, want %v", c.Source, order, got[order], want)
			}
		}
	}
}

func TestTransformationsExplainMistakes(t *testing.T) {
	for expression, want := range map[string]string{
		"grad(x)":                                  "want a function",
		"grad(sin)(x)":                             "use jacobian",
		"grad(sum, 1)(x)":                          "argnums",
		"grad(sum, ())(x)":                         "argnums",
		"grad(lambda a: None)(x)":                  "returned None",
		"grad(lambda a: 1 if a > 0 else 0)(1.0)":   "where",
		"jacobian(lambda a: 'a')(x)":               "got string",
		"vmap(sin)(x[0])":                          "has no axis 0",
		"vmap(add)(x, x[1:])":                      "different lengths",
		"vmap(add, (0,))(x, x)":                    "each of the 2 arguments",
		"vmap(sin, None)(x)":                       "at least one",
		"vmap(sin, 0, 3)(x)":                       "has no axis 3",
		"vmap(lambda a: a + normal())(x)":          "draw outside",
		"vmap(lambda a:\n log(a - 2))(x)":          "f.star:2",
		"interp(1, -x, x)":                         "ascending order",
		"segment_sum(x, argmax(outer(x, x), 0))":   "num_segments",
		"segment_sum(x, [0, 0.5, 1])":              "whole number",
		"argmax(x[:0])":                            "no element",
		"vmap(lambda d: d, ({'b': 0},))({'a': x})": "in_axes",
	} {
		_, _, err := evaluate(source("f = lambda x: "+expression), 1, 2, 3)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "f.star:") && !strings.Contains(err.Error(), " f.star:") {
			t.Errorf("%s: got %v, want %q and a line", expression, err, want)
		}
	}
}
