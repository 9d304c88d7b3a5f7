package task_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

func solveSpec(t *testing.T, spec task.Spec) (*task.Solution, error) {
	t.Helper()
	loaded, err := task.Load(spec)
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Solve(t.Context(), loaded.Start(), nil)
}

func solveText(t *testing.T, text string, settings task.Settings) (*task.Solution, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "problem.star")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return solveSpec(t, task.Spec{File: file, Settings: settings})
}

// statedOptimum reads the optimum from the comment that opens a script.
func statedOptimum(t *testing.T, file string) float64 {
	t.Helper()
	text, err := os.ReadFile(file)
	match := regexp.MustCompile(`[Oo]ptimum (-?[\d.]*\d)`).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s states no optimum: %v", file, err)
	}
	optimum, _ := strconv.ParseFloat(string(match[1]), 64)
	return optimum
}

func requireOptimum(t *testing.T, spec task.Spec, want float64) *task.Solution {
	t.Helper()
	s, err := solveSpec(t, spec)
	if err != nil {
		t.Fatalf("%s: %v", spec.File, err)
	}
	if !(math.Abs(s.Value-want) <= 1e-6*max(1, math.Abs(want))) {
		t.Errorf("%s: the value is %.10g, want %.10g", spec.File, s.Value, want)
	}
	return s
}

func TestHockSchittkowski(t *testing.T) {
	files, _ := filepath.Glob("testdata/programs/hs*.star")
	var evaluations []int
	for _, file := range files {
		want := statedOptimum(t, file)
		switch filepath.Base(file) {
		case "hs13.star":
			s, err := solveSpec(t, task.Spec{File: file})
			if s.Status != solvers.Stalled || !strings.Contains(fmt.Sprint(err), "multipliers") || math.Abs(s.Value-want) > 1e-3 {
				t.Errorf("hs13, which has no multipliers, ended at %v with %v", s.Value, err)
			}
			continue
		case "hs108.star":
			want = -0.67498144 // the local minimum to which this start leads IPOPT too
		}
		evaluations = append(evaluations, requireOptimum(t, task.Spec{File: file}, want).Evaluations)
	}
	if slices.Sort(evaluations); len(evaluations) < 16 || evaluations[len(evaluations)/2] > 40 {
		t.Errorf("the evaluations are %v, want a median of at most 40", evaluations)
	}
}

func TestLargeSparsePrograms(t *testing.T) {
	if testing.Short() {
		t.Skip("solves in 15,000 and 20,000 variables")
	}
	for _, file := range []string{"testdata/programs/hanging-chain.star", "testdata/programs/oscillator.star"} {
		if s := requireOptimum(t, task.Spec{File: file}, statedOptimum(t, file)); s.Iterations > 60 {
			t.Errorf("%s took %d steps", file, s.Iterations)
		}
	}
}

func TestStationaryPointsThatAreNoMinima(t *testing.T) {
	for name, methods := range map[string][]string{
		"hmm-uniform": {"", "newton-cg"}, "lasso": {""}, "origin-constraint": {"", "lbfgs"},
		"start-maximum": {"", "newton-cg", "interior-point"}, "symmetric-saddle": {"", "lbfgs"},
	} {
		file := "testdata/stationary-points/" + name + ".star"
		for _, method := range methods {
			requireOptimum(t, task.Spec{File: file, Settings: task.Settings{Method: method}}, statedOptimum(t, file))
		}
	}
	for _, method := range []string{"", "newton-cg", "interior-point"} {
		s, err := solveSpec(t, task.Spec{File: "testdata/stationary-points/separation.star", Settings: task.Settings{Method: method}})
		if s.Status != solvers.Diverged || !strings.Contains(fmt.Sprint(err), "falls for ever") {
			t.Errorf("separation by %q: %v", method, err)
		}
	}
}

