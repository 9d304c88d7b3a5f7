package incentive_test

import (
	"context"
	"errors"
	"flag"
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/solvers"
)

var seeds = flag.Int("seeds", 0, "solve each map of testdata/maps from so many seeds")

// bestKnown has the lowest J that any search has found on each map, on 100,000 sequences or more.
var bestKnown = map[string]float64{
	"five-types": 0.999, "random-1": 0.871, "random-2": 1.038, "random-3": 0.991, "random-4": 0.460, "random-5": 0.782,
}

const nearBest = 0.02

func design(t *testing.T, p *incentive.Problem, settings solvers.Settings) *incentive.Design {
	t.Helper()
	d, err := p.Design(t.Context(), nil, incentive.Autodiff, &settings)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestSearchIsReliable(t *testing.T) {
	if *seeds == 0 {
		t.Skip("takes minutes: give -seeds 20")
	}
	for name, best := range bestKnown {
		t.Run(name, func(t *testing.T) {
			p, began := load(t, "testdata/maps/"+name+".yaml"), time.Now()
			var values []float64
			for seed := range uint64(*seeds) {
				values = append(values, design(t, p, solvers.Settings{Seed: seed + 1}).Value)
			}
			t.Logf("%v a solve: %.3f", time.Since(began)/time.Duration(*seeds), values)
			if missed := floats.Count(func(v float64) bool { return v > best+nearBest }, values); 20*missed > *seeds {
				t.Errorf("%d of %d seeds miss %v", missed, *seeds, best)
			}
		})
	}
}

// On this map no single payment gets below 0.73.
func TestSearchFindsAPairOfPayments(t *testing.T) {
	if testing.Short() {
		t.Skip("a whole solve")
	}
	d := design(t, load(t, "testdata/maps/random-4.yaml"), solvers.Settings{Starts: 3})
	if d.Value > bestKnown["random-4"]+nearBest || d.Paid.Samples != 100_000 || len(d.Optima) < 2 {
		t.Errorf("J = %v on %d sequences, with %d optima", d.Value, d.Paid.Samples, len(d.Optima))
	}
	if !slices.IsSortedFunc(d.Optima, func(a, b solvers.Optimum) int { return int(math.Copysign(1, a.Value-b.Value)) }) {
		t.Errorf("the optima are not in order: %v", d.Optima)
	}
}

// gate has types that act alike unless both steps of a detour are paid nearly their caps.
func gate() *incentive.Problem {
	follower := func(toll float64) mdp.Follower {
		f := mdp.Follower{
			Prior: 0.5, Discount: 0.99, Initial: []float64{1, 0, 0},
			Rewards:   mat.NewDense(3, 2, []float64{0, -toll, 0, 0, 0, 0}),
			Emissions: mat.NewDense(3, 2, []float64{1, 0, 0, 1, 1, 0}),
		}
		for pair, next := range []int{2, 1, 2, 2, 2, 2} {
			f.Transitions = append(f.Transitions, mdp.Transition{State: pair / 2, Action: pair % 2, Next: next, Probability: 1})
		}
		return f
	}
	return &incentive.Problem{
		Followers: []mdp.Follower{follower(1.7), follower(5)}, Temperature: 0.01, Observations: 2, Cost: incentive.Cost{L1: 0.1},
		Payments: []incentive.Payment{{State: 0, Action: 1, Max: 1}, {State: 1, Action: 0, Max: 1}},
	}
}

func TestSearchFindsPaymentsThatWorkOnlyTogether(t *testing.T) {
	for seed := range uint64(5) {
		if d := design(t, gate(), solvers.Settings{Seed: seed}); d.Value > 0.19 {
			t.Errorf("seed %d: J = %v at %v", seed, d.Value, d.X)
		}
	}
}

func TestSearchKeepsWithinTheBudget(t *testing.T) {
	p := window()
	for budget, want := range map[float64]float64{4: 0, 6: 5.09} {
		p.Budget = budget
		near(t, "x", design(t, p, solvers.Settings{}).X, []float64{want, 0, 0, 0}, 0.01)
	}
}

func TestSearchIgnoresTheObjectivesUnits(t *testing.T) {
	for _, scale := range []float64{1e-4, 1e4} {
		p := window()
		p.Samples, p.Cost.L1 = 200, scale*p.Cost.L1
		p.Objective = incentive.ObjectiveFunc(func(o incentive.Outcome) *graph.Expr { return ops.Scale(incentive.Entropy.Loss(o), scale) })
		near(t, "x", design(t, p, solvers.Settings{}).X, []float64{5.09, 0, 0, 0}, 0.05)
	}
}

func TestSearchIsTheSameOnAnyNumberOfThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := load(t, "three-types", "samples=50")
	one := design(t, p, solvers.Settings{Starts: 4})
	runtime.GOMAXPROCS(5)
	if five := design(t, p, solvers.Settings{Starts: 4}); !reflect.DeepEqual(one, five) {
		t.Errorf("one thread gives %v, and five give %v", one, five)
	}
}

func TestScoreMatchesTheExactSum(t *testing.T) {
	for _, objective := range []string{"entropy", "bayes-error"} {
		d := design(t, load(t, "three-types", "samples=50", "objective="+objective), solvers.Settings{Starts: 2})
		exact, stderr := valueAt(t, load(t, "three-types", "objective="+objective), d.X...)[0], d.Paid.ValueStderr
		if !(math.Abs(d.Value-exact) < 4*stderr && stderr < 0.002) {
			t.Errorf("%s: J = %v ± %v, but exactly %v", objective, d.Value, stderr, exact)
		}
	}
}

func TestSearchReturnsItsBestWhenStopped(t *testing.T) {
	p := window()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d, err := p.Design(ctx, nil, incentive.Autodiff, &solvers.Settings{Starts: 1000, Progress: func(p solvers.Progress) {
		if p.Start == 2 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || d.Status != solvers.Canceled || d.Starts != 2 {
		t.Fatalf("got %+v, %v", d, err)
	}
	near(t, "x", d.X, []float64{5.09, 0, 0, 0}, 0.05)
}
