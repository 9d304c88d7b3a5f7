package scenario

import (
	"cmp"
	"slices"

	"github.com/gradus-go/gradus/problems/incentive"
)

// Limits on an incentive problem.
const (
	maxStates       = 1_000_000
	maxTypes        = 1000
	maxSamples      = 10_000_000
	maxObservations = 1_000_000
)

func decodeIncentive(s *Scenario, root node) {
	root.only("kind", "temperature", "policy_temperature", "observations", "samples",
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
	s.Grid = decodeGrid(root)
	if p.Followers = decodeFollowers(root, s.Grid); !root.ok() {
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
