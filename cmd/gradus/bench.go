package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/bench"
	"github.com/gradus-go/gradus/problems/external"
	"github.com/gradus-go/gradus/problems/route"
	"github.com/gradus-go/gradus/problems/task"
)

func init() { commands = append(commands, benchCommand) }

// A benchmark is one use of the command bench.
type benchmark struct {
	*options
	file     string
	only     []string // the routes of --route
	with     []string // Python files
	format   string
	axis     string
	sizes    []int
	settings bench.Settings
	serve    string // the route that this process runs for its parent
}

func benchCommand(o *options) *cobra.Command {
	b := &benchmark{options: o}
	cmd := &cobra.Command{
		Use:   "bench FILE",
		Short: "Time the value and the gradient by each route, or as the problem grows",
		Example: `  gradus bench fire-rescue --samples 2000
  gradus bench fire-rescue --route autodiff,adjoint --format go > new.txt
  gradus bench fire-rescue --samples 200 --scale payments
  gradus bench model.yaml --with mine.py`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if b.file = args[0]; b.serve != "" {
				return b.runChild(cmd)
			}
			if err := b.checkFlags(); err != nil {
				return err
			}
			err := o.show(cmd.Context(), b.run)
			if errors.Is(err, bench.ErrDisagree) {
				fmt.Fprintf(o.stderr, "gradus: %v\nNothing was timed. \"gradus check\" tells more; --no-verify times them all the same.\n", err)
				return quietExit(exitFailed)
			}
			if errors.Is(err, bench.ErrLimit) {
				return fmt.Errorf("%w; --limit allows a call longer", err)
			}
			return err
		},
	}
	o.addPointFlag(cmd, "at")
	flags := cmd.Flags()
	flags.StringSliceVar(&b.only, "route", nil, "time only the routes `R`; may be repeated, or separated by commas (default: all)")
	flags.StringArrayVar(&b.with, "with", nil, "also time the gradient(x) of `FILE.py`; may be repeated")
	flags.StringVar(&b.format, "format", "table", "print in format `F`: table, json, or go for benchstat")
	flags.StringVar(&b.axis, "scale", "", "vary `WHAT`: states, payments, observations, samples or agents")
	flags.IntSliceVar(&b.sizes, "sizes", nil, "the sizes `N,N,…` of --scale (default: about five, from FILE's own)")
	flags.DurationVar(&b.settings.Time, "time", 0, "spend `D` on each route's gradient, and on its value (default: 500ms; 200ms with --scale)")
	flags.DurationVar(&o.limit, "limit", 0, "skip a route if one call takes longer than `D` (default: 10s; 3s with --scale)")
	flags.BoolVar(&b.settings.Unverified, "no-verify", false, "time the routes without comparing them")
	flags.StringVar(&b.serve, "serve", "", "")
	flags.Lookup("serve").Hidden = true
	o.addProgramFlags(cmd, "; with FILE, time it as the route exec")
	return cmd
}

func (b *benchmark) checkFlags() error {
	switch info, err := os.Stat(b.file); {
	case !slices.Contains([]string{"table", "json", "go"}, b.format):
		return fmt.Errorf("there is no format %q: choose from table, json, go", b.format)
	case b.json && b.format == "go":
		return errors.New("give --json or --format go, not both")
	case b.axis == "" && b.sizes != nil:
		return errors.New("--sizes needs --scale")
	case slices.ContainsFunc(b.with, func(file string) bool { return !external.IsPython(file) }):
		return errors.New("--with takes a .py file; for another language, use --exec")
	case b.axis != "" && b.at != "":
		return errors.New("--scale times each size at its own start, so it takes no --at")
	case err == nil && !info.IsDir() && !info.Mode().IsRegular():
		return fmt.Errorf("bench reads %s once for each route, so it must be a regular file", b.file)
	}
	b.json, b.settings.Limit = b.json || b.format == "json", b.limit
	return nil
}

