package incentive_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/solvers"
)

// coin has two types that go to state 1 by action 1, which one of them likes and the other dislikes
// by ln 3. The leader sees the second state, so at x = 0 it is 1 with probability 3/4 or 1/4.
func coin() *incentive.Problem {
	follower := func(liking float64) mdp.Follower {
		return mdp.Follower{
			Prior: 0.5, Initial: []float64{1, 0},
			Transitions: []mdp.Transition{
				{State: 0, Action: 0, Next: 0, Probability: 1}, {State: 0, Action: 1, Next: 1, Probability: 1},
				{State: 1, Action: 0, Next: 1, Probability: 1}, {State: 1, Action: 1, Next: 1, Probability: 1},
			},
			Rewards:   mat.NewDense(2, 2, []float64{0, liking, 0, 0}),
			Emissions: mat.NewDense(2, 2, []float64{1, 0, 0, 1}),
		}
	}
	return &incentive.Problem{
		Followers:   []mdp.Follower{follower(math.Log(3)), follower(-math.Log(3))},
		Temperature: 1, Observations: 2,
		Payments: []incentive.Payment{{State: 0, Action: 1, Max: math.Inf(1)}},
	}
}

func valueAt(t *testing.T, p *incentive.Problem, x ...float64) []float64 {
	t.Helper()
	e, err := p.Evaluate(x, incentive.Autodiff, 1)
	if err != nil {
		t.Fatal(err)
	}
	return []float64{e.Value}
}

func TestMeasuresInClosedForm(t *testing.T) {
	h := 2 - 0.75*math.Log2(3)
	for measure, want := range map[incentive.Measure]float64{incentive.Entropy: h, incentive.BayesError: 0.25, incentive.Opacity: 1 - h} {
		p := coin()
		p.Objective = measure
		near(t, "J", valueAt(t, p, 0), []float64{want}, 1e-14)
	}
}

func TestExpectedCostInClosedForm(t *testing.T) {
	// State 1 pays 2 for either action, for ever. Both types start there.
	p := coin()
	p.Payments = []incentive.Payment{{State: 1, Action: 0, Max: 9}, {State: 1, Action: 1, Max: 9}}
	p.Cost.Expected = 0.1
	for i, discount := range []float64{0.5, 0.9} {
		p.Followers[i].Discount, p.Followers[i].Initial = discount, []float64{0, 1}
	}
	near(t, "J", valueAt(t, p, 2, 2), []float64{1 + 0.1*(0.5*2/0.5+0.5*2/0.1)}, 1e-12)
}

func TestInferAndOccupancyInClosedForm(t *testing.T) {
	posteriors, err := coin().Infer([]float64{0}, [][]int{{0, 1}, {}, {0, 0, 0}})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "the posteriors", slices.Concat(posteriors...), []float64{0.75, 0.25, 0.5, 0.5, 0.1, 0.9}, 1e-14)
	_, err = coin().Infer([]float64{0}, [][]int{{0}, {0, 1, 0}})
	if impossible := new(incentive.ImpossibleError); !errors.As(err, &impossible) || impossible.Sequence != 1 {
		t.Errorf("got %v", err)
	}
	shares, err := coin().Occupancy([]float64{0})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "the occupancy", slices.Concat(shares...), []float64{0.625, 0.375, 0.875, 0.125}, 1e-14)
}

func TestSampledGradientsAreUnbiased(t *testing.T) {
	const draws = 200
	for _, c := range [][]string{{"fire-rescue"}, {"three-types"}, {"three-types", "objective=bayes-error"}, {"three-types", "objective=opacity"}} {
		p := load(t, c[0], c[1:]...)
		exact, err := p.Evaluate(p.Start(), incentive.Autodiff, 1)
		if err != nil {
			t.Fatal(err)
		}
		p.Samples = 500
		f, err := p.Func(incentive.Autodiff, 1)
		if err != nil {
			t.Fatal(err)
		}
		estimates := mat.NewDense(draws, 1+len(p.Payments), nil)
		for k := range draws {
			row := estimates.RawRowView(k)
			if row[0], err = f(row[1:], p.Start()); err != nil {
				t.Fatal(err)
			}
		}
		for j, want := range append([]float64{exact.Value}, exact.Gradient...) {
			mean, sd := stat.MeanStdDev(mat.Col(nil, j, estimates), nil)
			if stderr := sd / math.Sqrt(draws); !(math.Abs(mean-want) < 4*stderr) {
				t.Errorf("%v, entry %d: %v ± %v, want %v", c, j, mean, stderr, want)
			}
		}
	}
}

func TestSameBitsOnAnyNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, samples := range []string{"samples=0", "samples=2000"} {
		var results [][]float64
		for _, threads := range []int{1, 2, 3} {
			runtime.GOMAXPROCS(threads)
			e, err := load(t, "fire-rescue", samples).Evaluate([]float64{1}, incentive.Autodiff, 7)
			if err != nil {
				t.Fatal(err)
			}
			results = append(results, append(e.Gradient, e.Value))
			near(t, samples, results[len(results)-1], results[0], 0)
		}
	}
}

func TestSamplingRefusesObjectivesThatItWouldBias(t *testing.T) {
	type outcome = incentive.Outcome
	for name, c := range map[string]struct {
		loss  incentive.ObjectiveFunc
		suits bool
	}{
		"Gini": {func(o outcome) *graph.Expr {
			return ops.Sub(ops.Sum(o.Policies), ops.Sum(ops.Div(ops.Square(o.Joint), ops.Sum(o.Joint, 0))))
		}, true},
		"Bhattacharyya":      {func(o outcome) *graph.Expr { return ops.Sum(ops.Sqrt(ops.Prod(o.Joint, 0))) }, true},
		"its logarithm":      {func(o outcome) *graph.Expr { return ops.Log(ops.Sum(ops.Sqrt(ops.Prod(o.Joint, 0)))) }, false},
		"squares":            {func(o outcome) *graph.Expr { return ops.Sum(ops.Square(o.Joint)) }, false},
		"the joint entropy":  {func(o outcome) *graph.Expr { return ops.Sum(ops.XLogY(o.Joint, o.Joint)) }, false},
		"the worst sequence": {func(o outcome) *graph.Expr { return ops.Max(o.Joint) }, false},
		"the worst type":     {func(o outcome) *graph.Expr { return ops.Max(ops.Sum(o.Joint, 1)) }, false},
		"a mean":             {func(o outcome) *graph.Expr { return ops.Mean(ops.Min(o.Joint, 0)) }, false},
	} {
		p := coin()
		p.Objective = c.loss
		valueAt(t, p, 0)
		p.Samples = 100
		_, err := p.Func(incentive.Autodiff, 1)
		if c.suits != (err == nil) || err != nil && !strings.Contains(err.Error(), "samples") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSolveKeepsToCapsAndBudget(t *testing.T) {
	p := load(t, "three-types", "cost=null", "budget=0.5")
	best, err := p.Solve(t.Context(), nil, incentive.Autodiff, nil)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "the total", []float64{floats.Sum(best.X)}, []float64{0.5}, 1e-12)
	best, err = load(t, "fire-rescue", "observations=8", "payments.0.max=1.5").Solve(t.Context(), nil, incentive.Adjoint, nil)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "the capped payment", best.X, []float64{1.5}, 0)
}

func TestPlainDescentStallsInTheBehaviorComparison(t *testing.T) {
	best, err := load(t, "behavior-comparison").Solve(t.Context(), []float64{0}, incentive.Autodiff, &solvers.Settings{Starts: 1})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "x", best.X, []float64{0}, 0)
}

func TestSampledSolveFindsTheOptimum(t *testing.T) {
	best, err := load(t, "fire-rescue", "samples=500").Solve(t.Context(), nil, incentive.Autodiff, &solvers.Settings{Starts: 1})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "x and J", append(best.X, best.Value), []float64{2.739707, 0.331442}, 0.02)
}

func TestBadProblemsAreErrors(t *testing.T) {
	for want, spoil := range map[string]func(*incentive.Problem){
		"temperatures":   func(p *incentive.Problem) { p.Temperature = math.NaN() },
		"observations":   func(p *incentive.Problem) { p.Observations = 0 },
		"costs":          func(p *incentive.Problem) { p.Cost.L1 = -1 },
		"state 2":        func(p *incentive.Problem) { p.Payments[0].State = 2 },
		"outside [0, 0]": func(p *incentive.Problem) { p.Payments[0] = incentive.Payment{Start: 1} },
		"memory limit":   func(p *incentive.Problem) { p.Samples = 1 << 40 },
		"transitions in all": func(p *incentive.Problem) {
			p.Followers[0].Transitions = make([]mdp.Transition, 10_000)
			p.Followers = slices.Repeat(p.Followers, 1000)
		},
		"no measure": func(p *incentive.Problem) { p.Objective = incentive.Measure(9) },
		"2 payments": func(p *incentive.Problem) { p.Payments = append(p.Payments, p.Payments[0]) },
	} {
		p := coin()
		spoil(p)
		if _, err := p.Evaluate([]float64{0}, incentive.Autodiff, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
