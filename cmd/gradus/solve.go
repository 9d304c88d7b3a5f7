package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/solvers"
)

func init() { commands = append(commands, solveCommand) }

type solveOptions struct {
	starts, iterations int
	method             string
	step, tolerance    float64
}

const maxStarts = 10_000

func solveCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "solve FILE",
		Short: "Find an optimum, or a game's variational equilibrium",
		Example: `  gradus solve fire-rescue
  gradus solve behavior-comparison --start 0 --starts 1 --method gradient
  gradus solve fire-rescue --samples 2000 --out best.json`,
		Args: takes("FILE"),
		RunE: o.atPoint(func(ctx context.Context, j job, x []float64) (*result, error) { return j.solve(ctx, x, o) }),
	}
	o.addPointFlag(cmd, "start")
	o.addRouteFlag(cmd)
	o.addSolveFlags(cmd)
	return cmd
}

func (o *options) addSolveFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.IntVar(&o.starts, "starts", 0, "try `N` starting points, the given one first (default: 8 to 64 for incentives, else 1)")
	flags.StringVar(&o.method, "method", "", "use method `M`: lbfgs, gradient or adam; for games, newton or extragradient")
	flags.Float64Var(&o.step, "step", 0, "the step `T` of gradient or adam (default: a line search, and 0.1)")
	flags.Float64Var(&o.tolerance, "tolerance", 0, "the `residual` at which to stop (default: 1e-9, or 1e-3 with samples)")
	flags.IntVar(&o.iterations, "iterations", 0, "take at most `N` steps from each start")
}

// A watch follows a solve: it moves the progress bar and keeps each run's iterates for the report.
type watch struct {
	runs map[int][]solvers.Progress
	done func()
}

// settings returns what the flags ask of a minimiser, or of an equilibrium solver for a game. Call the
// watch's done when the solve ends.
func (o *options) settings(defaultStarts int, game bool) (*solvers.Settings, *watch, error) {
	s := &solvers.Settings{Starts: cmp.Or(o.starts, defaultStarts), Seed: o.seed, Tolerance: o.tolerance, MaxIterations: o.iterations}
	if o.starts < 0 || o.starts > maxStarts {
		return nil, nil, fmt.Errorf("--starts is %d; it must be from 1 to %d", o.starts, maxStarts)
	}
	switch {
	case o.step != 0 && o.method != "gradient" && o.method != "adam":
		return nil, nil, fmt.Errorf("--step needs --method gradient or --method adam")
	case o.method == "":
	case !game && o.method == "lbfgs":
		s.Method = solvers.LBFGS{}
	case !game && o.method == "gradient":
		s.Method = solvers.GradientDescent{Step: o.step}
	case !game && o.method == "adam":
		s.Method = solvers.Adam{Step: o.step}
	case game && o.method == "newton":
		s.GameMethod = solvers.Newton
	case game && o.method == "extragradient":
		s.GameMethod = solvers.Extragradient
	default:
		return nil, nil, fmt.Errorf("there is no method %q here: games take newton or extragradient, and the rest lbfgs, gradient or adam", o.method)
	}
	bar, described := o.progress(s.Starts, "solving"), time.Now()
	w := &watch{runs: map[int][]solvers.Progress{}, done: func() { _ = bar.Close() }}
	s.Progress = func(p solvers.Progress) {
		if time.Since(described) > 100*time.Millisecond {
			described = time.Now()
			bar.Describe(fmt.Sprintf("start %d, step %d, residual %.1e", p.Start+1, p.Iteration, p.Residual))
			_ = bar.Set(p.Start) // a bar that cannot be drawn stops nothing
		}
		if o.draws() {
			w.keep(p)
		}
	}
	return s, w, nil
}

// keep stores a copy of an iterate. It thins out long runs and those of many variables.
func (w *watch) keep(p solvers.Progress) {
	dense := max(8, min(256, 1<<18/max(1, len(p.X))))
	if every := 1 << max(0, math.Ilogb(float64(p.Iteration+1)/float64(dense))+1); p.Iteration%every == 0 {
		p.X = append([]float64(nil), p.X...)
		w.runs[p.Start] = append(w.runs[p.Start], p)
	}
}

// solved returns the fields that every solve has.
func solved(best *solvers.Result) record {
	fields := record{
		{"x", best.X}, {"value", best.Value}, {"status", best.Status.String()}, {"residual", best.Residual},
		{"iterations", best.Iterations}, {"evaluations", best.Evaluations},
	}
	if len(best.Multipliers) > 0 {
		fields = append(fields, field{"multipliers", best.Multipliers})
	}
	return fields
}

// warnUndescribed reports a failure to add details to the point that a solve found. It is
// no error, since the point stands and the exit code must follow the solve's status.
func (o *options) warnUndescribed(err error) {
	if err != nil {
		fmt.Fprintln(o.stderr, "gradus: warning: the result lacks some details:", err)
	}
}

// printStatus writes the line that opens the text of every solve.
func printStatus(w io.Writer, name string, best *solvers.Result) {
	fmt.Fprintf(w, "%s: %v (residual %.1e; %d steps, %d evaluations in all)\n\n",
		name, best.Status, best.Residual, best.Iterations, best.Evaluations)
}
