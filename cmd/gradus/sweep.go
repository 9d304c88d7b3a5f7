package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/cmd/gradus/internal/sweep"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/solvers"
)

func init() { commands = append(commands, sweepCommand) }

// A sweeper holds the flags of sweep.
type sweeper struct {
	*options
	file         string
	job, against string
	runs         int
	measures     []string
	csv          bool
}

func sweepCommand(o *options) *cobra.Command {
	s := sweeper{options: o}
	cmd := &cobra.Command{
		Use:   "sweep FILE --set key=a,b,c",
		Short: "Repeat eval, solve or learn over settings and seeds, and compare them in pairs",
		Long: `Sweep repeats a job for every combination of the values of --set, with the same seeds for each.
Besides the keys of FILE, --set takes policy and route. Δ is a row's mean difference from the row
that it is compared with, seed by seed. All results are means ± their standard errors.`,
		Example: `  gradus sweep coverage --set policy=thompson,ucb,epsilon-greedy --runs 50
  gradus sweep coverage --set coverage.informants.trust=0,0.65,1 --against previous --csv
  gradus sweep fire-rescue --job solve --set cost.l1=0.05,0.1,0.2`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.file = args[0]; cmd.Flags().Changed("runs") && s.runs < 1 {
				return fmt.Errorf("--runs is %d; it must be 1 or more", s.runs)
			}
			return o.show(cmd.Context(), s.run)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.job, "job", "", "repeat the command `C`: eval, solve or learn (default: learn for a game on a network, else solve)")
	flags.IntVar(&s.runs, "runs", 0, "take `N` seeds, from --seed on (default: 10 for learn, else 1)")
	flags.StringVar(&s.against, "against", "first", "compare each row with the `ROW` first or previous")
	flags.StringSliceVar(&s.measures, "measure", nil, "give the table or CSV these `NAMES` as columns")
	flags.BoolVar(&s.csv, "csv", false, "print CSV, by default with every measure")
	o.addPointFlag(cmd, "at")
	o.addRouteFlag(cmd)
	o.addSolveFlags(cmd)
	return cmd
}

func (s sweeper) run(ctx context.Context) (*result, error) {
	plan, err := s.plan()
	if err != nil {
		return nil, err
	}
	bar := s.progress(-1, "sweeping")
	plan.Progress = func(done, total int) {
		bar.ChangeMax(total)
		_ = bar.Set(done) // a bar that cannot be drawn stops nothing
	}
	found, err := plan.Run(ctx)
	_ = bar.Close()
	if found == nil {
		return nil, err
	}
	columns, unknown := s.columns(found)
	err = cmp.Or(err, unknown, unconverged(found))
	fields := record{{"job", s.job}, {"keys", found.Keys}, {"seed", found.Seed}, {"rows", found.Rows}}
	r := &result{fields: fields, figures: sweepFigures(found, columns), text: func(w io.Writer) {
		// A fault in writing surfaces when w is flushed.
		if s.csv {
			_ = found.WriteCSV(w, columns)
			return
		}
		_ = found.WriteTable(w, columns)
		if len(found.Rows) > 1 {
			fmt.Fprintf(w, "\nΔ is the difference from the %s row, seed by seed.\n", s.against)
		}
		printInterruption(w, err)
	}}
	return r.withStatus(err), err
}

// plan checks the flags, and settles the job and its number of runs.
func (s *sweeper) plan() (plan sweep.Plan, err error) {
	switch {
	case !slices.Contains([]string{"", "eval", "solve", "learn"}, s.job):
		return plan, fmt.Errorf("--job is %q; choose from eval, solve and learn", s.job)
	case s.against != "first" && s.against != "previous":
		return plan, fmt.Errorf("--against is %q; choose first or previous", s.against)
	case s.csv && s.json:
		return plan, errors.New("give --csv or --json, not both; --out saves the JSON beside the CSV")
	}
	for _, text := range s.sets {
		axis, err := sweep.ParseAxis(text)
		if err != nil {
			return plan, err
		}
		plan.Axes = append(plan.Axes, axis)
	}
	j, err := s.firstJob(plan.Axes)
	if err != nil {
		return plan, err
	}
	if _, isGame := j.(gameJob); isGame {
		s.job = cmp.Or(s.job, "learn")
	}
	if s.job = cmp.Or(s.job, "solve"); s.job == "learn" {
		s.runs = cmp.Or(s.runs, defaultRuns)
	}
	plan.Seed, plan.Runs, plan.Consecutive = s.seed, cmp.Or(s.runs, 1), s.against == "previous"
	_, isScript := j.(scriptJob)
	plan.Prepare = func(setting []string) (sweep.Job, error) {
		o := s.with(plan.Axes, setting)
		// A scenario that does not load has a bad value, which is better told at once. But loading a
		// script runs it, so a fault there is the failure of one row, as is a lack of memory.
		err := checkRoute(j, o.route)
		if err == nil && !isScript {
			_, err = o.load(s.file)
		}
		if err != nil && !errors.Is(err, limit.ErrMemory) {
			return nil, err
		}
		return o.sweepJob(s.file, s.job), nil
	}
	return plan, nil
}

// firstJob returns the job of the first setting that loads, or else the error of the first setting.
func (s *sweeper) firstJob(axes []sweep.Axis) (job, error) {
	settings, err := sweep.Plan{Axes: axes, Runs: 1}.Settings()
	for _, setting := range settings {
		j, loadErr := s.with(axes, setting).load(s.file)
		if loadErr == nil {
			return j, nil
		}
		err = cmp.Or(err, loadErr)
	}
	return nil, err
}

// with returns the options of one setting. Its runs are silent.
func (s *sweeper) with(axes []sweep.Axis, setting []string) *options {
	o := *s.options
	o.sets, o.stderr, o.report, o.plots = nil, io.Discard, "", ""
	for i, value := range setting {
		switch key := axes[i].Key; key {
		case "route":
			o.route = value
		case "policy":
			o.sets = append(o.sets, "learning.policy="+value)
		default:
			o.sets = append(o.sets, key+"="+value)
		}
	}
	return &o
}

// columns returns the measures to print, and an error if one that was asked for is unknown.
func (s *sweeper) columns(found *sweep.Result) ([]string, error) {
	known := found.Names()
	isUnknown := func(name string) bool { return !slices.Contains(known, name) }
	if i := slices.IndexFunc(s.measures, isUnknown); i >= 0 {
		return known, fmt.Errorf("--measure: the runs have no %q, so all their measures are shown: %s", s.measures[i], strings.Join(known, ", "))
	}
	switch {
	case len(s.measures) > 0:
		return s.measures, nil
	case s.csv:
		return known, nil
	}
	usual := []string{"value", "entropy", "welfare", "violation", "regret", "price_of_miscoordination"}
	if s.job == "solve" && isUnknown("x.4") {
		usual = append(usual, "x.0", "x.1", "x.2", "x.3")
	}
	return slices.DeleteFunc(usual, isUnknown), nil
}

// unconverged returns an error if any solve of a sweep fell short.
func unconverged(found *sweep.Result) error {
	for i, row := range found.Rows {
		if share, ok := row.Measures["converged"]; ok && share.Mean < 1 {
			return fmt.Errorf("%w: some solves fell short, first in row %d; --measure converged gives each row's share", solvers.ErrNotConverged, i+1)
		}
	}
	return nil
}
