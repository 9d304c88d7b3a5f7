package scenario_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/scenario"
)

// The script holds data by the row and by the agent's number, and its pair term is not symmetric.
const scriptedGame = `kind: game
radius: 1
homes: [[0, 0], [2, 0], [2, 2], [0, 3]]
edges: [[2, 1], [0, 1], [2, 3], [3, 0], [0, 2]]
ball: {centre: 1, radius: 2}
beliefs: {mean: [[0, 1], [1, 0], [2, 2], [-1, 0]], deviation: 2}
payoff:
  theta: [1, -1]
  script: |
    def own(x, theta, home):
        return (1 + arange(4)) * sum(theta * x, axis=1) - sum((x - home) * (x - home), axis=1)
    def pair(x, y, agent, neighbour):
        return -0.1 * (1 + agent + 2 * neighbour) * sum((x - y) * (x - y), axis=1)
`

// eachPayoff calls test with a small world of each payoff, on each route that it has.
func eachPayoff(t *testing.T, test func(t *testing.T, w *learn.World)) {
	script := filepath.Join(t.TempDir(), "scripted.yaml")
	if err := os.WriteFile(script, []byte(scriptedGame), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, g := range map[string]*scenario.Game{
		"coverage":   loadGame(t, "coverage", "homes.count=5"),
		"engagement": loadGame(t, "engagement", "homes.count=4", "engagement.sight=8", "engagement.allocation=[2,1,3,1,2]"),
		"quadratic":  loadGame(t, "quadratic", "radius=2", "quadratic.coupling=[0.1,0.2,0.3,0.4,0.5,0.6]"),
		"script":     loadGame(t, script),
	} {
		for _, route := range []game.Route{game.Autodiff, game.Analytic} {
			if name == "script" && route == game.Analytic {
				continue
			}
			t.Run(name+"/"+string(route), func(t *testing.T) {
				w, err := g.World(3, route)
				if err != nil {
					t.Fatal(err)
				}
				test(t, w)
			})
		}
	}
}

// lockstep steps all the agents, and then hands each its neighbours' messages in order.
func lockstep(t *testing.T, network *model.Network, agents []*learn.Agent) (actions []float64) {
	sent := map[[2]int]learn.Message{}
	for _, a := range agents {
		messages, err := a.Step()
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range messages {
			sent[[2]int{m.From, m.To}] = m
		}
		actions = append(actions, a.Action()...)
	}
	for n, a := range agents {
		lo, hi := network.Arcs(n)
		for _, m := range network.Neighbours()[lo:hi] {
			if err := a.Receive(sent[[2]int{m, n}]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return actions
}

func TestAgentsInLockstepFollowTheLocalRun(t *testing.T) {
	const steps = 6
	all := []learn.Settings{{BestResponse: true}, {Silent: true}, {Alpha: &learn.Schedule{Start: 0.01, Power: 0.6}, Beta: &learn.Schedule{Start: 1}}}
	for _, policy := range []learn.Policy{learn.Thompson, learn.Greedy, learn.UCB, learn.EpsilonGreedy, learn.Full} {
		for _, rule := range []model.Rule{model.Augmented, model.Squared, model.Hinge} {
			all = append(all, learn.Settings{Policy: policy, Penalty: model.Penalty{Rule: rule, Start: 0.5}})
		}
	}
	eachPayoff(t, func(t *testing.T, w *learn.World) {
		network := w.Stage.Network
		for _, s := range all {
			s.Steps, s.Snapshots = steps, steps+1
			want, err := learn.Run(t.Context(), w, &s, 9)
			agents := make([]*learn.Agent, network.Agents())
			for n := 0; n < len(agents) && err == nil; n++ {
				agents[n], err = w.Agent(n, &s, 9)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, shot := range want.Snapshots[1:] {
				if got := lockstep(t, network, agents); !floats.EqualApprox(got, shot.Actions, 1e-13) {
					t.Fatalf("%+v: at step %d the agents are at %v, and the local run at %v", s, shot.Step, got, shot.Actions)
				}
			}
			for n, a := range agents {
				first, _ := network.Arcs(n)
				for i, got := range a.Multipliers() {
					if want := want.Multipliers[network.ArcEdges()[first+i]]; math.Abs(got-want) > 1e-13 {
						t.Errorf("%+v: agent %d has the multiplier %v, want %v", s, n, got, want)
					}
				}
				if s.Policy != learn.Full && !(math.Abs(a.Belief().Divergence(want.Beliefs[n])) < 1e-13) {
					t.Errorf("%+v: agent %d has another belief", s, n)
				}
			}
		}
	})
}

func TestPartsOfEveryPayoff(t *testing.T) {
	eachPayoff(t, func(t *testing.T, w *learn.World) {
		s := &learn.Settings{Steps: 10, ReferenceSteps: 10, Jitter: 2, Pace: 0.5}
		want, err := learn.Assess(t.Context(), w, s, 1)
		if err != nil {
			t.Fatal(err)
		}
		got, err := learn.AssessInParts(t.Context(), w, s, 1, 3)
		if err != nil {
			t.Fatal(err)
		}
		numbers := func(o *learn.Outcome) []float64 {
			return slices.Concat(o.Actions, o.Multipliers, o.Welfare, o.Stationarity, o.AgentRegret)
		}
		if !floats.EqualApprox(numbers(got), numbers(want), 1e-12) {
			t.Errorf("got %v, want %v", numbers(got), numbers(want))
		}
	})
}

func TestFeatureBounds(t *testing.T) {
	for _, c := range []struct {
		name      string
		overrides []string
		want      []float64
	}{
		{"coverage", nil, nil},
		{"coverage", []string{"coverage.score=[3,0.2,0]"}, []float64{math.Sqrt(5)}},
		{"coverage", []string{"learning.feature_bound=7"}, []float64{7}},
		{"quadratic", nil, nil},
		{"quadratic", []string{"box={min: [-3, 0], max: [1, 4]}"}, []float64{5, 10, 15, 5, 10, 15}},
		{"quadratic", []string{"ball={centre: [0.6, 0.8], radius: 1.1}", "quadratic.gain=-1"}, []float64{2.1, math.Sqrt(5), math.Sqrt(5), 2.1, math.Sqrt(5), math.Sqrt(5)}},
	} {
		w, err := loadGame(t, c.name, c.overrides...).World(1, game.Analytic)
		if err != nil {
			t.Fatal(err)
		}
		if !floats.EqualApprox(w.FeatureBounds, c.want, 1e-14) {
			t.Errorf("%s %v: got %v, want %v", c.name, c.overrides, w.FeatureBounds, c.want)
		}
	}
}
