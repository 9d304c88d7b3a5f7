package learn

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/response"
	"github.com/gradus-go/gradus/problems/game/model"
)

const (
	// The step size is (1 + t/decaySteps)^−decayPower, which stays near 1 for the first steps.
	// A power in (½, 1] meets the Robbins-Monro conditions, Σd = ∞ and Σd² < ∞, under which
	// the noise of the guesses averages out. One near ½ keeps late steps long.
	decaySteps = 20
	decayPower = 0.6

	// multiplierRate is the step size of the multipliers, relative to that of the actions.
	// It is below model.AugmentedWeight, the step that suits a primal problem solved exactly.
	multiplierRate = 2

	// defaultCurvature stands in for a World.Curvature of zero.
	defaultCurvature = 5
)

// A population simulates the environment of a run: it stores the agents' states side by side,
// so that all their gradients can be taken at once, draws signals and carries messages.
type population struct {
	world    *World
	settings Settings
	protocol protocol
	seed     uint64
	t        int

	views       model.Views
	truth       []float64       // the true θ, once for each agent
	multipliers []float64       // for each arc
	beliefs     []belief.Belief // nil under the policy Full
	stopped     []bool
	outbox      []message

	payoffs, gradient []float64
	responses         *response.Solver // nil if agents take gradient steps

	sent, delivered float64
}

func newPopulation(w *World, s Settings, seed uint64) *population {
	stage := w.Stage
	agents, arcs := stage.Network.Agents(), len(stage.Network.Neighbours())
	p := &population{
		world: w, settings: s, seed: seed,
		protocol:    protocol{stage.Region, stage.Radius, s.Penalty.Rule, cmp.Or(w.Curvature, defaultCurvature)},
		truth:       slices.Repeat(w.Theta, agents),
		multipliers: slices.Repeat([]float64{s.Penalty.Start}, arcs),
		stopped:     make([]bool, agents),
		payoffs:     make([]float64, agents),
		gradient:    make([]float64, len(stage.Homes)),
	}
	p.views = model.Views{Own: slices.Clone(stage.Homes), Theta: p.truth, Neighbours: make([]float64, arcs*stage.Dim)}
	stage.Look(p.views.Neighbours, p.views.Own)
	if s.BestResponse {
		p.responses = response.New(stage, w.Payoffs)
	}
	if s.Policy != Full {
		p.views.Theta, p.outbox = make([]float64, len(p.truth)), make([]message, agents)
		p.beliefs = make([]belief.Belief, agents)
		for n := range p.beliefs {
			p.beliefs[n] = w.prior(n).Clone()
		}
	}
	return p
}

// bind points a at the state of agent n, without copying it.
func (p *population) bind(a *agent, n int) {
	dim := p.world.Stage.Dim
	lo, hi := p.world.Stage.Network.Arcs(n)
	a.protocol, a.action = &p.protocol, chunk.Row(p.views.Own, n, dim)
	a.neighbours, a.multipliers = p.views.Neighbours[lo*dim:hi*dim:hi*dim], p.multipliers[lo:hi:hi]
	if p.beliefs != nil {
		a.belief = p.beliefs[n]
	}
}

// decay returns the step size d of step t.
func decay(t int) float64 { return math.Pow(1+float64(t)/decaySteps, -decayPower) }

// step advances all agents at once, with the step size d.
func (p *population) step(d float64) error {
	agents := len(p.stopped)
	chunk.Each(agents, p.choose)
	if err := p.move(d); err != nil {
		return err
	}
	if p.beliefs != nil {
		sent := chunk.Sum(agents, p.observe)
		if math.IsNaN(sent) {
			return errors.New("the sensor named an entry that θ does not have")
		}
		p.sent += sent
	}
	p.delivered += chunk.Sum(agents, p.deliver)
	p.t++
	return nil
}

