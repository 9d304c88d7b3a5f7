package incentive_test

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/scenario"
)

func fireRescueWith(t *testing.T, overrides ...string) *incentive.Problem {
	t.Helper()
	s, err := scenario.Load("fire-rescue", append(overrides, "observations=6", "samples=0")...)
	if err != nil {
		t.Fatal(err)
	}
	return s.Incentive
}

func captureWarnings(t *testing.T) *bytes.Buffer {
	var log bytes.Buffer
	previous := slog.Default()
	t.Cleanup(func() { slog.SetDefault(previous) })
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	return &log
}

// A type that never slips never enters the fire, so the size of its penalty cannot matter.
func TestAvoidedPenaltyChangesNothing(t *testing.T) {
	log := captureWarnings(t)
	penalised := func(penalty string) *incentive.Problem {
		return fireRescueWith(t, "types.fragile.slip=0", "types.fragile.rewards.F="+penalty)
	}
	x := []float64{3}
	want, err := penalised("-1e3").Evaluate(x, incentive.Autodiff, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, penalty := range []string{"-1e12", "-1e20", "-1e100"} {
		for _, route := range []incentive.Route{incentive.Autodiff, incentive.Adjoint, incentive.Analytic} {
			got, err := penalised(penalty).Evaluate(x, route, 1)
			if err != nil {
				t.Fatalf("%s by %s: %v", penalty, route, err)
			}
			if !(math.Abs(got.Value-want.Value) <= 1e-11 && math.Abs(got.Gradient[0]-want.Gradient[0]) <= 1e-10) {
				t.Errorf("%s by %s: %v and %v, want %v and %v", penalty, route, got.Value, got.Gradient, want.Value, want.Gradient)
			}
		}
	}
	best, err := penalised("-1e20").Solve(t.Context(), x, incentive.Autodiff, nil)
	if err != nil || math.Abs(best.X[0]-4.977571) > 1e-5 {
		t.Errorf("solved as %v with error %v, want 4.977571", best, err)
	}
	if log.Len() > 0 {
		t.Errorf("a needless warning: %s", log)
	}
}

func TestEveryRouteWarnsOfRounding(t *testing.T) {
	log := captureWarnings(t)
	p := fireRescueWith(t)
	for _, f := range p.Followers {
		f.Rewards.Apply(func(_, _ int, reward float64) float64 { return reward + 1e11 }, f.Rewards)
	}
	for _, route := range p.Routes() {
		log.Reset()
		f, err := p.Func(route, 1)
		if err != nil {
			t.Fatal(err)
		}
		if _, err = f(nil, []float64{3}); !strings.Contains(log.String(), "off by up to") {
			t.Errorf("%s gave no warning, and the error %v", route, err)
		}
	}
}
