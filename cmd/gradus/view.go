package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

// A view gives the results of one kind of task their text and their figures.
type view interface {
	evaluation(e *task.Evaluation) *result
	solution(s *task.Solution, w *watch) *result
}

// viewOf returns the view of a task. A kind that has none of its own is shown as a script is.
func (o *options) viewOf(t task.Task) view {
	switch t := t.(type) {
	case *task.Incentive:
		return incentiveView{t.Scenario, t.Types()}
	case *task.Game:
		return gameView{t, game.Route(o.route)}
	case *task.Leader:
		return leaderView{t}
	case *task.Script:
		return plainView{name: t.Scenario.Name, isGame: t.Scenario.Script.Game != nil}
	case *external.Task:
		return plainView{name: t.Name()}
	}
	return plainView{name: "result"}
}

// recordOf returns the fields of a result as a JSON object.
func recordOf(fields []task.Field) record {
	return each(fields, func(f task.Field) field {
		if inner, ok := f.Value.([]task.Field); ok {
			return field{f.Name, recordOf(inner)}
		}
		return field{f.Name, f.Value}
	})
}

func (o *options) warn(warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(o.stderr, "gradus: warning:", warning)
	}
}

// A plainView lists a result's fields.
type plainView struct {
	name   string
	isGame bool
}

func (v plainView) evaluation(e *task.Evaluation) *result {
	value, gradient := "value", "gradient"
	if v.isGame {
		value, gradient = "total cost", "pseudo-gradient"
	}
	return &result{fields: recordOf(e.Fields()), figures: gradientFigure(e.Gradient), text: func(w io.Writer) {
		printByName(w, "x", "", e.X, e.Variables)
		fmt.Fprintf(w, "%s\t%.10g\n", value, e.Value)
		printByName(w, gradient, gradient+" in ", e.Gradient, e.Variables)
		printDetails(w, e.Details)
	}}
}

func (v plainView) solution(s *task.Solution, watched *watch) *result {
	value := "objective"
	if v.isGame {
		value = ""
	}
	figures := func(page *report.Page) error {
		watched.convergence(page, &s.Result, value)
		return nil
	}
	return &result{fields: recordOf(s.Fields()), figures: figures, text: func(w io.Writer) {
		printStatus(w, v.name, &s.Result)
		printByName(w, "x", "", s.X, s.Variables)
		if !v.isGame {
			fmt.Fprintf(w, "value\t%.10g\n", s.Value)
		}
		printDetails(w, s.Details)
		printVector(w, "equality multipliers", s.EqualityMultipliers)
		printCertificate(w, s)
		printErrors(w, s)
		printOptima(w, s.Optima)
	}}
}

// printByName writes a vector on one labelled line or, if its variables have names, on a line for each.
func printByName(w io.Writer, label, prefix string, values []float64, variables []scenario.Variable) {
	if len(variables) == 0 {
		printVector(w, label, values)
	}
	for _, v := range variables {
		printVector(w, prefix+printable(v.Name), v.Of(values))
	}
}

// printable escapes the tabs, line ends and other control characters in a user's name.
func printable(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}

// printErrors writes a table of the first estimates with their standard errors.
func printErrors(w io.Writer, s *task.Solution) {
	const most = 50
	if s.StandardErrors == nil {
		return
	}
	fmt.Fprintf(w, "\nvariable\testimate\tstandard error\n")
	for i, x := range s.X[:min(most, len(s.X))] {
		fmt.Fprintf(w, "%s\t%.6g\t%.4g\n", printable(s.EntryName(i)), x, s.StandardErrors[i])
	}
	if len(s.X) > most {
		fmt.Fprintf(w, "and %d more, which --json lists\n", len(s.X)-most)
	}
}

// printOptima writes a table of the lowest of the distinct optima that restarts found.
func printOptima(w io.Writer, optima []solvers.Optimum) {
	const most = 10
	if len(optima) == 0 {
		return
	}
	fmt.Fprintf(w, "\noptimum\truns\tvalue\tx\n")
	for k, o := range optima[:min(most, len(optima))] {
		fmt.Fprintf(w, "%d\t%d\t%.10g\t%s\n", k+1, o.Runs, o.Value, numbers(o.X))
	}
	if len(optima) > most {
		fmt.Fprintf(w, "and %d more, which --json lists\n", len(optima)-most)
	}
}

func printDetails(w io.Writer, details task.Details) {
	if details == nil {
		return
	}
	for _, f := range details.Fields() {
		name := strings.ReplaceAll(f.Name, "_", " ")
		if values, ok := f.Value.([]float64); ok {
			printVector(w, name, values)
		} else {
			fmt.Fprintf(w, "%s\t%v\n", name, f.Value)
		}
	}
}

// printVector writes a line, unless the vector is empty.
func printVector(w io.Writer, name string, values []float64) {
	if len(values) > 0 {
		fmt.Fprintf(w, "%s\t%s\n", name, numbers(values))
	}
}

// printCertificate writes a solution's multipliers and, for a game, the most that a player could gain.
func printCertificate(w io.Writer, s *task.Solution) {
	printVector(w, "multipliers", s.Multipliers)
	if len(s.Gains) > 0 {
		fmt.Fprintf(w, "largest gain\t%.1e, from a local best response by any of the %d players\n", slices.Max(s.Gains), len(s.Gains))
	}
}
