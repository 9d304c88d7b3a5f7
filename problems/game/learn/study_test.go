package learn

import (
	"context"
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/model"
)

func TestLossesOfALoneAgent(t *testing.T) {
	// f = θx − x² peaks at θ²/4. An agent that never hears of θ stays at 0 and earns nothing.
	w := pathWorld([]float64{0}, 1, 4, model.Quadratic{Gain: []float64{1}, Anchor: []float64{1}, Coupling: []float64{0}})
	w.Sensor = must(Readings(1e9))
	deaf := must(Assess(t.Context(), w, &Settings{Policy: Greedy}, 1)).Measures
	near(t, "V*", deaf["equilibrium_welfare"], 4, 1e-12)
	near(t, "the structural loss without signals", deaf["structural_loss"], 4, 1e-4)
	near(t, "the learning loss without signals", deaf["learning_loss"], 0, 1e-4)
	near(t, "the regret without signals", deaf["regret"], 4*60, 1e-3)

	w.Sensor = must(Readings(1))
	o := must(Assess(t.Context(), w, nil, 1))
	near(t, "the structural loss with signals", o.Measures["structural_loss"], 0, 0.005)
	near(t, "the learning loss with signals", o.Measures["learning_loss"], 4-floats.Sum(o.Welfare[1:])/60, 0.005)
	near(t, "regret after two steps", o.Regret[2], 8-o.Welfare[0]-o.Welfare[1], 1e-12)
	full := play(t, w, Settings{Policy: Full}, 1)
	near(t, "the price", o.Measures["price_of_miscoordination"], floats.Sum(full.Welfare[1:])/floats.Sum(o.Welfare[1:]), 1e-12)
}

func TestNoRatioOfNegativeWelfare(t *testing.T) {
	measures := must(Assess(t.Context(), tethered(2), &Settings{ReferenceSteps: -1}, 1)).Measures
	for name, want := range map[string]bool{"price_of_miscoordination": false, "regret": false, "miscoordination_gap": true} {
		if _, got := measures[name]; got != want {
			t.Errorf("%s is reported: %v", name, got)
		}
	}
}

func smallStudy(runs int) Study {
	return Study{
		World:    func(seed uint64) (*World, error) { return randomWorld(12, seed), nil },
		Settings: &Settings{Steps: 5, ReferenceSteps: 20, Snapshots: 2}, Seed: 3, Runs: runs,
	}
}

func TestStudyAveragesSingleRuns(t *testing.T) {
	study := smallStudy(2)
	summary := must(study.Run(t.Context()))
	a := must(Assess(t.Context(), randomWorld(12, 3), study.Settings, 3))
	b := must(Assess(t.Context(), randomWorld(12, 4), study.Settings, 4))
	near(t, "mean regret", summary.Regret.Mean[4], (a.Regret[4]+b.Regret[4])/2, 1e-12)
	near(t, "its standard error", summary.Regret.Stderr[4], math.Abs(a.Regret[4]-b.Regret[4])/2, 1e-12)
	near(t, "mean information", summary.Measures["information"].Mean, (a.Information+b.Information)/2, 1e-12)
	near(t, "the last snapshot", floats.Distance(summary.Snapshots[1].Actions, a.Actions, 1), 0, 0)
}

func TestCancelledStudyKeepsFinishedRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	study := smallStudy(5000)
	study.Progress = cancel
	summary, err := study.Run(ctx)
	if !errors.Is(err, context.Canceled) || summary == nil || summary.Runs == study.Runs {
		t.Errorf("got %+v and %v", summary, err)
	}
}
