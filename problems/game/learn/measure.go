package learn

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// The sums over agents that are taken in a step. Those of a run's parts add up to the run's.
const (
	welfareSum      = iota
	violationSum    // of max(0, g), over arcs
	stationaritySum // of the squared moves of a unit step
	sentSum         // of messages, since the start
	deliveredSum
	errorSum    // of (mean − θ)², over agents and entries, if the beliefs are due
	varianceSum // likewise, of the beliefs' variances
	sumCount
)

// A tally is the measure of one step.
type tally struct {
	sums    [sumCount]float64
	actions []float64 // nil unless a snapshot is due
}

// An ending is the state of some agents after a run. Its tables have a row for each agent.
type ending struct {
	actions           []float64
	multipliers       []float64 // a row for each arc
	earnings, payoffs []float64
	information       []float64
	means, deviations []float64 // nil unless beliefs are tracked
}

// snapshotDue reports whether a snapshot falls on step t. Snapshots are spaced evenly
// back from the last step, so that a single one shows the end of the run.
func (p *plan) snapshotDue(t int) bool {
	gaps, back := max(1, p.Snapshots-1), p.Steps-t
	later := (back*gaps + p.Steps - 1) / p.Steps // the snapshots after this step
	return later < p.Snapshots && later*p.Steps/gaps == back
}

// tracksBeliefs reports whether there are beliefs to track.
func (p *plan) tracksBeliefs() bool { return p.TrackBeliefs && p.Policy != Full }

// beliefsDue reports whether the beliefs are measured in step t: the last, or one of 0, 1, 2, 3, 4, 6, 8, 12, …
// Their error falls as a power of t, so more steps would add cost and show nothing more.
func (p *plan) beliefsDue(t int) bool {
	odd := t / max(1, t&-t)
	return p.tracksBeliefs() && (odd <= 3 || t == p.Steps)
}

// measure returns the tally of the present step, at the true θ and the true actions.
func (p *population) measure() (t tally, err error) {
	if err := p.evaluate(p.payoffs, p.gradient, p.actual); err != nil {
		if p.t > 0 && p.plan.Alpha != nil {
			err = fmt.Errorf("%w; the steps may overshoot, so try a lower alpha or beta", err)
		}
		return t, err
	}
	if p.t < p.plan.Steps {
		floats.Add(p.earnings, p.payoffs)
	}
	t.sums = [sumCount]float64{
		welfareSum: floats.Sum(p.payoffs), violationSum: chunk.Sum(p.Agents(), p.violation),
		stationaritySum: chunk.Sum(p.Agents(), p.stationarity), sentSum: p.sent, deliveredSum: p.delivered,
	}
	if p.plan.beliefsDue(p.t) {
		for _, b := range p.beliefs {
			for k, truth := range p.theta {
				mean, deviation := b.Moments(k)
				t.sums[errorSum] += (mean - truth) * (mean - truth)
				t.sums[varianceSum] += deviation * deviation
			}
		}
	}
	if p.plan.snapshotDue(p.t) {
		t.actions = slices.Clone(p.views.Own)
	}
	return t, nil
}

// violation sums max(0, g) over the arcs of some agents.
func (p *population) violation(lo, hi int) (sum float64) {
	var a state
	for n := lo; n < hi; n++ {
		p.bind(&a, n, &p.actual)
		for i := range a.multipliers {
			sum += max(0, a.distance(i)-a.radius)
		}
	}
	return sum
}

// stationarity sums the squared moves that a unit step along the gradient would make.
func (p *population) stationarity(lo, hi int) (sum float64) {
	var a state
	for n := lo; n < hi; n++ {
		p.bind(&a, n, &p.actual)
		moved := chunk.Row(p.gradient, n, len(a.action))
		a.penalise(moved, 0)
		floats.Add(moved, a.action)
		a.project(moved)
		sum += chunk.SquaredDistance(moved, a.action)
	}
	return sum
}

// end returns the agents' present state.
func (p *population) end() ending {
	e := ending{
		actions: p.views.Own, multipliers: p.multipliers[:len(p.to)], earnings: p.earnings, payoffs: p.payoffs,
		information: make([]float64, p.Agents()),
	}
	k := len(p.theta)
	if p.plan.tracksBeliefs() {
		e.means, e.deviations = make([]float64, p.Agents()*k), make([]float64, p.Agents()*k)
	}
	chunk.Each(len(p.beliefs), func(lo, hi int) {
		for n := lo; n < hi; n++ {
			e.information[n] = p.beliefs[n].Divergence(ofAgent(p.priors, n))
			for j := 0; j < k && e.means != nil; j++ {
				e.means[n*k+j], e.deviations[n*k+j] = p.beliefs[n].Moments(j)
			}
		}
	})
	return e
}

// add appends the tally of all the world's agents in step t.
func (r *Trajectory) add(w *World, plan *plan, t int, all tally) {
	network := w.Stage.Network
	r.Welfare = append(r.Welfare, all.sums[welfareSum])
	r.Violation = append(r.Violation, all.sums[violationSum]/float64(max(1, len(network.Neighbours()))))
	r.Stationarity = append(r.Stationarity, math.Sqrt(all.sums[stationaritySum]))
	r.Messages, r.Delivered = all.sums[sentSum], all.sums[deliveredSum]
	if all.actions != nil {
		r.Snapshots = append(r.Snapshots, Snapshot{t, all.actions})
	}
	if plan.beliefsDue(t) {
		entries := float64(network.Agents() * len(w.Theta))
		r.BeliefSteps = append(r.BeliefSteps, t)
		r.BeliefError = append(r.BeliefError, math.Sqrt(all.sums[errorSum]/entries))
		r.BeliefDeviation = append(r.BeliefDeviation, math.Sqrt(all.sums[varianceSum]/entries))
	}
}

// finish records the final state of all the world's agents. That of a lost part is NaN.
func (r *Trajectory) finish(w *World, all ending) {
	network := w.Stage.Network
	r.Actions, r.BeliefMeans, r.BeliefDeviations = all.actions, all.means, all.deviations
	r.earnings, r.payoffs, r.AgentInformation = all.earnings, all.payoffs, all.information
	r.Multipliers = unknown(len(network.Edges()))
	for a, e := range network.ArcEdges() {
		if lambda := all.multipliers[a]; math.IsNaN(r.Multipliers[e]) {
			r.Multipliers[e] = lambda
		} else if !math.IsNaN(lambda) {
			r.Multipliers[e] += (lambda - r.Multipliers[e]) / 2
		}
	}
	known := all.information
	if r.Lost != nil {
		known = slices.DeleteFunc(slices.Clone(known), math.IsNaN)
	}
	r.Information = chunk.Sum(len(known), func(lo, hi int) (nats float64) {
		for _, gained := range known[lo:hi] {
			nats += gained
		}
		return nats
	}) / float64(len(known))
}

func unknown(size int) []float64 { return slices.Repeat([]float64{math.NaN()}, size) }
