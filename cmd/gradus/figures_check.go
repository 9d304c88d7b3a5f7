package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/graph/gradcheck"
)

// maxDrawnChecks is the most checks whose entries are drawn.
const maxDrawnChecks = 4

func (c *checks) figures(page *report.Page) error {
	verdicts := report.Table{Title: "Verdict: " + c.Verdict().String(), Head: []string{"check", "equation", "routes", "worst error", "verdict", "diagnosis"}}
	taylor := logChart("Taylor test", "step t", "|f(x + t·v) − f(x) − t·slope|")
	taylor.X.Log = true
	for _, row := range c.Stages {
		r := row.Report
		verdicts.Rows = append(verdicts.Rows,
			[]string{row.Name, row.Equation, strings.Join(r.Routes, ", "), fmt.Sprintf("%.1e", r.Worst), r.Verdict.String(), r.Summary()})
		if t := r.Taylor; len(t.Steps) > 0 {
			taylor.Series = append(taylor.Series,
				report.Series{Name: fmt.Sprintf("%s: order %.2f", row.Name, t.Order), Mark: report.Joined, X: t.Steps, Y: t.Remainders})
		}
	}
	for _, skip := range c.Skipped {
		verdicts.Rows = append(verdicts.Rows, []string{skip.Name, "", "-", "-", "skipped", skip.Reason})
	}
	page.Tables = append(page.Tables, verdicts)
	if len(taylor.Series) > 0 {
		taylor.Series = append(taylor.Series[:min(len(taylor.Series), report.MaxSeries-2)],
			slopeGuide(taylor.Series[0], 1, "order 1"), slopeGuide(taylor.Series[0], 2, "order 2"))
		page.Add("taylor", "What the gradient fails to predict along a random direction v. It shrinks as t² if the gradient is right, and as t if not.", taylor)
	}
	c.drawExplanations(page)
	c.drawStages(page)
	c.drawEntries(page)
	return nil
}

// drawExplanations lists the faulty steps that reproduce each failed claim, and sets the part that the
// likeliest leaves out beside the claim's error.
func (c *checks) drawExplanations(page *report.Page) {
	var panels []report.Panel
	for _, row := range c.Stages {
		e := row.Report.Explanation
		if e == nil {
			continue
		}
		steps := report.Table{Title: row.Name + ": the faulty step, and any others that give the same claim", Head: []string{"kind", "mistake"}}
		for _, candidate := range e.Candidates {
			kinds := each(candidate, func(m gradcheck.Mistake) string { return string(m.Kind) })
			steps.Rows = append(steps.Rows, []string{strings.Join(kinds, ", "), gradcheck.Describe(candidate)})
		}
		page.Tables = append(page.Tables, steps)
		missing, lacking := report.Series{Name: "missing part", Mark: report.Joined}, report.Series{Name: "what the claim lacks", Mark: report.Points}
		for _, entry := range row.Report.Entries {
			missing.X, missing.Y = append(missing.X, float64(entry.Index)), append(missing.Y, e.Missing[entry.Index])
			lacking.X, lacking.Y = missing.X, append(lacking.Y, entry.Reference-entry.Claimed/e.Factor)
		}
		if len(missing.X) > 0 {
			panels = append(panels, chart(row.Name+": the missing part", "entry", "gradient", missing, lacking))
		}
	}
	if len(panels) > 0 {
		page.Add("missing", "The part of the gradient that the faulty step leaves out, and what the claim lacks once any constant factor is undone.", panels...)
	}
}

// slopeGuide returns the line of the given order that starts a little above s.
func slopeGuide(s report.Series, order float64, name string) report.Series {
	first, last := s.X[0], s.X[len(s.X)-1]
	return report.Series{Name: name, Mark: report.Guide, X: []float64{first, last}, Y: []float64{10 * s.Y[0], 10 * s.Y[0] * math.Pow(last/first, order)}}
}

// errorFloor is where an error of zero is drawn on a log axis.
const errorFloor = 1e-17

// byVerdict returns points that are marked by their verdicts.
func byVerdict(n int, point func(i int) (x, y float64, v gradcheck.Verdict)) []report.Series {
	verdicts := []gradcheck.Verdict{gradcheck.Pass, gradcheck.Fail, gradcheck.Inconclusive}
	series := each(verdicts, func(v gradcheck.Verdict) report.Series { return report.Series{Name: v.String(), Mark: report.Points} })
	for i := range n {
		x, y, verdict := point(i)
		if k := slices.Index(verdicts, verdict); k >= 0 {
			series[k].X, series[k].Y = append(series[k].X, x), append(series[k].Y, y)
		}
	}
	return series
}

func (c *checks) drawStages(page *report.Page) {
	if len(c.Stages) < 2 {
		return
	}
	stages := chart("Worst error of each check", "relative error", "check", byVerdict(len(c.Stages), func(i int) (_, _ float64, _ gradcheck.Verdict) {
		return max(c.Stages[i].Report.Worst, errorFloor), float64(i), c.Stages[i].Report.Verdict
	})...)
	stages.X.Log, stages.Y.Names = true, each(c.Stages, func(row gradcheck.Stage) string { return row.Name })
	page.Add("stages", fmt.Sprintf("The checks in order. An error of zero is drawn at %g.", errorFloor), stages)
}

// drawEntries shows where the error lies in the checks that did not pass or, if all did, in the worst.
func (c *checks) drawEntries(page *report.Page) {
	rows := slices.DeleteFunc(slices.Clone(c.Stages), func(row gradcheck.Stage) bool { return len(row.Report.Entries) == 0 })
	passed := func(row gradcheck.Stage) bool { return row.Report.Verdict == gradcheck.Pass }
	if doubted := slices.DeleteFunc(slices.Clone(rows), passed); len(doubted) > 0 {
		rows = doubted[:min(len(doubted), maxDrawnChecks)]
	} else if len(rows) > 0 {
		rows = []gradcheck.Stage{slices.MaxFunc(rows, func(a, b gradcheck.Stage) int { return cmp.Compare(a.Report.Worst, b.Report.Worst) })}
	}
	var panels []report.Panel
	for _, row := range rows {
		entries := row.Report.Entries
		byIndex := byVerdict(len(entries), func(i int) (_, _ float64, _ gradcheck.Verdict) {
			return float64(entries[i].Index), max(math.Abs(entries[i].Claimed-entries[i].Reference), errorFloor), entries[i].Verdict
		})
		sorted := slices.SortedFunc(slices.Values(entries), func(a, b gradcheck.Entry) int { return cmp.Compare(a.Reference, b.Reference) })
		byValue := byVerdict(len(sorted), func(i int) (_, _ float64, _ gradcheck.Verdict) {
			return sorted[i].Reference, sorted[i].Claimed, sorted[i].Verdict
		})
		diagonal := each(sorted, func(e gradcheck.Entry) float64 { return e.Reference })
		panels = append(panels,
			logChart(row.Name+": error by entry", "entry", "|claim − reference|", byIndex...),
			chart(row.Name+": claim against reference", "reference", "claim", append(byValue, report.Series{Name: "agreement", Mark: report.Guide, X: diagonal, Y: diagonal})...))
	}
	page.Add("errors", fmt.Sprintf("Where the error lies, in the first %d checks that did not pass or else in the worst. "+
		"A wrong factor or sign turns the points off the line, and an offset shifts them. An error of zero is drawn at %g.", maxDrawnChecks, errorFloor), panels...)
}
