package script_test

import (
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/internal/script"
)

// objectiveAtStart returns the value of a script in testdata, followed by its gradient.
func objectiveAtStart(file string, overrides ...string) ([]float64, error) {
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		return nil, err
	}
	s, err := script.Run(source(string(text), overrides...))
	if err != nil {
		return nil, err
	}
	start, shape, err := s.Array("start")
	if err != nil {
		return nil, err
	}
	x := graph.Var("x", shape...)
	y, err := s.Call("objective", script.Arg{Name: "x", Value: x})
	if err != nil {
		return nil, err
	}
	f, err := graph.Objective(y, x)
	if err != nil {
		return nil, err
	}
	out := make([]float64, 1+len(start))
	out[0], err = f(out[1:], start)
	return out, err
}

// agreeEach holds every entry to a tolerance relative to its own size.
func agreeEach(got, want []float64, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(g, w float64) bool { return g == w || math.Abs(g/w-1) <= tolerance })
}

func TestScriptsWithKnownAnswers(t *testing.T) {
	var roots float64
	for k := range 8 {
		roots += math.Sqrt(0.9 * float64(k) / 7)
	}
	a, b := math.Exp(-45), math.Exp(-44)
	pNorm := 4 * math.Pow(1+math.Pow(0.75, 100), 0.01) // of (3, 4), with p = 100
	slopes := []float64{math.Pow(3/pNorm, 99), math.Pow(4/pNorm, 99)}
	for _, c := range []struct {
		file      string
		overrides []string
		want      []float64
	}{
		{"lost-mask.star", nil, []float64{301, 1, 0, 1}},
		{"repeated-list.star", nil, []float64{0.75, 1, 1, 1}},
		{"last-point.star", nil, []float64{roots, roots}},
		{"log-softmax-tail.star", nil, []float64{a + b, -a - b, a, b}},
		{"norm-range.star", nil, []float64{5e200, 0.6, 0.8}},
		{"norm-range.star", []string{"scale=1e-200"}, []float64{5e-200, 0.6, 0.8}},
		{"norm-range.star", []string{"scale=1000", "order=100"}, []float64{1000 * pNorm, slopes[0], slopes[1]}},
		{"norm-range.star", []string{"scale=1e-200", "order=100"}, []float64{1e-200 * pNorm, slopes[0], slopes[1]}},
	} {
		if got, err := objectiveAtStart(c.file, c.overrides...); err != nil || !agreeEach(got, c.want, 1e-13) {
			t.Errorf("%s %v: got %v and %v, want %v", c.file, c.overrides, got, err, c.want)
		}
	}
	_, err := objectiveAtStart("third-argument.star")
	wantError(t, "third-argument.star", err, "f.star:4: ", "third argument")
}

// These hold to the last bit, at x = (1, 2, 3).
func TestExactMeanings(t *testing.T) {
	for expression, want := range map[string][]float64{
		"[floor(log10(1000)), ceil(log10(0.001)), floor(log2(8))]":                      {3, -3, 3},
		"all(log10([float('1e%d' % n) for n in range(-307, 309)]) == range(-307, 309))": {1},
		"all(log2(2.0 ** arange(-1074, 1024)) == arange(-1074, 1024))":                  {1},
		"[(array([1.0]) % 0.1)[0], 1.0 % 0.1]":                                          {0.09999999999999995, 0.09999999999999995},
		"[(array([1.0]) // 0.1)[0], 1.0 // 0.1]":                                        {9, 9},
		"arange(0.1, 0.5, 0.1)":                                                         {0.1, 0.2, 0.30000000000000004, 0.4},
		"[array([6, 5]) & 3, array([6, 5]) | 3]":                                        {2, 1, 7, 7},
		"x[array([1.0, 0.0, 1.0]) & array([1.0, 1.0, 0.0])]":                            {1},
		"[all(eye(2)), any(eye(2)), any(zeros((2, 2))), all(['a', [0]])]":               {0, 1, 0, 1},
		"[sign(nan) != sign(nan), nan == nan, nan > 1, min([1, nan]) != 1]":             {1, 0, 0, 1},
		"[True == 1, True + True, [1, 0] == [True, False], 1 in [True]]":                {1, 2, 1, 1},
		"[5, 6][1 > 0]":                                                          {6},
		"[1, 2] * array(2) + 2.0 * [1, 2]":                                       {4, 8},
		"sum(outer(x, x), 0, True).shape":                                        {1, 3},
		"outer(x, x).max(0)":                                                     {3, 6, 9},
		"scan(lambda c, v: c + v, 0, greater(x, 1))":                             {2},
		"scan(lambda c, v: c + v, False, greater(x, 1))":                         {1},
		"scan(lambda c, v: c + v + 0 + v, False, greater(x, 0))":                 {6},
		"scan(lambda c, v: c | greater(v, 2), 0, x)":                             {1},
		"x[scan(lambda c, v: c + v, [False] * 3, eye(2, 3) > 0)]":                {1, 2},
		"x[fixed_point(lambda z: z | (eye(2, 3)[1] > 0), [True, False, False])]": {1, 2},
		"fixed_point(lambda z: minimum(z + True + 0, 3), True)":                  {3},
	} {
		if got, _, err := evaluate(source("f = lambda x: "+expression), 1, 2, 3); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v and %v, want %v", expression, got, err, want)
		}
	}
}