func TestMinimaOnKinks(t *testing.T) {
	const data = "start = [0.5, -2.0]\na = array([1.0, 2.0, 7.0])\ncorners = array([[0.0, 0.0], [4.0, 0.1], [-4.0, 0.1]])\n"
	for _, c := range []struct {
		objective, constraint string
		x, multipliers        []float64
	}{
		{"mean(abs(x[0] - a)) + max(abs(x[1] - a))", "", []float64{2, 4}, nil},                             // a median and a midrange
		{"sum(norm(x - corners, axis = 1))", "", []float64{0, 0}, nil},                                     // the Fermat point of an obtuse triangle
		{"-min(concatenate([x, 3 - x[:1] - x[1:]]))", "", []float64{1, 1}, nil},                            // equal shares
		{"sum(x * x) / 2 - minimum(0, 3 * x[0] - 3) + a[:2] @ abs(x)", "", []float64{1, 0}, nil},           // a hinge and weights
		{"sum((x - a[:2]) ** 2) + 5 * norm(x)", "", []float64{0, 0}, nil},                                  // a group that is switched off
		{"sum((x - a[1:]) ** 2)", "sum(abs(x)) - 1", []float64{0, 1}, []float64{12}},                       // a vertex of a diamond
		{"3 * x[0] + 4 * x[1]", "norm(x) - 5", []float64{-3, -4}, []float64{5}},                            // a disc
		{"sum((x - a[:2]) ** 2) - 2 * abs(x[0]) + abs(x[1])", "", []float64{2, 1.5}, nil},                  // a concave kink stays as it is
		{"sum((x - 1) ** 2) + array([3.0, -1.0]) @ abs(x + array([9, 9]))", "", []float64{-0.5, 1.5}, nil}, // as do weights of both signs
	} {
		text := data + "def objective(x):\n    return " + c.objective + "\n"
		if c.constraint != "" {
			text += "def constraints(x):\n    return [" + c.constraint + "]\n"
		}
		s, err := solveText(t, text, task.Settings{})
		if err != nil {
			t.Errorf("%s: %v", c.objective, err)
		} else if !floats.EqualApprox(s.X, c.x, 1e-7) || !floats.EqualApprox(s.Multipliers, c.multipliers, 1e-7) {
			t.Errorf("%s: x = %v and λ = %v, want %v and %v", c.objective, s.X, s.Multipliers, c.x, c.multipliers)
		}
	}
}

func TestRestartsListDistinctOptima(t *testing.T) {
	// The minima are −32 at (2, 1) and −5 at (−1, 1). The bound on the smaller absolute value is not unique.
	s, err := solveText(t, `
start = [-1.5, 0.0]
def objective(x):
    return 3 * x[0] ** 4 - 4 * x[0] ** 3 - 12 * x[0] ** 2 + max(abs(x[1] - array([0.0, 0.9, 2.0]))) - 1
`, task.Settings{Starts: 10})
	if err != nil {
		t.Fatal(err)
	}
	if len(s.Optima) != 2 || s.Optima[0].Runs+s.Optima[1].Runs != 10 {
		t.Fatalf("the optima are %v, want two that share 10 runs", s.Optima)
	}
	got := slices.Concat(s.Optima[0].X, s.Optima[1].X, []float64{s.Optima[0].Value, s.Optima[1].Value})
	if want := []float64{2, 1, -1, 1, -32, -5}; !floats.EqualApprox(got, want, 1e-8) {
		t.Errorf("the optima and their values are %v, want %v", got, want)
	}
}

func TestComplementarityConstraint(t *testing.T) {
	// The feasible set has no interior, and its multipliers are unbounded.
	s, err := solveText(t, `
start = [1.0, 1.0]
lower = 0
def objective(x):
    return sum((x - 1) ** 2)
def constraints(x):
    return [x[0] * x[1]]
`, task.Settings{})
	if err != nil || math.Abs(s.Value-1) > 1e-8 {
		t.Errorf("got %+v and %v, want the value 1", s, err)
	}
}

func TestHeavyFillIsLeftToAFirstOrderMethod(t *testing.T) {
	if testing.Short() {
		t.Skip("orders a matrix with 8,000 rows")
	}
	// Each variable is coupled to a few far away, so the factors are dense. The terms vanish at the optimum, x = 1.
	s, err := solveText(t, `
n = 8000
p = [(7919 * i * i + 13 * i) % n for i in range(n)]
q = [(i * i * i + 77 * i) % n for i in range(n)]
r = [(104729 * i + 5) % n for i in range(n)]
start = zeros(n)
def objective(x):
    return sum((x - 2) ** 2) + 0.01 * sum((x[p] - x[q] + x[r] - x) ** 2)
def constraints(x):
    return [mean(x) - 1]
`, task.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	const newtonAtMost = 20 // evaluations, on a quadratic with one constraint
	if math.Abs(s.Value-8000) > 1e-4 || s.Evaluations <= newtonAtMost {
		t.Errorf("the value is %v after %d evaluations, want 8000 from a first-order method", s.Value, s.Evaluations)
	}
}
