package stock_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/incentive/analytic"
	"github.com/gradus-go/gradus/problems/incentive/internal/stock"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/problems/scenario"
)

var models = flag.Int("models", 8, "how many random models to compare")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// near holds each entry to 1e-8 of itself, with a floor for rounding where terms cancel.
func near(t *testing.T, what string, got, want []float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d entries, want %d", what, len(got), len(want))
	}
	floor := 1e-13 * max(1, floats.Norm(want, math.Inf(1)))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= 1e-8*math.Abs(want[i])+floor) {
			t.Fatalf("%s: entry %d is %.15g, want %.15g", what, i, got[i], want[i])
		}
	}
}

func load(name string, overrides ...string) *incentive.Problem {
	return must(scenario.Load(name, overrides...)).Incentive
}

func convert(p *incentive.Problem) stock.Problem {
	s := stock.Problem{
		Observations: p.Observations, Samples: p.Samples, L1: p.Cost.L1, L2: p.Cost.L2, Expected: p.Cost.Expected,
	}
	for _, f := range p.Followers {
		f.Temperature, f.PolicyTemperature = p.Temperatures(f)
		s.Followers = append(s.Followers, f)
	}
	for _, payment := range p.Payments {
		s.Payments = append(s.Payments, [][2]int{{payment.State, payment.Action}})
	}
	return s
}

func atStart(p *incentive.Problem) *stock.Point {
	return must(must(stock.New(convert(p))).At(p.Start()))
}

func analyticAtStart(p *incentive.Problem) *analytic.Point {
	s := convert(p)
	return must(must(analytic.New(analytic.Problem{
		Followers: s.Followers, Payments: slices.Concat(s.Payments...), L1: s.L1, L2: s.L2,
	})).At(p.Start()))
}

// gradientAndValue returns the gradient of f, followed by its value.
func gradientAndValue(p *incentive.Problem, f func(grad []float64) (float64, error)) []float64 {
	grad := make([]float64, len(p.Payments))
	value := must(f(grad))
	return append(grad, value)
}

// exactAgrees compares the exact J and its gradient with those of the route autodiff.
func exactAgrees(t *testing.T, p *incentive.Problem, point *stock.Point, measure stock.Measure) {
	t.Helper()
	f := must(p.Func(incentive.Autodiff, 0))
	want := gradientAndValue(p, func(grad []float64) (float64, error) { return f(grad, p.Start()) })
	near(t, fmt.Sprint("measure ", measure), gradientAndValue(p, point.Total(point.Loss(measure, nil)).Scalar), want)
}

// draw returns sequences from the mixture of the types.
func draw(rng *rand.Rand, p *incentive.Problem, point *stock.Point, count int) (sequences [][]int) {
	pick := func(n int, chance func(int) float64) (last int) {
		for k, u := 0, rng.Float64(); k < n && u >= 0; k++ {
			if u -= chance(k); chance(k) > 0 {
				last = k
			}
		}
		return last
	}
	states, _, symbols := p.Followers[0].Dims()
	for range count {
		i := pick(len(p.Followers), func(i int) float64 { return p.Followers[i].Prior })
		state, y := pick(states, func(s int) float64 { return p.Followers[i].Initial[s] }), make([]int, p.Observations)
		for t := range y {
			y[t] = pick(symbols, func(o int) float64 { return p.Followers[i].Emissions.At(state, o) })
			state = pick(states, func(next int) float64 { return point.TransitionAt(0, i, state, next) })
		}
		sequences = append(sequences, y)
	}
	return sequences
}

