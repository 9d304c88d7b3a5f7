package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/internal/thin"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

func init() { commands = append(commands, solveCommand) }

func solveCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "solve FILE",
		Short: "Find an optimum, or a game's variational equilibrium",
		Example: `  gradus solve fire-rescue
  gradus solve behavior-comparison --start 0 --starts 1 --method gradient
  gradus solve fire-rescue --samples 2000 --out best.json`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.atPoint(func(ctx context.Context, t task.Task, start []float64) (*result, error) {
				return o.solve(ctx, o.spec(args[0], o.sets), t, start)
			})(cmd, args)
		},
	}
	o.addPointFlag(cmd, "start")
	o.addRouteFlag(cmd)
	o.addProgramFlags(cmd, "")
	o.addSolveFlags(cmd)
	o.addNATSFlags(cmd)
	cmd.Flags().BoolVar(&o.standardErrors, "errors", false, "give standard errors, taking a script's objective as a negative log-likelihood")
	return cmd
}

func (o *options) addSolveFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&o.solver.Starts, "starts", 0, "try `N` starting points, the given one first (default: 8 for incentives, else 1)")
	flags.StringVar(&o.solver.Method, "method", "", "use method `M`: lbfgs, interior-point, newton-cg, gradient or adam; for games, newton, sparse-newton, local-newton or extragradient")
	flags.Float64Var(&o.solver.Step, "step", 0, "the step `T` of gradient or adam (default: a line search, and 0.1)")
	flags.Float64Var(&o.solver.Tolerance, "tolerance", 0, "the `residual` at which to stop (default: 1e-9, or 1e-3 with samples)")
	flags.IntVar(&o.solver.Iterations, "iterations", 0, "take at most `N` steps from each start")
	flags.DurationVar(&o.within, "time", 0, "stop solving after `D`, such as 30s or 5m, and give the best point so far")
}

func (o *options) solve(ctx context.Context, spec task.Spec, t task.Task, start []float64) (*result, error) {
	if o.standardErrors {
		if err := task.CanEstimateErrors(t); err != nil {
			return nil, err
		}
	}
	w := &watch{options: o, runs: map[int][]solvers.Progress{}}
	solution, err := w.solve(ctx, spec, t, start)
	if w.bar != nil {
		_ = w.bar.Close() // a bar that cannot be drawn stops nothing
	}
	if solution == nil {
		return nil, err
	}
	if o.standardErrors && ctx.Err() == nil && solution.Status != solvers.TimeLimit {
		err = cmp.Or(err, solution.EstimateErrors(ctx, t))
	}
	o.warn(solution.Warnings)
	return o.viewOf(t).solution(solution, w), err
}

// A watch follows a solve: it moves the progress bar and keeps each run's iterates for the report.
type watch struct {
	options   *options
	bar       *meter // nil until the solve begins
	described time.Time
	started   int // the latest start
	runs      map[int][]solvers.Progress
}

// solve makes the runs here, or else on the workers, which send their iterates only for figures.
func (w *watch) solve(ctx context.Context, spec task.Spec, t task.Task, start []float64) (*task.Solution, error) {
	workers, monitor := w.options.cluster, &task.Monitor{Begin: w.begin}
	if workers == nil {
		monitor.Step = w.step
		return spec.Solve(ctx, t, start, monitor)
	}
	if w.options.draws() {
		monitor.Step = w.keep
	}
	return workers.Solve(ctx, spec, t, start, monitor, func(done, total int) {
		w.bar.ChangeMax(total)
		_ = w.bar.Set(done) // a bar that cannot be drawn stops nothing
	})
}

func (w *watch) begin(starts int) {
	w.bar, w.described = w.options.progress(starts, "solving"), time.Now()
}

func (w *watch) step(p solvers.Progress) {
	if w.bar != nil && time.Since(w.described) > redrawInterval {
		w.described = time.Now()
		w.bar.Describe(fmt.Sprintf("start %d, step %d, residual %.1e", p.Start+1, p.Iteration, p.Residual))
		w.started = max(w.started, p.Start) // a search goes back to its best start at the end
		_ = w.bar.Set(w.started)            // a bar that cannot be drawn stops nothing
	}
	if w.options.draws() {
		w.keep(p)
	}
}

// keep stores a copy of an iterate. It thins out long runs and those of many variables.
func (w *watch) keep(p solvers.Progress) {
	if thin.Keeps(p.Iteration, len(p.X)) {
		p.X = append([]float64(nil), p.X...)
		w.runs[p.Start] = append(w.runs[p.Start], p)
	}
}

// printStatus writes the line that opens the text of every solve.
func printStatus(w io.Writer, name string, best *solvers.Result) {
	fmt.Fprintf(w, "%s: %v (residual %.1e; %d steps, %d evaluations in all)\n\n",
		name, best.Status, best.Residual, best.Iterations, best.Evaluations)
}
