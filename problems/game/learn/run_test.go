package learn

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
)

// The values were computed by two programs that share no code with this one.
func TestSpiralReference(t *testing.T) {
	for rule, want := range map[model.Rule][4]float64{
		model.Augmented: {280.25037686, 373.64885383, 0.00419082, 1.39427034},
		model.Squared:   {387.56549609, 389.92387501, 0.05373704, 3.71071598},
	} {
		run := play(t, spiralWorld(), Settings{Policy: Full, Penalty: model.Penalty{Rule: rule}}, 1)
		near(t, "W(0)", run.Welfare[0], 225.30592144, 1e-7)
		for i, got := range []float64{run.Welfare[1], run.Welfare[60], run.Violation[60], run.Stationarity[60]} {
			near(t, rule.String()+" "+[]string{"W(1)", "W(60)", "violation", "stationarity"}[i], got, want[i], 1e-7)
		}
	}
}

func TestPenaltyRulesOnTwoAgents(t *testing.T) {
	run := play(t, tethered(2), Settings{Policy: Full, Steps: 10_000}, 1)
	near(t, "the gap", run.Actions[0]-run.Actions[1], 1, 1e-12)
	near(t, "the multiplier", run.Multipliers[0], 3, 1e-10)

	// The quadratic rule pushes apart agents whose constraint is slack; the hinge leaves them.
	for rule, pushed := range map[model.Rule]bool{model.Squared: true, model.Hinge: false} {
		run := play(t, tethered(0.1), Settings{Policy: Full, Steps: 1, Penalty: model.Penalty{Rule: rule, Start: 1}}, 1)
		if got := run.Actions[0] > 0.1; got != pushed {
			t.Errorf("%v: the agent at 0.1 moved to %v", rule, run.Actions[0])
		}
	}
}

var uneven = model.Quadratic{Gain: []float64{1, 2, -1, 0.5, 3}, Anchor: []float64{1}, Coupling: []float64{0.2, 0.5, 0.1, 0.3, 0.4}}

func TestLearningApproachesTheClosedForm(t *testing.T) {
	w := pathWorld([]float64{0, 1, 2, 3, 4}, 50, 2, uneven)
	want := must(analytic.Equilibrium(w.Stage, uneven, w.Theta))
	for name, s := range map[string]Settings{
		"thompson": {}, "greedy": {Policy: Greedy}, "best response": {BestResponse: true},
		"eq. 6": {BestResponse: true, Reach: 1}, "silent": {Silent: true}, "faults": {Loss: 0.5, Dropout: 0.1, Rejoin: 0.3},
	} {
		distance := func(steps int) (mean float64) {
			s.Steps = steps
			for seed := range uint64(4) {
				mean += floats.Distance(play(t, w, s, seed).Actions, want, math.Inf(1)) / 4
			}
			return mean
		}
		// After 4,000 readings θ is known to 0.016, and an action moves by at most 1.5 times θ.
		if early, late := distance(20), distance(4000); late > 0.05 || late > early/3 {
			t.Errorf("%s: the distance to the equilibrium goes from %v to %v", name, early, late)
		}
	}
}

func TestBestResponse(t *testing.T) {
	once := Settings{Policy: Full, Steps: 1, BestResponse: true, Reach: 1}
	w := tethered(2)
	w.Stage = &model.Stage{Network: w.Stage.Network, Dim: 1, Homes: []float64{0, 0}, Radius: 1} // start together
	run := play(t, w, once, 1)
	near(t, "the best action within 1 of 0", run.Actions[0], 1, 1e-8)
	near(t, "the violation after both jump", run.Violation[1], 1, 1e-8)
	once.Reach = 0
	near(t, "the violation after both go half way", play(t, w, once, 1).Violation[1], 0, 1e-8)

	// No action is within 1 of both 0 and 10; the middle violates least.
	once.Reach = 1
	w = pathWorld([]float64{0, 2, 10}, 1, 0, model.Quadratic{Gain: []float64{0}, Anchor: []float64{1}, Coupling: []float64{0}})
	near(t, "the compromise", play(t, w, once, 1).Actions[1], 5, 1e-6)
}

func TestBestResponsesKeepAFeasibleStartFeasible(t *testing.T) {
	w := coverageWorld(must(model.Spiral(30, model.Ball{Centre: []float64{12, 16}, Radius: 3})))
	run := play(t, w, Settings{BestResponse: true, Steps: 15}, 1)
	near(t, "the worst violation", slices.Max(run.Violation), 0, 1e-8)
	if run.Welfare[15] <= run.Welfare[0] {
		t.Errorf("welfare fell from %v to %v", run.Welfare[0], run.Welfare[15])
	}
}

func TestMessagesAreCountedOnce(t *testing.T) {
	w := pathWorld([]float64{0, 1, 2, 3, 4}, 50, 2, uneven)
	precision := func(b belief.Belief) float64 {
		_, deviation := b.Moments(0)
		return 1/(deviation*deviation) - 1.0/9
	}
	for name, c := range map[string]struct {
		settings                  Settings
		sent, delivered, readings float64 // the last, those that the middle agent holds
	}{
		"all":     {Settings{}, 480, 480, 180},
		"silent":  {Settings{Silent: true}, 0, 0, 60},
		"lost":    {Settings{Loss: 1}, 480, 0, 60},
		"stopped": {Settings{Dropout: 1}, 0, 0, 0},
	} {
		run := play(t, w, c.settings, 1)
		near(t, name+": sent", run.Messages, c.sent, 0)
		near(t, name+": delivered", run.Delivered, c.delivered, 0)
		near(t, name+": readings", precision(run.Beliefs[2]), c.readings, 1e-9)
	}
	run := play(t, w, Settings{Loss: 0.3, Steps: 2000}, 1)
	near(t, "the share delivered", run.Delivered/run.Messages, 0.7, 0.015)
	run = play(t, w, Settings{Dropout: 0.1, Rejoin: 0.3, Steps: 8000}, 1)
	near(t, "the share of time active", run.Messages/(8*8000), 0.75, 0.02)
}

