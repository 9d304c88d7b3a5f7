package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// A LostPart is a part that died, or that a part next to it could no longer hear.
type LostPart struct {
	Seed   uint64 `json:"seed"` // of the run
	Part   int    `json:"part"`
	Agents int    `json:"agents"` // that it held
	Step   int    `json:"step"`   // the first that it missed; T + 1 if it finished the run, and was lost in those for comparison
}

// Gather collects the reports of the parts, which each call PlayPart, and returns what Assess would. Sums
// over agents are added in another order, so they agree to rounding. The outcome has no Beliefs, but
// it has their moments if the settings track them.
//
// If parts are lost, the run goes on and the outcome lists them. Gather fails if all are lost, or
// if one reports an error. Parts that still run when it returns should be cancelled.
func Gather(ctx context.Context, w *World, settings *Settings, seed uint64, parts int, t Transport) (*Outcome, error) {
	j, err := newJob(w, settings, seed, parts)
	if err != nil {
		return nil, err
	}
	return j.gather(ctx, w, t)
}

func (j job) gather(ctx context.Context, w *World, t Transport) (*Outcome, error) {
	link, parts := newWire(t, j.fingerprint), len(j.split.members)
	return assess(w, j.settings, func(p plan) (*Trajectory, error) {
		g := gatherer{job: j, wire: link, world: w, plan: p, latest: make([][]float64, parts), dead: make([]bool, parts)}
		return &g.record, g.run(ctx)
	})
}

// A gatherer puts together the record of one run.
type gatherer struct {
	job
	wire   *wire
	world  *World
	plan   plan
	record Trajectory

	latest [][]float64 // the sums that each part last reported
	dead   []bool
}

func (g *gatherer) run(ctx context.Context) error {
	for t := range g.plan.Steps + 1 {
		if !g.plan.measures(t) {
			continue
		}
		var all tally
		if g.plan.snapshotDue(t) {
			all.actions = unknown(len(g.world.Stage.Homes))
		}
		for part := range g.dead {
			if err := g.addTally(ctx, &all, part, t); err != nil {
				return err
			}
		}
		g.record.add(g.world, &g.plan, t, all)
	}
	for _, e := range g.world.Stage.Network.Edges() {
		if g.split.part[e[0]] != g.split.part[e[1]] {
			g.record.CutEdges++
		}
	}
	return g.finish(ctx)
}

// receive returns a part's next report, or nil if the part is dead by step t.
func (g *gatherer) receive(ctx context.Context, part, t, least, most int) ([]float64, error) {
	if g.dead[part] {
		return nil, nil
	}
	numbers, err := g.wire.receive(ctx, part, least, most)
	if !errors.Is(err, ErrLost) {
		return numbers, err
	}
	g.dead[part] = true
	g.noteLoss(part, t)
	if !slices.Contains(g.dead, false) {
		return nil, fmt.Errorf("no part is left at step %d: %w", t, err)
	}
	return nil, nil
}

func (g *gatherer) noteLoss(part, t int) {
	if !slices.ContainsFunc(g.record.Lost, func(l LostPart) bool { return l.Part == part }) {
		g.record.Lost = append(g.record.Lost, LostPart{g.seed, part, len(g.split.members[part]), t})
	}
}

// addTally adds a part's share of step t.
func (g *gatherer) addTally(ctx context.Context, all *tally, part, t int) error {
	agents, dim, size := g.split.members[part], g.world.Stage.Dim, sumCount
	if all.actions != nil {
		size += len(agents) * dim
	}
	numbers, err := g.receive(ctx, part, t, size, size+len(g.dead))
	switch {
	case err != nil:
		return err
	case numbers != nil:
		if g.latest[part] != nil && !g.plan.beliefsDue(t) { // keep those last measured
			copy(numbers[errorSum:sumCount], g.latest[part][errorSum:])
		}
		g.latest[part] = slices.Clone(numbers[:sumCount])
		scatter(all.actions, agents, dim, numbers[sumCount:])
		for _, lost := range numbers[size:] {
			if lost >= 0 && lost < float64(len(g.dead)) {
				g.noteLoss(int(lost), t)
			}
		}
	case g.latest[part] == nil: // it never reported, so its agents stand at their homes
		share, err := g.world.share(g.split, part)
		if err != nil {
			return err
		}
		start, err := newPopulation(share, g.plan, g.seed).measure()
		if err != nil {
			return err
		}
		g.latest[part] = start.sums[:]
	}
	floats.Add(all.sums[:], g.latest[part])
	return nil
}

// finish collects the endings.
func (g *gatherer) finish(ctx context.Context) error {
	network, dim, k := g.world.Stage.Network, g.world.Stage.Dim, len(g.world.Theta)
	count, perAgent := network.Agents(), dim+3
	all := ending{
		actions: unknown(count * dim), multipliers: unknown(len(network.Neighbours())),
		earnings: unknown(count), payoffs: unknown(count), information: unknown(count),
	}
	if g.plan.tracksBeliefs() {
		all.means, all.deviations, perAgent = unknown(count*k), unknown(count*k), perAgent+2*k
	}
	for part, agents := range g.split.members {
		var arcs []int
		for _, n := range agents {
			for a, end := network.Arcs(n); a < end; a++ {
				arcs = append(arcs, a)
			}
		}
		size := len(agents)*perAgent + len(arcs)
		numbers, err := g.receive(ctx, part, g.plan.Steps, size, size)
		if err != nil {
			return err
		}
		if numbers == nil {
			continue
		}
		for _, table := range [][]float64{all.actions, all.earnings, all.payoffs, all.information, all.means, all.deviations} {
			numbers = scatter(table, agents, len(table)/count, numbers)
		}
		scatter(all.multipliers, arcs, 1, numbers)
	}
	g.record.finish(g.world, all)
	return nil
}

// scatter fills some rows of a table from the front of numbers, and returns the rest. A nil table takes none.
func scatter(table []float64, rows []int, width int, numbers []float64) []float64 {
	for _, i := range rows {
		numbers = numbers[copy(chunk.Row(table, i, width), numbers):]
	}
	return numbers
}
