package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/problems/task"
)

func init() { commands = append(commands, evalCommand) }

func evalCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval FILE",
		Short: "Print the value and the gradient at a point",
		Example: `  gradus eval fire-rescue --at 2.91
  gradus eval fire-rescue --samples 2000 --route analytic --json`,
		Args: takes("FILE"),
		RunE: o.atPoint(func(ctx context.Context, t task.Task, x []float64) (*result, error) {
			e, err := t.Evaluate(ctx, x)
			if err != nil {
				return nil, err
			}
			o.warn(e.Warnings)
			return o.viewOf(t).evaluation(e), nil
		}),
	}
	o.addPointFlag(cmd, "at")
	o.addRouteFlag(cmd)
	o.addProgramFlags(cmd, "")
	return cmd
}
