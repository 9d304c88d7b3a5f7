package main

import (
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/problems/task"
)

// options holds the flags.
type options struct {
	stdout, stderr io.Writer

	json    bool
	out     string
	samples int // negative unless given
	seed    uint64
	threads int
	sets    []string
	report  string
	plots   string
	page    *report.Page // of --report and --plots

	route  string
	at     string // the point of --at or --start
	solver task.Settings
	within time.Duration // a solve's --time

	standardErrors bool
	checkOptions
	programOptions
	natsOptions
}

const maxThreads = 1024

func (o *options) addCommonFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.BoolVar(&o.json, "json", false, "print one JSON object and nothing else")
	flags.StringVar(&o.out, "out", "", "also save the JSON result to `FILE`, which --at and --start can read")
	flags.IntVar(&o.samples, "samples", 0, "draw `K` sequences for each evaluation; 0 sums over all (default: the scenario's)")
	flags.Uint64Var(&o.seed, "seed", 1, "seed `N` of everything random")
	flags.IntVar(&o.threads, "threads", 0, "use `N` threads (default: all cores); results do not depend on it")
	flags.StringArrayVar(&o.sets, "set", nil, "change a scenario's `key.path=value`, or a script's constant; may be repeated")
	flags.StringVar(&o.report, "report", "", "write a self-contained page to `FILE.html`")
	flags.StringVar(&o.plots, "plots", "", "write the report's figures into `DIR`, as SVG and PDF")
	root.PersistentPreRunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case o.samples < 0:
			return fmt.Errorf("--samples is %d; it must be 0 or more", o.samples)
		case o.threads < 0 || o.threads > maxThreads:
			return fmt.Errorf("--threads is %d; it must be from 1 to %d", o.threads, maxThreads)
		case !flags.Changed("samples"):
			o.samples = -1
		}
		slog.SetDefault(slog.New(&warnings{w: o.stderr}))
		runtime.GOMAXPROCS(o.threads) // 0 changes nothing
		o.page = o.newPage(cmd, args)
		return o.prepareFiles(args)
	}
}

func (o *options) addRouteFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.route, "route", "autodiff", "take gradients by route `R`: autodiff, primitive, analytic, adjoint, finite or gorgonia")
}

func (o *options) addPointFlag(cmd *cobra.Command, name string) {
	cmd.Flags().StringVar(&o.at, name, "", "the point `X`: numbers such as 1,2, one number for all, a table file, or a saved result (default: FILE's start)")
}
