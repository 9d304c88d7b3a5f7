package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/task"
)

// checks prints and draws the outcome of a check.
type checks struct{ *task.Checks }

func (c *checks) exit() error {
	switch c.Verdict() {
	case gradcheck.Pass:
		return nil
	case gradcheck.Fail:
		return quietExit(exitFailed)
	}
	return quietExit(exitUnsettled)
}

func (c *checks) result() *result {
	rows := make([]record, len(c.Stages))
	for i, row := range c.Stages {
		r := row.Report
		rows[i] = record{
			{"name", row.Name}, {"verdict", r.Verdict}, {"diagnosis", r.Summary()}, {"kind", r.Diagnosis.Kind},
			{"equation", row.Equation}, {"routes", append([]string{}, r.Routes...)}, {"odd", append([]string{}, r.Odd...)},
			{"error", r.Worst}, {"note", r.Note},
		}
		rows[i] = append(rows[i], explanationFields(r.Explanation)...)
		if len(r.Taylor.Steps) > 0 {
			rows[i] = append(rows[i], field{"taylor_order", r.Taylor.Order})
		}
	}
	fields := record{{"verdict", c.Verdict()}, {"checks", rows}, {"notes", append([]string{}, c.Notes...)}}
	if s := c.Symmetry; s != nil {
		fields = append(fields, field{"has_potential", s.HasPotential()}, field{"asymmetry", s.Asymmetry})
	}
	if len(c.Skipped) > 0 {
		fields = append(fields, field{"skipped", record(each(c.Skipped, func(s gradcheck.Skip) field { return field{s.Name, s.Reason} }))})
	}
	return &result{fields: fields, text: c.print, figures: c.figures}
}

// explanationFields gives the place of the likeliest faulty step, then all the candidates and the missing part.
func explanationFields(e *gradcheck.Explanation) (fields record) {
	if e == nil {
		return nil
	}
	if line := e.Candidates[0][0].Line; line > 0 {
		fields = record{{"line", line}}
	}
	return append(fields, field{"candidates", each(e.Candidates, func(candidate []gradcheck.Mistake) []record {
		return each(candidate, func(m gradcheck.Mistake) record {
			place := field{"line", m.Line}
			if m.Line == 0 {
				place = field{"equation", m.Equation}
			}
			return record{{"kind", m.Kind}, place, {"text", m.Text}}
		})
	})}, field{"factor", e.Factor}, field{"missing", e.Missing}, field{"matched_points", e.Points})
}

func (c *checks) print(w io.Writer) {
	cited := slices.ContainsFunc(c.Stages, func(row gradcheck.Stage) bool { return row.Equation != "" })
	label := func(name, equation string) string {
		if cited {
			return name + "\t" + equation
		}
		return name
	}
	fmt.Fprintf(w, "%s\troutes\tworst error\tverdict\n", label("check", "equation"))
	for _, row := range c.Stages {
		r := row.Report
		fmt.Fprintf(w, "%s\t%s\t%.1e\t%v\n", label(row.Name, row.Equation), strings.Join(r.Routes, ", "), r.Worst, r.Verdict)
	}
	for _, skip := range c.Skipped {
		fmt.Fprintf(w, "%s\t-\t-\tskipped\n", label(skip.Name, ""))
	}
	fmt.Fprintln(w)
	for _, row := range c.Stages {
		if r := row.Report; r.Verdict != gradcheck.Pass {
			fmt.Fprintf(w, "%s: %s\n\n", row.Name, strings.TrimSpace(r.String()))
		} else if remark := strings.TrimSpace(r.Summary() + " " + r.Note); remark != "" {
			fmt.Fprintf(w, "%s: %s\n", row.Name, remark)
		}
	}
	for _, skip := range c.Skipped {
		fmt.Fprintf(w, "%s: skipped: %s\n", skip.Name, skip.Reason)
	}
	for _, note := range c.Notes {
		fmt.Fprintln(w, note)
	}
	fmt.Fprintln(w, "verdict:", c.Verdict())
}
