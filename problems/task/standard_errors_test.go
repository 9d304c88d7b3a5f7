package task_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/task"
)

// Each case has its standard errors in closed form.
func TestStandardErrors(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	const sample = "y = array([1.0, 2.0, 4.0, 5.0])\n" // with mean 3 and variance 2.5
	tests := []struct {
		name, source string
		want         []float64
		warning      string
	}{
		{"normal", sample + `start = {"mean": 0.0, "scale": 1.0}
lower = {"scale": 1e-3}
def objective(x): return sum(0.5 * ((y - x["mean"]) / x["scale"]) ** 2 + log(x["scale"]))`,
			[]float64{math.Sqrt(2.5 / 4), math.Sqrt(2.5 / 8)}, ""},
		{"mixed units", `start = [0.0, 0.0]
lower = 0
def objective(x):
    a, b = x[0] * 1e10 - 3, x[1] * 1e-10 - 3
    return a * a + a * b + b * b`,
			[]float64{1e-10 * math.Sqrt(2.0/3), 1e10 * math.Sqrt(2.0/3)}, ""},
		{"correlated to ten digits", `start = [0.0, 0.0]
def objective(x): return 0.5 * (x[0] + x[1]) ** 2 + 0.5e-10 * (x[0] - x[1]) ** 2`,
			[]float64{5e4, 5e4}, ""},
		{"multinomial", `start = [0.4, 0.3, 0.3]
lower = 1e-6
def objective(x): return -sum(array([10, 30, 60]) * log(x))
def equalities(x): return sum(x) - 1`,
			[]float64{math.Sqrt(0.1 * 0.9 / 100), math.Sqrt(0.3 * 0.7 / 100), math.Sqrt(0.6 * 0.4 / 100)}, ""},
		// The angle has variance 1/25, so the constraint's own curvature must count.
		{"on a circle", `start = [0.6, 0.8]
def objective(x): return -25 * x[0]
def equalities(x): return sum(x * x) - 1`,
			[]float64{0, 0.2}, ""},
		{"defined by an equality", `start = [0.0, 0.0]
def objective(x): return 2 * (x[0] - 1) ** 2
def equalities(x): return x[1] - 1e9 * x[0]`,
			[]float64{0.5, 0.5e9}, ""},
		{"bound", `start = [1.0, 1.0]
lower = [0, -inf]
def objective(x): return (x[0] + 1) ** 2 + x[0] * x[1] + 2 * x[1] ** 2`,
			[]float64{nan, 0.5}, "a bound is active on x[0]"},
		{"bound, from inside", `start = [1.0, 1.0]
lower = [0, -inf]
def objective(x): return x[0] + 2 * x[1] ** 2
def constraints(x): return x[1] - 5`,
			[]float64{nan, 0.5}, "a bound is active on x[0]"},
		{"fixed", `start = [1.0, 1.0]
lower, upper = [1, -inf], [1, inf]
def objective(x): return x[0] * x[1] + 2 * x[1] ** 2`,
			[]float64{0, 0.5}, ""},
		{"inequality", `start = [0.0, 0.0]
def objective(x): return 0.5 * sum((x - 1) ** 2)
def constraints(x): return [x[0] - 9, sum(x) - 1]`,
			[]float64{math.Sqrt(0.5), math.Sqrt(0.5)}, "are active: [1]"},
		{"only a product is determined", sample + `start = {"a": 1.0, "b": 2.0, "c": [0.0]}
def objective(x): return 0.5 * sum((y - x["a"] * x["b"]) ** 2) + 8 * (x["c"][0] - 1) ** 2`,
			[]float64{inf, inf, 0.25}, "does not determine a, b to"},
		{"softmax", `start = [0.0, 0.0, 0.0]
def objective(x): return -sum(array([10, 30, 60]) * log_softmax(x))`,
			[]float64{inf, inf, inf}, "singular"},
		{"quartic", `start = [1.0, 1.0]
def objective(x): return (x[0] - 0.3) ** 4 + 2 * x[1] ** 2`,
			[]float64{inf, 0.5}, "does not determine x[0] to"},
		{"kink", `start = [1.0, 1.0]
def objective(x): return (x[0] - 0.2) ** 2 + abs(x[0]) + x[1] ** 2`,
			[]float64{nan, nan}, "kink"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "fit.star")
			if err := os.WriteFile(file, []byte(test.source), 0o600); err != nil {
				t.Fatal(err)
			}
			fit, err := task.Load(task.Spec{File: file})
			if err != nil {
				t.Fatal(err)
			}
			s, err := fit.Solve(t.Context(), fit.Start(), nil)
			if err == nil {
				err = s.EstimateErrors(t.Context(), fit)
			}
			if err != nil {
				t.Fatal(err)
			}
			for i, want := range test.want {
				got := s.StandardErrors[i]
				isClose := !math.IsInf(want, 0) && math.Abs(got-want) <= 1e-5*want || want == 0 && got < 1e-9
				isSame := got == want || math.IsNaN(got) && math.IsNaN(want)
				if !isClose && !isSame {
					t.Errorf("standard errors %v, want %v", s.StandardErrors, test.want)
				}
			}
			if said := strings.Join(s.Warnings, "\n"); !strings.Contains(said, test.warning) || test.warning == "" && said != "" {
				t.Errorf("warnings %q, want %q", said, test.warning)
			}
		})
	}
}

func TestKalmanErrorsCoverWhatWasPlanted(t *testing.T) {
	fit, err := task.Load(task.Spec{File: "kalman", Overrides: []string{"steps=300"}})
	if err != nil {
		t.Fatal(err)
	}
	s, err := fit.Solve(t.Context(), fit.Start(), nil)
	if err == nil {
		err = s.EstimateErrors(t.Context(), fit)
	}
	if err != nil {
		t.Fatal(err)
	}
	// The reference inverts a Hessian from second differences of the value alone.
	var hessian mat.SymDense
	fd.Hessian(&hessian, func(x []float64) float64 {
		e, err := fit.Evaluate(t.Context(), x)
		if err != nil {
			t.Fatal(err)
		}
		return e.Value
	}, s.X, &fd.Settings{Formula: fd.Central, Step: 1e-4})
	var covariance mat.Dense
	if err := covariance.Inverse(&hessian); err != nil {
		t.Fatal(err)
	}
	for i, planted := range []float64{2, 0.3, math.Log(0.2), math.Log(0.5)} {
		got, want := s.StandardErrors[i], math.Sqrt(covariance.At(i, i))
		if !(math.Abs(got-want) <= 1e-4*want && math.Abs(s.X[i]-planted) <= 3*got) {
			t.Errorf("%s = %g ± %g, want %g ± %g", s.EntryName(i), s.X[i], got, planted, want)
		}
	}
}
