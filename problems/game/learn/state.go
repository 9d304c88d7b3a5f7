package learn

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// defaultCurvature stands in for a curvature of zero.
const defaultCurvature = 5

// A protocol is what all agents know in advance. It holds nothing that changes.
type protocol struct {
	region    model.Region
	radius    float64
	rule      model.Rule
	curvature float64
	reach     float64 // of a best response

	alpha, beta *Schedule // nil for the default step sizes
}

func newProtocol(region model.Region, radius, curvature float64, s Settings) protocol {
	return protocol{region, radius, s.Penalty.Rule, cmp.Or(curvature, defaultCurvature), s.Reach, s.Alpha, s.Beta}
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

// A state is one agent's own, and its methods are the update rule, for an Agent and for the rows
// of a population alike. It has no index, no network and no pointer to another agent, and its slices
// cannot be extended, so its methods can learn of others only from what is handed to them.
type state struct {
	*protocol
	action      []float64
	neighbours  []float64 // the action of each neighbour, as last seen
	multipliers []float64 // λ of each edge; in lockstep both ends compute the same number
	belief      belief.Belief
}

// A finding is the one piece of its own signal that an agent sends its neighbours in a
// step. Nothing is forwarded, so no evidence is counted twice.
type finding struct {
	belief.Evidence
	sent bool
}

func (a *state) neighbour(i int) []float64 { return chunk.Row(a.neighbours, i, len(a.action)) }

// distance returns the length of the edge to neighbour i.
func (a *state) distance(i int) float64 {
	return math.Sqrt(chunk.SquaredDistance(a.action, a.neighbour(i)))
}

// penalise turns grad, the gradient of the agent's payoff, into that of its penalised
// payoff (eq. 11), and returns the stiffness of its edges. Each multiplier then grows
// by rate·g, and stays non-negative.
func (a *state) penalise(grad []float64, rate float64) (stiffness float64) {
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

// move updates the multipliers and the action. The agent goes towards its best response if that is
// not nil, and otherwise along grad, the gradient of its payoff.
func (a *state) move(grad, bestResponse []float64, size stepSizes) {
	stiffness := a.penalise(grad, size.multiplier)
	switch {
	case bestResponse != nil:
		a.approach(bestResponse, a.reach)
	case a.alpha != nil: // section 4.1
		a.ascend(grad, size.action, 1)
	default:
		// Dividing by a bound on the local curvature keeps the step stable however large the
		// multipliers grow. The edges count twice, since both ends move at once.
		a.ascend(grad, size.action, a.curvature+2*stiffness)
	}
}

// ascend takes a projected step along grad.
func (a *state) ascend(grad []float64, size, divisor float64) {
	for j, g := range grad {
		a.action[j] += size * g / divisor
	}
	a.project(a.action)
}

// approach goes a share of the way to the target.
func (a *state) approach(target []float64, share float64) {
	for j, v := range target {
		a.action[j] += share * (v - a.action[j])
	}
	a.project(a.action) // a home may lie outside the region
}

var errBadEntry = errors.New("the sensor named an entry that θ does not have")

// observe takes in the agent's own signal, and returns the piece to send. It reports whether
// the sensor kept to the entries of θ.
func (a *state) observe(signal []belief.Evidence, shared int) (finding, bool) {
	outside := func(e belief.Evidence) bool { return e.Entry < 0 || e.Entry >= len(signal) }
	if outside(belief.Evidence{Entry: shared}) || slices.ContainsFunc(signal, outside) {
		return finding{}, false
	}
	for _, e := range signal {
		a.belief.Update(e)
	}
	return finding{signal[shared], true}, true
}

// see records the action of neighbour i.
func (a *state) see(i int, action []float64) { copy(a.neighbour(i), action) }

// reconcile averages the multiplier of edge i with the neighbour's. Ends that have seen different
// actions hold different multipliers, and would keep the difference for ever: they would reach an
// equilibrium, but not the variational one. In lockstep the two are equal, and nothing changes.
func (a *state) reconcile(i int, multiplier float64) {
	a.multipliers[i] += (multiplier - a.multipliers[i]) / 2
}
