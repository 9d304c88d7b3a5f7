package incentive_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive"
)

var models = flag.Uint64("models", 4, "how many random models with a horizon to compare")

// variedProblem is randomProblem with some temperatures of the types' own, and a shared payment.
// It has at most the observations that its horizon allows.
func variedProblem(seed uint64, horizon int) *incentive.Problem {
	p, rng := randomProblem(seed), rand.New(rand.NewPCG(seed, 4))
	if p.Horizon = horizon; horizon > 0 {
		p.Observations = min(p.Observations, horizon+1)
	}
	for i := range p.Followers {
		f := &p.Followers[i]
		f.Temperature, f.PolicyTemperature = float64(rng.IntN(2))*(0.2+rng.Float64()), float64(rng.IntN(2))*(0.2+rng.Float64())
		if horizon > 0 && rng.IntN(2) == 0 {
			f.Discount = 1
		}
	}
	states, actions, _ := p.Followers[0].Dims()
	p.Payments = p.Payments[:min(3, len(p.Payments))]
	first := &p.Payments[0]
	first.Shared = new(incentive.Sharing)
	for place := range states * actions {
		if pair := (incentive.Pair{State: place / actions, Action: place % actions}); pair != first.Pairs()[0] && rng.IntN(2) == 0 {
			first.Shared.With = append(first.Shared.With, pair)
		}
	}
	return p
}

func TestHorizonMatchesEnumeration(t *testing.T) {
	for k := range 2 * *models {
		seed := 2 * k // even seeds are exact
		p := variedProblem(seed, 1+int(seed%3))
		p.Cost.Expected = 0.3 * float64(seed/2%2)
		want := gradientByEnumeration(p)
		for _, route := range p.AllRoutes() {
			tolerance := 1e-11
			if route == incentive.Finite {
				tolerance = 1e-7
			}
			near(t, fmt.Sprint(route, " on seed ", seed), gradientBy(t, p, route, 1), want, tolerance)
		}
	}
}

func TestRoutesAgreeOnVariedModels(t *testing.T) {
	for k := range *models {
		seed := k + 10 // the seeds just below have sizes of 1
		p := variedProblem(seed, []int{7, 4, 0}[k%3])
		p.Cost.Expected = 0.3 * float64(k/3%2)
		t.Run(fmt.Sprint(seed), func(t *testing.T) { routesAgree(t, p) })
	}
}

func TestLongHorizonApproachesNone(t *testing.T) {
	for _, samples := range []string{"samples=0", "samples=200"} {
		settings := []string{samples, "types.*.discount=0.8", "cost.expected=0.1"}
		want := gradientBy(t, load(t, "three-types", settings...), incentive.Autodiff, 3)
		near(t, samples, gradientBy(t, load(t, "three-types", append(settings, "horizon=200")...), incentive.Autodiff, 3), want, 1e-11)
	}
}

// stopping is coin with no discount. Each step in state 1 earns the payment, and each step anywhere has
// two actions. Staying in state 0 has the reward 0, and leaving has the type's liking.
func stopping(horizon int) *incentive.Problem {
	p := coin()
	p.Horizon, p.Observations = horizon, horizon+1
	p.Followers[0].Discount, p.Followers[1].Discount = 1, 1
	p.Payments = []incentive.Payment{{State: 1, Max: 9, Shared: &incentive.Sharing{With: []incentive.Pair{{State: 1, Action: 1}}}}}
	return p
}

