package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/solvers"
)

// A job is a loaded FILE of one kind. A method that returns a result with an error has something
// worth printing, such as the best point of a solve that was interrupted.
type job interface {
	shape() []int // of the variables
	start() []float64

	// routes lists the ways to the gradient of what eval gives, the default first.
	routes() []string
	objective(route string, seed uint64) (solvers.Objective, error)

	eval(x []float64, o *options) (*result, error)
	solve(ctx context.Context, start []float64, o *options) (*result, error)

	// check compares the routes at x, and the claimed gradient unless that is nil.
	check(ctx context.Context, x, claimed []float64, o *options) (*checks, error)
}

// kinds holds, for each kind of FILE, a function that returns its job, or nil for another kind.
// Each kind's file adds its own.
var kinds []func(s *scenario.Scenario, o *options) job

// load reads FILE with the changes of --samples and --set, and any more.
func (o *options) load(file string, more ...string) (job, error) {
	var sets []string
	if o.samples >= 0 {
		sets = append(sets, fmt.Sprintf("samples=%d", o.samples))
	}
	s, err := scenario.Load(file, slices.Concat(sets, o.sets, more)...)
	if err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		if j := kind(s, o); j != nil {
			return j, checkRoute(j, o.route)
		}
	}
	return nil, fmt.Errorf("%s is of a kind that no command takes", file)
}

func checkRoute(j job, route string) error {
	if route != "" && !slices.Contains(j.routes(), route) {
		return fmt.Errorf("there is no route %q here: choose from %s", route, strings.Join(j.routes(), ", "))
	}
	return nil
}

// atPoint returns the body of a command that loads FILE, works at a point and shows the result.
func (o *options) atPoint(work func(ctx context.Context, j job, x []float64) (*result, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return o.show(cmd.Context(), func(ctx context.Context) (*result, error) {
			j, err := o.load(args[0])
			if err != nil {
				return nil, err
			}
			x, err := o.point(j)
			if err != nil {
				return nil, err
			}
			return work(ctx, j, x)
		})
	}
}

// takes checks that a command is given exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s, but was given %d arguments; see \"gradus %[1]s --help\"",
				cmd.Name(), strings.Join(names, " and "), len(args))
		}
		return nil
	}
}

// names converts a problem's routes to strings.
func names[S ~string](routes []S) []string {
	out := make([]string, len(routes))
	for i, r := range routes {
		out[i] = string(r)
	}
	return out
}
