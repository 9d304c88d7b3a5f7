package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/cmd/gradus/internal/graphfunc"
	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

func init() {
	kinds = append(kinds, func(s *scenario.Scenario, o *options) job {
		if s.Script == nil {
			return nil
		}
		return scriptJob{s.Script, s.Name, o}
	})
}

// A scriptJob is the objective or the game of a script.
type scriptJob struct {
	*scenario.Script
	name    string
	options *options
}

func (j scriptJob) shape() []int {
	if shape := j.X.Shape(); len(shape) > 0 {
		return shape
	}
	return []int{1}
}

func (j scriptJob) start() []float64 { return slices.Clone(j.Start) }

func (j scriptJob) routes() []string {
	if j.Gradient == nil {
		return []string{"autodiff", "finite"}
	}
	return []string{"autodiff", "analytic", "finite"}
}

// objective holds a game's other players at the first point that it is given.
func (j scriptJob) objective(route string, _ uint64) (solvers.Objective, error) {
	f, err := j.function(route, j.Start)
	if err != nil || j.Game == nil {
		return f, err
	}
	var first sync.Once
	return func(grad, x []float64) (float64, error) {
		first.Do(func() {
			if !slices.Equal(x, j.Start) {
				f, err = j.function(route, x)
			}
		})
		if err != nil {
			return 0, err
		}
		return f(grad, x)
	}, nil
}

// function returns the objective, with its gradient by a route. For a game it returns the function
// whose value at x is the total cost, and whose gradient there is the pseudo-gradient.
func (j scriptJob) function(route string, x []float64) (f solvers.Objective, err error) {
	if j.Game != nil {
		f, err = j.Game.Deviation(x)
	} else if route == "" || route == "autodiff" {
		f, err = graph.Objective(j.Objective, j.X)
	} else {
		f, err = j.valueAlone()
	}
	switch {
	case err != nil:
		return nil, err
	case route == "analytic":
		gradient, err := graphfunc.Values(j.Gradient, j.X)
		return withGradient(f, func(grad, x []float64) error { return gradient(grad, x) }), err
	case route == "finite":
		return withGradient(f, func(grad, x []float64) error {
			_, err := gradcheck.Finite(grad, nil, f, x, j.checkSettings(x))
			return err
		}), nil
	}
	return f, nil
}

// valueAlone compiles the objective with no gradient, for the routes that owe nothing to autodiff.
func (j scriptJob) valueAlone() (solvers.Objective, error) {
	values, err := graphfunc.Values(j.Objective, j.X)
	var value [1]float64
	return func(_, x []float64) (float64, error) {
		err := values(value[:], x)
		return value[0], err
	}, err
}

// withGradient returns the objective that has f's values and another gradient.
func withGradient(f solvers.Objective, gradient func(grad, x []float64) error) solvers.Objective {
	return func(grad, x []float64) (float64, error) {
		value, err := f(nil, x)
		if grad != nil {
			err = cmp.Or(gradient(grad, x), err)
		}
		return value, err
	}
}

// valueAndGradient evaluates f. A value that is infinite, as that of a logsumexp in which all is
// masked, is only a warning if the gradient is finite.
func (j scriptJob) valueAndGradient(f solvers.Objective, x []float64) (value float64, gradient []float64, err error) {
	gradient = make([]float64, len(x))
	value, err = f(gradient, x)
	if errors.As(err, new(*graph.NonFiniteError)) && math.IsInf(value, 0) && !math.IsNaN(0*floats.Norm(gradient, 1)) {
		fmt.Fprintln(j.options.stderr, "gradus: warning:", err)
		err = nil
	}
	return value, gradient, err
}

func (j scriptJob) eval(x []float64, o *options) (*result, error) {
	f, err := j.function(o.route, x)
	if err != nil {
		return nil, err
	}
	value, gradient, err := j.valueAndGradient(f, x)
	if err != nil {
		return nil, err
	}
	details, err := j.details(x)
	if err != nil {
		return nil, err
	}
	fields := append(record{{"x", x}, {"value", value}, {"gradient", gradient}}, details...)
	return &result{fields: fields, figures: gradientFigure(gradient), text: func(w io.Writer) {
		if j.Game == nil {
			fmt.Fprintf(w, "x\t%s\nvalue\t%.10g\ngradient\t%s\n", numbers(x), value, numbers(gradient))
		} else {
			fmt.Fprintf(w, "x\t%s\ntotal cost\t%.10g\npseudo-gradient\t%s\n", numbers(x), value, numbers(gradient))
		}
		printVectors(w, details)
	}}, nil
}

