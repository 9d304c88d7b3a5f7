package learn

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/problems/game/model"
)

// An Outcome compares a run with that of agents who know θ, in the same world.
type Outcome struct {
	*Trajectory

	// Regret holds Σ_{s<t} (V* − W(s)) for t = 0…T. It is nil without reference runs.
	Regret []float64
	// AgentRegret holds each agent's Rₙ(T) = Σ_{t<T} (Vₙ* − fₙ(t)), where Vₙ* is its part of V*
	// (Definition 6). They add up to the regret at T. It is nil without reference runs.
	AgentRegret []float64
	// FeatureBounds are the world's.
	FeatureBounds []float64

	// Measures holds the run's results as single numbers, by name:
	//
	//	welfare                  the mean W over t = 1…T
	//	violation, stationarity  at t = T
	//	information, messages, delivered
	//	belief_error, belief_deviation  at t = T, with Settings.TrackBeliefs
	//	full_welfare             the mean W of the policy Full, other settings being equal
	//	miscoordination_gap      full_welfare − welfare
	//	price_of_miscoordination full_welfare / welfare (eq. 16), only if both are positive
	//
	// and, with reference runs (section 6.6):
	//
	//	equilibrium_welfare      V*, the W that a long run of Full reaches
	//	regret                   at t = T
	//	structural_loss          V* − W_dec, where W_dec is what a long run of the policy reaches
	//	learning_loss            W_dec − welfare
	//	learning_loss_bound      ΣRₙ(T)/T, the right side of Theorem 5
	//	learning_loss_margin     that bound − learning_loss, which is negative where the theorem fails
	//	worst_regret             the largest Rₙ(T)
	//
	// Once a part is lost, the runs for comparison would not be of the same agents, so
	// the measures that need later runs are left out.
	Measures map[string]float64
}

// Assess plays the world once, as Run does, and makes the runs that it is compared with.
//
// The two long runs take ReferenceSteps gradient steps of size d = 1 under the augmented
// rule, in lockstep and with no dropouts, so that they differ in information alone. Where welfare is
// not concave they reach local equilibria, and a loss can be negative.
func Assess(ctx context.Context, w *World, settings *Settings, seed uint64) (*Outcome, error) {
	s, err := settings.complete()
	if err != nil {
		return nil, err
	}
	return assess(w, s, func(p plan) (*Trajectory, error) { return w.run(ctx, p, seed) })
}

// plans returns the runs of an assessment: the run itself, that of Full if it is another, and
// then the reference runs of Full and, if it is another, of the policy.
func (s Settings) plans() []plan {
	plans := []plan{{Settings: s}}
	if s.Policy != Full {
		informed := s
		informed.Policy, informed.Snapshots = Full, 0
		plans = append(plans, plan{Settings: informed})
	}
	if s.ReferenceSteps > 0 {
		for _, policy := range slices.Compact([]Policy{Full, s.Policy}) {
			long := Settings{
				Steps: s.ReferenceSteps, Policy: policy, Penalty: model.Penalty{Rule: model.Augmented}, Silent: s.Silent, Loss: s.Loss, Pace: 1,
			}
			plans = append(plans, plan{long, true})
		}
	}
	return plans
}

// assess makes the runs of the settings in order, and compares them.
func assess(w *World, s Settings, play func(plan) (*Trajectory, error)) (*Outcome, error) {
	plans := s.plans()
	run, err := play(plans[0])
	if err != nil {
		return nil, err
	}
	o := &Outcome{Trajectory: run, FeatureBounds: w.FeatureBounds, Measures: map[string]float64{
		"welfare": run.meanWelfare(), "violation": run.Violation[s.Steps], "stationarity": run.Stationarity[s.Steps],
		"information": run.Information, "messages": run.Messages, "delivered": run.Delivered,
	}}
	if last := len(run.BeliefSteps) - 1; last >= 0 {
		o.Measures["belief_error"], o.Measures["belief_deviation"] = run.BeliefError[last], run.BeliefDeviation[last]
	}
	if s.Policy == Full && o.Lost == nil {
		o.compareWithFull(run)
	}
	for _, p := range plans[1:] {
		if o.Lost != nil {
			break
		}
		other, err := play(p)
		switch {
		case err != nil && p.reference:
			return nil, fmt.Errorf("a reference run: %w", err)
		case err != nil:
			return nil, fmt.Errorf("the run with full information: %w", err)
		case other.Lost != nil:
			for _, lost := range other.Lost {
				lost.Step = s.Steps + 1
				o.Lost = append(o.Lost, lost)
			}
		case !p.reference:
			o.compareWithFull(other)
		default:
			o.compareWithLimit(other, p.Policy, s.Policy)
		}
	}
	return o, nil
}

func (r *Trajectory) meanWelfare() float64 { return stat.Mean(r.Welfare[1:], nil) }

// compareWithFull adds the measures that need the same run under the policy Full.
func (o *Outcome) compareWithFull(informed *Trajectory) {
	full, own := informed.meanWelfare(), o.meanWelfare()
	o.Measures["full_welfare"], o.Measures["miscoordination_gap"] = full, full-own
	if full > 0 && own > 0 {
		o.Measures["price_of_miscoordination"] = full / own
	}
}

// compareWithLimit adds the measures that need a long run of some policy. That of Full gives the regrets,
// and then that of the run's own policy gives the two losses.
func (o *Outcome) compareWithLimit(long *Trajectory, policy, own Policy) {
	reached, steps := long.Welfare[0], len(o.Welfare)-1
	if policy == Full {
		o.Regret, o.AgentRegret = make([]float64, steps+1), make([]float64, len(o.earnings))
		for t, welfare := range o.Welfare[:steps] {
			o.Regret[t+1] = o.Regret[t] + reached - welfare
		}
		for n, earned := range o.earnings {
			o.AgentRegret[n] = float64(steps)*long.payoffs[n] - earned
		}
		o.Measures["equilibrium_welfare"], o.Measures["regret"] = reached, o.Regret[steps]
		o.Measures["worst_regret"], o.Measures["learning_loss_bound"] = slices.Max(o.AgentRegret), o.Regret[steps]/float64(steps)
	}
	if policy == own {
		o.Measures["structural_loss"], o.Measures["learning_loss"] = o.Measures["equilibrium_welfare"]-reached, reached-o.meanWelfare()
		o.Measures["learning_loss_margin"] = o.Measures["learning_loss_bound"] - o.Measures["learning_loss"]
	}
}
