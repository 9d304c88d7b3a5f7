package main

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/game"
)

func (v leaderView) evaluationFigures(o *game.Outcome) func(*report.Page) error {
	return func(page *report.Page) error {
		v.drawOutcome(page, o, nil)
		return gradientFigure(o.Gradient)(page)
	}
}

func (v leaderView) solutionFigures(d *game.Design, watched *watch) func(*report.Page) error {
	return func(page *report.Page) error {
		v.drawWelfare(page, d)
		v.drawOutcome(page, d.Outcome, d.Planner)
		watched.convergence(page, &d.Result, "smoothed value")
		return nil
	}
}

// drawOutcome adds the agents without and with the payments, and the payments. The planner may be nil.
func (v leaderView) drawOutcome(page *report.Page, o *game.Outcome, planner *game.Planner) {
	shots := []snapshot{
		{fmt.Sprintf("Unpaid: W = %.5g", o.UnpaidWelfare), o.UnpaidActions}, {fmt.Sprintf("Paid: W = %.5g", o.Welfare), o.Actions},
	}
	caption := "The equilibrium without the payments and with them."
	if planner != nil {
		shots = append(shots, snapshot{fmt.Sprintf("Best found: W = %.5g", planner.Welfare), planner.Actions})
		caption = "The equilibrium without the payments and with them, and the actions with the best welfare, " + describePlanner(planner) + "."
	}
	drawAgents(page, v.Drawn.Game, caption, shots...)

	dim := v.Drawn.Game.Stage.Dim
	rates, byAgent := chart("Payments", "agent", "rate for each unit moved"), slices.Collect(slices.Chunk(o.Rates, dim))
	for j := range dim {
		series := report.Series{Mark: report.Bars, Y: each(byAgent, func(row []float64) float64 { return row[j] })}
		if dim > 1 {
			series.Name = fmt.Sprint("coordinate ", j)
		}
		rates.Series = append(rates.Series, series)
	}
	page.Add("payments", "The rate that each agent is offered. A negative one pays it to lower that coordinate.", rates)
}

// drawWelfare adds the welfare that the payments gain, beside the most that a planner would.
func (v leaderView) drawWelfare(page *report.Page, d *game.Design) {
	o := d.Outcome
	gains := chart("Welfare gained", "", "W above the unpaid", report.Series{Mark: report.Bars})
	bar := func(name string, welfare float64) {
		gains.X.Names = append(gains.X.Names, fmt.Sprintf("%s: %.6g", name, welfare))
		gains.Series[0].Y = append(gains.Series[0].Y, welfare-o.UnpaidWelfare)
	}
	bar("unpaid", o.UnpaidWelfare)
	bar("paid", o.Welfare)
	caption := "The welfare that the payments add to the unpaid equilibrium's."
	if d.Planner != nil {
		bar("best", d.Planner.Welfare)
		caption += " The best is that of a planner who commands the agents, and is " + describePlanner(d.Planner) + "."
	}
	if share, ok := d.GapClosed(); ok && share >= 0 {
		gains.Title = "The payments close " + describeGap(d) + " of the gap"
	}
	page.Add("welfare", caption, gains)
}
