package learn

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// A Trajectory is the record of one run. Its series hold the steps t = 0…T.
type Trajectory struct {
	Welfare      []float64 // Σfₙ at the true θ (eq. 12)
	Violation    []float64 // the mean over edges of max(0, g)
	Stationarity []float64 // ‖project(x + ∇f(θ) − Σp·u) − x‖₂, zero at an equilibrium with its multipliers

	Actions     []float64       // at the end
	Multipliers []float64       // λ of each edge, at the end
	Beliefs     []belief.Belief // of each agent, at the end; nil under the policy Full
	Snapshots   []Snapshot

	// Information is the mean over agents of the divergence of the belief from the
	// prior, in nats. Averaged over θ from the prior it is the I(θ; H) of Theorem 3.
	Information float64
	Messages    float64 // sent
	Delivered   float64 // messages that were neither lost nor sent to a stopped agent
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
	if err := w.validate(s); err != nil {
		return nil, err
	}
	p, record := newPopulation(w, s, seed), new(Trajectory)
	err = p.measure(record)
	for err == nil && p.t < s.Steps {
		if err = ctx.Err(); err == nil {
			err = p.step(decay(p.t))
		}
		if err == nil {
			err = p.measure(record)
		}
	}
	p.finish(record)
	if err != nil {
		return record, fmt.Errorf("step %d: %w", p.t, err)
	}
	return record, nil
}

// welfare evaluates the payoffs, and their gradients, at the true θ.
func (p *population) welfare() (float64, error) {
	views := p.views
	views.Theta = p.truth
	err := p.world.Payoffs(p.payoffs, p.gradient, views)
	return floats.Sum(p.payoffs), err
}

// measure appends the present step to the record.
func (p *population) measure(record *Trajectory) error {
	welfare, err := p.welfare()
	if err != nil {
		return err
	}
	agents := len(p.stopped)
	record.Welfare = append(record.Welfare, welfare)
	record.Violation = append(record.Violation, chunk.Sum(agents, p.violation)/float64(max(1, len(p.multipliers))))
	record.Stationarity = append(record.Stationarity, math.Sqrt(chunk.Sum(agents, p.stationarity)))
	if p.snapshotDue(len(record.Snapshots)) {
		record.Snapshots = append(record.Snapshots, Snapshot{p.t, slices.Clone(p.views.Own)})
	}
	return nil
}

// snapshotDue reports whether the next snapshot falls on the present step. Snapshots are spaced
// evenly back from the last step, so that a single one shows the end of the run.
func (p *population) snapshotDue(taken int) bool {
	wanted, steps := p.settings.Snapshots, p.settings.Steps
	later := wanted - 1 - taken
	return later >= 0 && p.t == steps-later*steps/max(1, wanted-1)
}

// violation sums max(0, g) over the arcs of some agents.
func (p *population) violation(lo, hi int) (sum float64) {
	var a agent
	for n := lo; n < hi; n++ {
		p.bind(&a, n)
		for i := range a.multipliers {
			sum += max(0, a.distance(i)-a.radius)
		}
	}
	return sum
}

// stationarity sums the squared moves that a unit step along the gradient would make.
func (p *population) stationarity(lo, hi int) (sum float64) {
	var a agent
	for n := lo; n < hi; n++ {
		p.bind(&a, n)
		moved := chunk.Row(p.gradient, n, len(a.action))
		a.penalise(moved, 0)
		floats.Add(moved, a.action)
		a.project(moved)
		sum += chunk.SquaredDistance(moved, a.action)
	}
	return sum
}

// finish copies the final state into the record.
func (p *population) finish(record *Trajectory) {
	network := p.world.Stage.Network
	record.Actions, record.Beliefs = p.views.Own, p.beliefs
	record.Messages, record.Delivered = p.sent, p.delivered
	record.Multipliers = make([]float64, len(network.Edges()))
	for a, e := range network.ArcEdges() {
		record.Multipliers[e] = p.multipliers[a]
	}
	record.Information = chunk.Sum(len(p.beliefs), func(lo, hi int) (nats float64) {
		for n := lo; n < hi; n++ {
			nats += p.beliefs[n].Divergence(p.world.prior(n))
		}
		return nats
	}) / float64(network.Agents())
}
