package main

import (
	"fmt"
	"io"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/task"
)

// A leaderView shows the results of a leader who pays the agents of a game.
type leaderView struct{ *task.Leader }

func (v leaderView) evaluation(e *task.Evaluation) *result {
	o := e.Details.(*task.LeaderDetails).Outcome
	return &result{fields: recordOf(e.Fields()), figures: v.evaluationFigures(o), text: func(w io.Writer) {
		v.printValue(w, e.X, o)
		printVector(w, "gradient", e.Gradient)
		printOutcome(w, o)
	}}
}

func (v leaderView) solution(s *task.Solution, watched *watch) *result {
	d := s.Details.(*task.LeaderDetails).Design
	return &result{fields: recordOf(s.Fields()), figures: v.solutionFigures(d, watched), text: func(w io.Writer) {
		printStatus(w, v.Scenario.Name, &s.Result)
		v.printValue(w, s.X, d.Outcome)
		printCertificate(w, s)
		printOutcome(w, d.Outcome)
		if d.Planner != nil {
			fmt.Fprintf(w, "best welfare\t%.10g, %s\n", d.Planner.Welfare, describePlanner(d.Planner))
			fmt.Fprintf(w, "gap closed\t%s\n", describeGap(d))
		}
		if len(s.Optima) > 1 {
			printOptima(w, s.Optima)
		}
	}}
}

func (v leaderView) printValue(w io.Writer, payments []float64, o *game.Outcome) {
	objective := "the welfare"
	if v.Drawn.Objective != nil {
		objective = "the objective"
	}
	if o.Cost != 0 {
		objective += fmt.Sprintf(" less a cost of %.6g", o.Cost)
	}
	printVector(w, "payments", payments)
	fmt.Fprintf(w, "value\t%.10g, %s\n", o.Value, objective)
}

func printOutcome(w io.Writer, o *game.Outcome) {
	printVector(w, "actions", o.Actions)
	switch len(o.Kinks) {
	case 0:
	case 1:
		fmt.Fprintf(w, "only just active\t%s\n", o.Kinks[0])
	default:
		fmt.Fprintf(w, "only just active\t%s, and %d more\n", o.Kinks[0], len(o.Kinks)-1)
	}
	fmt.Fprintf(w, "money paid\t%.6g\nunpaid welfare\t%.10g\npaid welfare\t%.10g\n", o.Paid, o.UnpaidWelfare, o.Welfare)
}

func describePlanner(p *game.Planner) string {
	if p.Global {
		return "the maximum"
	}
	return "a local maximum"
}

func describeGap(d *game.Design) string {
	share, ok := d.GapClosed()
	if !ok {
		return "there is none: the unpaid equilibrium has the best welfare"
	}
	if share < -1 {
		return "none: the payments lower the welfare by more than the gap"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}
