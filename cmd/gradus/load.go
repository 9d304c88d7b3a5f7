package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/task"
)

// spec returns the run that the flags name, with the changes of --samples and then the given ones.
func (o *options) spec(file string, overrides []string) task.Spec {
	if o.samples >= 0 {
		overrides = slices.Concat([]string{fmt.Sprintf("samples=%d", o.samples)}, overrides)
	}
	return task.Spec{File: file, Files: o.files, Overrides: overrides, Seed: o.seed, Route: route.Route(o.route), At: o.at, Time: o.within, Settings: o.solver, Kind: o.kind}
}

// atPoint returns the body of a command that loads FILE, works at a point and shows the result.
func (o *options) atPoint(work func(ctx context.Context, t task.Task, x []float64) (*result, error)) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return o.show(cmd.Context(), func(ctx context.Context) (*result, error) {
			spec := o.spec(args[0], o.sets)
			t, err := task.Load(spec)
			if err != nil {
				return nil, err
			}
			defer task.Close(t)
			x, err := spec.Point(t)
			if err != nil {
				return nil, err
			}
			return work(ctx, t, x)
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
