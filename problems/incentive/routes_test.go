package incentive_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

// sparseDistribution returns probabilities of which about a third are zero.
func sparseDistribution(rng *rand.Rand, n int) []float64 {
	p := make([]float64, n)
	for k := range p {
		p[k] = max(0, rng.Float64()-1.0/3)
	}
	p[rng.IntN(n)] += 0.1
	floats.Scale(1/floats.Sum(p), p)
	return p
}

// randomProblem returns a small problem. Each of its sizes is 1 for some seeds, and odd seeds sample.
func randomProblem(seed uint64) *incentive.Problem {
	rng := rand.New(rand.NewPCG(seed, 3))
	size := func(place uint64, most int) int {
		if seed/2%8 == place {
			return 1
		}
		return 2 + rng.IntN(most-1)
	}
	types, states, actions, symbols := size(0, 4), size(1, 5), size(2, 3), size(3, 3)
	p := &incentive.Problem{
		Temperature: 0.1 + rng.Float64(), PolicyTemperature: float64(rng.IntN(2)), Observations: size(4, 5),
		Samples: int(seed%2) * 40, Cost: incentive.Cost{L1: 0.02, L2: 0.01},
	}
	for _, prior := range sparseDistribution(rng, types) {
		f := mdp.Follower{
			Prior: prior, Discount: 0.95 * rng.Float64(), Initial: sparseDistribution(rng, states),
			Rewards: mat.NewDense(states, actions, nil), Emissions: mat.NewDense(states, symbols, nil),
		}
		for s := range states {
			f.Emissions.SetRow(s, sparseDistribution(rng, symbols))
			for a := range actions {
				f.Rewards.Set(s, a, rng.NormFloat64())
				for next, chance := range sparseDistribution(rng, states) {
					f.Transitions = append(f.Transitions, mdp.Transition{State: s, Action: a, Next: next, Probability: chance})
				}
			}
		}
		p.Followers = append(p.Followers, f)
	}
	for range 1 + rng.IntN(10) {
		p.Payments = append(p.Payments, incentive.Payment{State: rng.IntN(states), Action: rng.IntN(actions), Start: rng.Float64(), Max: 1})
	}
	return p
}

// gradientBy returns a route's gradient at the start, followed by its value.
func gradientBy(t *testing.T, p *incentive.Problem, route incentive.Route, seed uint64) []float64 {
	t.Helper()
	f, err := p.Func(route, seed)
	if err != nil {
		t.Fatal(route, err)
	}
	grad := make([]float64, len(p.Payments))
	value, err := f(grad, p.Start())
	if err != nil {
		t.Fatal(route, err)
	}
	return append(grad, value)
}

// routesAgree compares the routes directly, and by Check, which holds finite to its own error estimate.
func routesAgree(t *testing.T, p *incentive.Problem) {
	t.Helper()
	want := gradientBy(t, p, incentive.Autodiff, 7)
	for _, route := range p.AllRoutes()[1:] {
		tolerance := 1e-8 * floats.Norm(want[:len(want)-1], math.Inf(1))
		if route == incentive.Finite {
			tolerance = 1e-7
		}
		near(t, string(route), gradientBy(t, p, route, 7), want, tolerance)
	}
	allPass(t, p, p.Start())
}

func allPass(t *testing.T, p *incentive.Problem, x []float64) {
	t.Helper()
	stages, err := p.Check(t.Context(), x, nil)
	if want := 6 + min(p.Samples, 1); err != nil || len(stages) != want {
		t.Fatalf("%d stages, want %d: %v", len(stages), want, err)
	}
	for _, s := range stages {
		if s.Report.Verdict != gradcheck.Pass {
			t.Errorf("%s: %v", s.Name, s.Report)
		}
	}
}

func TestRoutesAgreeOnTheScenarios(t *testing.T) {
	for _, name := range []string{"three-types", "fire-rescue", "behavior-comparison"} {
		for _, samples := range []string{"samples=0", "samples=100"} {
			if testing.Short() && name != "three-types" {
				continue
			}
			t.Run(name+","+samples, func(t *testing.T) { routesAgree(t, load(t, name, samples)) })
		}
	}
}

func TestRoutesAgreeOnRandomModels(t *testing.T) {
	models := uint64(16)
	if testing.Short() {
		models = 6
	}
	for seed := range models {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { routesAgree(t, randomProblem(seed)) })
	}
}

func TestAnalyticDoesNotUnderflow(t *testing.T) {
	p := load(t, "three-types", "observations=5000", "samples=3")
	near(t, "gradient and value", gradientBy(t, p, incentive.Analytic, 1), gradientBy(t, p, incentive.Adjoint, 1), 1e-9)
}
