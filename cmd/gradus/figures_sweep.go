package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
)

// The most keys and measures of a sweep that are drawn.
const (
	maxDrawnKeys     = 4
	maxDrawnMeasures = 8
)

// A sweepDrawing draws a sweep.
type sweepDrawing struct {
	rows     []sweep.Row
	keys     []string // those that take several values
	measures []string
}

// sweepFigures returns the figures of the given measures of a sweep.
func sweepFigures(found *sweep.Result, measures []string) func(*report.Page) error {
	f := sweepDrawing{rows: found.Rows, measures: measures[:min(len(measures), maxDrawnMeasures)]}
	f.keys = slices.DeleteFunc(slices.Clone(found.Keys), func(key string) bool { return len(f.values(key)) < 2 })
	return f.draw
}

func (f sweepDrawing) draw(page *report.Page) error {
	const bars = " Bars reach one standard error to each side of the mean over runs."
	for i, key := range f.keys[:min(len(f.keys), maxDrawnKeys)] {
		page.Add(fmt.Sprint("sweep-", i+1), "The measures against "+key+"."+bars,
			each(f.measures, func(measure string) report.Panel { return f.against(key, measure) })...)
	}
	if slices.ContainsFunc(f.rows, func(row sweep.Row) bool { return row.Runs > 1 && row.Against != nil }) {
		page.Add("differences", "Each setting's difference from the row that it is compared with, seed by seed."+bars, each(f.measures, f.differences)...)
	}
	var panels []report.Panel
	for _, name := range curveNames {
		var series []report.Series
		for _, row := range f.rows {
			if c, ok := row.Curves[name]; ok {
				series = append(series, report.Series{Name: f.label(row, ""), Y: c.Mean, Err: c.Stderr})
			}
		}
		if series != nil {
			panels = append(panels, curveChart(name, "step", series...))
		}
	}
	page.Add("curves", "Learning under each setting."+bands, panels...)
	return nil
}

// values returns the distinct values of a key, in order.
func (f sweepDrawing) values(key string) (values []string) {
	for _, row := range f.rows {
		if !slices.Contains(values, row.Setting[key]) {
			values = append(values, row.Setting[key])
		}
	}
	return values
}

// label names a row by its setting of all keys but one.
func (f sweepDrawing) label(row sweep.Row, except string) string {
	var parts []string
	for _, key := range f.keys {
		if value := row.Setting[key]; key == "policy" && key != except {
			parts = append(parts, value)
		} else if key != except {
			parts = append(parts, key[strings.LastIndex(key, ".")+1:]+" = "+value)
		}
	}
	return strings.Join(parts, ", ")
}

// axis returns the axis of a key, and the place of each value on it.
func (f sweepDrawing) axis(key string) (report.Axis, func(value string) float64) {
	values := f.values(key)
	number := func(value string) float64 {
		if v, err := strconv.ParseFloat(value, 64); err == nil {
			return v
		}
		return math.NaN()
	}
	// Min and Max pass a NaN on.
	if lo, hi := slices.Min(each(values, number)), slices.Max(each(values, number)); !math.IsNaN(lo - lo + hi - hi) {
		return report.Axis{Label: key, Log: lo > 0 && hi >= 100*lo}, number
	}
	return report.Axis{Label: key, Names: values}, func(value string) float64 { return float64(slices.Index(values, value)) }
}

// against draws a measure against a key, with a series for each setting of the other keys.
func (f sweepDrawing) against(key, measure string) report.Chart {
	axis, place := f.axis(key)
	c, mark := report.Chart{Title: spaced(measure), X: axis, Y: report.Axis{Label: spaced(measure)}}, report.Joined
	if axis.Names != nil {
		mark = report.Points
	}
	byPlace := func(a, b sweep.Row) int { return cmp.Compare(place(a.Setting[key]), place(b.Setting[key])) }
	for _, row := range slices.SortedStableFunc(slices.Values(f.rows), byPlace) {
		name := f.label(row, key)
		i := slices.IndexFunc(c.Series, func(s report.Series) bool { return s.Name == name })
		if i < 0 {
			i, c.Series = len(c.Series), append(c.Series, report.Series{Name: name, Mark: mark})
		}
		addEstimate(&c.Series[i], place(row.Setting[key]), row.Measures, measure)
	}
	return c
}

func (f sweepDrawing) differences(measure string) report.Panel {
	s, rows := report.Series{Mark: report.Bars}, f.rows[1:]
	for i, row := range rows {
		addEstimate(&s, float64(i), row.Differences, measure)
	}
	c := chart(spaced(measure), "setting", "paired difference", s)
	c.X.Names = each(rows, func(row sweep.Row) string {
		return strings.Join(each(f.keys, func(key string) string { return row.Setting[key] }), ", ")
	})
	c.X.Label = strings.Join(f.keys, ", ")
	return c
}

// addEstimate appends a measure to a series. One that is missing leaves a gap.
func addEstimate(s *report.Series, x float64, estimates map[string]sweep.Estimate, measure string) {
	e, ok := estimates[measure]
	if !ok {
		e.Mean = math.NaN()
	}
	s.X, s.Y, s.Err = append(s.X, x), append(s.Y, e.Mean), append(s.Err, e.Stderr)
}

func spaced(name string) string { return strings.ReplaceAll(name, "_", " ") }
