package outside

import (
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func saved(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const (
	// The minimiser is log a.
	objective = "a = 2\nstart = [0.3]\ndef objective(x):\n    return sum(exp(x) - a * x)\n"
	// Each firm of this Cournot duopoly makes a/3.
	duopoly = "a = 3\nplayers = [1, 1]\nstart = [0.2, 0.7]\ndef cost(i, x):\n    return -x[i] * (a - sum(x))\n"
	// With the coupling b, the agents settle at ±1/(1 + 2b).
	pair = "kind: game\nradius: 10\nhomes: [[1], [-1]]\nedges: [[0, 1]]\nquadratic: {coupling: 1}\n"
)

// A kind of problem from outside the module: the file "parabola" is (x − 4)².
type parabola struct{ spec task.Spec }

func init() {
	task.Register(func(spec task.Spec) (task.Task, error) {
		if spec.File != "parabola" {
			return nil, nil
		}
		return parabola{spec}, nil
	})
}

func (parabola) Shape() []int          { return []int{1} }
func (parabola) Start() []float64      { return []float64{1} }
func (parabola) Routes() []route.Route { return []route.Route{route.Analytic} }

func (p parabola) Func(route.Route) (solvers.Objective, error) { return p.at, nil }

func (parabola) at(grad, x []float64) (float64, error) {
	if grad != nil {
		grad[0] = 2 * (x[0] - 4)
	}
	return (x[0] - 4) * (x[0] - 4), nil
}

func (p parabola) Evaluate(_ context.Context, x []float64) (e *task.Evaluation, err error) {
	e = &task.Evaluation{X: x, Gradient: make([]float64, 1)}
	e.Value, err = p.at(e.Gradient, x)
	return e, err
}

func (p parabola) Solve(ctx context.Context, start []float64, monitor *task.Monitor) (*task.Solution, error) {
	best, err := solvers.Minimize(ctx, p.at, start, must(p.spec.ForMinimize(1, monitor)))
	if best == nil {
		return nil, err
	}
	return &task.Solution{Result: *best}, err
}

func (p parabola) Check(ctx context.Context, x []float64, request *gradcheck.Request) (*task.Checks, error) {
	claimed, checks := must(p.Evaluate(ctx, x)).Gradient, new(task.Checks)
	if request != nil {
		claimed = request.Claimed
	}
	checks.Add("gradient", "", gradcheck.CheckVector(p.at, claimed, nil, x, nil))
	return checks, nil
}

func TestEveryKindIsLoadedCheckedSolvedAndSwept(t *testing.T) {
	for name, c := range map[string]struct {
		spec task.Spec
		axis sweep.Axis // whose first value is the file's own
		want [2]float64 // the first entry of the solution, for each value
	}{
		"script":        {task.Spec{File: saved(t, "f.star", objective)}, sweep.Axis{Key: "a", Values: []string{"2", "5"}}, [2]float64{math.Log(2), math.Log(5)}},
		"scripted game": {task.Spec{File: saved(t, "g.star", duopoly)}, sweep.Axis{Key: "a", Values: []string{"3", "6"}}, [2]float64{1, 2}},
		"network game":  {task.Spec{File: saved(t, "g.yaml", pair)}, sweep.Axis{Key: "quadratic.coupling", Values: []string{"1", "2"}}, [2]float64{1.0 / 3, 1.0 / 5}},
		"registered":    {task.Spec{File: "parabola"}, sweep.Axis{Key: "route", Values: []string{"analytic", "analytic"}}, [2]float64{4, 4}},
		// A payment that costs more than it could ever save is not made.
		"incentive": {
			task.Spec{File: "three-types", Overrides: []string{"observations=2", "cost.l1=50"}, Settings: task.Settings{Starts: 1}},
			sweep.Axis{Key: "cost.l2", Values: []string{"0.01", "1"}}, [2]float64{0, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			var spec task.Spec // as a worker would receive it
			if err := json.Unmarshal(must(json.Marshal(c.spec)), &spec); err != nil {
				t.Fatal(err)
			}
			loaded := must(task.Load(spec))
			x := loaded.Start()
			if checks := must(loaded.Check(ctx, x, nil)); checks.Verdict() != gradcheck.Pass {
				t.Errorf("%s: %v", checks.Worst().Name, checks.Worst().Report)
			}
			wrong := must(loaded.Evaluate(ctx, x)).Gradient
			wrong[0] *= 2
			if checks := must(loaded.Check(ctx, x, &gradcheck.Request{Claimed: wrong})); checks.Verdict() != gradcheck.Fail {
				t.Errorf("a wrong claim has the verdict %v", checks.Verdict())
			}
			solution := must(loaded.Solve(ctx, x, nil))
			if math.Abs(solution.X[0]-c.want[0]) > 1e-7 {
				t.Errorf("the solution is %v, want %v first", solution.X, c.want[0])
			}
			rows := must(must(sweep.NewPlan(spec, sweep.Solve, c.axis)).Run(ctx)).Rows
			for i, want := range c.want {
				if got, ok := rows[i].Measures["x.0"]; !ok || math.Abs(got.Mean-want) > 1e-7 {
					t.Errorf("row %d has %v, want x.0 = %v", i, rows[i].Measures, want)
				}
			}
			if got := rows[0].Measures["value"].Mean; got != solution.Value {
				t.Errorf("the sweep has the value %v, and the solve %v", got, solution.Value)
			}
		})
	}
}
