package main

import (
	"fmt"
	"math"
	"runtime"

	"github.com/gradus-go/gradus/bench"
	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
)

const quartiles = " Points are medians, and bars run between the quartiles."

func setMachine(page *report.Page) {
	page.Set("machine", fmt.Sprintf("%s/%s, %d threads", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0)))
}

// routeFigures returns the figures of bench.
func routeFigures(results []bench.Result) func(*report.Page) error {
	return func(page *report.Page) error {
		if setMachine(page); len(results) == 0 {
			return nil
		}
		timed := func(name string, timing func(bench.Result) bench.Timing) report.Series {
			timings := each(results, timing)
			return report.Series{
				Name: name, Mark: report.Points, Y: each(timings, func(t bench.Timing) float64 { return t.Median }),
				Low:  each(timings, func(t bench.Timing) float64 { return t.Q1 }),
				High: each(timings, func(t bench.Timing) float64 { return t.Q3 }),
			}
		}
		peak := func(r bench.Result) float64 {
			if r.SelfTimed {
				return math.NaN() // it was not measured
			}
			return float64(r.PeakBytes) / 1e6
		}
		times := logChart("Time of a call", "route", "seconds",
			timed("value and gradient", func(r bench.Result) bench.Timing { return r.WithGradient }),
			timed("value", func(r bench.Result) bench.Timing { return r.ValueOnly }))
		memory := chart("Peak memory", "route", "MB",
			report.Series{Mark: report.Bars, Y: each(results, peak)})
		times.X.Names = each(results, func(r bench.Result) string { return r.Name })
		memory.X.Names = times.X.Names
		page.Add("routes", "The cost of each route."+quartiles, times, memory)
		return nil
	}
}

// scalingFigures returns the figures of bench --scale.
func scalingFigures(s *bench.Scaling, axis string) func(*report.Page) error {
	return func(page *report.Page) error {
		setMachine(page)
		c := logChart("Value and gradient", axis, "seconds")
		c.X.Log = true
		for _, curve := range s.Curves {
			series := report.Series{Name: curve.Route, Mark: report.Joined, X: curve.Sizes, Y: curve.Seconds, Low: curve.Q1, High: curve.Q3}
			if !math.IsNaN(curve.Exponent) {
				series.Name += fmt.Sprintf(", exponent %.2f", curve.Exponent)
			}
			if len(curve.Sizes) > 0 {
				c.Series = append(c.Series, series)
			}
		}
		page.Add("scaling", "The time of each route as the problem grows."+quartiles, c)
		return nil
	}
}
