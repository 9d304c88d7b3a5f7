package main

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/scenario"
)

// What a lost part leaves unknown is NaN, which the JSON and the figures must bear.
func TestResultWithALostPart(t *testing.T) {
	s, err := scenario.LoadGame("quadratic", "steps=4", "learning.reference=0")
	if err != nil {
		t.Fatal(err)
	}
	settings := s.Game.Learning
	settings.Snapshots = snapshots
	world := func(seed uint64) (*learn.World, error) { return s.Game.World(seed, game.Analytic) }
	summary, err := learn.Study{World: world, Settings: &settings, Runs: 1, Assess: func(ctx context.Context, seed uint64) (*learn.Outcome, error) {
		w, err := world(seed)
		if err != nil {
			return nil, err
		}
		return learn.AssessInParts(ctx, w, &settings, seed, 2)
	}}.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	summary.Lost = []learn.LostPart{{Part: 1, Agents: 3, Step: 4}}
	for _, table := range [][]float64{summary.Snapshots[3].Actions, summary.BeliefMeans, summary.BeliefDeviations, summary.Multipliers} {
		table[0], table[1] = math.NaN(), math.NaN()
	}

	text, err := json.Marshal(learned(summary, settings))
	if want := `"lost_parts":[{"seed":0,"part":1,"agents":3,"step":4}]`; err != nil || !strings.Contains(string(text), want) {
		t.Errorf("got %s and %v", text, err)
	}
	var printed strings.Builder
	if printParts(&printed, summary, 4); !strings.Contains(printed.String(), "lost at step 4, and its 3 agents dropped out") {
		t.Errorf("got %q", printed.String())
	}
	var page report.Page
	if err := learningFigures(s, summary, 0)(&page); err != nil {
		t.Fatal(err)
	}
	for _, figure := range page.Figures {
		if svg, err := figure.SVG(); err != nil || strings.Contains(string(svg), "NaN") {
			t.Errorf("the figure %s holds NaN, or fails: %v", figure.Name, err)
		}
	}
}
