package script

import (
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gradus-go/gradus/graph"
)

// Whatever a function or a subscript is given, the outcome is a graph that compiles or an error with a line.
func TestAnyArguments(t *testing.T) {
	values := strings.Split("x; x[0]; x[0, 0]; x[:0]; 0; 1; -1; 2; 0.5; 1e99; nan; None; True; 'a'; []; (); [[]]; [0, 1]; (0, 1); (1, x); "+
		"[x, x]; [x, 1]; [[[1]]]; eye(2); eye(2) > 0; {}; abs; lambda *a: a; lambda *a: a[0]; lambda *a: ((), ())", "; ")
	entries := append(strings.Fields(": ::-1 1: :x ::2147483647 ... 5:0"), values[:len(values)-3]...)
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(from []string, n int) string {
		drawn := make([]string, n)
		for i := range drawn {
			drawn[i] = from[rng.IntN(len(from))]
		}
		return strings.Join(drawn, ", ")
	}
	rounds := 40
	if testing.Short() {
		rounds = 5
	}
	for range rounds {
		for _, name := range slices.Sorted(maps.Keys(library)) {
			count := 1 + rng.IntN(len(strings.Fields(library[name].params)))
			tryExpression(t, name+"("+draw(values, count)+")")
		}
		for range 20 {
			tryExpression(t, "("+draw(values, 1)+")["+draw(entries, 1+rng.IntN(3))+"]")
			tryExpression(t, "x["+draw(entries, 1+rng.IntN(3))+"]")
			tryExpression(t, "("+draw(values, 1)+") "+operators[rng.IntN(len(operators))].String()+" ("+draw(values, 1)+")")
		}
	}
}

func tryExpression(t *testing.T, expression string) {
	defer func() {
		if r := recover(); r != nil {
			t.Errorf("%s: panic: %v", expression, r)
		}
	}()
	s, err := Run(Source{File: "f.star", Text: "f = lambda x: " + expression, Tables: fstest.MapFS{}, Output: io.Discard})
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	x := graph.Var("x", 2, 2)
	y, err := s.Call("f", Arg{Name: "x", Value: x})
	if err == nil {
		_, err = graph.Compile([]*graph.Expr{x}, []*graph.Expr{y})
	}
	if err != nil && (!strings.HasPrefix(err.Error(), "f.star:1: ") || strings.Contains(err.Error(), ".go:")) {
		t.Errorf("%s: %v", expression, err)
	}
}
