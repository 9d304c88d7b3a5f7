package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

// A snapshot is every agent's action, under a title.
type snapshot struct {
	title   string
	actions []float64
}

// drawAgents adds the game's settings, and the snapshots on the same axes.
func drawAgents(page *report.Page, g *game.Game, caption string, shots ...snapshot) {
	stage := g.Stage
	page.Set("network", fmt.Sprintf("%d agents, %d edges, radius %g", stage.Network.Agents(), len(stage.Network.Edges()), stage.Radius))
	page.Set("true θ", numbers(g.Theta))
	if stage.Dim == 1 {
		page.Add("agents", caption, chart("Actions", "agent", "action", each(shots, func(s snapshot) report.Series {
			return report.Series{Name: s.title, Mark: report.Points, Y: s.actions}
		})...))
		return
	}
	plane := func(x []float64) [][2]float64 {
		return each(slices.Collect(slices.Chunk(x, stage.Dim)), func(action []float64) [2]float64 { return [2]float64(action) })
	}
	var centres []float64
	switch payoff := g.Payoff.(type) {
	case game.Coverage:
		centres = payoff.Centres
	case game.Engagement:
		centres = payoff.Centres
	}
	if stage.Dim > 2 {
		caption += fmt.Sprintf(" These are the first 2 of %d coordinates.", stage.Dim)
	}
	extent := plane(slices.Concat(each(shots, func(s snapshot) []float64 { return s.actions })...))
	page.Add("agents", caption, each(shots, func(s snapshot) report.Panel {
		return report.Swarm{
			Title: s.title, X: "first coordinate", Y: "second coordinate",
			Agents: plane(s.actions), Edges: stage.Network.Edges(), Centres: plane(centres), Extent: extent,
		}
	})...)
}

// pointFigures returns the figures of eval for a game.
func pointFigures(g *game.Game, x, gradient []float64) func(*report.Page) error {
	return func(page *report.Page) error {
		drawAgents(page, g, "The agents' actions.", snapshot{"At the point", x})
		return gradientFigure(gradient)(page)
	}
}

// equilibriumFigures returns the figures of solve for a game.
func equilibriumFigures(g *game.Game, route game.Route, w *watch, e *solvers.Result) func(*report.Page) error {
	return func(page *report.Page) error {
		path := w.path(e)
		drawAgents(page, g, "The agents' actions before and after the solve.", snapshot{"Start", path[0].X}, snapshot{"Result", e.X})
		w.convergence(page, e, "")
		reached, found, err := survey(path, func(p solvers.Progress) (s task.GameDetails, err error) {
			payoffs, err := g.Payoffs(p.X, route)
			if err == nil {
				s.Welfare = floats.Sum(payoffs)
				s.Violation, err = g.Violation(p.X)
			}
			return s, err
		})
		if err != nil {
			return err
		}
		steps := each(reached, iteration)
		page.Add("progress", "Welfare and the violation of the constraints along the solve.",
			curveChart("welfare", "iteration", report.Series{X: steps, Y: each(found, func(s task.GameDetails) float64 { return s.Welfare })}),
			curveChart("violation", "iteration", report.Series{X: steps, Y: each(found, func(s task.GameDetails) float64 { return s.Violation })}))
		return nil
	}
}

// curveNames lists what is measured at each step of learning.
var curveNames = []string{"welfare", "regret", "violation", "stationarity"}

// curveChart draws series of one of the curveNames.
func curveChart(name, x string, series ...report.Series) report.Chart {
	switch name {
	case "welfare":
		return chart("Welfare", x, "W, the sum of payoffs", series...)
	case "regret":
		return chart("Cumulative regret", x, "Σ (V* − W)", series...)
	case "violation":
		return chart("Constraint violation", x, "mean excess length of an edge", series...)
	}
	return logChart("Stationarity", x, "distance from stationarity", series...)
}

const bands = " Bands reach one standard error to each side of the mean over runs."

// learningFigures returns the figures of learn.
func learningFigures(s *scenario.Scenario, summary *learn.Summary, seed uint64) func(*report.Page) error {
	return func(page *report.Page) error {
		settings := s.Game.Learning
		page.Set("learning", fmt.Sprintf("%s, %d steps, %v penalty, %d runs", settings.Policy, settings.Steps, settings.Penalty.Rule, summary.Runs))
		panels := map[string][]report.Panel{}
		for _, c := range curves(summary) {
			series, figure := []report.Series{{Name: string(settings.Policy), Y: c.Mean, Err: c.Stderr}}, "welfare"
			best, known := summary.Measures["equilibrium_welfare"]
			switch {
			case c.name == "regret":
				series = append(series, rootGuide(c.Mean))
			case c.name != "welfare":
				figure = "convergence"
			case known:
				series = append(series, report.Series{
					Name: "V*, the equilibrium if θ is known", Mark: report.Guide,
					X: []float64{0, float64(len(c.Mean) - 1)}, Y: []float64{best.Mean, best.Mean},
				})
			}
			panels[figure] = append(panels[figure], curveChart(c.name, "step", series...))
		}
		page.Add("welfare", "Welfare and, where there are reference runs, regret."+bands, panels["welfare"]...)
		page.Add("convergence", "How far the agents are from their constraints and from stationarity."+bands, panels["convergence"]...)
		drawBeliefs(page, summary)
		drawRegrets(page, summary)
		for _, lost := range summary.Lost {
			page.Set("lost", lossText(lost, settings.Steps))
		}
		g, err := s.Game.Draw(seed)
		if err != nil {
			return err
		}
		drawAgents(page, g, "The agents' actions during the first run.", each(summary.Snapshots, func(s learn.Snapshot) snapshot {
			return snapshot{fmt.Sprint("Step ", s.Step), s.Actions}
		})...)
		return nil
	}
}

// rootGuide returns the multiple of √t that ends where the regret does.
func rootGuide(regret []float64) report.Series {
	last, root := len(regret)-1, make([]float64, len(regret))
	for t := range root {
		root[t] = regret[last] * math.Sqrt(float64(t)/float64(max(1, last)))
	}
	return report.Series{Name: "c·√t through the last point", Mark: report.Guide, Y: root}
}
