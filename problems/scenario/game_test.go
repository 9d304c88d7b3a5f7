package scenario_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/scenario"
)

func loadGame(t *testing.T, name string, overrides ...string) *scenario.Game {
	t.Helper()
	s, err := scenario.Load(name, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return s.Game
}

func drawGame(t *testing.T, g *scenario.Game, seed uint64) *game.Game {
	t.Helper()
	drawn, err := g.Draw(seed)
	if err != nil {
		t.Fatal(err)
	}
	return drawn
}

func playGame(t *testing.T, g *scenario.Game) *learn.Trajectory {
	t.Helper()
	w, err := g.World(1, game.Autodiff)
	if err != nil {
		t.Fatal(err)
	}
	run, err := learn.Run(t.Context(), w, &g.Learning, 1)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestCoverageFileMatchesTheReference(t *testing.T) {
	for rule, want := range map[string][]float64{
		"augmented": {225.30592144, 280.25037686, 373.64885383, 0.00419082, 1.39427034},
		"quadratic": {225.30592144, 387.56549609, 389.92387501, 0.05373704, 3.71071598},
	} {
		run := playGame(t, loadGame(t, "coverage", "homes.layout=spiral", "learning.policy=full", "penalty.rule="+rule))
		got := []float64{run.Welfare[0], run.Welfare[1], run.Welfare[60], run.Violation[60], run.Stationarity[60]}
		if floats.Distance(got, want, math.Inf(1)) > 1e-7 {
			t.Errorf("%s: got %v, want %v", rule, got, want)
		}
	}
}

func TestGameExamplesSettle(t *testing.T) {
	for _, name := range []string{"coverage", "engagement", "quadratic"} {
		s := playGame(t, loadGame(t, name)).Stationarity
		if first, last := s[0], s[len(s)-1]; !(last < first/5) {
			t.Errorf("%s: stationarity goes from %v to %v", name, first, last)
		}
	}
}

func TestSeedsOfAGame(t *testing.T) {
	g, other := loadGame(t, "engagement"), loadGame(t, "engagement", "learning.theta=prior", "engagement.informants.trust=1")
	a, b, c := drawGame(t, g, 1), drawGame(t, g, 2), drawGame(t, other, 1)
	if slices.Equal(a.Stage.Homes, b.Stage.Homes) || !slices.Equal(a.Stage.Homes, c.Stage.Homes) {
		t.Error("homes should follow the seed, and no other setting")
	}
	if slices.Equal(a.Theta, c.Theta) || len(a.Payoff.(game.Engagement).Cluster) != 70 {
		t.Errorf("θ is %v as written and %v from the prior", a.Theta, c.Theta)
	}
}

func TestLearningKeys(t *testing.T) {
	got := loadGame(t, "quadratic", "penalty={rule: hinge, start: 2}",
		"learning={policy: UCB, move: best-response, reach: 1, communication: off, loss: 0.1, dropout: 0.2, rejoin: 0.3, reference: 0}").Learning
	want := learn.Settings{
		Steps: 200, Policy: learn.UCB, Penalty: model.Penalty{Rule: model.Hinge, Start: 2}, BestResponse: true, Reach: 1,
		Silent: true, Loss: 0.1, Dropout: 0.2, Rejoin: 0.3, ReferenceSteps: -1, Pace: 1, TrackBeliefs: true,
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBeliefsInAFile(t *testing.T) {
	// Each agent stands half its own mean of θ beyond its home.
	g := drawGame(t, loadGame(t, "quadratic", "homes=[0, 1]", "edges=spanning-tree", "quadratic={theta: 9}",
		"beliefs={mean: [2, 6], deviation: 1}"), 1)
	e, err := g.Solve(t.Context(), nil, game.Autodiff, nil)
	if err != nil || !floats.EqualApprox(e.X, []float64{1, 4}, 1e-9) {
		t.Errorf("got %+v and %v, want the actions 1 and 4", e, err)
	}
}

func TestBadGameFiles(t *testing.T) {
	for _, c := range []struct{ example, override, want string }{
		{"coverage", "radius=0", "radius: got \"0\""},
		{"coverage", "raduis=1", "radius"},
		{"coverage", "homes.count=2e7", "past the limit of 10000000"},
		{"coverage", "homes.count=1e7", "memory limit"},
		{"coverage", "homes=null", "homes: missing"},
		{"coverage", "edges=null", "edges: missing"},
		{"coverage", "edges=spanning_tree", "spanning-tree"},
		{"coverage", "ball={centre: 0, radius: 1}", "not both"},
		{"coverage", "box.min=30", "it is empty"},
		{"coverage", "coverage=null", "no payoff"},
		{"coverage", "quadratic={}", "one payoff"},
		{"coverage", "coverage.centres=[]", "empty"},
		{"coverage", "coverage.centres=[[1, 2, 3]]", "want (any, 2)"},
		{"coverage", "coverage.allocation=[1, 2]", "want (5)"},
		{"coverage", "coverage.allocation.0=-1", "none negative"},
		{"coverage", "coverage.informants.trust=2", "probability"},
		{"coverage", "learning.policy=tompson", "thompson"},
		{"coverage", "beliefs={mean: -1, deviation: 1}", "mean positive"},
		{"coverage", "beliefs={mean: 1}", "beliefs.deviation: missing"},
		{"coverage", "steps=0", "whole number from 1"},
		{"quadratic", "edges.0=[2, 2]", "self-loop"},
		{"quadratic", "edges.0=[2, 1]", "give each once"},
		{"quadratic", "edges.0=[0, 6]", "agent"},
		{"quadratic", "edges=[[0, 1]]", "not connected"},
		{"quadratic", "homes.1=[1]", "ragged"},
		{"quadratic", "homes.1.0=.nan", "finite"},
		{"quadratic", "quadratic.anchor=0", "must be positive"},
		{"quadratic", "quadratic.gain=[1, 2]", "want (6)"},
	} {
		if _, err := scenario.Load(c.example, c.override); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.example, c.override, err, c.want)
		}
	}
}
