package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/task"
)

func init() { commands = append(commands, checkCommand) }

type checkOptions struct {
	claimed   string
	asPrinted bool
}

func checkCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Compare the routes to a gradient stage by stage, or judge yours",
		Example: `  gradus check fire-rescue
  gradus check fire-rescue --as-printed
  gradus check three-types --at 0.3,0.2,0.2,0.1 --claimed grad.npy`,
		Args: takes("FILE"),
		RunE: o.atPoint(o.check),
	}
	o.addPointFlag(cmd, "at")
	cmd.Flags().StringVar(&o.claimed, "claimed", "", "judge the gradient in `FILE` (.npy, .csv, a saved result, or numbers)")
	cmd.Flags().BoolVar(&o.asPrinted, "as-printed", false, "check the formulas as the paper prints them")
	return cmd
}

func (o *options) check(ctx context.Context, t task.Task, x []float64) (_ *result, err error) {
	request := &gradcheck.Request{AsPrinted: o.asPrinted}
	if o.claimed != "" {
		if request.Claimed, request.Rounding, err = table.ReadRounded(o.claimed, "gradient", t.Shape()...); err != nil {
			return nil, fmt.Errorf("--claimed: %w", err)
		}
	}
	bar := o.progress(-1, "checking")
	request.Progress = describeCheck(bar)
	found, err := t.Check(ctx, x, request)
	_ = bar.Close() // a bar that cannot be drawn stops nothing
	if found == nil {
		return nil, err
	}
	c := &checks{found}
	return c.result(), cmp.Or(err, ctx.Err(), c.exit())
}

// describeCheck returns the function that shows a check's progress on a meter.
func describeCheck(bar *meter) func(stage string, evaluations int) {
	var described time.Time
	return func(stage string, evaluations int) {
		switch {
		case evaluations == 0:
			bar.Describe("checking: " + stage)
		case time.Since(described) > redrawInterval:
			described = time.Now()
			bar.Describe(fmt.Sprintf("checking: %s, evaluation %d", stage, evaluations))
		}
	}
}
