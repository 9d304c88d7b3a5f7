package scenario

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/incentive"
)

// Limits on an incentive problem.
const (
	maxStates       = 1_000_000
	maxTypes        = 1000
	maxSamples      = 10_000_000
	maxObservations = 1_000_000
	maxHorizon      = 1_000_000
)

func decodeIncentive(s *Scenario, root node) {
	root.only("kind", "temperature", "policy_temperature", "horizon", "observations", "samples",
		"grid", "types", "payments", "cost", "budget", "objective")
	temperature := decodeTemperature(root)
	cost := root.get("cost").only("l1", "l2", "expected")
	p := &incentive.Problem{
		Temperature:       temperature,
		PolicyTemperature: cmp.Or(positiveOrZero(root.get("policy_temperature")), temperature),
		Observations:      root.get("observations").count(1, maxObservations),
		Samples:           root.get("samples").or(0).count(0, maxSamples),
		Cost: incentive.Cost{
			L1:       cost.get("l1").or(0).nonNegative(),
			L2:       cost.get("l2").or(0).nonNegative(),
			Expected: cost.get("expected").or(0).nonNegative(),
		},
		Objective: decodeObjective(root.get("objective")),
		Budget:    positiveOrZero(root.get("budget")),
	}
	p.Horizon = decodeHorizon(root.get("horizon"), p.Observations)
	s.Grid = decodeGrid(root)
	if p.Followers = decodeFollowers(root, s.Grid, p.Horizon); !root.ok() {
		return
	}
	p.Payments = decodePayments(root.get("payments"), s.Grid, p.Followers[0])
	s.Incentive = p
}

// decodeTemperature returns the scenario's τ, which may be left out if every type has its own.
func decodeTemperature(root node) float64 {
	n, types := root.get("temperature"), root.get("types")
	lacksOwn := func(t node) bool { return !t.get("temperature").present() }
	if !n.present() && types.isList() && !slices.ContainsFunc(types.list(), lacksOwn) {
		return 0
	}
	return n.positive()
}

// decodeHorizon returns the number of steps that the followers take, or zero if they never stop.
func decodeHorizon(n node, observations int) int {
	if v, _ := parseNumber(n.value); !n.present() || math.IsInf(v, 1) {
		return 0
	}
	horizon := n.count(1, maxHorizon)
	if observations > horizon+1 {
		n.fail("a follower that takes %d steps shows at most %d symbols, but observations is %d; "+
			"raise the horizon to %d, or lower observations", horizon, horizon+1, observations, observations-1)
	}
	return horizon
}

// positiveOrZero returns a positive number, or zero if it is absent.
func positiveOrZero(n node) float64 {
	if !n.present() {
		return 0
	}
	return n.positive()
}

func decodeObjective(n node) incentive.Objective {
	if n.holdsScript() {
		return decodeScriptObjective(n)
	}
	objectives := []incentive.Objective{incentive.Entropy, incentive.BayesError, incentive.Opacity}
	return objectives[n.or("entropy").choice("entropy", "bayes-error", "opacity")]
}
