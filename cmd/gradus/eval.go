package main

import (
	"context"

	"github.com/spf13/cobra"
)

func init() { commands = append(commands, evalCommand) }

func evalCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval FILE",
		Short: "Print the value and the gradient at a point",
		Example: `  gradus eval fire-rescue --at 2.91
  gradus eval fire-rescue --samples 2000 --route analytic --json`,
		Args: takes("FILE"),
		RunE: o.atPoint(func(_ context.Context, j job, x []float64) (*result, error) { return j.eval(x, o) }),
	}
	o.addPointFlag(cmd, "at")
	o.addRouteFlag(cmd)
	return cmd
}
