package script_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/internal/script"
)

func source(text string, overrides ...string) script.Source {
	return script.Source{File: "f.star", Text: text, Tables: fstest.MapFS{}, Output: io.Discard, Overrides: overrides}
}

// build returns what the function f of a script makes of x.
func build(src script.Source, x *graph.Expr) (*graph.Expr, error) {
	s, err := script.Run(src)
	if err != nil {
		return nil, err
	}
	return s.Call("f", script.Arg{Name: "x", Value: x})
}

// evaluate returns f(x), with x a variable.
func evaluate(src script.Source, at ...float64) ([]float64, graph.Shape, error) {
	x := graph.Var("x", len(at))
	y, err := build(src, x)
	if err != nil {
		return nil, nil, err
	}
	program, err := graph.Compile([]*graph.Expr{x}, []*graph.Expr{y})
	if err != nil {
		return nil, nil, err
	}
	out, err := program.Run(at)
	if err != nil {
		return nil, nil, err
	}
	return out[0], y.Shape(), nil
}

func agree(got, want []float64) bool {
	return len(got) == len(want) && floats.EqualApprox(got, want, 1e-12)
}

func TestAgainstNumPy(t *testing.T) {
	var numpy struct {
		X     []float64
		Cases []struct {
			Source string
			Shape  graph.Shape
			Data   []float64
		}
	}
	data, err := os.ReadFile("testdata/numpy.json")
	if err := errors.Join(err, json.Unmarshal(data, &numpy)); err != nil || len(numpy.Cases) == 0 {
		t.Fatal(err)
	}
	known, _ := json.Marshal(numpy.X)
	for _, c := range numpy.Cases {
		for _, x := range []string{"x", fmt.Sprintf("array(%s)", known)} {
			text := fmt.Sprintf("def f(x):\n  x = %s\n  t, m, v = x.reshape(2, 3, 4), x[:12].reshape(3, 4), x[20:]\n  return %s", x, c.Source)
			got, shape, err := evaluate(source(text), numpy.X...)
			if err != nil || !slices.Equal(shape, c.Shape) || !agree(got, c.Data) {
				t.Errorf("%s of %.5s: got %v %v and %v, want %v %v", c.Source, x, shape, got, err, c.Shape, c.Data)
			}
		}
	}
}

// programs pairs the body of f with its result at x = (1, 2, 3).
var programs = []struct {
	body string
	want []float64
}{
	{"a, b, c = x; return [c, b, a]", []float64{3, 2, 1}},
	{"y = x; y += 1; y *= x; return [x, y]", []float64{1, 2, 3, 2, 6, 12}},
	{"a = [0]; b = a; a += [x[0]]; a[0] += x[1]; return b", []float64{2, 1}},
	{"d = {'a': x}; d['a'] -= 1; return d['a']", []float64{0, 1, 2}},
	{"return [[1, 2], [3, 4]][:, 1] * x[1]", []float64{4, 8}},
	{"return 0.5 * [2, 4] - [1, 1]", []float64{0, 1}},
	{"return 2 * [x[0]] + [5]", []float64{1, 1, 5}},
	{"return [max(x[0], 2), min(x[2], x[1], 7), max([4, -9], key=abs)]", []float64{2, 2, -9}},
	{"return x[array([True, False], dtype=float)]", []float64{2, 1}},
	{"return max(2, x)", []float64{2, 2, 3}},
	{"return [[5, 6, 7][i] for i in arange(3)[::-1]]", []float64{7, 6, 5}},
	{"return x if sqrt(2) > 1 and x != None and all(arange(3) < 3) else -x", []float64{1, 2, 3}},
	{"return [len('a ** b @ c[:]'), len('%s' % x) > 0] # x ** ", []float64{13, 1}},
	{"return (lambda *a, **k: a[0] ** k['p'])(x, **{'p': 2})", []float64{1, 4, 9}},
	{"return (x  # comment\n ** \\\n 2)[1:\n]", []float64{4, 9}},
	{"return x[{0: 1}[0]:][::-1] * 'abc'[::-1].index('a')", []float64{6, 4}},
	{"return fixed_point(lambda z, a: 0.5 * z + a, zeros(3), x)", []float64{2, 4, 6}},
	{"return fixed_point(lambda z: (z + x * x / z) / 2, 1, tolerance=1e-14)", []float64{1, 2, 3}},
	{"return scan(lambda c, v: (c * v, c), 1, x)[1]", []float64{1, 1, 2}},
	{"return scan(lambda c, v: c + v * v, 0, x)", []float64{14}},
	{"return scan(lambda c, v: [c[1], c[0] + v], [0, 0], x)", []float64{2, 4}},
	{"return scan(lambda c, v: (c + v, c + v), 0, x, reverse=True)[1]", []float64{6, 5, 3}},
	{"return scan(lambda c, _: (c * x, None), ones(3), length=2)[0]", []float64{1, 4, 9}},
	{"return scan(lambda c, v: (c[1], c[0] + v), (0, 0), x)", []float64{2, 4}},
	{"(a, b), (p, q) = scan(lambda c, v: ((c[0] + v[0], c[1] * v[1]), (c[0], c[1])), (0, [1, 1]), (x, outer(x, [1, 2])))\n" +
		"  return concatenate([[a], b, p, q[2]])", []float64{6, 6, 48, 0, 1, 3, 2, 8}},
	{"return scan(lambda c, k: c + outer(x, x)[1:, k], zeros(2), [2, 0, 2])", []float64{14, 21}},
	// With one action Q is the return: Q₁ = r₁/(1 − γ) and Q₀ = r₀ + γ·Q₁.
	{"return soft_bellman([[[0, 1], [0, 1]]], x[:2], 0.5, 1)", []float64{3, 4}},
	{"return exp(operator_product([[1]], [x / 6], [1], [[0, 2], [1]]))", []float64{1.0 / 12, 1.0 / 3}},
	{"return exp(operator_product([[0, 1], [1, 0]], [x / 6, [0, 0, 1]], [1, 0], [1, 2, 2]))", []float64{1.0 / 6}},
}

