package task

import (
	"math"
	"testing"
)

// Each axis must change its own size, and keep what its description says that it keeps.
func TestAxes(t *testing.T) {
	resized := func(file, name string, size int, sets ...string) (before, after Task) {
		t.Helper()
		before, err := Load(Spec{File: file, Overrides: sets, Seed: 1})
		if err != nil {
			t.Fatal(err)
		}
		a, err := AxisOf(before, name)
		if err != nil {
			t.Fatal(err)
		}
		if after, err = a.Resize(size); err != nil {
			t.Fatal(err)
		}
		return before, after
	}
	sameValue := func(before, after Task, factor float64) {
		t.Helper()
		var values [2]float64
		for i, j := range []Task{before, after} {
			f, err := j.Func("autodiff")
			if err != nil {
				t.Fatal(err)
			}
			if values[i], err = f(nil, j.Start()); err != nil {
				t.Fatal(err)
			}
		}
		if math.Abs(factor*values[0]-values[1]) > 1e-9 {
			t.Errorf("the values are %v, want a ratio of %v", values, factor)
		}
	}

	// Unpaid, the copies of a world cannot be told apart.
	before, after := resized("three-types", "states", 12, "payments.*.start=0")
	sameValue(before, after, 1)
	if states, _, _ := after.(*Incentive).Scenario.Incentive.Followers[2].Dims(); states != 12 {
		t.Errorf("there are %d states, want 12", states)
	}

	before, after = resized("three-types", "payments", 6)
	sameValue(before, after, 1)
	if len(before.Start()) != 4 || len(after.Start()) != 6 {
		t.Errorf("the payments went from %v to %v", before.Start(), after.Start())
	}

	// Without coupling, and within the radius, the ties between copies add nothing.
	before, after = resized("quadratic", "agents", 18, "quadratic.coupling=0")
	sameValue(before, after, 3)
}
