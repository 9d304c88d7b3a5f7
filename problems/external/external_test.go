package external_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/testpython"
	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/task"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, folder, name, text string) string {
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func python(t *testing.T, text string) external.Source {
	return external.Source{File: write(t, t.TempDir(), "mine.py", "import os, sys, time\nimport numpy as np\n"+text), Python: testpython.Need(t)}
}

func load(t *testing.T, source external.Source, overrides ...string) task.Task {
	loaded, err := task.Load(task.Spec{File: source.File, Kind: source.Kind(t.Context()), Overrides: overrides})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { task.Close(loaded) })
	return loaded
}

func derive(t *testing.T, source external.Source, of task.Task) *external.Derivation {
	d, err := source.Derive(t.Context(), of, 1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func script(t *testing.T, text string) task.Task {
	return must(task.Load(task.Spec{File: write(t, t.TempDir(), "problem.star", text)}))
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func TestAFileAsPeopleWriteIt(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "my wörk")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	write(t, folder, "helper.py", "scale = 3.0\n")
	write(t, folder, "target.csv", "1,2\n3,4\n")
	var printed strings.Builder
	source := external.Source{Python: testpython.Need(t), Output: &printed, File: write(t, folder, "my model.py", "\ufeff"+strings.ReplaceAll(`
import os
import numpy as np
from helper import scale
print("loading", end="")
target = np.loadtxt("target.csv", delimiter=",")
shift, unused = 0, 1
start = [[0, 0], [0, 0]]
upper = [10, 3.5]
def objective(x):
    os.write(1, b"@gradus ok double::0\n")
    x -= target + shift
    return np.array([[scale * np.sum(x**2)]])
def gradient(x):
    x -= target + shift
    return (2 * scale * x).ravel().tolist()
if __name__ == "__main__":
    input("again?")
`, "\n", "\r\n"))}
	loaded := load(t, source, "shift=0.25")
	if checks := must(loaded.Check(t.Context(), loaded.Start(), nil)); checks.Verdict() != gradcheck.Pass {
		t.Error(checks.Worst().Report)
	}
	solution := must(loaded.Solve(t.Context(), loaded.Start(), nil))
	for i, want := range []float64{1.25, 2.25, 3.25, 3.5} {
		if math.Abs(solution.X[i]-want) > 1e-8 {
			t.Errorf("entry %d of the solution is %v, want %v", i, solution.X[i], want)
		}
	}
	if task.Close(loaded); !strings.HasPrefix(printed.String(), "loading@gradus") {
		t.Errorf("the prints are lost: %.80q", &printed)
	}
}

func TestNumbersCrossExactly(t *testing.T) {
	t.Parallel()
	x := []float64{0.1, -1.0 / 3, math.Copysign(0, -1), 5e-324, math.MaxFloat64, 1 + 0x1p-52, 1e23, math.Inf(1), math.Inf(-1), math.NaN()}
	d, back := derive(t, python(t, "def gradient(x): return x[:, None]"), script(t, "start = zeros(10)\ndef objective(x): return sum(x)")), make([]float64, len(x))
	if err := d.Gradient(t.Context(), back, x); err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(x, back, func(a, b float64) bool {
		return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
	}) {
		t.Errorf("%v came back as %v", x, back)
	}
}

func TestFormsOfAGradient(t *testing.T) {
	t.Parallel()
	// The first entry of x chooses the form. The file's dictionary has another order than the script's.
	d := derive(t, python(t, `
start = {"b": 0, "a": np.zeros((2, 3))}
def gradient(x):
    a, b = x["a"], x["b"]
    return [
        lambda: {"a": a, "b": b},
        lambda: (b, a),
        lambda: np.r_[b, a.ravel()],
        lambda: {"a": a.T, "b": b},
        lambda: {"a": a},
        lambda: {"a": a, "c": b},
        lambda: None,
        lambda: {"a": a, "b": None},
        lambda: {"a": a * 1j, "b": b},
        lambda: 1 / 0,
        lambda: x,
    ][int(a[0, 0])]()
`), script(t, "start = {\"a\": zeros((2, 3)), \"b\": 0}\ndef objective(x): return sum(x[\"a\"]) + x[\"b\"]"))
	for form, refusal := range []string{"", "", "", "returned shape {a: (3, 2), b: ()}", "returned shape {a: (2, 3)}", "c: ()",
		"returned nothing", "NoneType", "complex", "mine.py\", line 17", ""} {
		x, grad := []float64{float64(form), 2, 3, 4, 5, 6, 7}, make([]float64, 7)
		if err := d.Gradient(t.Context(), grad, x); refusal != "" {
			wantError(t, err, refusal)
		} else if err != nil || !slices.Equal(grad, x) {
			t.Errorf("form %d gives %v, %v", form, grad, err)
		}
	}
}

func TestAnEndDuringDifferencesIsAnError(t *testing.T) {
	for name, c := range map[string]struct{ body, want string }{
		"exit":  {"sys.exit(4)", "exit status 4"},
		"hang":  {"time.sleep(60)", "--limit"},
		"crash": {"os.abort()", "with no answer in objective"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := python(t, "start = 1\ndef gradient(x): return 1\ndef objective(x):\n    return x if x == 1 else "+c.body)
			if name == "hang" {
				source.Limit = time.Second
			}
			loaded := load(t, source)
			_, err := loaded.Check(t.Context(), loaded.Start(), nil)
			wantError(t, err, c.want, "line 6")
		})
	}
}

func TestSinglePrecisionIsAllowedFor(t *testing.T) {
	t.Parallel()
	// The second entry cancels to 1e-4 of its terms, so that float32 leaves it three digits.
	d := derive(t, python(t, `
def gradient(x):
    y = x.astype(np.float32)
    return (2 * y - np.float32([0, 1.3999])) * np.float32(1.01 if x[0] < 0 else 1)
`), script(t, "start = [0.3, 0.7]\ndef objective(x): return sum(x**2) - 1.3999 * x[1]"))
	if checks := must(d.Check(t.Context(), []float64{0.3, 0.7}, nil)); checks.Verdict() != gradcheck.Pass || !strings.Contains(checks.Notes[0], "float32") {
		t.Error(checks.Worst().Report, checks.Notes)
	}
	if must(d.Check(t.Context(), []float64{0.3, 0.7}, &gradcheck.Request{Tolerance: 1e-5})).Verdict() != gradcheck.Fail {
		t.Error("a tolerance that was asked for is not kept to")
	}
	if must(d.Check(t.Context(), []float64{-0.3, 0.7}, nil)).Verdict() != gradcheck.Fail {
		t.Error("a mistake of 1% passes")
	}
}

func TestStagesLocateAMistake(t *testing.T) {
	t.Parallel()
	problem := must(task.Load(task.Spec{File: "three-types", Seed: 1}))
	text := string(must(os.ReadFile("testdata/incentive.py")))
	for _, c := range []struct{ right, wrong, first string }{
		{"", "", ""},
		{"d_q - baseline", "d_q", "policy"},
	} {
		checks := must(derive(t, python(t, strings.Replace(text, c.right, c.wrong, 1)), problem).Check(t.Context(), problem.Start(), nil))
		first := ""
		for _, row := range checks.Stages[1:6] {
			if row.Report.Verdict != gradcheck.Pass && first == "" {
				first = row.Name
			}
			if !slices.Contains(row.Report.Routes, "claimed") {
				t.Errorf("the row %s leaves out the derivation", row.Name)
			}
		}
		if passed := checks.Stages[0].Report.Verdict == gradcheck.Pass; first != c.first || passed != (c.first == "") {
			t.Errorf("with %q, the first stage to fail is %q, want %q: %v", c.wrong, first, c.first, checks.Worst().Report)
		}
	}
}

func TestOnlyASourceStartsAProgram(t *testing.T) {
	folder := t.TempDir()
	ran := filepath.Join(folder, "ran")
	file := write(t, folder, "mine.py", "open(r'"+ran+"', 'w')\nstart = 1\ndef objective(x): return x")
	sent := task.Spec{File: file, Kind: external.Source{File: file, Python: testpython.Path()}.Kind(t.Context())}
	received := sent
	if err := json.Unmarshal(must(json.Marshal(sent)), &received); err != nil {
		t.Fatal(err)
	}
	_, err := task.Load(received)
	wantError(t, err, "is a Python file")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a Spec that was read from JSON ran Python")
	}
}
