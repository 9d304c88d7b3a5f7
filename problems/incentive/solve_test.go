package incentive_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/solvers"
)

// window has types that act alike, and so a level H of 1, unless action 1 is paid from 5 to 5.5 more
// than action 0.
func window() *incentive.Problem {
	p := coin()
	p.Temperature, p.Cost.L1 = 0.01, 0.05
	p.Followers[0].Rewards.Set(0, 1, -5)
	p.Followers[1].Rewards.Set(0, 1, -5.5)
	for _, pair := range [][2]int{{0, 0}, {1, 0}, {1, 1}} {
		p.Payments = append(p.Payments, incentive.Payment{State: pair[0], Action: pair[1], Max: math.Inf(1)})
	}
	return p
}

func TestSolveFindsANarrowBasin(t *testing.T) {
	for seed := range uint64(5) {
		best, err := window().Solve(t.Context(), nil, incentive.Autodiff, &solvers.Settings{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		near(t, "x", best.X, []float64{5.09, 0, 0, 0}, 0.01)
	}
}

func TestSolveConvergesOnAPlateau(t *testing.T) {
	p := load(t, "three-types", "cost=null", "temperature=0.001")
	for _, start := range [][]float64{{0, 0, 0, 0}, {1, 1, 0, 0}, {0, 0, 5, 0}} {
		best, err := p.Solve(t.Context(), start, incentive.Autodiff, &solvers.Settings{Starts: 1})
		if err != nil {
			t.Errorf("from %v: %v, at %v", start, err, best)
		}
	}
}

func TestMessagesNameTheModelAndNoLineOfGo(t *testing.T) {
	_, err := load(t, "three-types").Evaluate(slices.Repeat([]float64{1e308}, 4), incentive.Autodiff, 1)
	if err == nil || !strings.Contains(err.Error(), "the incentive model") || strings.Contains(err.Error(), ".go:") {
		t.Errorf("got %v", err)
	}
}
