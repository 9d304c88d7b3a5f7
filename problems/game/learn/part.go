package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// MaxParts is the limit on the parts of one run.
const MaxParts = 4096

// A job is an assessment in parts. Every endpoint works out the same one.
type job struct {
	settings    Settings
	seed        uint64
	split       split
	fingerprint uint64
}

func newJob(w *World, settings *Settings, seed uint64, parts int) (j job, err error) {
	if j.settings, err = settings.complete(); err != nil {
		return j, err
	}
	if err := w.validateForParts(j.settings, parts); err != nil {
		return j, err
	}
	j.seed, j.split = seed, newSplit(w.Stage, parts)
	j.fingerprint, err = fingerprint(w, j.settings, seed, j.split)
	return j, err
}

// PlayPart plays one part's agents through all the runs of Assess, and reports to the client, which calls
// Gather. All the parts must run at once, with the same world, settings and seed as the client.
//
// The network is split into parts of about equal size so that few edges are cut. A part keeps only its own
// agents. In each step it exchanges, with each part next to it, one action, multiplier and piece of evidence
// for each edge between them. If that part is lost, its agents are taken to have dropped out.
func PlayPart(ctx context.Context, w *World, settings *Settings, seed uint64, part, parts int, t Transport) error {
	j, err := newJob(w, settings, seed, parts)
	if err == nil && (part < 0 || part >= parts) {
		err = fmt.Errorf("there is no part %d among %d", part, parts)
	}
	if err != nil {
		return errors.Join(err, newWire(t, 0).fail(ctx, err))
	}
	return j.play(ctx, w, part, t)
}

func (j job) play(ctx context.Context, w *World, part int, t Transport) error {
	p := player{wire: newWire(t, j.fingerprint)}
	share, err := w.share(j.split, part)
	seed, plans := j.seed, j.settings.plans()
	for i := 0; i < len(plans) && err == nil; i++ {
		err = p.run(ctx, newPopulation(share, plans[i], seed))
	}
	if err != nil && ctx.Err() == nil { // a part that is shut down is lost, and has not failed
		return errors.Join(err, p.fail(ctx, err))
	}
	return err
}

// A player is a part's end of the wire.
type player struct {
	*wire
	lost []float64 // the parts next to it that it has lost
}

// run plays a population. For each measured step the client gets the sums, any snapshot and the
// parts lost so far, and after the last it gets the ending.
func (p *player) run(ctx context.Context, agents *population) error {
	err := agents.play(ctx, func() error { return p.exchange(ctx, agents) }, func(t tally) error {
		return p.send(ctx, Client, slices.Concat(t.sums[:], t.actions, p.lost))
	})
	if err != nil {
		return fmt.Errorf("step %d: %w", agents.t, err)
	}
	e := agents.end()
	return p.send(ctx, Client, slices.Concat(e.actions, e.earnings, e.payoffs, e.information, e.means, e.deviations, e.multipliers))
}

// What crosses a cut edge in a step: these numbers, and then the sender's action.
const (
	awakeField = iota // 1 if the sender took the step
	multiplierField
	entryField // of the evidence; −1 if there is none
	sumField
	weightField
	fieldCount
)

// exchange sends the parts next to this one what crosses their edges, and fills the ghosts from their answers.
func (p *player) exchange(ctx context.Context, agents *population) error {
	gone := func(b border) bool { return slices.Contains(p.lost, float64(b.part)) }
	for _, b := range agents.borders {
		if gone(b) {
			continue
		}
		if err := p.send(ctx, b.part, agents.pack(b)); err != nil && !errors.Is(err, ErrLost) {
			return err
		}
	}
	for _, b := range agents.borders {
		if gone(b) {
			continue
		}
		size := (b.hi - b.lo) * (fieldCount + agents.stage.Dim)
		numbers, err := p.receive(ctx, b.part, size, size)
		if errors.Is(err, ErrLost) {
			p.lost = append(p.lost, float64(b.part))
			agents.silence(b)
			continue
		}
		if err == nil {
			err = agents.unpack(b, numbers)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *population) pack(b border) []float64 {
	numbers := make([]float64, 0, (b.hi-b.lo)*(fieldCount+p.stage.Dim))
	for _, g := range p.ghosts[b.lo:b.hi] {
		fields := [fieldCount]float64{multiplierField: p.multipliers[g.arc], entryField: -1}
		if p.awake(g.row) {
			fields[awakeField] = 1
		}
		if p.outbox != nil && p.outbox[g.row].sent {
			e := p.outbox[g.row]
			fields[entryField], fields[sumField], fields[weightField] = float64(e.Entry), e.Sum, e.Weight
		}
		numbers = append(append(numbers, fields[:]...), chunk.Row(p.actions, g.row, p.stage.Dim)...)
	}
	return numbers
}

func (p *population) unpack(b border, numbers []float64) error {
	for i := b.lo; i < b.hi; i++ {
		row, fields := p.Agents()+i, chunk.Row(numbers, i-b.lo, fieldCount+p.stage.Dim)
		entry := fields[entryField]
		if !(entry < float64(len(p.theta))) {
			return fmt.Errorf("part %d sent evidence on an entry that θ does not have", b.part)
		}
		copy(chunk.Row(p.actions, row, p.stage.Dim), fields[fieldCount:])
		p.multipliers[len(p.to)+i] = fields[multiplierField]
		if p.outbox != nil {
			p.outbox[row] = finding{belief.Evidence{Entry: int(entry), Sum: fields[sumField], Weight: fields[weightField]}, entry >= 0}
		}
		if p.network != nil {
			p.network.awake[row] = fields[awakeField] == 1
		}
	}
	return nil
}

// silence makes the ghosts of a border drop out: they keep their last actions, and send nothing more.
func (p *population) silence(b border) {
	lo, hi := p.Agents()+b.lo, p.Agents()+b.hi
	if p.outbox != nil {
		clear(p.outbox[lo:hi])
	}
	if p.network != nil {
		clear(p.network.awake[lo:hi])
	}
}

// AssessInParts is Assess with the agents split into parts, which run in this process and
// pass each other the messages that they would on several machines.
func AssessInParts(ctx context.Context, w *World, settings *Settings, seed uint64, parts int) (*Outcome, error) {
	j, err := newJob(w, settings, seed, parts)
	if err != nil {
		return nil, err
	}
	shared, copies := *w, 1
	if w.Restrict == nil { // each part evaluates all agents, and they must take turns
		var turn sync.Mutex
		copies, shared.Payoffs = parts, func(payoffs, gradient []float64, v model.Views) error {
			turn.Lock()
			defer turn.Unlock()
			return w.Payoffs(payoffs, gradient, v)
		}
	}
	if err := limit.CheckMemory(fmt.Sprintf("learning in %d parts", parts), float64(copies)*w.bytes(j.settings)); err != nil {
		return nil, err
	}
	var group sync.WaitGroup
	board, failures := newSwitchboard(parts), make([]error, parts)
	running, stop := context.WithCancel(ctx)
	for part := range parts {
		group.Go(func() {
			link := endpoint{board, part}
			defer link.end()
			failures[part] = j.play(running, &shared, part, link)
		})
	}
	o, err := j.gather(ctx, &shared, endpoint{board, Client})
	stop()
	group.Wait()
	for part, failure := range failures {
		// The client has only the text of a failure, and callers may want to unwrap it.
		if err != nil && failure != nil && ctx.Err() == nil && !errors.Is(failure, context.Canceled) {
			return nil, fmt.Errorf("part %d: %w", part, failure)
		}
	}
	return o, err
}
