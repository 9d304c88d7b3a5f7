package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
)

// An incentiveView shows the results of an incentive problem.
type incentiveView struct {
	*scenario.Scenario
	types []string
}

func (iv incentiveView) evaluation(e *task.Evaluation) *result {
	d := e.Details.(*task.IncentiveDetails)
	figures := func(page *report.Page) error { return iv.figures(page, e.X, d.Paid, d.Seed) }
	return &result{fields: recordOf(e.Fields()), figures: figures, text: func(w io.Writer) {
		fmt.Fprintf(w, "payments\t%s\nvalue\t%.10g\ngradient\t%s\n", numbers(e.X), e.Value, numbers(e.Gradient))
		fmt.Fprintf(w, "entropy\t%s bits, %s\ncost\t%.10g\n\n", iv.entropy(d.Paid), iv.basis(d.Paid), d.Paid.Cost)
		iv.printTypes(w, d.Paid)
	}}
}

func (iv incentiveView) solution(s *task.Solution, watched *watch) *result {
	d, described := s.Details.(*task.IncentiveDetails)
	r := &result{fields: recordOf(s.Fields()), text: func(w io.Writer) {
		printStatus(w, iv.Name, &s.Result)
		iv.printPayments(w, s.X)
		if !described {
			fmt.Fprintf(w, "\nJ\t%.6f\n", s.Value)
			return
		}
		fmt.Fprintf(w, "\n\tunpaid\tpaid\nentropy (bits)\t%s\t%s\n", iv.entropy(d.Unpaid), iv.entropy(d.Paid))
		fmt.Fprintf(w, "cost\t%.6f\t%.6f\nJ\t%s\t%s\n", d.Unpaid.Cost, d.Paid.Cost, formatJ(d.Unpaid), formatJ(d.Paid))
		if d.Paid.Samples > 0 {
			fmt.Fprintf(w, "fresh sequences\t%d\t%d\n", d.Unpaid.Samples, d.Paid.Samples)
		}
		fmt.Fprintln(w)
		if iv.printTypes(w, d.Paid); len(s.Optima) > 1 {
			fmt.Fprintf(w, "\n%s\n", strings.Join(optimaHead, "\t"))
			for _, row := range iv.optimaRows(s.Optima) {
				fmt.Fprintln(w, strings.Join(row, "\t"))
			}
		}
	}}
	if described {
		r.figures = func(page *report.Page) error {
			err := errors.Join(iv.figures(page, s.X, d.Paid, d.Seed), iv.drawProgress(page, watched.path(&s.Result), d.Seed))
			watched.convergence(page, &s.Result, "J")
			iv.drawOptima(page, s.Optima)
			return err
		}
	}
	return r
}

func (iv incentiveView) entropy(e *incentive.Evaluation) string {
	if iv.Incentive.Samples > 0 {
		return fmt.Sprintf("%.4f ± %.4f", e.Entropy, e.EntropyStderr)
	}
	return fmt.Sprintf("%.6f", e.Entropy)
}

// formatJ formats a solution's J.
func formatJ(e *incentive.Evaluation) string {
	if e.Samples > 0 {
		return fmt.Sprintf("%.4f ± %.4f", e.Value, e.ValueStderr)
	}
	return fmt.Sprintf("%.6f", e.Value)
}

func (iv incentiveView) basis(e *incentive.Evaluation) string {
	if iv.Incentive.Samples > 0 {
		return fmt.Sprintf("from %d samples", e.Samples)
	}
	return fmt.Sprintf("exact over %d sequences", e.Sequences)
}

// printTypes shows what the leader ends up believing about each true type.
func (iv incentiveView) printTypes(w io.Writer, e *incentive.Evaluation) {
	types := iv.types
	if len(types) > shown {
		fmt.Fprintln(w, "true type\tentropy\tP(the true type); --json gives the whole posterior")
		for i, name := range types {
			fmt.Fprintf(w, "%s\t%.4f\t%.4f\n", name, e.EntropyByType[i], e.PosteriorByType[i][i])
		}
		return
	}
	fmt.Fprintf(w, "true type\tentropy\tP(%s)\n", strings.Join(types, ")\tP("))
	for i, name := range types {
		fmt.Fprintf(w, "%s\t%.4f\t%s\n", name, e.EntropyByType[i], probabilities(e.PosteriorByType[i]))
	}
}

func probabilities(p []float64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.4f", p), "[]"), " ", "\t")
}

// printPayments lists the payments in order or, of many, the largest.
func (iv incentiveView) printPayments(w io.Writer, x []float64) {
	order := rank(len(x), func(k int) float64 { return x[k] })
	if len(x) <= shown {
		slices.Sort(order)
	}
	fmt.Fprintln(w, "paid for\tamount")
	for n, k := range order {
		switch {
		case len(x) > shown && x[k] == 0:
			fmt.Fprintf(w, "%d payments are zero\n", len(x)-n)
			return
		case n == shown:
			fmt.Fprintf(w, "… and %d that are no larger; --json gives them\n", len(x)-n)
			return
		}
		fmt.Fprintf(w, "%s\t%.6f\n", iv.paymentName(k), x[k])
	}
}

func (iv incentiveView) paymentName(k int) string { return iv.Incentive.Payments[k].Describe(iv.Grid) }
