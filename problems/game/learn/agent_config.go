package learn

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// An AgentConfig is all that an agent knows at the start.
type AgentConfig struct {
	ID         int       // its name in messages, which also picks its random numbers
	Home       []float64 // its first action
	Neighbours []Neighbour

	Radius    float64      // ρ
	Region    model.Region // nil is anywhere
	Curvature float64      // as in a World

	// Payoff returns fₙ at x and sets gradient to ∇ₙfₙ. The neighbours' actions are in their order, row by row.
	Payoff func(gradient, x, neighbours, theta []float64) (float64, error)

	// Sense reads the agent's instruments at x. It is a Sensor that is not told θ.
	Sense func(signal []belief.Evidence, x []float64, rng *rand.Rand) (shared int)
	Prior belief.Belief

	// Theta is read only under the policy Full, which needs neither Sense nor Prior.
	Theta []float64
}

// A Neighbour is another agent, and where it is taken to be until it sends a message.
type Neighbour struct {
	ID   int
	Home []float64
}

func (c *AgentConfig) validate(policy Policy) error {
	alone, err := model.NewNetwork(1, nil)
	if err != nil {
		return err
	}
	stage := model.Stage{Network: alone, Dim: len(c.Home), Homes: c.Home, Radius: c.Radius, Region: c.Region}
	if err := stage.Validate(); err != nil {
		return err
	}
	taken := map[int]bool{c.ID: true}
	for _, m := range c.Neighbours {
		if taken[m.ID] || len(m.Home) != len(c.Home) || !finite(m.Home...) {
			return fmt.Errorf("neighbour %d needs an ID of its own and a home of %d finite coordinates", m.ID, len(c.Home))
		}
		taken[m.ID] = true
	}
	switch {
	case c.Payoff == nil:
		return errors.New("it has no payoff")
	case c.Curvature < 0 || !finite(c.Curvature):
		return fmt.Errorf("curvature must be positive and finite, not %g", c.Curvature)
	case policy == Full && len(c.Theta) == 0:
		return errors.New("the policy full needs θ")
	case policy != Full && (c.Sense == nil || c.Prior == nil):
		return fmt.Errorf("the policy %s needs a prior and a way to sense", policy)
	}
	return nil
}

// Agent returns agent n of the world, with its signals drawn from the world's θ. If the world has
// no Restrict, its agents share Payoffs, and may step at the same time only if that allows it.
func (w *World) Agent(n int, settings *Settings, seed uint64) (*Agent, error) {
	s, err := settings.complete()
	if err != nil {
		return nil, err
	}
	if err := w.validate(s); err != nil {
		return nil, err
	}
	stage, sensor, theta := w.Stage, w.Sensor, slices.Clone(w.Theta)
	if n < 0 || n >= stage.Network.Agents() {
		return nil, fmt.Errorf("there is no agent %d among %d", n, stage.Network.Agents())
	}
	evaluate, err := w.restrict([]int{n})
	if err != nil {
		return nil, err
	}
	c := AgentConfig{ID: n, Home: slices.Clone(chunk.Row(stage.Homes, n, stage.Dim)), Radius: stage.Radius, Region: stage.Region, Curvature: w.Curvature}
	lo, hi := stage.Network.Arcs(n)
	for _, m := range stage.Network.Neighbours()[lo:hi] {
		c.Neighbours = append(c.Neighbours, Neighbour{m, slices.Clone(chunk.Row(stage.Homes, m, stage.Dim))})
	}
	c.Payoff = func(gradient, x, neighbours, theta []float64) (float64, error) {
		var payoff [1]float64
		err := evaluate(payoff[:], gradient, model.Views{Own: x, Theta: theta, Neighbours: neighbours})
		return payoff[0], err
	}
	if s.Policy == Full {
		c.Theta = theta
	} else {
		c.Prior = ofAgent(w.Priors, n)
		c.Sense = func(signal []belief.Evidence, x []float64, rng *rand.Rand) int { return sensor(signal, x, theta, rng) }
	}
	return NewAgent(c, &s, seed)
}
