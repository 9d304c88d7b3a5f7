package main

import (
	"fmt"
	"io"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/task"
)

// A gameView shows the results of a game on a network.
type gameView struct {
	*task.Game
	route game.Route
}

func (v gameView) evaluation(e *task.Evaluation) *result {
	g, d := v.Drawn, e.Details.(*task.GameDetails)
	return &result{fields: recordOf(e.Fields()), figures: pointFigures(g, e.X, e.Gradient), text: func(w io.Writer) {
		fmt.Fprintf(w, "agents\t%d, on %d edges\n", g.Stage.Network.Agents(), len(g.Stage.Network.Edges()))
		fmt.Fprintf(w, "value\t%.10g, the %s (%v rule, λ = %g)\n", e.Value, d.ValueIs, g.Penalty.Rule, g.Penalty.Start)
		fmt.Fprintf(w, "pseudo-gradient\t%s\nits norm\t%.10g\n", numbers(e.Gradient), floats.Norm(e.Gradient, 2))
		fmt.Fprintf(w, "welfare\t%.10g\nviolation\t%.10g\n", d.Welfare, d.Violation)
	}}
}

func (v gameView) solution(s *task.Solution, watched *watch) *result {
	d, described := s.Details.(*task.GameDetails)
	r := &result{fields: recordOf(s.Fields()), text: func(w io.Writer) {
		printStatus(w, v.Scenario.Name, &s.Result)
		printVector(w, "actions", s.X)
		printCertificate(w, s)
		if !described {
			return
		}
		if d.ValueIs != "welfare" {
			fmt.Fprintf(w, "%s\t%.10g\n", d.ValueIs, s.Value)
		}
		fmt.Fprintf(w, "welfare\t%.10g\nviolation\t%.2g\n", d.Welfare, d.Violation)
	}}
	if described {
		r.figures = equilibriumFigures(v.Drawn, v.route, watched, &s.Result)
	}
	return r
}