// details returns the players' costs and the constraints' values at x, where there are any.
func (j scriptJob) details(x []float64) (fields record, err error) {
	if j.Game != nil {
		costs, err := j.Game.Costs(x)
		if err != nil {
			return nil, err
		}
		fields = append(fields, field{"costs", costs})
	}
	for _, group := range j.constraintGroups() {
		constraints, err := graphfunc.Constraints(j.X, group.exprs)
		if err != nil {
			return fields, err
		}
		if constraints != nil {
			values := make([]float64, constraints.Count)
			fields = append(fields, field{group.name, values})
			if err := constraints.Values(values, x); err != nil {
				return fields, err
			}
		}
	}
	return fields, nil
}

// A constraintGroup is what one entry point of the script requires of x.
type constraintGroup struct {
	name  string
	exprs []*graph.Expr
}

func (j scriptJob) constraintGroups() []constraintGroup {
	return []constraintGroup{{"constraints", j.Constraints}, {"equalities", j.Equalities}}
}

// takeEqualityMultipliers moves the multipliers of the equalities from a result to a field of their own.
func (j scriptJob) takeEqualityMultipliers(r *solvers.Result) record {
	all, first := r.Multipliers, len(r.Multipliers)
	for _, h := range j.Equalities {
		first -= h.Size()
	}
	if first == len(all) {
		return nil
	}
	r.Multipliers = all[:first]
	return record{{"equality_multipliers", all[first:]}}
}

func printVectors(w io.Writer, fields record) {
	for _, f := range fields {
		if values, ok := f.value.([]float64); ok {
			fmt.Fprintf(w, "%s\t%s\n", strings.ReplaceAll(f.key, "_", " "), numbers(values))
		}
	}
}

func (j scriptJob) solve(ctx context.Context, start []float64, o *options) (*result, error) {
	settings, watch, err := o.settings(1, j.Game != nil)
	if err != nil {
		return nil, err
	}
	defer watch.done()
	if j.Game != nil {
		return j.solveGame(ctx, start, o.route, settings, watch)
	}
	f, err := j.function(o.route, start)
	if err != nil {
		return nil, err
	}
	if settings.Constraints, err = graphfunc.Constraints(j.X, j.Constraints, j.Equalities...); err != nil {
		return nil, err
	}
	settings.Set = j.Bounds
	best, solveErr := solvers.Minimize(ctx, f, start, settings)
	if best == nil {
		return nil, solveErr
	}
	details, err := j.details(best.X)
	o.warnUndescribed(err)
	details = append(details, j.takeEqualityMultipliers(best)...)
	return &result{
		fields:  append(solved(best), details...),
		figures: func(page *report.Page) error { watch.convergence(page, best, "objective"); return nil },
		text: func(w io.Writer) {
			printStatus(w, j.name, best)
			fmt.Fprintf(w, "x\t%s\nvalue\t%.10g\n", numbers(best.X), best.Value)
			printVectors(w, details)
			if len(best.Multipliers) > 0 {
				fmt.Fprintf(w, "multipliers\t%s\n", numbers(best.Multipliers))
			}
		},
	}, solveErr
}

func (j scriptJob) solveGame(ctx context.Context, start []float64, route string, settings *solvers.Settings, watch *watch) (*result, error) {
	if route != "" && route != "autodiff" {
		return nil, fmt.Errorf("a script's game is solved by autodiff; the route %s is for eval and bench", route)
	}
	e, solveErr := j.Game.Solve(ctx, start, settings)
	if e == nil {
		return nil, solveErr
	}
	details, err := j.details(e.X)
	j.options.warnUndescribed(err)
	if err == nil {
		e.Value = floats.Sum(details[0].value.([]float64))
	}
	details = append(details, j.takeEqualityMultipliers(&e.Result)...)
	return &result{
		fields:  append(solvedGame(e), details...),
		figures: func(page *report.Page) error { watch.convergence(page, &e.Result, ""); return nil },
		text: func(w io.Writer) {
			printStatus(w, j.name, &e.Result)
			fmt.Fprintf(w, "x\t%s\n", numbers(e.X))
			printVectors(w, details)
			printCertificate(w, e)
		},
	}, solveErr
}
