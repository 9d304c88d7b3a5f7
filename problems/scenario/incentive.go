package scenario

import "github.com/gradus-go/gradus/problems/incentive"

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
	temperature := root.get("temperature").positive()
	cost := root.get("cost").only("l1", "l2", "expected")
	p := &incentive.Problem{
		Temperature:       temperature,
		PolicyTemperature: root.get("policy_temperature").or(temperature).positive(),
		Observations:      root.get("observations").count(1, maxObservations),
		Samples:           root.get("samples").or(0).count(0, maxSamples),
		Cost: incentive.Cost{
			L1:       cost.get("l1").or(0).nonNegative(),
			L2:       cost.get("l2").or(0).nonNegative(),
			Expected: cost.get("expected").or(0).nonNegative(),
		},
		Objective: decodeObjective(root.get("objective")),
	}
	if budget := root.get("budget"); budget.present() {
		p.Budget = budget.positive()
	}
	s.Grid = decodeGrid(root)
	if p.Followers = decodeFollowers(root, s.Grid); !root.ok() {
		return
	}
	p.Payments = decodePayments(root.get("payments"), s.Grid, p.Followers[0])
	s.Incentive = p
}

func decodeObjective(n node) incentive.Objective {
	if n.holdsScript() {
		return decodeScriptObjective(n)
	}
	objectives := []incentive.Objective{incentive.Entropy, incentive.BayesError, incentive.Opacity}
	return objectives[n.or("entropy").choice("entropy", "bayes-error", "opacity")]
}
