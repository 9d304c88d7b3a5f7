package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/task"
)

// programOptions holds the flags that name the user's own code. Nothing else can start a program.
type programOptions struct {
	python  string
	command string // of --exec
	limit   time.Duration

	kind task.Kind // nil unless the problem itself is a program
}

// addProgramFlags lets a command take a Python file or --exec in place of FILE. A command that can compare
// a program with FILE, as check and bench can, says how; the others pass an empty text.
func (o *options) addProgramFlags(cmd *cobra.Command, withFile string) {
	flags := cmd.Flags()
	flags.StringVar(&o.python, "python", "", "run .py files with the interpreter `EXE` (default: python3)")
	flags.StringVar(&o.command, "exec", "", "in place of FILE, run `COMMAND`, a program that speaks Gradus's protocol"+withFile)
	if flags.Lookup("limit") == nil {
		flags.DurationVar(&o.limit, "limit", 0, "stop a .py file or the program of --exec if one call takes longer than `D` (default: 30s)")
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case o.command != "" && len(args) == 0:
			return nil
		case o.command != "" && withFile == "":
			return fmt.Errorf("%s takes FILE or --exec, but not both", cmd.Name())
		case o.command == "" && flags.Changed("exec"):
			return errors.New("--exec needs a command")
		}
		return takes("FILE")(cmd, args)
	}
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			source := o.execSource()
			args, o.command = []string{source.Name()}, "" // it is the problem, and so no derivation of one
			o.runAsProblem(cmd, source)
		} else if external.IsPython(args[0]) {
			o.runAsProblem(cmd, o.pythonSource(args[0]))
		}
		return run(cmd, args)
	}
}

func (o *options) runAsProblem(cmd *cobra.Command, source external.Source) {
	if o.kind = source.Kind(cmd.Context()); !cmd.Flags().Changed("route") {
		o.route = "" // the program's own gradient, since it has no graph for autodiff
	}
}

func (o *options) pythonSource(file string) external.Source {
	return external.Source{File: file, Python: o.python, Limit: o.limit, Threads: o.threads, Output: o.stderr}
}

func (o *options) execSource() external.Source {
	return external.Source{Command: o.command, Limit: o.limit, Threads: o.threads, Output: o.stderr}
}

// claimant starts the program that --claimed or --exec names. It returns nil if they name none.
func (o *options) claimant(ctx context.Context, t task.Task) (*external.Derivation, error) {
	switch {
	case o.command != "" && o.claimed != "":
		return nil, errors.New("give --claimed or --exec, not both")
	case o.command != "":
		return o.execSource().Derive(ctx, t, o.seed)
	case external.IsPython(o.claimed):
		return o.pythonSource(o.claimed).Derive(ctx, t, o.seed)
	}
	return nil, nil
}
