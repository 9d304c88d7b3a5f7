package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/bench/cluster"
	"github.com/gradus-go/gradus/cmd/gradus/internal/supervise"
	"github.com/gradus-go/gradus/internal/release"
)

func init() { commands = append(commands, workerCommand) }

// workerMarker is in the environment of the process that makes a worker's runs.
const workerMarker = "GRADUS_WORKER"

func workerCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "worker --nats URL",
		Short: "Make the runs that sweep, solve and learn hand out with --nats",
		Long: `Worker takes runs from a NATS server, one at a time, until it is stopped. It then gives back the run
in progress. It reads only the files that come with a run, writes none, and starts no program that a run names.
Small runs go fastest with one worker for each core, and --threads 1.`,
		Example: `  nats-server --jetstream --store_dir nats-store &
  gradus worker --nats nats://localhost:4222 --threads 1 &
  gradus sweep coverage --set policy=thompson,ucb --runs 50 --nats nats://localhost:4222`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // it may be the URL, so it is not repeated
				return errors.New("worker takes no arguments; name the server with --nats URL")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if os.Getenv(workerMarker) != "" {
				return o.work(cmd.Context())
			}
			return o.keepWorking(cmd.Context())
		},
	}
	o.addServerFlags(cmd, "take runs from")
	return cmd
}

// keepWorking repeats this command in a child, and starts that again if it dies. A run that exhausts the
// memory ends a Go process, and would otherwise end one worker at each of its tries.
func (o *options) keepWorking(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		began, err := workInChild(ctx, self)
		var exit *exec.ExitError
		switch {
		case err == nil || ctx.Err() != nil:
			return nil //nolint:nilerr // Being stopped is how a worker ends.
		case !errors.As(err, &exit):
			return err
		case first && !began:
			return quietExit(exitBadInput) // the child has said why
		}
		fmt.Fprintf(o.stderr, "gradus: the worker's process has ended (%v); starting another\n", err)
		pause := time.Second / 10
		if !began {
			pause = 5 * time.Second // the server is away
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// workInChild reports whether the child began to take runs, which it shows by a line of output. The
// child stops when its input is closed, which happens even if this process is killed.
func workInChild(ctx context.Context, self string) (began bool, err error) {
	env := append(os.Environ(), workerMarker+"=1", supervise.Marker+"=") // under an rlimit, each child is watched anew
	child := &exec.Cmd{Path: self, Args: os.Args, Env: env, Stderr: os.Stderr}
	input, err := child.StdinPipe()
	if err != nil {
		return false, err
	}
	defer context.AfterFunc(ctx, func() { _ = input.Close() })() // it fails only if the child has ended
	output, err := child.Output()
	return len(output) > 0, err
}

func (o *options) work(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	conn, err := o.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	worker := &cluster.Worker{
		Ready: func() {
			fmt.Fprintln(o.stdout, "ready")
			fmt.Fprintf(o.stderr, "gradus: worker %s is ready at %s, with --threads %d\n", release.Version(), cluster.Redact(o.server), runtime.GOMAXPROCS(0))
		},
		Made: func(run string, err error) {
			if err != nil {
				fmt.Fprintf(o.stderr, "gradus: %s: %.200q\n", run, err.Error())
			} else {
				fmt.Fprintf(o.stderr, "gradus: %s: done\n", run)
			}
		},
	}
	slog.SetDefault(slog.New(worker))
	return worker.Work(ctx, conn)
}