// sampledAgrees compares every stage with the hand-derived formulas, on the same sequences.
func sampledAgrees(t *testing.T, p *incentive.Problem) {
	t.Helper()
	rng, point, other := rand.New(rand.NewPCG(1, 2)), atStart(p), analyticAtStart(p)
	random := func(n int) []float64 {
		v := make([]float64, n)
		for i := range v {
			v[i] = rng.NormFloat64()
		}
		return v
	}
	sequences, direction := draw(rng, p, point, p.Samples), random(len(p.Payments))
	near(t, "J", gradientAndValue(p, point.Total(point.Loss(stock.Entropy, sequences)).Scalar),
		gradientAndValue(p, must(other.SampledEntropy(sequences)).Total))

	values, derivatives, err := other.Along(sequences, direction)
	if err != nil {
		t.Fatal(err)
	}
	logUnits, likelihoods := slices.Repeat([]float64{math.Inf(-1)}, p.Samples), slices.Clone(values.LogLikelihoods)
	for k, l := range likelihoods {
		logUnits[k%p.Samples] = max(logUnits[k%p.Samples], l)
	}
	for k, l := range likelihoods {
		likelihoods[k] = math.Exp(l - logUnits[k%p.Samples])
	}
	d := derivatives[0]
	floats.Mul(d.LogLikelihoods, likelihoods)
	for name, stage := range map[string]struct {
		got            stock.Quantity
		values, slopes []float64
	}{
		"action values": {point.ActionValues(), values.ActionValues, d.ActionValues},
		"policies":      {point.Policies(), values.Policies, d.Policies},
		"likelihoods":   {point.Likelihoods(sequences, logUnits), likelihoods, d.LogLikelihoods},
		"posteriors":    {point.Posteriors(sequences), values.Posteriors, d.Posteriors},
	} {
		near(t, name, must(stage.got.Values()), stage.values)
		rng = rand.New(rand.NewPCG(3, 4))
		weights := random(len(stage.values))
		near(t, "the slope of the "+name, []float64{floats.Dot(must(stage.got.Gradient(weights)), direction)}, []float64{floats.Dot(weights, stage.slopes)})
	}
}

func TestAgreesOnTheScenarios(t *testing.T) {
	for name, measure := range map[string]stock.Measure{
		"three-types": stock.Entropy, "fire-rescue": stock.Entropy, "behavior-comparison": stock.Entropy, "bayes-error": stock.BayesError,
	} {
		t.Run(name, func(t *testing.T) {
			p := load(name, "samples=0")
			if testing.Short() {
				p.Observations = 6
			}
			exactAgrees(t, p, atStart(p), measure)
			if measure == stock.Entropy {
				sampledAgrees(t, load(name, "samples=100"))
			}
		})
	}
}

// sparseDistribution returns probabilities of which about a third are zero.
func sparseDistribution(rng *rand.Rand, n int) []float64 {
	p := make([]float64, n)
	for k := range p {
		p[k] = float64(min(1, rng.IntN(3))) * rng.Float64()
	}
	p[rng.IntN(n)] += 0.1
	return floats.ScaleTo(p, 1/floats.Sum(p), p)
}

// randomProblem returns a small problem. Each of its sizes is 1 for some seeds.
func randomProblem(seed int) *incentive.Problem {
	rng := rand.New(rand.NewPCG(uint64(seed), 5))
	sizes := []int{2 + rng.IntN(3), 2 + rng.IntN(4), 2 + rng.IntN(2), 2 + rng.IntN(2), 2 + rng.IntN(4), 2 + rng.IntN(6)}
	if place := seed % 12; place < len(sizes) {
		sizes[place] = 1
	}
	types, states, actions, symbols := sizes[0], sizes[1], sizes[2], sizes[3]
	p := &incentive.Problem{
		Temperature: 0.1 + rng.Float64(), PolicyTemperature: float64(rng.IntN(2)), Observations: sizes[4], Cost: incentive.Cost{L1: 0.02, L2: 0.01},
	}
	scale := []float64{1, 1, 30, 1e-3}[seed%4]
	for _, prior := range sparseDistribution(rng, types) {
		rewards, emissions := mat.NewDense(states, actions, nil), mat.NewDense(states, symbols, nil)
		rewards.Apply(func(_, _ int, _ float64) float64 { return scale * rng.NormFloat64() }, rewards)
		var transitions []mdp.Transition
		for pair := range states * actions {
			emissions.SetRow(pair/actions, sparseDistribution(rng, symbols))
			for next, chance := range sparseDistribution(rng, states) {
				transitions = append(transitions, mdp.Transition{State: pair / actions, Action: pair % actions, Next: next, Probability: chance})
			}
		}
		p.Followers = append(p.Followers, mdp.Follower{
			Prior: prior, Discount: max(0, 0.8*rng.Float64()-0.1), Initial: sparseDistribution(rng, states),
			Rewards: rewards, Emissions: emissions, Transitions: transitions,
		})
	}
	for range sizes[5] {
		p.Payments = append(p.Payments, incentive.Payment{State: rng.IntN(states), Action: rng.IntN(actions), Start: rng.Float64(), Max: 1})
	}
	return p
}

