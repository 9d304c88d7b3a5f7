package task

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/scenario"
)

func TestASpecSurvivesJSON(t *testing.T) {
	const stored = `{"version":1,"file":"f.star","overrides":["a=2"],"seed":18446744073709551615,"route":"finite","at":"1,2","time":60000000000,` +
		`"settings":{"method":"adam","step":0.5,"tolerance":0.001,"starts":3,"iterations":7}}`
	want := Spec{
		File: "f.star", Overrides: []string{"a=2"}, Seed: math.MaxUint64, Route: route.Finite, At: "1,2", Time: time.Minute,
		Settings: Settings{"adam", 0.5, 1e-3, 3, 7},
	}
	var got Spec
	if err := json.Unmarshal([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v and %v", got, err)
	}
	if text, err := json.Marshal(want); err != nil || string(text) != stored {
		t.Errorf("wrote %s and %v", text, err)
	}
	for text, cause := range map[string]string{
		`{"file":"f"}`:                          "needs a version",
		`{"version":2,"file":"f","new":1}`:      "version 2",
		`{"version":1,"settings":{"steps":10}}`: `"steps"`,
	} {
		if err := json.Unmarshal([]byte(text), &got); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestGorgoniaAgreesOnTheBuiltInScenarios(t *testing.T) {
	for _, example := range scenario.Examples() {
		// The route gorgonia takes no script, whether alone or as a scenario's objective or payoff, and no game's leader.
		if strings.HasSuffix(example.File, ".star") || strings.Contains(example.Source, "def ") || strings.Contains(example.Source, "\nleader:") {
			continue
		}
		var results []*Evaluation
		for _, by := range []route.Route{route.Autodiff, route.Gorgonia} {
			loaded, err := Load(Spec{File: example.Name, Seed: 1, Route: by})
			if err != nil {
				t.Fatal(example.Name, err)
			}
			e, err := loaded.Evaluate(t.Context(), loaded.Start())
			if err != nil {
				t.Fatal(example.Name, err)
			}
			results = append(results, e)
		}
		a, b := results[0], results[1]
		gap, size := floats.Distance(a.Gradient, b.Gradient, math.Inf(1)), floats.Norm(a.Gradient, math.Inf(1))
		if !(gap <= 1e-8*size && math.Abs(a.Value-b.Value) <= 1e-8*math.Abs(a.Value)) {
			t.Errorf("%s: the values are %v and %v, and the gradients differ by %g of %g", example.Name, a.Value, b.Value, gap, size)
		}
	}
}

// oneOfEachKind returns small tasks.
func oneOfEachKind(t *testing.T) map[string]Task {
	specs := map[string]Spec{"game": {File: "quadratic"}, "incentive": {File: "three-types", Overrides: []string{"observations=2"}}}
	for name, text := range map[string]string{
		"script":        "start = [1.0, 2.0]\ndef objective(x):\n    return sum(x ** 2)\n",
		"scripted game": "players = [1, 1]\ndef cost(i, x):\n    return x[i] * (sum(x) - 3)\n",
	} {
		file := filepath.Join(t.TempDir(), "f.star")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		specs[name] = Spec{File: file}
	}
	tasks := map[string]Task{}
	for name, spec := range specs {
		var err error
		if tasks[name], err = Load(spec); err != nil {
			t.Fatal(err)
		}
	}
	return tasks
}

func TestAPointOfTheWrongSizeIsAnError(t *testing.T) {
	for name, loaded := range oneOfEachKind(t) {
		for _, x := range [][]float64{{}, append(loaded.Start(), 1)} {
			_, errEvaluate := loaded.Evaluate(t.Context(), x)
			_, errSolve := loaded.Solve(t.Context(), x, nil)
			_, errCheck := loaded.Check(t.Context(), x, nil)
			if errEvaluate == nil || errSolve == nil || errCheck == nil {
				t.Errorf("%s with %d entries: %v; %v; %v", name, len(x), errEvaluate, errSolve, errCheck)
			}
		}
		if _, err := loaded.Func("guess"); err == nil {
			t.Errorf("%s has the route guess", name)
		}
	}
}

func TestACheckReportsProgressAndDoesNotPassIfStopped(t *testing.T) {
	for name, loaded := range oneOfEachKind(t) {
		ctx, stop := context.WithCancel(t.Context())
		checks, err := loaded.Check(ctx, loaded.Start(), &gradcheck.Request{Progress: func(_ string, evaluations int) {
			if evaluations > 0 {
				stop()
			}
		}})
		if !errors.Is(err, context.Canceled) || checks != nil && checks.Verdict() == gradcheck.Pass {
			t.Errorf("%s gives %v and %v", name, checks, err)
		}
		stop()
	}
}
