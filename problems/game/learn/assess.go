package learn

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/problems/game/model"
)

// An Outcome compares a run with that of agents who know θ, in the same world.
type Outcome struct {
	*Trajectory

	// Regret holds Σ_{s<t} (V* − W(s)) for t = 0…T. It is nil without reference runs.
	Regret []float64

	// Measures holds the run's results as single numbers, by name:
	//
	//	welfare                  the mean W over t = 1…T
	//	violation, stationarity  at t = T
	//	information, messages, delivered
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
	Measures map[string]float64
}

// Assess plays the world once, as Run does, and makes the runs that it is compared with.
//
// The two long runs take ReferenceSteps gradient steps of size d = 1 under the augmented
// rule, with no dropouts, so that they differ in information alone. Where welfare is
// not concave they reach local equilibria, and a loss can be negative.
func Assess(ctx context.Context, w *World, settings *Settings, seed uint64) (*Outcome, error) {
	s, err := settings.complete()
	if err != nil {
		return nil, err
	}
	run, err := Run(ctx, w, &s, seed)
	if err != nil {
		return nil, err
	}
	o := &Outcome{Trajectory: run, Measures: map[string]float64{
		"welfare": run.meanWelfare(), "violation": run.Violation[s.Steps], "stationarity": run.Stationarity[s.Steps],
		"information": run.Information, "messages": run.Messages, "delivered": run.Delivered,
	}}
	if err := o.compareWithFull(ctx, w, s, seed); err != nil {
		return nil, fmt.Errorf("the run with full information: %w", err)
	}
	if s.ReferenceSteps > 0 {
		if err := o.compareWithLimits(ctx, w, s, seed); err != nil {
			return nil, fmt.Errorf("a reference run: %w", err)
		}
	}
	return o, nil
}

func (t *Trajectory) meanWelfare() float64 { return stat.Mean(t.Welfare[1:], nil) }

// compareWithFull adds the measures that need the same run under the policy Full.
func (o *Outcome) compareWithFull(ctx context.Context, w *World, s Settings, seed uint64) (err error) {
	informed := o.Trajectory
	if s.Policy != Full {
		s.Policy, s.Snapshots = Full, 0
		if informed, err = Run(ctx, w, &s, seed); err != nil {
			return err
		}
	}
	full, own := informed.meanWelfare(), o.meanWelfare()
	o.Measures["full_welfare"], o.Measures["miscoordination_gap"] = full, full-own
	if full > 0 && own > 0 {
		o.Measures["price_of_miscoordination"] = full / own
	}
	return nil
}

// compareWithLimits adds the regret and the two losses, which need the welfare that long runs reach.
func (o *Outcome) compareWithLimits(ctx context.Context, w *World, s Settings, seed uint64) error {
	long := Settings{Steps: s.ReferenceSteps, Policy: Full, Penalty: model.Penalty{Rule: model.Augmented}, Silent: s.Silent, Loss: s.Loss}
	best, err := finalWelfare(ctx, w, long, seed)
	if err != nil {
		return err
	}
	decentralised := best
	if long.Policy = s.Policy; s.Policy != Full {
		if decentralised, err = finalWelfare(ctx, w, long, seed); err != nil {
			return err
		}
	}
	o.Regret = make([]float64, s.Steps+1)
	for t, welfare := range o.Welfare[:s.Steps] {
		o.Regret[t+1] = o.Regret[t] + best - welfare
	}
	o.Measures["equilibrium_welfare"], o.Measures["regret"] = best, o.Regret[s.Steps]
	o.Measures["structural_loss"], o.Measures["learning_loss"] = best-decentralised, decentralised-o.meanWelfare()
	return nil
}

// finalWelfare returns W after a run with undecayed steps.
func finalWelfare(ctx context.Context, w *World, s Settings, seed uint64) (float64, error) {
	if err := w.validate(s); err != nil {
		return 0, err
	}
	p := newPopulation(w, s, seed)
	for p.t < s.Steps {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if err := p.step(1); err != nil {
			return 0, fmt.Errorf("step %d: %w", p.t, err)
		}
	}
	return p.welfare()
}
