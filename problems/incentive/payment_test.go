package incentive_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/mdp"
)

func TestSharedGradientIsTheSumOfItsParts(t *testing.T) {
	for _, seed := range []uint64{10, 11, 12, 13} {
		shared := variedProblem(seed, 5*int(seed/12))
		shared.Payments = shared.Payments[:1]
		x, cost := shared.Payments[0].Start, shared.Cost
		parts := *shared
		parts.Payments, parts.Cost = nil, incentive.Cost{}
		for _, pair := range shared.Payments[0].Pairs() {
			parts.Payments = append(parts.Payments, incentive.Payment{State: pair.State, Action: pair.Action, Start: x, Max: 1})
		}
		apart, n := gradientBy(t, &parts, incentive.Autodiff, 2), len(parts.Payments)
		want := []float64{floats.Sum(apart[:n]) + cost.L1 + 2*cost.L2*x, apart[n] + cost.L1*x + cost.L2*x*x} // the cost counts once
		for _, route := range shared.AllRoutes() {
			near(t, fmt.Sprint(route, " on seed ", seed), gradientBy(t, shared, route, 2), want, 1e-8)
		}
	}
}

// The types of coin choose with odds of 3^(±1/τ′), since they care nothing for the future.
func TestOwnTemperaturesInClosedForm(t *testing.T) {
	for _, c := range []struct{ problem, first, second, want [2]float64 }{ // τ and τ′; want is each type's τ′
		{problem: [2]float64{1, 0}, first: [2]float64{0.5, 0}, want: [2]float64{0.5, 1}},
		{problem: [2]float64{1, 2}, first: [2]float64{0.5, 0}, second: [2]float64{0, 4}, want: [2]float64{2, 4}},
		{first: [2]float64{3, 0}, second: [2]float64{1, 0.25}, want: [2]float64{3, 0.25}},
	} {
		p := coin()
		p.Temperature, p.PolicyTemperature = c.problem[0], c.problem[1]
		for i, own := range [][2]float64{c.first, c.second} {
			p.Followers[i].Temperature, p.Followers[i].PolicyTemperature = own[0], own[1]
		}
		shares, err := p.Occupancy([]float64{0})
		if err != nil {
			t.Fatal(err)
		}
		near(t, "time in state 1", []float64{shares[0][1], shares[1][1]},
			[]float64{0.5 / (1 + math.Pow(3, -1/c.want[0])), 0.5 / (1 + math.Pow(3, 1/c.want[1]))}, 1e-14)
	}
}

func TestBadSharingAndTemperaturesAreRefused(t *testing.T) {
	share := func(pair incentive.Pair) func(*incentive.Problem) {
		return func(p *incentive.Problem) { p.Payments[0].Shared = &incentive.Sharing{With: []incentive.Pair{pair}} }
	}
	for want, change := range map[string]func(*incentive.Problem){
		"payment 0 is for state 2 and action 0":      share(incentive.Pair{State: 2}),
		"payment 0 names state 0 and action 1 twice": share(incentive.Pair{Action: 1}),
		"the temperatures must be positive":          func(p *incentive.Problem) { p.Temperature, p.Followers[0].Temperature = 0, 1 },
		"the policy temperature is NaN":              func(p *incentive.Problem) { p.Followers[1].PolicyTemperature = math.NaN() },
	} {
		p := coin()
		change(p)
		if _, err := p.Func(incentive.Autodiff, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	grid, err := mdp.NewGrid([]string{"S..", "..."}, []string{"...", "..1"}, "", 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		with            []incentive.Pair
		onGrid, tabular string
	}{
		{nil, "cell [0, 1], north", "state 1, action 0"},
		{[]incentive.Pair{{State: 1, Action: 3}, {State: 5, Action: 0}, {State: 5, Action: 3}}, "cells [0, 1] [1, 2], north or east", "states 1 or 5, actions 0 or 3"},
		{[]incentive.Pair{{State: 1, Action: 1}, {State: 1, Action: 2}, {State: 1, Action: 3}}, "cell [0, 1], any move", "state 1, actions 0 and 3 more"},
		{[]incentive.Pair{{State: 2, Action: 0}, {State: 3, Action: 0}, {State: 4, Action: 0}}, "cells [0, 1] and 3 more, north", "states 1 and 3 more, action 0"},
		{[]incentive.Pair{{State: 2, Action: 1}}, "cell [0, 1], north, and 1 more", "state 1, action 0, and 1 more"},
	} {
		p := incentive.Payment{State: 1, Shared: &incentive.Sharing{With: c.with}}
		if p.Describe(grid) != c.onGrid || p.Describe(nil) != c.tabular {
			t.Errorf("got %q and %q, want %q and %q", p.Describe(grid), p.Describe(nil), c.onGrid, c.tabular)
		}
	}
}
