package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/solvers"
)

// path returns the kept iterates of the run that found best, ending at best.
func (w *watch) path(best *solvers.Result) []solvers.Progress {
	earlier := slices.DeleteFunc(slices.Clone(w.runs[best.Start]), func(p solvers.Progress) bool { return p.Iteration >= best.Iterations })
	return append(earlier, solvers.Progress{Start: best.Start, Iteration: best.Iterations, X: best.X, Value: best.Value, Residual: best.Residual})
}

func iteration(p solvers.Progress) float64 { return float64(p.Iteration) }

// convergence adds the figure of each run's residual and, unless value is empty, of its value under that name.
func (w *watch) convergence(page *report.Page, best *solvers.Result, value string) {
	values := chart("Value", "iteration", value)
	residuals := logChart("Distance from stationarity", "iteration", "residual")
	starts := slices.Sorted(maps.Keys(w.runs))
	if i := slices.Index(starts, best.Start); i > 0 {
		starts = slices.Concat(starts[i:i+1], starts[:i], starts[i+1:]) // the best is never left out
	}
	for _, start := range starts {
		run, name := w.runs[start], fmt.Sprint("start ", start+1)
		if len(starts) == 1 {
			name = ""
		} else if start == best.Start {
			name += " (best)"
		}
		x := each(run, iteration)
		values.Series = append(values.Series, report.Series{Name: name, X: x, Y: each(run, func(p solvers.Progress) float64 { return p.Value })})
		residuals.Series = append(residuals.Series, report.Series{Name: name, X: x, Y: each(run, func(p solvers.Progress) float64 { return p.Residual })})
	}
	const caption = "The solver's progress from each start. The residual is that of the optimality conditions; an exact zero is off its scale."
	if value == "" {
		page.Add("convergence", caption, residuals)
	} else {
		page.Add("convergence", caption, values, residuals)
	}
}

// Curves that cost an evaluation a point get this many points, or as many as the time allows.
const (
	curvePoints = 48
	curveTime   = 3 * time.Second
)

// survey applies f to the ends of items and then to ever closer ones between them. It returns those
// that it reached, in order, with their results. An item on which f fails is left out, unless all are.
func survey[T, U any](items []T, f func(T) (U, error)) (reached []T, results []U, err error) {
	n := min(len(items), curvePoints)
	found, began := map[int]U{}, time.Now()
	for k, i := range coarseToFine(n) {
		if k >= 3 && time.Since(began) > curveTime {
			break
		}
		i = i * (len(items) - 1) / max(1, n-1)
		if result, failure := f(items[i]); failure == nil {
			found[i] = result
		} else {
			err = failure
		}
	}
	if len(found) == 0 {
		return nil, nil, err
	}
	for _, i := range slices.Sorted(maps.Keys(found)) {
		reached, results = append(reached, items[i]), append(results, found[i])
	}
	return reached, results, nil
}

// coarseToFine orders the numbers below n: the ends, and then by the largest power of two that divides them.
func coarseToFine(n int) []int {
	return rank(n, func(i int) float64 {
		if i == 0 || i == n-1 {
			return math.Inf(1)
		}
		return float64(i & -i)
	})
}

// rank orders the numbers below n by falling score.
func rank(n int, score func(int) float64) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(score(b), score(a)) })
	return order
}

// gradientFigure returns the figures of a result that has only a gradient to show.
func gradientFigure(gradient []float64) func(*report.Page) error {
	return func(page *report.Page) error {
		page.Add("gradient", "The gradient at the point, entry by entry.",
			chart("Gradient", "entry", "derivative", report.Series{Mark: report.Bars, Y: gradient}))
		return nil
	}
}