// choose decides which agents are active, and has them pick their guesses.
func (p *population) choose(lo, hi int) {
	random, s := p.streams(), &p.settings
	for n := lo; n < hi; n++ {
		if s.Dropout > 0 {
			u := random.of(n, activity).Float64()
			dropsOut := !p.stopped[n] && u < s.Dropout
			staysOut := p.stopped[n] && u >= s.Rejoin
			p.stopped[n] = dropsOut || staysOut
		}
		if p.beliefs == nil {
			continue
		}
		guess := chunk.Row(p.views.Theta, n, len(p.world.Theta))
		if !p.stopped[n] {
			s.Policy.pick(guess, p.beliefs[n], p.world.prior(n), p.t, random.of(n, guessing))
		} else if p.t == 0 { // its payoff is evaluated with the rest, and needs some θ
			Greedy.pick(guess, p.beliefs[n], nil, 0, nil)
		}
	}
}

// move updates the actions of active agents, and the multipliers of all edges.
func (p *population) move(d float64) (err error) {
	if p.responses != nil {
		err = p.responses.Solve(p.views, p.views.Own, 1/p.protocol.curvature)
	} else {
		err = p.world.Payoffs(p.payoffs, p.gradient, p.views)
	}
	if err != nil {
		return err
	}
	chunk.Each(len(p.stopped), func(lo, hi int) {
		var a agent
		for n := lo; n < hi; n++ {
			p.bind(&a, n)
			grad := chunk.Row(p.gradient, n, len(a.action))
			stiffness := a.penalise(grad, multiplierRate*d)
			switch {
			case p.stopped[n]: // it keeps its action
			case p.responses != nil:
				a.approach(chunk.Row(p.responses.Actions, n, len(a.action)), p.settings.Reach)
			default:
				a.ascend(grad, d, stiffness)
			}
		}
	})
	return nil
}

// observe gives each active agent its signal. It returns the number of messages
// sent, or NaN if the sensor breaks its contract.
func (p *population) observe(lo, hi int) (sent float64) {
	var a agent
	random, signal := p.streams(), make([]belief.Evidence, len(p.world.Theta))
	outside := func(e belief.Evidence) bool { return e.Entry < 0 || e.Entry >= len(signal) }
	for n := lo; n < hi; n++ {
		p.outbox[n].sent = false
		if p.stopped[n] {
			continue
		}
		p.bind(&a, n)
		shared := p.world.Sensor(signal, a.action, p.world.Theta, random.of(n, sensing))
		if outside(belief.Evidence{Entry: shared}) || slices.ContainsFunc(signal, outside) {
			return math.NaN()
		}
		if m := a.observe(signal, shared); !p.settings.Silent {
			p.outbox[n] = m
			sent += float64(len(a.multipliers))
		}
	}
	return sent
}

// deliver shows each agent its neighbours' actions and hands it their messages. It is the
// only place where anything passes between agents. It returns the number of messages received.
func (p *population) deliver(lo, hi int) (received float64) {
	var a agent
	random, network, loss := p.streams(), p.world.Stage.Network, p.settings.Loss
	for n := lo; n < hi; n++ {
		p.bind(&a, n)
		rng := random.of(n, losing)
		first, last := network.Arcs(n)
		for i, m := range network.Neighbours()[first:last] {
			a.see(i, chunk.Row(p.views.Own, m, len(a.action)))
			lost := loss > 0 && rng.Float64() < loss
			sent := p.outbox != nil && p.outbox[m].sent
			if sent && !lost && !p.stopped[n] {
				a.receive(p.outbox[m])
				received++
			}
		}
	}
	return received
}

// The uses of randomness. Each has its own stream, so that two runs with one seed
// and different settings have common random numbers, which makes their difference less noisy.
const (
	activity = iota
	guessing
	sensing
	losing
	uses
)

// streams gives each agent random numbers that depend on the seed, the step and the use alone,
// and not on the order in which the agents are visited.
type streams struct {
	key    uint64
	source rand.PCG
	rng    *rand.Rand
}

func (p *population) streams() *streams {
	s := &streams{key: mix(mix(p.seed) + uint64(p.t))}
	s.rng = rand.New(&s.source)
	return s
}

// of returns the stream of agent n for one use. It is valid until the next call.
func (s *streams) of(n, use int) *rand.Rand {
	stream := mix(s.key + uint64(n*uses+use))
	s.source.Seed(stream, s.key^mix(stream))
	return s.rng
}

// mix is the SplitMix64 finaliser, which sends neighbouring numbers far apart.
func mix(z uint64) uint64 {
	z += 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