func TestFunctionsAtTheEndsOfTheRange(t *testing.T) {
	for expression, want := range map[string][]float64{
		"[std(x * 1e200), std(x * 1e-200)]":                     {1e200 * math.Sqrt(2.0/3), 1e-200 * math.Sqrt(2.0/3)},
		"[mean(x * 5e307), var(x + 1e15)]":                      {1e308, 2.0 / 3},
		"[logaddexp(0, -50 * x[0]), expm1(x[0] * 1e-20)]":       {math.Exp(-50), 1e-20},
		"norm([x[0] * 1e200, 1e-200], 0.01)":                    {1e200 * math.Pow(1.0001, 100)},
		"[exp(709.5) / exp(709), log(5e-324), log2(1 + 1e-10)]": {math.Exp(0.5), -1074 * math.Ln2, math.Log1p(float64(1+1e-10)-1) / math.Ln2},
	} {
		if got, _, err := evaluate(source("f = lambda x: "+expression), 1, 2, 3); err != nil || !agreeEach(got, want, 1e-13) {
			t.Errorf("%s: got %v and %v, want %v", expression, got, err, want)
		}
	}
}

func TestDoubtfulMeaningsAreRefused(t *testing.T) {
	for expression, want := range map[string]string{
		"x & x": "not floats", "array([2.0]) | 1": "not floats", "True ^ False": "plain integers",
		"sum(x, 0, float)": "third argument", "amax(x, 0, x)": "third argument", "sum(x, True)": "whole number",
		"sum([[1], [2]], [])": "concatenate", "max(eye(2), (0, 1))": "could be an axis", "max(x, axis=0, key=abs)": "key cannot",
		"[0.5] * (6 / 2)": "repeat or scale", "[0.5] * sum(greater(x, 0))": "repeats a list", "(1, 2) + [3, 4]": "join or add",
		"all([[True, False]])": "all(array(a))", "arange(3) % 0": "divided by zero", "array([3]) ** 40 % 7": "exactly only below",
		"linspace([0], 1, 3)": "must be numbers", "scan(lambda c, v: c + sum(x[v]), 0, eye(3) > 0)": "varying shape",
	} {
		_, _, err := evaluate(source("f = lambda x: "+expression), 1, 2, 3)
		wantError(t, expression, err, "f.star:1: ", want)
	}
}

func TestFlagsUsedAsPositionsAreWarnedOf(t *testing.T) {
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	for _, c := range []struct {
		expression string
		want       float64
		warns      bool
	}{
		{"array([1, 10, 100])[flags]", 21, true},
		{"array([[1, 10, 100], [0, 0, 0]])[0, flags]", 21, true},
		{"array([[1, 2, 4], [8, 16, 32]])[stack([flags, flags])]", 238, true},
		{"array([1, 10, 100])[flags != 0]", 101, false},
		{"array([1, 10])[flags]", 21, false}, // the labels of two groups
		{"array([1, 10, 100])[2 * flags]", 201, false},
		{"array([1, 10, 100])[[1, 0, 1]]", 21, false},
	} {
		log.Reset()
		src := source("flags = load('flags.csv')\ntotal = sum(" + c.expression + ")")
		src.Tables = fstest.MapFS{"flags.csv": {Data: []byte("true\nfalse\ntrue\n")}}
		s, err := script.Run(src)
		if err != nil {
			t.Fatal(err)
		}
		if got, _, err := s.Array("total"); err != nil || got[0] != c.want {
			t.Errorf("%s sums to %v (error %v), want %v", c.expression, got, err, c.want)
		}
		if warns := strings.Contains(log.String(), "f.star:2: a subscript of 0s and 1s"); warns != c.warns {
			t.Errorf("%s logs %q; want a warning: %t", c.expression, log.String(), c.warns)
		}
	}
}