func TestAgreesOnRandomModels(t *testing.T) {
	for seed := range *models {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := randomProblem(seed)
			p.Cost.Expected = 0.1
			point := atStart(p)
			for _, measure := range []incentive.Measure{incentive.Entropy, incentive.BayesError, incentive.Opacity} {
				p.Objective = measure
				exactAgrees(t, p, point, stock.Measure(measure))
			}
			p.Cost.Expected, p.Samples = 0, 1+seed%2*30
			sampledAgrees(t, p)
		})
	}
}

// The mean over all samples of one sequence is the exact loss, and likewise for the gradient.
func TestSampledMeasuresAreUnbiased(t *testing.T) {
	p := load("three-types", "observations=2")
	for i := range p.Followers {
		p.Followers[i].Discount = 0.3
	}
	point := atStart(p)
	for _, measure := range []stock.Measure{stock.Entropy, stock.BayesError, stock.Opacity} {
		mean := make([]float64, len(p.Payments)+1)
		for _, y := range [][]int{{0, 0}, {0, 1}, {1, 0}, {1, 1}} {
			chance := floats.Dot([]float64{0.5, 0.3, 0.2}, must(point.Likelihoods([][]int{y}, []float64{0}).Values()))
			floats.AddScaled(mean, chance, gradientAndValue(p, point.Loss(measure, [][]int{y}).Scalar))
		}
		near(t, fmt.Sprint("measure ", measure), mean, gradientAndValue(p, point.Loss(measure, nil).Scalar))
	}
}

func TestLongSequencesDoNotUnderflow(t *testing.T) {
	p := load("three-types", "observations=1500", "samples=3")
	point := atStart(p)
	sequences := draw(rand.New(rand.NewPCG(1, 1)), p, point, 3)
	near(t, "J", gradientAndValue(p, point.Total(point.Loss(stock.Entropy, sequences)).Scalar),
		gradientAndValue(p, must(analyticAtStart(p).SampledEntropy(sequences)).Total))
}

// At this temperature, the fragile type's policy is exactly zero toward the fire.
func TestPoliciesThatUnderflow(t *testing.T) {
	p := load("fire-rescue", "policy_temperature=0.01", "observations=6")
	exactAgrees(t, p, atStart(p), stock.Entropy)
	p.Samples = 50
	sampledAgrees(t, p)
}

// Two states never mix. A long run of symbol 0 makes the second all but impossible, and only it shows symbol 1.
func TestABeliefLostToUnderflowIsAnError(t *testing.T) {
	f := mdp.Follower{
		Prior: 0.5, Initial: []float64{0.5, 0.5}, Rewards: mat.NewDense(2, 1, nil), Emissions: mat.NewDense(2, 2, []float64{1, 0, 1e-3, 1 - 1e-3}),
		Transitions: []mdp.Transition{{State: 0, Next: 0, Probability: 1}, {State: 1, Next: 1, Probability: 1}},
	}
	point := atStart(&incentive.Problem{Followers: []mdp.Follower{f, f}, Temperature: 1, Observations: 200, Samples: 1, Payments: []incentive.Payment{{}}})
	y := make([]int, 200)
	near(t, "the entropy where the lost belief does not matter", must(point.Loss(stock.Entropy, [][]int{y}).Values()), []float64{1})
	y[199] = 1
	if _, err := point.Loss(stock.Entropy, [][]int{y}).Values(); err == nil || !strings.Contains(err.Error(), "cannot hold") {
		t.Errorf("where it matters: %v", err)
	}
}

func TestRefusals(t *testing.T) {
	patient := load("fire-rescue")
	patient.Followers[0].Discount = 1 - 1e-9
	for name, p := range map[string]*incentive.Problem{
		"long exact sum": load("fire-rescue", "observations=40"),
		"many samples":   load("fire-rescue", "samples=10000000"),
		"high discount":  patient,
	} {
		if _, err := stock.New(convert(p)); !errors.Is(err, stock.ErrTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
	point := atStart(load("three-types", "samples=5"))
	for name, q := range map[string]stock.Quantity{
		"no sequences":    point.Loss(stock.Entropy, nil),
		"unknown symbol":  point.Posteriors([][]int{{0, 7}}),
		"unknown measure": point.Total(point.Loss(9, [][]int{{0}})),
		"missing units":   point.Likelihoods([][]int{{0}}, nil),
	} {
		if _, err := q.Values(); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
