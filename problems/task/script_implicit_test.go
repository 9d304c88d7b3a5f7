package task

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

func loadText(t *testing.T, text string) Task {
	t.Helper()
	file := filepath.Join(t.TempDir(), "f.star")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(Spec{File: file})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestExamplesWithInnerSolvesFindTheKnownAnswers(t *testing.T) {
	// With a demand d, the flow over the bridge is (40 − toll − 4.5·d)/6.5, and the total time is least at (40 − 9·d)/13.
	// The firms' outputs come from iterated best responses, and not from equilibrium.
	for _, c := range []struct {
		spec Spec
		want []float64
	}{
		{Spec{File: "road-toll"}, []float64{20}},
		{Spec{File: "fit-costs", Overrides: []string{"errors=0"}}, []float64{1, 2, 4, 0.25}},
	} {
		loaded, err := Load(c.spec)
		if err != nil {
			t.Fatal(err)
		}
		if s, err := loaded.Solve(t.Context(), loaded.Start(), nil); err != nil || !floats.EqualApprox(s.X, c.want, 1e-8) {
			t.Errorf("%s: got %v and %v, want %v", c.spec.File, s, err, c.want)
		}
	}
}

func TestTaxesReachTheBestJointProfit(t *testing.T) {
	const river = `
start = [0.0, 0.0, 0.0]
lower = 0
a, b = array([0.10, 0.12, 0.15]), array([0.01, 0.05, 0.01])
pollution = array([[3.25, 1.25, 4.125], [2.2915, 1.5625, 2.8125]])
losses = lambda z: z * (a + b * z - 3 + 0.01 * sum(z))
limits = lambda z: pollution @ z - 100
`
	var values []float64
	for _, rest := range []string{
		"def objective(z):\n    return sum(losses(z))\nconstraints = limits\n",
		"def objective(tax):\n    return sum(losses(equilibrium(lambda z: losses(z) + tax * z, [1, 1, 1], lower = 0, constraints = limits)))\n",
	} {
		loaded := loadText(t, river+rest)
		s, err := loaded.Solve(t.Context(), loaded.Start(), nil)
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, s.Value)
	}
	if !floats.EqualApprox(values[:1], values[1:], 1e-9) {
		t.Errorf("a planner reaches %v, but taxes %v", values[0], values[1])
	}
}

const clipped = "start = [1.0]\ndef objective(x):\n    return minimize(lambda z: (z - x[0]) ** 2, 0, constraints = lambda z: z - 1)\n"

func TestAConstraintThatIsOnlyJustActiveIsAKink(t *testing.T) {
	checks, err := loadText(t, clipped).Check(t.Context(), []float64{1}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if r := checks.Stages[0].Report; r.Reason != gradcheck.Kink {
		t.Errorf("got %s", r.Summary())
	}
}

func TestAnInnerSolveHonoursTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := loadText(t, clipped).Evaluate(ctx, []float64{1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
