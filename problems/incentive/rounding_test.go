package incentive_test

import (
	"bytes"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
	"github.com/gradus-go/gradus/problems/scenario"
)

func fireRescueWith(t *testing.T, overrides ...string) *incentive.Problem {
	t.Helper()
	s, err := scenario.Load("fire-rescue", append(overrides, "observations=6", "samples=0")...)
	if err != nil {
		t.Fatal(err)
	}
	return s.Incentive
}

func captureWarnings(t *testing.T) *bytes.Buffer {
	var log bytes.Buffer
	previous := slog.Default()
	t.Cleanup(func() { slog.SetDefault(previous) })
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	return &log
}

// A type that never slips never enters the fire, so the size of its penalty cannot matter.
func TestAvoidedPenaltyChangesNothing(t *testing.T) {
	log := captureWarnings(t)
	penalised := func(penalty string) *incentive.Problem {
		return fireRescueWith(t, "types.fragile.slip=0", "types.fragile.rewards.F="+penalty)
	}
	x := []float64{3}
	want, err := penalised("-1e3").Evaluate(x, incentive.Autodiff, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, penalty := range []string{"-1e12", "-1e20", "-1e100"} {
		for _, route := range []incentive.Route{incentive.Autodiff, incentive.Adjoint, incentive.Analytic} {
			got, err := penalised(penalty).Evaluate(x, route, 1)
			if err != nil {
				t.Fatalf("%s by %s: %v", penalty, route, err)
			}
			if !(math.Abs(got.Value-want.Value) <= 1e-11 && math.Abs(got.Gradient[0]-want.Gradient[0]) <= 1e-10) {
				t.Errorf("%s by %s: %v and %v, want %v and %v", penalty, route, got.Value, got.Gradient, want.Value, want.Gradient)
			}
		}
	}
	best, err := penalised("-1e20").Solve(t.Context(), x, incentive.Autodiff, nil)
	if err != nil || math.Abs(best.X[0]-4.977571) > 1e-5 {
		t.Errorf("solved as %v with error %v, want 4.977571", best, err)
	}
	if log.Len() > 0 {
		t.Errorf("a needless warning: %s", log)
	}
}

func TestEveryRouteWarnsOfRounding(t *testing.T) {
	log := captureWarnings(t)
	p := fireRescueWith(t)
	for _, f := range p.Followers {
		f.Rewards.Apply(func(_, _ int, reward float64) float64 { return reward + 1e11 }, f.Rewards)
	}
	for _, route := range p.Routes() {
		log.Reset()
		f, err := p.Func(route, 1)
		if err != nil {
			t.Fatal(err)
		}
		if _, err = f(nil, []float64{3}); !strings.Contains(log.String(), "off by up to") {
			t.Errorf("%s gave no warning, and the error %v", route, err)
		}
	}
}

// withTrap adds a last state of the given reward, which leads into the others and which none leads to.
func withTrap(f mdp.Follower, reward float64) mdp.Follower {
	states, actions, _ := f.Dims()
	f.Rewards = mat.DenseCopyOf(f.Rewards.Grow(1, 0))
	f.Emissions = mat.DenseCopyOf(f.Emissions.Grow(1, 0))
	f.Emissions.Set(states, 0, 1)
	f.Initial, f.Transitions = append(slices.Clone(f.Initial), 0), slices.Clone(f.Transitions)
	for a := range actions {
		f.Rewards.Set(states, a, reward)
		f.Transitions = append(f.Transitions,
			mdp.Transition{State: states, Action: a, Next: states, Probability: 0.1},
			mdp.Transition{State: states, Action: a, Next: 0, Probability: 0.9})
	}
	return f
}

func TestUnreachableTrapChangesNoGradient(t *testing.T) {
	for seed := uint64(0); seed < 48; seed += 2 { // even seeds sum exactly
		p := randomProblem(seed)
		want, err := p.Evaluate(p.Start(), incentive.Analytic, 1)
		if err != nil {
			t.Fatal(err)
		}
		for i, f := range p.Followers {
			p.Followers[i] = withTrap(f, []float64{-1e9, 1e15, -1e40}[(int(seed)+i)%3])
		}
		for _, route := range []incentive.Route{incentive.Autodiff, incentive.Adjoint, incentive.Analytic} {
			got, err := p.Evaluate(p.Start(), route, 1)
			if err != nil {
				t.Fatalf("seed %d, %s: %v", seed, route, err)
			}
			if !(math.Abs(got.Value-want.Value) <= 1e-12) || !floats.EqualApprox(got.Gradient, want.Gradient, 1e-10) {
				t.Errorf("seed %d, %s: %v and %v, want %v and %v", seed, route, got.Value, got.Gradient, want.Value, want.Gradient)
			}
		}
	}
}
