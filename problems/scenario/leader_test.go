package scenario_test

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/scenario"
)

func loadLeader(t *testing.T, overrides ...string) *game.Leader {
	t.Helper()
	s, err := scenario.Load("quadratic", overrides...)
	if err != nil {
		t.Fatal(err)
	}
	leader, err := s.Game.DrawLeader(1)
	if err != nil {
		t.Fatal(err)
	}
	return leader
}

func TestLeaderPaymentsExpandInOrder(t *testing.T) {
	leader := loadLeader(t, "leader.payments=[{agent: [4, 1], coordinate: 1, min: 0.5}, {name: tax, agent: [1, 2], shared: true}]",
		"leader.payments.tax.max=0", "leader.cost={l1: 1, l2: 2, paid: 3}", "leader.budget=4")
	inf := math.Inf(1)
	want := []game.Payment{
		{Agents: []int{4}, Coordinate: 1, Start: 0.5, Min: 0.5, Max: inf}, {Agents: []int{1}, Coordinate: 1, Start: 0.5, Min: 0.5, Max: inf},
		{Agents: []int{1, 2}, Coordinate: 0, Min: -inf}, {Agents: []int{1, 2}, Coordinate: 1, Min: -inf},
	}
	if !reflect.DeepEqual(leader.Payments, want) || leader.Cost != (game.PaymentCost{L1: 1, L2: 2, Paid: 3}) || leader.Budget != 4 {
		t.Errorf("the leader is %+v", leader)
	}
	for _, override := range []string{"leader={}", "leader.payments=all", "leader.payments.max=1"} {
		if shape := loadLeader(t, override).Shape(); !reflect.DeepEqual(shape, []int{6, 2}) {
			t.Errorf("with %s the payments have the shape %v", override, shape)
		}
	}
	if s, err := scenario.Load("coverage-leader", "leader=null"); err != nil || s.Game.HasLeader() {
		t.Errorf("null does not remove the leader: %v", err)
	}
}

// A rate p moves an agent with the payoff −‖x − h‖² by p/2, so the objective is Σ(p/2 + p²/2 − p²/4) and its gradient (1 + p)/2.
func TestScriptedLeaderOfAScriptedGame(t *testing.T) {
	leader := loadLeader(t, "quadratic=null", "payoff.script=|\n def own(x, home):\n  return -sum((x - home) ** 2, axis = 1)",
		"leader.objective=|\n def objective(actions, payoffs, payments, home, unpaid):\n  return sum(actions - home + payments * (actions - unpaid)) + sum(payoffs)",
		"leader.payments={agent: 2, start: 0.6}")
	o, err := leader.Evaluate(t.Context(), leader.Start(), game.Autodiff)
	if err != nil {
		t.Fatal(err)
	}
	if math.Abs(o.Value-0.78) > 1e-12 || math.Abs(o.Gradient[1]-0.8) > 1e-12 {
		t.Errorf("the value is %v and the gradient %v, want 0.78 and 0.8", o.Value, o.Gradient)
	}
}

func TestBadLeaders(t *testing.T) {
	for override, want := range map[string]string{
		"leader=true":                                       "such as {}",
		"leader.budjet=1":                                   "budget",
		"leader.budget=0":                                   "positive",
		"leader.cost=0.1":                                   "l1, l2, paid",
		"leader.cost.l1=-1":                                 "not negative",
		"leader.cost.expected=1":                            "cost.paid",
		"leader.objective=entropy":                          "want welfare",
		"leader.objective=|\n a = 1":                        "must define objective(",
		"leader.payments=[]":                                "empty",
		"leader.payments=[null]":                            "such as {agent: 0}",
		"leader.payments.agent=6":                           "from 0 to 5",
		"leader.payments.agent=[]":                          "empty",
		"leader.payments.agent=[1, 1]":                      "listed twice",
		"leader.payments.coordinate=2":                      "from 0 to 1",
		"leader.payments=[{}, {agent: 3}]":                  "agent 3 is paid twice on coordinate 0: leader.payments.0",
		"leader.payments={min: 1, max: 0}":                  "above the max",
		"leader.payments={min: .nan}":                       "a number",
		"leader.payments={start: 2, max: 1}":                "not between",
		"leader={budget: 1, payments: {agent: 0, max: -1}}": "below 2",
	} {
		if _, err := scenario.Load("quadratic", override); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", override, err, want)
		}
	}
	example, _ := scenario.FindExample("quadratic")
	file := filepath.Join(t.TempDir(), "bare.yaml")
	if err := os.WriteFile(file, []byte(example.Source+"leader:\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := scenario.Load(file); err == nil || !strings.Contains(err.Error(), `write "leader: {}"`) {
		t.Errorf("a key with no value gives %v", err)
	}
}
