package learn

import (
	"context"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/response"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A plan is the complete settings of one run.
type plan struct {
	Settings
	reference bool // the steps have the size d = 1, and only the last is measured
}

// measures reports whether step t is measured.
func (p *plan) measures(t int) bool { return !p.reference || t == p.Steps }

// A population simulates the environment of a run: it stores the agents' states side by side,
// so that all their gradients can be taken at once, draws signals and carries messages.
type population struct {
	*share
	plan     plan
	protocol protocol
	seed     uint64
	t        int

	actions     []float64       // of each agent, and then of each ghost
	outbox      []finding       // likewise; nil under the policy Full
	multipliers []float64       // for each arc, and then for each ghost's arc back
	views       model.Views     // what the agents go by
	actual      model.Views     // the true θ and the neighbours' present actions, by which they are measured
	beliefs     []belief.Belief // nil under the policy Full
	stopped     []bool
	network     *imperfectNetwork // nil in lockstep

	payoffs, gradient []float64
	responses         *response.Solver // nil if agents take gradient steps

	earnings        []float64 // each agent's payoffs, summed over the steps before the last
	sent, delivered float64
}

func newPopulation(s *share, plan plan, seed uint64) *population {
	agents, dim := s.Agents(), s.stage.Dim
	p := &population{
		share: s, plan: plan, seed: seed,
		protocol:    newProtocol(s.stage.Region, s.stage.Radius, s.curvature, plan.Settings),
		actions:     slices.Clone(s.stage.Homes),
		multipliers: slices.Repeat([]float64{plan.Penalty.Start}, len(s.to)+len(s.ghosts)),
		stopped:     make([]bool, agents),
		payoffs:     make([]float64, agents),
		earnings:    make([]float64, agents),
		gradient:    make([]float64, agents*dim),
	}
	p.actual = model.Views{Own: p.actions[:agents*dim], Theta: slices.Repeat(s.theta, agents), Neighbours: make([]float64, len(s.to)*dim)}
	for a, m := range s.to {
		copy(chunk.Row(p.actual.Neighbours, a, dim), chunk.Row(p.actions, m, dim))
	}
	p.views = p.actual
	if plan.BestResponse {
		p.responses = response.Among(s.arcs, &s.stage, s.evaluate)
	}
	if plan.Policy != Full {
		p.views.Theta, p.outbox = make([]float64, len(p.actual.Theta)), make([]finding, agents+len(s.ghosts))
		p.beliefs = make([]belief.Belief, agents)
		for n := range p.beliefs {
			p.beliefs[n] = ofAgent(s.priors, n).Clone()
		}
	}
	if !plan.lockstep() {
		p.views.Neighbours, p.network = slices.Clone(p.actual.Neighbours), newImperfectNetwork(p)
	}
	return p
}

// bind points a at the state of agent n, without copying it, with the neighbours' actions of the given views.
func (p *population) bind(a *state, n int, views *model.Views) {
	dim := p.stage.Dim
	lo, hi := p.Arcs(n)
	a.protocol, a.action = &p.protocol, chunk.Row(p.actions, n, dim)
	a.neighbours, a.multipliers = views.Neighbours[lo*dim:hi*dim:hi*dim], p.multipliers[lo:hi:hi]
	if p.beliefs != nil {
		a.belief = p.beliefs[n]
	}
}

// play takes all the steps of the plan, and reports those that are measured. In each, exchange
// brings the ghosts up to date.
func (p *population) play(ctx context.Context, exchange func() error, report func(tally) error) error {
	for {
		if p.plan.measures(p.t) {
			sums, err := p.measure()
			if err == nil {
				err = report(sums)
			}
			if err != nil {
				return err
			}
		}
		if p.t == p.plan.Steps {
			return nil
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := p.step(exchange); err != nil {
			return err
		}
	}
}

// step advances all agents at once.
func (p *population) step(exchange func() error) error {
	agents := p.Agents()
	if p.network != nil {
		chunk.Each(agents, p.network.wake)
	}
	chunk.Each(agents, p.choose)
	if err := p.move(); err != nil {
		return err
	}
	if p.beliefs != nil {
		sent := chunk.Sum(agents, p.observe)
		if math.IsNaN(sent) {
			return errBadEntry
		}
		p.sent += sent
	}
	if exchange != nil {
		if err := exchange(); err != nil {
			return err
		}
	}
	if p.network == nil {
		p.delivered += chunk.Sum(agents, p.deliver)
	} else {
		chunk.Each(agents, p.network.post)
		p.delivered += chunk.Sum(agents, p.network.collect)
	}
	p.t++
	return nil
}

// awake reports whether the agent or ghost in row n takes the present step.
func (p *population) awake(n int) bool { return p.network == nil || p.network.awake[n] }

// clock returns the number of steps that agent n has taken.
func (p *population) clock(n int) int {
	if p.network == nil {
		return p.t
	}
	return p.network.clocks[n]
}

// choose decides which agents are active, and has them pick their guesses.
func (p *population) choose(lo, hi int) {
	random, s := newStreams(p.seed, p.t), &p.plan
	for n := lo; n < hi; n++ {
		if s.Dropout > 0 {
			u := random.of(p.agent(n), activity).Float64()
			dropsOut := !p.stopped[n] && u < s.Dropout
			staysOut := p.stopped[n] && u >= s.Rejoin
			p.stopped[n] = dropsOut || staysOut
		}
		if p.beliefs == nil {
			continue
		}
		guess := chunk.Row(p.views.Theta, n, len(p.theta))
		if !p.stopped[n] && p.awake(n) {
			s.Policy.pick(guess, p.beliefs[n], ofAgent(p.priors, n), p.clock(n), random.of(p.agent(n), guessing))
		} else if p.t == 0 { // its payoff is evaluated with the rest, and needs some θ
			Greedy.pick(guess, p.beliefs[n], nil, 0, nil)
		}
	}
}

// move updates the actions of active agents, and the multipliers of all who are awake.
func (p *population) move() (err error) {
	var bestResponses []float64
	if p.responses != nil {
		err, bestResponses = p.responses.Solve(p.views, p.views.Own, 1/p.protocol.curvature), p.responses.Actions
	} else {
		err = p.evaluate(p.payoffs, p.gradient, p.views)
	}
	if err != nil {
		return err
	}
	common := stepSizes{1, multiplierRate}
	if !p.plan.reference {
		common = p.protocol.sizes(p.t)
	}
	chunk.Each(p.Agents(), func(lo, hi int) {
		var a state
		for n := lo; n < hi; n++ {
			if !p.awake(n) {
				continue
			}
			size := common
			if t := p.clock(n); t != p.t {
				size = p.protocol.sizes(t)
			}
			p.bind(&a, n, &p.views)
			if grad := chunk.Row(p.gradient, n, len(a.action)); p.stopped[n] {
				a.penalise(grad, size.multiplier) // it keeps its action
			} else {
				a.move(grad, chunk.Row(bestResponses, n, len(a.action)), size)
			}
		}
	})
	return nil
}

// observe gives each active agent its signal. It returns the number of messages
// sent, or NaN if the sensor breaks its contract.
func (p *population) observe(lo, hi int) (sent float64) {
	var a state
	random, signal := newStreams(p.seed, p.t), make([]belief.Evidence, len(p.theta))
	for n := lo; n < hi; n++ {
		p.outbox[n].sent = false
		if p.stopped[n] || !p.awake(n) {
			continue
		}
		p.bind(&a, n, &p.views)
		found, ok := a.observe(signal, p.sensor(signal, a.action, p.theta, random.of(p.agent(n), sensing)))
		if !ok {
			return math.NaN()
		}
		if !p.plan.Silent {
			p.outbox[n] = found
			sent += float64(len(a.multipliers))
		}
	}
	return sent
}

// deliver shows each agent its neighbours' actions and hands it their evidence. In lockstep it is the
// only place where anything passes between agents. It returns the number of messages received.
func (p *population) deliver(lo, hi int) (received float64) {
	var a state
	random, loss := newStreams(p.seed, p.t), p.plan.Loss
	for n := lo; n < hi; n++ {
		p.bind(&a, n, &p.views)
		rng := random.of(p.agent(n), losing)
		first, last := p.Arcs(n)
		for i, m := range p.to[first:last] {
			a.see(i, chunk.Row(p.actions, m, len(a.action)))
			lost := loss > 0 && rng.Float64() < loss
			sent := p.outbox != nil && p.outbox[m].sent
			if sent && !lost && !p.stopped[n] {
				a.belief.Update(p.outbox[m].Evidence)
				received++
			}
		}
	}
	return received
}