// With no discount and no noise, a whole plan has odds of exp(its reward/τ). So leaving at step t has
// odds of liking·(2·eˣ)ⁿ, with n steps left after it, against 1 for never leaving.
func TestHorizonInClosedForm(t *testing.T) {
	const horizon, x = 5, 0.3
	p := stopping(horizon)
	p.Cost.Expected = 1
	var sequences [][]int
	var chances [2][]float64 // [type][step of leaving, or never]
	for step := range horizon + 1 {
		sequences = append(sequences, append(make([]int, step+1), slices.Repeat([]int{1}, horizon-step)...))
		for i, liking := range []float64{3, 1.0 / 3} {
			if chances[i] = append(chances[i], 1); step < horizon {
				chances[i][step] = liking * math.Pow(2*math.Exp(x), float64(horizon-1-step))
			}
		}
	}
	shares, err := p.Occupancy([]float64{x})
	posteriors, inferErr := p.Infer([]float64{x}, append(sequences, []int{0, 1}, []int{0, -1, 0}, []int{0, 1, 1, 1, 1, 1, -1, -1}))
	e, evalErr := p.Evaluate([]float64{x}, incentive.Autodiff, 0)
	if err := errors.Join(err, inferErr, evalErr); err != nil {
		t.Fatal(err)
	}
	var cost float64
	for i, chance := range chances {
		floats.Scale(1/floats.Sum(chance), chance)
		var seenThere float64
		for step, c := range chance[:horizon] {
			seenThere, cost = seenThere+c*float64(horizon-step), cost+0.5*c*x*float64(horizon-1-step)
		}
		near(t, "occupancy", shares[i][1:], []float64{seenThere / (horizon + 1)}, 1e-14)
	}
	choices, err := p.Choices([]float64{x})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "times that each type leaves, and all its steps", []float64{choices[0].At(0, 1), choices[1].At(0, 1), mat.Sum(choices[1])},
		[]float64{1 - chances[0][horizon], 1 - chances[1][horizon], horizon}, 1e-14)
	near(t, "expected payment", []float64{e.Cost}, []float64{cost}, 1e-14)
	posterior := func(from, to int) []float64 {
		a, b := floats.Sum(chances[0][from:to]), floats.Sum(chances[1][from:to])
		return []float64{a / (a + b), b / (a + b)}
	}
	for step := range sequences {
		near(t, "posterior", posteriors[step], posterior(step, step+1), 1e-14)
	}
	near(t, "posteriors of short, gapped and padded logs", slices.Concat(posteriors[len(sequences):]...),
		slices.Concat(posterior(0, 1), posterior(2, horizon+1), posterior(0, 1)), 1e-14)

	p.Observations = 2 // a log may be longer than that
	longer, err := p.Infer([]float64{x}, sequences)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "posteriors", slices.Concat(longer...), slices.Concat(posteriors[:len(sequences)]...), 1e-14)
}

func TestSamplesFollowTheSteps(t *testing.T) {
	p := stopping(6)
	exact, err := p.Evaluate([]float64{-0.6}, incentive.Autodiff, 0)
	p.Samples = 40_000
	sampled, sampledErr := p.Evaluate([]float64{-0.6}, incentive.Autodiff, 0)
	if err := errors.Join(err, sampledErr); err != nil {
		t.Fatal(err)
	}
	near(t, "entropy", []float64{sampled.Entropy}, []float64{exact.Entropy}, 4*sampled.EntropyStderr)
}

func TestObjectiveSeesThePolicyOfEachStep(t *testing.T) {
	p := stopping(3)
	p.Samples = 10
	// At the last step the first type leaves with the odds 3, and before it with 3·2eˣ against 1 + 3.
	p.Objective = incentive.ObjectiveFunc(func(o incentive.Outcome) *graph.Expr {
		leaves := ops.Index(ops.Index(ops.Index(o.Policies, 0, 0), 1, 0), 1, 1)
		return ops.Sum(ops.Slice(leaves, 0, 1, 3))
	})
	for _, route := range p.Routes() {
		near(t, string(route), gradientBy(t, p, route, 0), []float64{0.6 * 0.4, 0.6 + 0.75}, 1e-9)
	}
}

func TestHorizonRefusals(t *testing.T) {
	for want, change := range map[string]func(*incentive.Problem){
		"need a horizon of at least 4": func(p *incentive.Problem) { p.Observations = 5 },
		"with a horizon it may be 1":   func(p *incentive.Problem) { p.Horizon = 0 },
		"the horizon is -1":            func(p *incentive.Problem) { p.Horizon = -1 },
		"it must lie in [0, 1]":        func(p *incentive.Problem) { p.Followers[1].Discount = 1.1 },
		"planning over a horizon":      func(p *incentive.Problem) { p.Horizon = math.MaxInt },
	} {
		p := stopping(3)
		change(p)
		if _, err := p.Func(incentive.Autodiff, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := stopping(2).Infer([]float64{0}, [][]int{{0}, {0, 0, -1, 1}})
	if tooLong := new(incentive.HorizonError); !errors.As(err, &tooLong) || tooLong.Sequence != 1 {
		t.Errorf("got %v, want a HorizonError for the second sequence", err)
	}
}

func TestHorizonWarnsOfRounding(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	for _, offset := range []float64{0, 1e12} {
		p := stopping(50)
		for _, f := range p.Followers {
			f.Rewards.Apply(func(_, _ int, r float64) float64 { return r + offset }, f.Rewards)
		}
		valueAt(t, p, 0)
		if warned := strings.Contains(log.String(), "subtract a constant"); warned != (offset > 0) {
			t.Errorf("with rewards near %g the log is %q", offset, log.String())
		}
	}
}
