package gradcheck_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// routes names the vectors a, b, c and so on.
func routes(vectors ...[]float64) []gradcheck.Route {
	named := make([]gradcheck.Route, len(vectors))
	for i, v := range vectors {
		named[i] = gradcheck.Route{Name: string(rune('a' + i)), Values: v}
	}
	return named
}

func times(c float64, v []float64) []float64 { return floats.ScaleTo(make([]float64, len(v)), c, v) }

func expectOdd(t *testing.T, r *gradcheck.Report, word string, odd ...string) {
	t.Helper()
	if expect(t, r, gradcheck.Fail, word); !slices.Equal(r.Odd, odd) {
		t.Errorf("odd routes are %v, want %v", r.Odd, odd)
	}
}

func TestCompare(t *testing.T) {
	v, masked := []float64{1e-20, -3e-20, 0}, []float64{math.Inf(-1), 1}
	compare := func(vectors ...[]float64) *gradcheck.Report { return gradcheck.Compare(routes(vectors...), nil) }
	expect(t, compare(v, times(1+1e-9, v), v), gradcheck.Pass, "1e-09")
	expect(t, compare(masked, masked), gradcheck.Pass)
	expect(t, compare([]float64{0}, []float64{0}), gradcheck.Pass, "error 0")
	expectOdd(t, compare(times(math.Ln2, v), v, v), "ln 2", "a")
	expectOdd(t, compare(v, times(1+1e-7, v), v), "odd one out", "b")
	expectOdd(t, compare(v, v, []float64{1e-20, math.NaN(), 0}), "NaN", "c")
	expectOdd(t, compare(v, times(-1, v)), "b and a disagree")
	expectOdd(t, compare([]float64{math.NaN()}, []float64{math.NaN()}), "NaN")
}

func TestCompareGradients(t *testing.T) {
	p := problem{f: rosenbrock, x: []float64{-1.2, 1, 0.5}}
	compare := func(vectors ...[]float64) *gradcheck.Report {
		return gradcheck.CompareGradients(p.f.objective, routes(vectors...), p.x, nil)
	}
	g := p.f.gradient(p.x)
	if r := compare(g, times(1+1e-10, g)); r.Verdict != gradcheck.Pass || !slices.Equal(r.Routes, []string{"a", "b", "finite"}) {
		t.Errorf("%v among %v", r, r.Routes)
	}
	expectOdd(t, compare(g, times(-1, g)), "wrong sign", "b")
	expectOdd(t, compare(times(2, g), times(2, g), g), "2 times", "a", "b")
	expectOdd(t, compare(g, g, times(1+1e-6, g)), "odd one out", "c")

	p.x = []float64{1, 1, 1}
	expect(t, compare([]float64{1e-14, 0, 0}, []float64{0, -1e-14, 0}), gradcheck.Pass)

	p = problem{f: separable([]float64{1}, absolute(0)), x: []float64{0}}
	expect(t, compare([]float64{0}, []float64{1}), gradcheck.Inconclusive, "kink")
	expectOdd(t, compare([]float64{0}, []float64{3}), "odd one out", "b")
}
