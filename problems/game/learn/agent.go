package learn

import (
	"math"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A protocol is what all agents know in advance. It holds nothing that changes.
type protocol struct {
	region    model.Region
	radius    float64
	rule      model.Rule
	curvature float64
}

func (p *protocol) project(x []float64) {
	if p.region != nil {
		p.region.Project(x)
	}
}

// stiffness returns κ, a bound on the curvature of an edge's penalty, whose derivative in g is force.
// Under the augmented rule the curvature is c along the edge, and force/length across it, which is
// about force/ρ where the constraint is active. Under the other rules it is 2λ along the edge.
func (p *protocol) stiffness(force, lambda float64) float64 {
	if p.rule == model.Augmented {
		return model.AugmentedWeight + force/p.radius
	}
	return 2 * lambda
}

// An agent is one player's own state. It has no index, no network and no pointer to another
// agent, and its slices cannot be extended, so its methods can learn of others only from
// the actions and messages that are handed to it.
type agent struct {
	*protocol
	action      []float64
	neighbours  []float64 // the action of each neighbour, as last seen
	multipliers []float64 // λ of each edge; both ends compute the same number
	belief      belief.Belief
}

// A message is the one piece of its own signal that an agent sends its neighbours in a
// step. Nothing is forwarded, so no evidence is counted twice.
type message struct {
	belief.Evidence
	sent bool
}

func (a *agent) neighbour(i int) []float64 { return chunk.Row(a.neighbours, i, len(a.action)) }

// distance returns the length of the edge to neighbour i.
func (a *agent) distance(i int) float64 {
	return math.Sqrt(chunk.SquaredDistance(a.action, a.neighbour(i)))
}

// penalise turns grad, the gradient of the agent's payoff, into that of its penalised
// payoff (eq. 11), and returns the stiffness of its edges. Each multiplier then grows
// by rate·g, and stays non-negative.
func (a *agent) penalise(grad []float64, rate float64) (stiffness float64) {
	for i, lambda := range a.multipliers {
		length := a.distance(i)
		_, force := analytic.Penalty(a.rule, length-a.radius, lambda)
		stiffness += a.stiffness(force, lambda)
		a.multipliers[i] = max(0, lambda+rate*(length-a.radius))
		if length == 0 {
			continue
		}
		for j, y := range a.neighbour(i) {
			grad[j] -= force * (a.action[j] - y) / length
		}
	}
	return stiffness
}

// ascend takes a projected step along grad. Dividing by a bound on the local curvature keeps it
// stable however large the multipliers grow. The edges count twice, since both ends move at once.
func (a *agent) ascend(grad []float64, decay, stiffness float64) {
	for j, g := range grad {
		a.action[j] += decay * g / (a.curvature + 2*stiffness)
	}
	a.project(a.action)
}

// approach goes a share of the way to the target.
func (a *agent) approach(target []float64, share float64) {
	for j, v := range target {
		a.action[j] += share * (v - a.action[j])
	}
	a.project(a.action) // a home may lie outside the region
}

// observe takes in the agent's own signal, and returns the message to send.
func (a *agent) observe(signal []belief.Evidence, shared int) message {
	for _, e := range signal {
		a.belief.Update(e)
	}
	return message{signal[shared], true}
}

// see records the action of neighbour i.
func (a *agent) see(i int, action []float64) { copy(a.neighbour(i), action) }

// receive takes in a neighbour's message.
func (a *agent) receive(m message) { a.belief.Update(m.Evidence) }
