package task

import (
	"math"
	"testing"
)

// With no coupling the copies of a game do not meet, so three have thrice the value of one.
func TestResizedLeaderPaysEveryCopy(t *testing.T) {
	one, err := Load(Spec{File: "quadratic", Overrides: []string{"quadratic.coupling=0", "leader.payments={agent: [1, 4], shared: true, start: 0.5}"}})
	if err != nil {
		t.Fatal(err)
	}
	axis, err := AxisOf(one, "agents")
	if err != nil {
		t.Fatal(err)
	}
	three, err := axis.Resize(18)
	if err != nil {
		t.Fatal(err)
	}
	var values []float64
	for _, task := range []Task{one, three} {
		e, err := task.Evaluate(t.Context(), task.Start())
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, e.Value)
	}
	if len(three.Start()) != 6 || math.Abs(values[1]-3*values[0]) > 1e-10 {
		t.Errorf("three copies have %d payments, and the values are %v", len(three.Start()), values)
	}
}
