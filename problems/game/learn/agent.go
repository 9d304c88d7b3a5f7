package learn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/response"
	"github.com/gradus-go/gradus/problems/game/model"
)

// An Agent is one player of Algorithm 1, which could run on a robot. It holds only its own
// state, and deals with its neighbours only in messages. It serves one goroutine at a time.
//
// Agents need not keep in step: each goes by the last action that it heard of, however old. If they all
// step once, and then each receives its neighbours' messages in order, they follow the trajectory of Run.
type Agent struct {
	state
	config    AgentConfig
	settings  Settings
	seed      uint64
	steps     int
	edge      map[int]int // the position of each neighbour
	heard     []int       // the step of the newest message from each
	responses *response.Solver
}

// A Message is all that an agent tells one neighbour after a step.
type Message struct {
	From, To   int
	Step       int // the number of steps that the sender has taken
	Action     []float64
	Multiplier float64          // the sender's λ for the edge
	Evidence   *belief.Evidence // a piece of the sender's own signal; nil if it is silent or knows θ
}

// NewAgent returns an agent at its home. Nil settings mean the defaults. Those that simulate
// a network's faults are refused: an agent's messages meet the faults of whatever carries them.
func NewAgent(config AgentConfig, settings *Settings, seed uint64) (*Agent, error) {
	s, err := settings.complete()
	if err != nil {
		return nil, err
	}
	if !s.lockstep() || s.Loss > 0 || s.Dropout > 0 {
		return nil, errors.New("an agent does not simulate loss, dropout, delay, jitter, pace or outage: hold back its steps or its messages instead")
	}
	if err := config.validate(s.Policy); err != nil {
		return nil, fmt.Errorf("agent %d: %w", config.ID, err)
	}
	config.Neighbours, config.Theta = slices.Clone(config.Neighbours), slices.Clone(config.Theta)
	degree, protocol := len(config.Neighbours), newProtocol(config.Region, config.Radius, config.Curvature, s)
	a := &Agent{config: config, settings: s, seed: seed, edge: map[int]int{}, heard: make([]int, degree)}
	a.state = state{protocol: &protocol, action: slices.Clone(config.Home), multipliers: slices.Repeat([]float64{s.Penalty.Start}, degree)}
	for i, m := range config.Neighbours {
		a.edge[m.ID], a.neighbours = i, append(a.neighbours, m.Home...)
	}
	if s.Policy != Full {
		a.belief = config.Prior.Clone()
	}
	if s.BestResponse {
		a.responses = response.Among(arcs{0, degree}, &model.Stage{Dim: len(a.action), Radius: a.radius, Region: a.region}, a.evaluate)
	}
	return a, nil
}

// evaluate is the agent's payoff as a model.Evaluator.
func (a *Agent) evaluate(payoffs, gradient []float64, v model.Views) (err error) {
	payoffs[0], err = a.config.Payoff(gradient, v.Own, v.Neighbours, v.Theta)
	if err == nil && !(finite(payoffs[0]) && finite(gradient...)) {
		return errors.New("the payoff or its gradient is NaN or infinite")
	}
	return err
}

// Step has the agent pick a θ, move, update its multipliers and observe. It returns a message for each
// neighbour, in order. They share their Action and Evidence, which the agent does not touch again.
func (a *Agent) Step() ([]Message, error) {
	random, id := newStreams(a.seed, a.steps), a.config.ID
	guess := a.config.Theta
	if a.belief != nil {
		guess = make([]float64, a.belief.Len())
		a.settings.Policy.pick(guess, a.belief, a.config.Prior, a.steps, random.of(id, guessing))
	}
	if err := a.moveFor(guess); err != nil {
		return nil, fmt.Errorf("agent %d, step %d: %w", id, a.steps, err)
	}
	a.steps++
	evidence, err := a.sense(random.of(id, sensing))
	if err != nil {
		return nil, fmt.Errorf("agent %d, step %d: %w", id, a.steps-1, err)
	}
	messages, action := make([]Message, len(a.multipliers)), a.Action()
	for i, m := range a.config.Neighbours {
		messages[i] = Message{From: id, To: m.ID, Step: a.steps, Action: action, Multiplier: a.multipliers[i], Evidence: evidence}
	}
	return messages, nil
}

// moveFor moves the agent as if θ were the guess.
func (a *Agent) moveFor(guess []float64) (err error) {
	view, gradient := model.Views{Own: a.action, Theta: guess, Neighbours: a.neighbours}, make([]float64, len(a.action))
	var bestResponse []float64
	if a.responses != nil {
		err, bestResponse = a.responses.Solve(view, a.action, 1/a.curvature), a.responses.Actions
	} else {
		err = a.evaluate(make([]float64, 1), gradient, view)
	}
	if err == nil {
		a.move(gradient, bestResponse, a.sizes(a.steps))
	}
	return err
}

// sense takes in the agent's signal, and returns the piece to send, if any.
func (a *Agent) sense(rng *rand.Rand) (*belief.Evidence, error) {
	if a.belief == nil {
		return nil, nil
	}
	signal := make([]belief.Evidence, a.belief.Len())
	found, ok := a.observe(signal, a.config.Sense(signal, a.action, rng))
	if !ok {
		return nil, errBadEntry
	}
	if a.settings.Silent {
		return nil, nil
	}
	return &found.Evidence, nil
}

// Receive takes in a neighbour's message. Messages may be lost, late or out of order: of one that was
// overtaken only the evidence counts. Deliver none twice, since its evidence would count twice.
// A message that is refused changes nothing.
func (a *Agent) Receive(m Message) error {
	i, linked := a.edge[m.From]
	e := cmp.Or(m.Evidence, new(belief.Evidence))
	switch {
	case !linked || m.To != a.config.ID:
		return fmt.Errorf("agent %d has no edge for a message from agent %d to agent %d", a.config.ID, m.From, m.To)
	case len(m.Action) != len(a.action):
		return fmt.Errorf("the action of agent %d has %d coordinates, not %d", m.From, len(m.Action), len(a.action))
	case !finite(m.Action...) || !finite(m.Multiplier, e.Sum, e.Weight) || min(m.Multiplier, e.Weight) < 0:
		return fmt.Errorf("the message of agent %d has a number that is not finite, or a negative multiplier or weight", m.From)
	case a.belief != nil && (e.Entry < 0 || e.Entry >= a.belief.Len()):
		return fmt.Errorf("agent %d sent evidence on entry %d, which θ does not have", m.From, e.Entry)
	}
	if m.Step > a.heard[i] {
		a.heard[i] = m.Step
		a.see(i, m.Action)
		a.reconcile(i, m.Multiplier)
	}
	if m.Evidence != nil && a.belief != nil {
		a.belief.Update(*m.Evidence)
	}
	return nil
}

// Action returns a copy of the agent's action.
func (a *Agent) Action() []float64 { return slices.Clone(a.action) }

// Multipliers returns a copy of the agent's λ for the edge to each neighbour.
func (a *Agent) Multipliers() []float64 { return slices.Clone(a.multipliers) }

// Belief returns a copy of the agent's belief. It is nil under the policy Full.
func (a *Agent) Belief() belief.Belief {
	if a.belief == nil {
		return nil
	}
	return a.belief.Clone()
}

func finite(values ...float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
}
