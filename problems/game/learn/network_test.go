package learn

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
)

// An outage that never comes sends a run through the queues of an imperfect network.
func TestFaultsThatNeverHappenChangeNothing(t *testing.T) {
	w, s := randomWorld(20, 1), Settings{Loss: 0.2, Dropout: 0.1, Rejoin: 0.3, Snapshots: 3}
	want := play(t, w, s, 4)
	if s.Outage = 1e-300; !reflect.DeepEqual(play(t, w, s, 4), want) {
		t.Error("the run differs from that in lockstep")
	}
}

// Agents given their messages late by hand must do what the simulation does.
func TestDelayMatchesAgentsWhoseMessagesAreHeld(t *testing.T) {
	const steps, delay = 25, 3
	w := randomWorld(8, 1)
	want := play(t, w, Settings{Steps: steps, Delay: delay}, 2)
	var agents []*Agent
	for n := range 8 {
		agents = append(agents, must(w.Agent(n, nil, 2)))
	}
	sent := make([][]Message, steps)
	for step := range steps {
		for _, a := range agents {
			sent[step] = append(sent[step], must(a.Step())...)
		}
		for i := 0; step >= delay && i < len(sent[step-delay]); i++ {
			m := sent[step-delay][i]
			if err := agents[m.To].Receive(m); err != nil {
				t.Fatal(err)
			}
		}
	}
	var actions []float64
	for _, a := range agents {
		actions = append(actions, a.Action()...)
	}
	allNear(t, "actions", actions, want.Actions, 1e-12)
	near(t, "messages delivered", want.Delivered, 14*(steps-delay), 0)
	// The measures are of the true actions, and not of those last heard.
	view := model.Views{Own: want.Actions, Theta: slices.Repeat(w.Theta, 8), Neighbours: make([]float64, 28)}
	w.Stage.Look(view.Neighbours, view.Own)
	payoffs := make([]float64, 8)
	if err := w.Payoffs(payoffs, nil, view); err != nil {
		t.Fatal(err)
	}
	allNear(t, "payoffs", want.payoffs, payoffs, 0)
}

func TestFaultsHaveTheStatedRates(t *testing.T) {
	const agents, arcs = 1000, 2 * 999
	w := pathWorld(make([]float64, agents), 50, 2, model.Quadratic{Gain: []float64{1}, Anchor: []float64{1}, Coupling: []float64{0}})
	run := play(t, w, Settings{Steps: 20, Jitter: 6}, 1)
	near(t, "the mean jitter, as the messages left on their way", (run.Messages-run.Delivered)/arcs, 3, 0.1)
	run = play(t, w, Settings{Steps: 40, Pace: 0.2}, 1)
	near(t, "the mean pace", run.Messages/(40*arcs), 0.6, 0.03)
	run = play(t, w, Settings{Steps: 60, Outage: 0.2, Repair: 0.6}, 1)
	near(t, "the share of time that an edge is up", run.Delivered/run.Messages, 0.75, 0.015)
}

func TestBothEndsOfAnEdgeFailTogether(t *testing.T) {
	run := play(t, tethered(2), Settings{Steps: 200, Outage: 0.3, Repair: 0.3, TrackBeliefs: true}, 1)
	near(t, "the evidence that one end holds", run.BeliefDeviations[0], run.BeliefDeviations[1], 0)
}

// The variational equilibrium is at ±½, with the multiplier 3. Ends that kept different multipliers would stop elsewhere.
func TestFaultsLeaveTheVariationalEquilibrium(t *testing.T) {
	for name, s := range map[string]Settings{"late": {Delay: 2, Jitter: 4}, "slow": {Pace: 0.1}, "failing": {Outage: 0.2, Repair: 0.2}, "all": faulty} {
		s.Policy, s.Steps = Full, 20_000
		run := play(t, tethered(2), s, 1)
		allNear(t, name, append(run.Actions, run.Multipliers...), []float64{0.5, -0.5, 3}, 1e-4)
	}
}

func TestFaultsAtAnyThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	w, s := randomWorld(4500, 1), faulty
	s.Steps = 5
	one := play(t, w, s, 7)
	if runtime.GOMAXPROCS(3); !reflect.DeepEqual(one, play(t, w, s, 7)) {
		t.Error("one thread and three give different runs")
	}
}

func TestAgentTakesOnlyEvidenceFromAnOvertakenMessage(t *testing.T) {
	a, reading := must(tethered(2).Agent(0, nil, 1)), &belief.Evidence{Sum: 1, Weight: 1}
	for _, m := range []Message{{From: 1, Step: 2, Action: []float64{5}, Multiplier: 4, Evidence: reading}, {From: 1, Step: 1, Action: []float64{7}, Evidence: reading}} {
		if err := a.Receive(m); err != nil {
			t.Fatal(err)
		}
	}
	mean, _ := a.Belief().Moments(0)
	allNear(t, "the action seen, the multiplier and the mean", []float64{a.neighbours[0], a.Multipliers()[0], mean}, []float64{5, 2, 2 / (2 + 1.0/9)}, 1e-15)
}

func TestAgentRefusesBadInput(t *testing.T) {
	w, x := tethered(2), []float64{0}
	a := must(w.Agent(0, nil, 1))
	spoilt := func(spoil func(*AgentConfig)) error {
		c := a.config
		spoil(&c)
		_, err := NewAgent(c, nil, 1)
		return err
	}
	second := func(_ *Agent, err error) error { return err }
	for want, err := range map[string]error{
		"has no edge":       a.Receive(Message{From: 2, Action: x}),
		"to agent 1":        a.Receive(Message{From: 1, To: 1, Action: x}),
		"0 coordinates":     a.Receive(Message{From: 1}),
		"not finite":        a.Receive(Message{From: 1, Action: []float64{math.NaN()}}),
		"θ does not have":   a.Receive(Message{From: 1, Action: x, Evidence: &belief.Evidence{Entry: 1}}),
		"no agent 2":        second(w.Agent(2, nil, 1)),
		"does not simulate": second(w.Agent(0, &Settings{Delay: 1}, 1)),
		"span of beta":      second(w.Agent(0, &Settings{Beta: &Schedule{Start: math.NaN()}}, 1)),
		"set reach":         second(w.Agent(0, &Settings{Alpha: &Schedule{}, BestResponse: true}, 1)),
		"ID of its own":     spoilt(func(c *AgentConfig) { c.ID = 1 }),
		"no payoff":         spoilt(func(c *AgentConfig) { c.Payoff = nil }),
		"needs a prior":     spoilt(func(c *AgentConfig) { c.Prior = nil }),
		"radius must be":    spoilt(func(c *AgentConfig) { c.Radius = 0 }),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
