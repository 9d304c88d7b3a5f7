package main

import (
	"cmp"
	"context"
	"errors"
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
	tolerance float64
	points    int
}

func checkCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Compare the routes to a gradient stage by stage, or judge yours",
		Example: `  gradus check fire-rescue
  gradus check fire-rescue --as-printed
  gradus check three-types --at 0.3,0.2,0.2,0.1 --claimed grad.npy
  gradus check mine.py --points 5
  gradus check model.yaml --claimed mine.py`,
		Args: takes("FILE"),
		RunE: o.atPoint(o.check),
	}
	o.addPointFlag(cmd, "at")
	cmd.Flags().StringVar(&o.claimed, "claimed", "", "judge the gradient in `FILE` (.py with gradient(x), .npy, .csv, a saved result, or numbers)")
	cmd.Flags().BoolVar(&o.asPrinted, "as-printed", false, "check the formulas as the paper prints them")
	cmd.Flags().Float64Var(&o.tolerance, "tolerance", 0, "allow your gradient the relative `error` (default: 1e-5)")
	cmd.Flags().IntVar(&o.points, "points", 1, "check at `N` points: the given one, and others that --seed draws around it")
	o.addProgramFlags(cmd, "; with FILE, judge its gradient")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("tolerance") && !(0 < o.tolerance && o.tolerance < 1) {
			return fmt.Errorf("--tolerance is %v; it must be between 0 and 1", o.tolerance)
		}
		return nil
	}
	return cmd
}

func (o *options) check(ctx context.Context, t task.Task, x []float64) (_ *result, err error) {
	request, check := &gradcheck.Request{AsPrinted: o.asPrinted, Tolerance: o.tolerance}, t.Check
	switch program, err := o.claimant(ctx, t); {
	case err != nil:
		return nil, err
	case program != nil:
		defer func() { _ = program.Close() }() // it always returns nil
		check = program.Check
	case o.claimed != "" && o.points > 1:
		return nil, errors.New("--points needs a gradient that is a function, as in --claimed mine.py: saved numbers hold at one point")
	case o.claimed != "":
		if request.Claimed, request.Rounding, err = table.ReadRounded(o.claimed, "gradient", t.Shape()...); err != nil {
			return nil, fmt.Errorf("--claimed: %w", err)
		}
	}
	bar := o.progress(-1, "checking")
	request.Progress = describeCheck(bar)
	found, points, err := task.CheckPoints(ctx, t, x, o.points, o.seed, func(x []float64) (*task.Checks, error) { return check(ctx, x, request) })
	_ = bar.Close() // a bar that cannot be drawn stops nothing
	if found == nil {
		return nil, err
	}
	c := &checks{found}
	r := c.result()
	if o.points > 1 {
		r.fields = append(r.fields, field{"points", points})
	}
	return r, cmp.Or(err, ctx.Err(), c.exit())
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
