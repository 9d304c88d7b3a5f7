package learn

import (
	"slices"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// An imperfectNetwork carries a population's messages when they can be late, edges can be down or
// agents can sleep. Every fault is drawn at the receiving end, from streams that are numbered by
// the world's agents and edges, so it does not depend on threads or parts.
type imperfectNetwork struct {
	p *population

	awake   []bool    // of each agent, and then of each ghost
	paces   []float64 // each agent's chance of waking in a step
	clocks  []int     // the steps that each has taken
	inboxes []inbox

	opposite []int  // for each arc, where the other end's multiplier is
	down     []bool // for each arc; the two of an edge draw the same numbers
	heard    []int  // for each arc, the step of the newest message read
}

// An inbox holds an agent's unread messages, in the order in which they were sent.
type inbox struct {
	letters []letter
	actions []float64 // a row for each letter
}

// A letter is a message without its action.
type letter struct {
	finding
	arc, step  int
	due        int // the first step at whose end it can be read
	multiplier float64
}

func newImperfectNetwork(p *population) *imperfectNetwork {
	agents, arcs := p.Agents(), len(p.to)
	w := &imperfectNetwork{
		p: p, awake: make([]bool, agents+len(p.ghosts)), paces: make([]float64, agents), clocks: make([]int, agents),
		inboxes: make([]inbox, agents), opposite: make([]int, arcs), down: make([]bool, arcs), heard: slices.Repeat([]int{-1}, arcs),
	}
	random := networkStreams(p.seed, 0)
	for n := range w.paces {
		w.paces[n] = p.plan.Pace + (1-p.plan.Pace)*random.of(p.agent(n), pacing).Float64()
	}
	firstArc := make(map[int]int, arcs/2)
	for a, e := range p.edges {
		if b, seen := firstArc[e]; seen {
			w.opposite[a], w.opposite[b] = b, a
		} else {
			firstArc[e] = a
		}
	}
	for i, g := range p.ghosts {
		w.opposite[g.arc] = arcs + i
	}
	return w
}

// wake decides which agents take the present step.
func (w *imperfectNetwork) wake(lo, hi int) {
	random := networkStreams(w.p.seed, w.p.t)
	for n := lo; n < hi; n++ {
		w.awake[n] = random.of(w.p.agent(n), waking).Float64() < w.paces[n]
	}
}

// post puts in each agent's inbox what its neighbours have just sent along edges that are up.
func (w *imperfectNetwork) post(lo, hi int) {
	p, s, dim := w.p, &w.p.plan, w.p.stage.Dim
	losses, delays, failures := newStreams(p.seed, p.t), networkStreams(p.seed, p.t), networkStreams(p.seed, p.t)
	for n := lo; n < hi; n++ {
		box, loss, delay := &w.inboxes[n], losses.of(p.agent(n), losing), delays.of(p.agent(n), delaying)
		for a, end := p.Arcs(n); a < end; a++ {
			m := p.to[a]
			action := chunk.Row(p.actions, m, dim)
			copy(chunk.Row(p.actual.Neighbours, a, dim), action)
			if u := failures.of(p.edges[a], failing).Float64(); w.down[a] {
				w.down[a] = u >= s.Repair
			} else {
				w.down[a] = u < s.Outage
			}
			l := letter{arc: a, step: p.t, due: p.t + s.Delay + delay.IntN(s.Jitter+1), multiplier: p.multipliers[w.opposite[a]]}
			if lost := loss.Float64() < s.Loss; p.outbox != nil && !lost {
				l.finding = p.outbox[m]
			}
			if w.awake[m] && !w.down[a] && l.due < s.Steps {
				box.letters, box.actions = append(box.letters, l), append(box.actions, action...)
			}
		}
	}
}

// collect has the agents who are awake read the messages that are due, which ends their step.
// It returns the number of pieces of evidence received.
func (w *imperfectNetwork) collect(lo, hi int) (received float64) {
	var a state
	p, dim := w.p, w.p.stage.Dim
	for n := lo; n < hi; n++ {
		if !w.awake[n] {
			continue
		}
		w.clocks[n]++
		p.bind(&a, n, &p.views)
		first, _ := p.Arcs(n)
		box := &w.inboxes[n]
		waiting := inbox{box.letters[:0], box.actions[:0]}
		for i, l := range box.letters {
			action := chunk.Row(box.actions, i, dim)
			if l.due > p.t {
				waiting.letters, waiting.actions = append(waiting.letters, l), append(waiting.actions, action...)
				continue
			}
			if l.step > w.heard[l.arc] { // of a message that was overtaken, only the evidence is news
				w.heard[l.arc] = l.step
				a.see(l.arc-first, action)
				a.reconcile(l.arc-first, l.multiplier)
			}
			if l.sent && !p.stopped[n] {
				a.belief.Update(l.Evidence)
				received++
			}
		}
		*box = waiting
	}
	return received
}