func (b *benchmark) run(ctx context.Context) (*result, error) {
	t, err := task.Load(b.spec(b.file, b.sets))
	if err != nil {
		return nil, err
	}
	defer task.Close(t)
	for _, name := range b.only {
		if err := task.CheckRoute(t, route.Route(cmp.Or(name, " "))); err != nil && !b.isSource(name) {
			return nil, err
		}
	}
	bar := b.progress(-1, "benchmarking")
	defer func() { _ = bar.Close() }() // a bar that cannot be drawn stops nothing
	b.settings.Progress = bar.Describe
	if b.axis != "" {
		return b.scale(ctx, t)
	}
	p, err := b.problem(t)
	if err != nil {
		return nil, err
	}
	report, err := bench.Run(ctx, p, &b.settings)
	if report == nil || len(report.Results) == 0 && ctx.Err() == nil {
		return nil, err
	}
	for _, skip := range report.Skipped {
		err = cmp.Or(err, b.untimed(skip.Name, skip.Reason))
	}
	return b.timings(report, len(p.X)).withStatus(err), err
}

// With --scale the default time and limit are shorter, since they are spent at every size.
const (
	scalingTime  = 200 * time.Millisecond
	scalingLimit = 3 * time.Second
)

func (b *benchmark) scale(ctx context.Context, t task.Task) (*result, error) {
	a, err := task.AxisOf(t, b.axis)
	if err != nil {
		return nil, err
	}
	sizes, err := a.Sizes(b.sizes)
	if err != nil {
		return nil, err
	}
	b.settings.Time = cmp.Or(b.settings.Time, scalingTime)
	b.settings.Limit = cmp.Or(b.settings.Limit, scalingLimit)
	scaling, err := bench.Scale(ctx, sizes, func(size int) (bench.Problem, error) {
		resized, err := a.Resize(size)
		if err != nil {
			return bench.Problem{}, err
		}
		return b.problem(resized, "--scale="+b.axis, "--sizes="+strconv.Itoa(size))
	}, &b.settings)
	if scaling == nil {
		return nil, err
	}
	for _, c := range scaling.Curves {
		if len(c.Sizes) == 0 {
			err = cmp.Or(err, b.untimed(c.Route, c.Stopped))
		}
	}
	return b.curves(scaling, sizes, a.How).withStatus(err), err
}

// problem gives each route of t a process of its own, which the flags tell how to load t.
func (b *benchmark) problem(t task.Task, flags ...string) (p bench.Problem, err error) {
	if p.X, err = b.spec(b.file, b.sets).Point(t); err != nil {
		return p, err
	}
	if program, ok := t.(*external.Task); ok {
		own, err := b.ownRoute(program)
		p.Routes = append([]bench.Route{own}, b.programRoutes(t)...)
		return p, err
	}
	self, err := os.Executable()
	if err != nil {
		return p, err
	}
	flags = append(flags, fmt.Sprint("--seed=", b.seed), fmt.Sprint("--threads=", b.threads), "--at="+b.at)
	if b.samples >= 0 {
		flags = append(flags, fmt.Sprint("--samples=", b.samples))
	}
	for _, set := range b.sets {
		flags = append(flags, "--set="+set)
	}
	traits := task.TraitsOf(t)
	child := func(r route.Route) bench.Route {
		timed := bench.Route{Name: string(r), Differences: r == route.Finite, Process: func() *exec.Cmd {
			return &exec.Cmd{Path: self, Args: slices.Concat([]string{"gradus", "bench", "--serve=" + string(r)}, flags, []string{"--", b.file})}
		}}
		if slices.Contains(traits.SharedEngines, r) {
			timed.Engine = "shared"
		}
		return timed
	}
	wanted := func(r route.Route) bool { return len(b.only) == 0 || slices.Contains(b.only, string(r)) }
	for _, r := range t.Routes() {
		if wanted(r) {
			p.Routes = append(p.Routes, child(r))
		}
	}
	for _, r := range traits.Witnesses {
		if !wanted(r) && slices.Contains(t.Routes(), r) {
			p.Witnesses = append(p.Witnesses, child(r))
		}
	}
	p.Routes, p.Sampled = append(p.Routes, b.programRoutes(t)...), traits.Sampled
	return p, nil
}

// runChild loads FILE as the parent did, and serves it one route.
func (b *benchmark) runChild(cmd *cobra.Command) error {
	t, err := task.Load(b.spec(b.file, b.sets))
	if err != nil {
		return err
	}
	if len(b.sizes) > 0 {
		a, err := task.AxisOf(t, b.axis)
		if err != nil {
			return err
		}
		if t, err = a.Resize(b.sizes[0]); err != nil {
			return err
		}
	}
	return bench.Serve(cmd.InOrStdin(), b.stdout, func() (bench.Func, error) { return t.Func(route.Route(b.serve)) })
}
