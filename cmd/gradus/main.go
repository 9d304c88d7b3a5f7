// Gradus evaluates, optimises, checks and benchmarks gradients of scenarios and scripts.
// Run "gradus --help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/cmd/gradus/internal/quiet"
	"github.com/gradus-go/gradus/cmd/gradus/internal/supervise"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/solvers"
)

// The exit statuses.
const (
	exitDone        = 0
	exitFailed      = 1 // a check found a mistake
	exitBadInput    = 2
	exitUnsettled   = 3 // not converged, or inconclusive
	exitInterrupted = 130
	exitClosedPipe  = 141 // as a shell reports SIGPIPE
)

func main() {
	quiet.End()
	surviveClosedPipes()
	if supervise.Needed() {
		status, err := supervise.Run(interruptions())
		if err != nil {
			fmt.Fprintln(os.Stderr, "gradus:", err)
			status = exitBadInput
		}
		os.Exit(status)
	}
	limit.Enforce()
	os.Exit(run(interruptible(), os.Args[1:], os.Stdout, os.Stderr))
}

// commands holds the constructor of each command. Each file adds its own.
var commands []func(*options) *cobra.Command

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	log := newConsole(stderr)
	o := &options{stdout: stdout, stderr: log}
	root := &cobra.Command{
		Use:   "gradus",
		Short: "Optimise through fixed points, hidden Markov models and games, and know that the gradient is right",
		Long: `Gradus optimises through fixed points, hidden Markov models and games, and checks gradients.

FILE is a scenario (.yaml, .json), a script (.star), a Python file (.py), or the name of a built-in example.
Exit status: 0 done or passed, 1 a check failed, 2 bad input, 3 not converged or inconclusive,
130 interrupted.`,
		Example: `  gradus examples
  gradus solve fire-rescue
  gradus check fire-rescue
  gradus bench fire-rescue --samples 2000`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.HiddenDefaultCmd = true
	o.addCommonFlags(root)
	for _, command := range commands {
		root.AddCommand(command(o))
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if cmd, _, err := root.Find(args); err == nil {
		log.command = cmd.Name()
	}
	err := root.ExecuteContext(ctx)
	o.complain(err)
	return exitStatus(err)
}

// complain prints an error, unless there is nothing to say.
func (o *options) complain(err error) {
	switch {
	case err == nil, errors.As(err, new(quietExit)):
	case err.Error() == context.Canceled.Error():
		fmt.Fprintln(o.stderr, "gradus: interrupted")
	default:
		fmt.Fprintln(o.stderr, "gradus:", scrub(err.Error()))
	}
}

// A quietExit ends a command whose result has already said what happened.
type quietExit int

func (e quietExit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func exitStatus(err error) int {
	var said quietExit
	var innerSolve interface{ Residual() float64 }
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.As(err, &said):
		return int(said)
	case errors.Is(err, solvers.ErrNotConverged), errors.As(err, &innerSolve):
		return exitUnsettled
	}
	return exitBadInput
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return fmt.Sprintf("%s (%s)", info.Main.Version, info.GoVersion)
	}
	return "(devel)"
}
