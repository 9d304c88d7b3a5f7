package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

func init() {
	kinds = append(kinds, func(s *scenario.Scenario, _ *options) job {
		if s.Incentive == nil {
			return nil
		}
		return incentiveJob{s}
	})
}

type incentiveJob struct{ *scenario.Scenario }

func (j incentiveJob) shape() []int     { return []int{len(j.Incentive.Payments)} }
func (j incentiveJob) start() []float64 { return j.Incentive.Start() }
func (j incentiveJob) routes() []string { return names(j.Incentive.Routes()) }

func (j incentiveJob) objective(route string, seed uint64) (solvers.Objective, error) {
	return j.Incentive.Func(incentive.Route(route), seed)
}

func (j incentiveJob) eval(x []float64, o *options) (*result, error) {
	e, err := j.Incentive.Evaluate(x, incentive.Route(o.route), o.seed)
	if err != nil {
		return nil, err
	}
	fields := append(record{{"x", x}, {"value", e.Value}, {"gradient", e.Gradient}}, j.describe(e)...)
	figures := func(page *report.Page) error { return j.figures(page, x, e, o.seed) }
	return &result{fields: fields, figures: figures, text: func(w io.Writer) {
		fmt.Fprintf(w, "payments\t%s\nvalue\t%.10g\ngradient\t%s\n", numbers(x), e.Value, numbers(e.Gradient))
		fmt.Fprintf(w, "entropy\t%s bits, %s\ncost\t%.10g\n\n", j.entropy(e), j.basis(e), e.Cost)
		j.printTypes(w, e)
	}}, nil
}

func (j incentiveJob) solve(ctx context.Context, start []float64, o *options) (*result, error) {
	settings, watch, err := o.settings(j.Incentive.DefaultStarts(), false)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	best, solveErr := j.Incentive.Solve(ctx, start, incentive.Route(o.route), settings)
	watch.done()
	if best == nil {
		return nil, solveErr
	}
	undescribed := &result{fields: solved(best), text: func(w io.Writer) {
		printStatus(w, j.Name, best)
		j.printPayments(w, best.X)
		fmt.Fprintf(w, "\nJ\t%.6f\n", best.Value)
	}}
	if ctx.Err() != nil && time.Since(began) > time.Duration(best.Evaluations)*grace/30 {
		// Evaluations are too slow to describe the point before an interrupted command must end.
		return undescribed, solveErr
	}
	// Another seed, so that a sampled solve is described on sequences that it has not seen.
	before, err := j.Incentive.Evaluate(make([]float64, len(start)), incentive.Autodiff, ^o.seed)
	after, errAfter := j.Incentive.Evaluate(best.X, incentive.Autodiff, ^o.seed)
	if err := cmp.Or(err, errAfter); err != nil {
		o.warnUndescribed(err)
		return undescribed, solveErr
	}
	best.Value = after.Value
	fields := slices.Concat(solved(best), j.describe(after), record{{"entropy_before", before.Entropy}})
	figures := func(page *report.Page) error {
		err := errors.Join(j.figures(page, best.X, after, ^o.seed), j.drawProgress(page, watch.path(best), ^o.seed))
		watch.convergence(page, best, "J")
		return err
	}
	return &result{fields: fields, figures: figures, text: func(w io.Writer) {
		printStatus(w, j.Name, best)
		j.printPayments(w, best.X)
		fmt.Fprintf(w, "\n\tunpaid\tpaid\nentropy (bits)\t%s\t%s\n", j.entropy(before), j.entropy(after))
		fmt.Fprintf(w, "cost\t%.6f\t%.6f\nJ\t%.6f\t%.6f\n\n", before.Cost, after.Cost, before.Value, after.Value)
		j.printTypes(w, after)
	}}, solveErr
}

func (j incentiveJob) describe(e *incentive.Evaluation) record {
	basis := field{"sequences", e.Sequences}
	if j.Incentive.Samples > 0 {
		basis = field{"entropy_stderr", e.EntropyStderr}
	}
	return record{
		{"entropy", e.Entropy}, basis, {"cost", e.Cost}, {"types", j.typeNames()},
		{"entropy_by_type", e.EntropyByType}, {"posterior_by_type", e.PosteriorByType},
	}
}

func (j incentiveJob) entropy(e *incentive.Evaluation) string {
	if j.Incentive.Samples > 0 {
		return fmt.Sprintf("%.4f ± %.4f", e.Entropy, e.EntropyStderr)
	}
	return fmt.Sprintf("%.6f", e.Entropy)
}

func (j incentiveJob) basis(e *incentive.Evaluation) string {
	if j.Incentive.Samples > 0 {
		return fmt.Sprintf("from %d samples", j.Incentive.Samples)
	}
	return fmt.Sprintf("exact over %d sequences", e.Sequences)
}

func (j incentiveJob) typeNames() []string {
	types := make([]string, len(j.Incentive.Followers))
	for i, f := range j.Incentive.Followers {
		types[i] = f.Name
	}
	return types
}

// printTypes shows what the leader ends up believing about each true type.
func (j incentiveJob) printTypes(w io.Writer, e *incentive.Evaluation) {
	types := j.typeNames()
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
func (j incentiveJob) printPayments(w io.Writer, x []float64) {
	order := rank(len(x), func(k int) float64 { return x[k] })
	if len(x) <= shown {
		slices.Sort(order)
	}
	fmt.Fprintln(w, "paid for\tamount")
	for _, k := range order[:min(len(x), shown)] {
		fmt.Fprintf(w, "%s\t%.6f\n", j.paymentName(k), x[k])
	}
	if len(x) > shown {
		fmt.Fprintf(w, "… and %d that are no larger; --json gives them\n", len(x)-shown)
	}
}

func (j incentiveJob) paymentName(k int) string {
	p := j.Incentive.Payments[k]
	if j.Grid == nil {
		return fmt.Sprintf("state %d, action %d", p.State, p.Action)
	}
	row, column := j.Grid.Cell(p.State)
	return fmt.Sprintf("cell [%d, %d], %s", row, column, j.Grid.ActionNames()[p.Action])
}
