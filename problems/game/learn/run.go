package learn

import (
	"context"
	"fmt"

	"github.com/gradus-go/gradus/problems/game/belief"
)

// A Trajectory is the record of one run. Its series hold the steps t = 0…T.
type Trajectory struct {
	Welfare      []float64 // Σfₙ at the true θ (eq. 12)
	Violation    []float64 // the mean over edges of max(0, g)
	Stationarity []float64 // ‖project(x + ∇f(θ) − Σp·u) − x‖₂, zero at an equilibrium with its multipliers

	Actions     []float64       // at the end
	Multipliers []float64       // λ of each edge, at the end: the mean of what its two ends hold
	Beliefs     []belief.Belief // of each agent, at the end; nil under the policy Full, and in a run in parts
	Snapshots   []Snapshot

	// Information is the mean over agents of the divergence of the belief from the
	// prior, in nats. Averaged over θ from the prior it is the I(θ; H) of Theorem 3.
	Information      float64
	AgentInformation []float64 // that divergence for each agent
	Messages         float64   // with evidence, sent
	Delivered        float64   // those that were read, by an agent that had not stopped

	// With Settings.TrackBeliefs, BeliefError and BeliefDeviation hold root mean squares over agents and
	// entries, at the steps in BeliefSteps: of the belief's mean less θ, and of its standard deviation.
	// Both vanish if the posteriors are consistent (Assumption 7).
	BeliefSteps                   []int
	BeliefError, BeliefDeviation  []float64
	BeliefMeans, BeliefDeviations []float64 // at the end, with a row for each agent

	// Lost lists the parts that died, in a run in parts. Their shares of the series stay at the values
	// last reported, and their agents' later actions and final state are NaN.
	Lost     []LostPart
	CutEdges int // the edges that join two parts

	earnings, payoffs []float64 // of each agent: Σ_{t<T} fₙ(t), and fₙ(T)
}

// A Snapshot holds every agent's action at one step.
type Snapshot struct {
	Step    int       `json:"step"`
	Actions []float64 `json:"actions"`
}

// Run plays the world once. The result depends on the world, the settings and the seed
// alone, whatever the number of threads. Nil settings mean the defaults.
//
// If ctx ends or a step fails, Run returns the steps so far with the error.
func Run(ctx context.Context, w *World, settings *Settings, seed uint64) (*Trajectory, error) {
	s, err := settings.complete()
	if err != nil {
		return nil, err
	}
	return w.run(ctx, plan{Settings: s}, seed)
}

// run plays all the agents in this process.
func (w *World) run(ctx context.Context, plan plan, seed uint64) (*Trajectory, error) {
	if err := w.validate(plan.Settings); err != nil {
		return nil, err
	}
	p, record := newPopulation(w.whole(), plan, seed), new(Trajectory)
	err := p.play(ctx, nil, func(all tally) error {
		record.add(w, &plan, p.t, all)
		return nil
	})
	record.Beliefs = p.beliefs
	record.finish(w, p.end())
	if err != nil {
		return record, fmt.Errorf("step %d: %w", p.t, err)
	}
	return record, nil
}