func TestStoppedAgentsKeepTheirAction(t *testing.T) {
	for _, best := range []bool{false, true} {
		run := play(t, randomWorld(20, 1), Settings{Dropout: 0.3, BestResponse: best, Snapshots: 3}, 1)
		first, middle, last := run.Snapshots[0], run.Snapshots[1], run.Snapshots[2]
		if first.Step != 0 || middle.Step != 30 || last.Step != 60 {
			t.Errorf("snapshots at %d, %d and %d", first.Step, middle.Step, last.Step)
		}
		if slices.Equal(first.Actions, middle.Actions) || !slices.Equal(middle.Actions, last.Actions) {
			t.Errorf("best response %v: agents should move at first, and all have stopped by step 30", best)
		}
	}
}

func TestPolicies(t *testing.T) {
	prior := must(belief.Gamma([]float64{100}, []float64{1}))
	posterior := must(belief.Gamma([]float64{4.5}, []float64{1.5})) // A = 9, B = 2
	rng, guesses := rand.New(rand.NewPCG(1, 1)), make([]float64, 20000)
	ucb := (9 + math.Sqrt(2*9*math.Log(7))) / 2
	for policy, want := range map[Policy][3]float64{
		Greedy: {4.5, 0, 1e-9}, UCB: {ucb, 0, 1e-9}, Thompson: {4.5, 1.5, 0.05}, EpsilonGreedy: {14.05, 28.65, 1},
	} {
		for i := range guesses {
			policy.pick(guesses[i:i+1], posterior, prior, 5, rng)
		}
		mean, deviation := stat.MeanStdDev(guesses, nil)
		near(t, string(policy)+" mean", mean, want[0], want[2])
		near(t, string(policy)+" deviation", deviation, want[1], want[2])
	}
}

func TestCountsHaveTheStatedExposure(t *testing.T) {
	w, rng := spiralWorld(), rand.New(rand.NewPCG(1, 1))
	q := func(r, sigma float64) float64 { // at a distance of 1
		return r * r / (r*r + 2*sigma*sigma) * math.Exp(-1/(r*r+2*sigma*sigma))
	}
	exposure, signal := q(1.3, 1.1)+0.65*145/70*q(1.5, 2), make([]belief.Evidence, 5)
	var mean float64
	for range 10000 {
		if shared := w.Sensor(signal, []float64{12.5, 20.5}, w.Theta, rng); shared != 0 {
			t.Fatalf("shared centre %d, not the nearest", shared)
		}
		mean += signal[0].Sum / 10000
	}
	near(t, "the exposure", signal[0].Weight, exposure, 1e-12)
	near(t, "the mean count", mean, 12*exposure, 0.11)
}

func TestSameBitsAtAnyThreadCount(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	w, s := randomWorld(9000, 1), Settings{Steps: 3, Loss: 0.2, Dropout: 0.1}
	one := play(t, w, s, 7)
	runtime.GOMAXPROCS(3)
	if !reflect.DeepEqual(one, play(t, w, s, 7)) {
		t.Error("one thread and three give different runs")
	}
	if slices.Equal(one.Actions, play(t, w, s, 8).Actions) {
		t.Error("two seeds give the same run")
	}
}

func TestCancelledRunKeepsItsSteps(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	run, err := Run(ctx, spiralWorld(), nil, 1)
	if !errors.Is(err, context.Canceled) || len(run.Welfare) != 1 {
		t.Errorf("got %d steps and %v", len(run.Welfare), err)
	}
}

func TestBadInput(t *testing.T) {
	for want, spoil := range map[string]func(*World, *Settings){
		"unknown policy":  func(_ *World, s *Settings) { s.Policy = "best" },
		"loss must lie":   func(_ *World, s *Settings) { s.Loss = math.NaN() },
		"limit on steps":  func(_ *World, s *Settings) { s.Steps = MaxSteps + 1 },
		"memory limit":    func(_ *World, s *Settings) { s.Steps, s.Snapshots = MaxSteps, MaxSteps },
		"penalty rule":    func(_ *World, s *Settings) { s.Penalty.Rule = 7 },
		"needs a sensor":  func(w *World, _ *Settings) { w.Sensor = nil },
		"no belief over":  func(w *World, _ *Settings) { w.Theta = w.Theta[:2] },
		"has no network":  func(w *World, _ *Settings) { w.Stage = nil },
		"NaN or infinite": func(w *World, _ *Settings) { w.Theta[0] = math.Inf(1) },
		"θ does not have": func(w *World, _ *Settings) {
			w.Sensor = func([]belief.Evidence, []float64, []float64, *rand.Rand) int { return 5 }
		},
		"curvature must b": func(w *World, _ *Settings) { w.Curvature = -1 },
	} {
		w, s := spiralWorld(), new(Settings)
		spoil(w, s)
		if _, err := Run(t.Context(), w, s, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAgentsStartAtHomesOutsideTheRegion(t *testing.T) {
	for _, bestResponse := range []bool{false, true} {
		w := tethered(2)
		w.Stage.Region = model.Box{Lower: []float64{-0.25}, Upper: []float64{0.25}}
		run := play(t, w, Settings{Steps: 1, Policy: Full, BestResponse: bestResponse}, 1)
		near(t, "W(0)", run.Welfare[0], 0, 0)
		near(t, "the first violation", run.Violation[0], 3, 0)
		near(t, "the action after a step", run.Actions[0], 0.25, 0)
	}
}
