package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/gradus-go/gradus/bench"
	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/task"
)

// sources returns the programs of --with and --exec.
func (b *benchmark) sources() (sources []external.Source) {
	for _, file := range b.with {
		sources = append(sources, b.pythonSource(file))
	}
	if b.command != "" {
		sources = append(sources, b.execSource())
	}
	return sources
}

func (b *benchmark) isSource(name string) bool {
	return slices.ContainsFunc(b.sources(), func(s external.Source) bool { return s.Name() == name })
}

// programRoutes returns a route for each program that is to be timed on t.
func (b *benchmark) programRoutes(t task.Task) (routes []bench.Route) {
	for _, source := range b.sources() {
		routes = append(routes, bench.Route{Name: source.Name(), Open: func(ctx context.Context) (bench.Timer, error) {
			d, err := source.Derive(ctx, t, b.seed)
			if err != nil {
				return nil, err
			}
			if b.axis != "" && !d.TakesProblem() {
				slog.Warn(source.Name() + " defines no set_problem(problem), so only the size of x tells it how --scale changes the problem")
			}
			return d, nil
		}})
	}
	return routes
}

// ownRoute returns the route of a problem that is itself a program. Its differences are taken from
// outside, through a pipe, so they verify the gradient but are not timed.
func (b *benchmark) ownRoute(t *external.Task) (bench.Route, error) {
	if slices.Contains(b.only, string(route.Finite)) || task.CheckRoute(t, route.Analytic) != nil {
		return bench.Route{}, errors.New("of a program of your own, bench times gradient(x), and cannot time finite differences")
	}
	return bench.Route{Name: string(route.Analytic), Open: func(context.Context) (bench.Timer, error) { return t.Derivation(), nil }}, nil
}

// untimed returns an error if a route that was skipped is one of the programs, which were asked for by name.
func (b *benchmark) untimed(name, reason string) error {
	if b.isSource(name) {
		return fmt.Errorf("%s could not be timed: %s; --limit allows a call longer", name, reason)
	}
	return nil
}