func TestPrograms(t *testing.T) {
	for _, p := range programs {
		src := source("def f(x):\n  " + p.body)
		if got, _, err := evaluate(src, 1, 2, 3); err != nil || !agree(got, p.want) {
			t.Errorf("%s: got %v and %v, want %v", p.body, got, err, p.want)
			continue
		}
		x, at := graph.Var("x", 3), []float64{1.1, 2.3, 2.9}
		loss, _ := build(source("def g(x):\n  "+p.body+"\nf = lambda x: sum(sin(g(x)))"), x)
		f, err := graph.Objective(loss, x)
		if err != nil {
			t.Fatalf("%s: %v", p.body, err)
		}
		gradcheck.Test(t, f, func(grad, x []float64) { _, _ = f(grad, x) }, at, nil)
	}
}

func wantError(t *testing.T, what string, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: got %v, want an error with %q", what, err, part)
		}
	}
	if err != nil && (strings.Contains(err.Error(), ".go:") || strings.Contains(err.Error(), ":4: f.star")) {
		t.Errorf("%s: the error is misplaced: %v", what, err)
	}
}

var mistakes = map[string]string{
	"x + [1, 2]": "(3) and (2)", "eye(2) @ x": "(2, 2)", "sum(x, axis=1)": "(3)", "x.reshape(2, 2)": "(3)",
	"x[3]": "outside an axis of length 3", "x[0, 0]": "too many", "x[0.5]": "whole", "x[::0]": "zero", "[1][1]": "outside a list",
	"x[greater(x, 1)]": "where", "x[[True]]": "mask", "array([x, [1]])": "ragged", "exp('a')": "got string", "len(x[0])": "no length",
	"x[0] > 1": "greater", "x[0] == 1": "where", "1 != x[0]": "where", "[x[0]] == [1]": "where", "x[0] in [1]": "where",
	"1 if x[0] else 2": "where", "not x[0]": "where", "x[0] or 1": "where", "any(x)": "where", "bool(greater(x[0], 1))": "where",
	"sorted(x)": "where", "{1: x[0]} == {1: 1}": "where", "1 if ones(2) else 2": "neither true nor false",
	"array(x, dtype=bool)": "only be float", "max(x, 0)": "maximum(a, 0)", "norm(eye(2) * x[0], 2)": "only for vectors", "x ^ 2": "pow(a, b)", "x[0] % 2": "must be fixed",
	"softmax(x, axes=0)": "takes (x, axis)", "np.sum(x)": "no imports", "sum(v for v in x)": "brackets", "sume(x)": "sume", "1 +": "want",
	"log(-x)": "Log produced NaN", "x + sqrt(-1)": "Sqrt produced NaN", "x.sun()": "did you mean .s",
	"fixed_point(lambda z: 0.9 * z + x[0], 0, max_steps=4)": "0.6561", "fixed_point(lambda z: z[5], x)": "outside",
	"scan(lambda c, v: (x, v), 0, x)": "carry of shape", "scan(lambda c, v: (c[1], c[0]), (0, x), x)": "carry of shapes",
	"scan(lambda c, k: c + x[k], 0, [3])":         "not a whole number from 0 to 2",
	"soft_bellman([[[1]]], x, 0.9, 1)":            "[action][state][next state]",
	"soft_bellman([[[1.8]]], x[:1], 0.9, 1)":      "sum to 1.8",
	"operator_product([[1]], [x], [1], [[0, 3]])": "3",
	"load('../a.csv')":                            "script's folder",
	"load('/a.csv')":                              "script's folder",
	"load('f.star')":                              ".npy, .npz or .csv",
	"load('absent.csv')":                          "absent.csv",
}

