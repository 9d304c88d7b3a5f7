package main

import (
	"fmt"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/solvers"
)

var optimaHead = []string{"optimum", "runs", "J", "largest payments"}

// optimaRows returns the cells of a table of what an incentive's search found.
func (iv incentiveView) optimaRows(optima []solvers.Optimum) (rows [][]string) {
	digits := 6
	if iv.Incentive.Samples > 0 {
		digits = 3 // they are compared on some thousands of sequences
	}
	for k, o := range optima {
		rows = append(rows, []string{fmt.Sprint(k + 1), fmt.Sprint(o.Runs), fmt.Sprintf("%.*f", digits, o.Value), iv.largestPayments(o.X)})
	}
	return rows
}

// largestPayments names the few payments that matter most, with their amounts.
func (iv incentiveView) largestPayments(x []float64) string {
	const most, leastShare = 3, 0.05 // of the largest
	var parts []string
	least := leastShare * floats.Max(x)
	for _, k := range rank(len(x), func(k int) float64 { return x[k] }) {
		if x[k] <= least {
			break
		}
		if len(parts) == most {
			parts = append(parts, "…")
			break
		}
		parts = append(parts, fmt.Sprintf("%.3g for %s", x[k], iv.paymentName(k)))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, "; ")
}

// drawOptima adds the table and the figure of what the search found.
func (iv incentiveView) drawOptima(page *report.Page, optima []solvers.Optimum) {
	if len(optima) < 2 {
		return
	}
	rows := iv.optimaRows(optima)
	page.Tables = append(page.Tables, report.Table{Title: "What the search found", Head: optimaHead, Rows: rows})
	values := chart("Value", "optimum", "J",
		report.Series{Mark: report.Points, Y: each(optima, func(o solvers.Optimum) float64 { return o.Value })})
	runs := chart("How often it was reached", "optimum", "descents",
		report.Series{Mark: report.Bars, Y: each(optima, func(o solvers.Optimum) float64 { return float64(o.Runs) })})
	values.X.Names = each(rows, func(row []string) string { return row[0] })
	runs.X.Names = values.X.Names
	page.Add("optima", "The best of the distinct local minima, and how many descents ended at each.", values, runs)
}