func TestMistakesNameTheirLine(t *testing.T) {
	for expression, want := range mistakes {
		_, _, err := evaluate(source("def f(x):\n  y = x[1:,\n ...] ** 2\n  return "+expression+" # here"), 1, 2, 3)
		wantError(t, expression, err, "f.star:4: ", want)
	}
	for text, want := range map[string]string{
		"\nload('other.star', 'g')":                          "f.star:2: a script cannot load code",
		"import numpy as np":                                 "no imports",
		"def f(x):\n  g = zeros(3)\n  g[0] = 1":              "f.star:3: an array cannot be changed",
		"def f(x):\n  x[0] += 1":                             "f.star:2: an array cannot be changed",
		"\ndef f(x):\n  sum(x)":                              "f.star:2: f returned None",
		"f = 3":                                              "f.star:1: f must be a function",
		"def f(x, y):\n  return x":                           "given only x",
		"def g(a):\n  return a[7]\ndef f(x):\n  return g(x)": "f.star:2: subscript of shape (3): index 7 is outside an axis of length 3 (reached from line 4)",
	} {
		_, _, err := evaluate(source(text), 1, 2, 3)
		wantError(t, text, err, want)
	}
}

func TestLimits(t *testing.T) {
	bodies := []string{
		"a = [0] * 1000000000",
		"a = 'ab' * 500000000",
		"a = [0]; a *= 1000000000",
		"a = list(range(1000000000))",
		"a = zeros((40000, 40000))",
		"a = eye(40000)",
		"a = arange(1e12)",
		"a = x[0] * arange(40000)[:, None] * arange(40000)",
		"return f(x)",
		"return fixed_point(f, x)",
		"a = [1]\n  for i in range(99): a = [a, a]\n  print(a)",
		"a = []; a.append(a); print(a)",
		"a = 'a' * 100000; a.replace('a', a)",
	}
	if !testing.Short() {
		bodies = append(bodies,
			"while True: pass",
			"a = [0]\n  while True: a += a",
			"a = [0]\n  while True: a.extend(a)",
			"a = 'a'\n  while True: a += 'b'",
			"while True: x = x * 2",
			"a = ones(3)\n  while True: a = a + 1")
	}
	for _, body := range bodies {
		t.Run(body, func(t *testing.T) {
			_, _, err := evaluate(source("def f(x):\n  "+body), 1)
			wantError(t, body, err, "f.star:", "scan", "vectorise")
		})
	}
	for text, want := range map[string]string{
		"a = 3\nwhile True: a *= a":           "4096 bits",
		"a = 1" + strings.Repeat("+1", 30000): "f.star:1: an expression is past the limit",
		strings.Repeat(" ", script.MaxSize+1): "4 MiB",
	} {
		_, err := script.Run(source(text))
		wantError(t, want, err, want)
	}
}

func TestOverrides(t *testing.T) {
	const text = "n = 1\nscale = 2 * n\ntwice = 1\nif n > 5:\n  twice += 1\ndef f(x):\n  n = 0\n  return scale * x"
	if got, _, err := evaluate(source(text, "n=2", "n = 10 ** 2"), 1); err != nil || got[0] != 200 {
		t.Errorf("got %v and %v, want 200", got, err)
	}
	for override, want := range map[string]string{"m=1": "for: n, scale, twice", "twice=3": "lines 3 and 5", "f=1": "no top-level line", "n=word": "such as", "n": "such as"} {
		_, err := script.Run(source(text, override))
		wantError(t, override, err, want)
	}
}

func TestTablesAndPrinting(t *testing.T) {
	outer := t.TempDir()
	folder := filepath.Join(outer, "script")
	if err := errors.Join(os.Mkdir(folder, 0o700),
		os.WriteFile(filepath.Join(outer, "far.csv"), []byte("7\n"), 0o600),
		os.WriteFile(filepath.Join(folder, "near.csv"), []byte("a,b\n1,2\n3,4\n"), 0o600),
		os.Symlink("../far.csv", filepath.Join(folder, "link.csv"))); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	src := source("a = load('near.csv')\nprint(a, a.shape)\nf = lambda x: a @ x")
	src.Tables, src.Output = table.Folder{Path: folder}.Confined(), &printed
	if got, _, err := evaluate(src, 1, 1); err != nil || !agree(got, []float64{3, 7}) || printed.String() != "[[1, 2], [3, 4]] (2, 2)\n" {
		t.Errorf("got %v and %v, and printed %q", got, err, printed.String())
	}
	src.Text = "a = load('link.csv')"
	_, err := script.Run(src)
	wantError(t, src.Text, err, "f.star:1: ", "escapes")
}

func FuzzRun(f *testing.F) {
	for _, p := range programs {
		f.Add(p.body)
	}
	for expression := range mistakes {
		f.Add("return " + expression)
	}
	f.Fuzz(func(t *testing.T, body string) {
		y, err := build(source("def f(x):\n  "+body), graph.Var("x", 3))
		if err != nil && !strings.HasPrefix(err.Error(), "f.star") || err == nil && y.Err() != nil {
			t.Fatalf("got %v and %v", y, err)
		}
	})
}
