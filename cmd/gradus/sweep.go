package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/bench/sweep"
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
	checkpoint   string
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
			if err := s.checkCheckpoint(cmd); err != nil {
				return err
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
	flags.StringVar(&s.checkpoint, "checkpoint", "", "record each finished run in `FILE`, and skip those that are there already")
	o.addPointFlag(cmd, "at")
	o.addRouteFlag(cmd)
	o.addProgramFlags(cmd, "")
	o.addSolveFlags(cmd)
	o.addNATSFlags(cmd)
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
	err = cmp.Or(err, unknown, found.CheckConverged())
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

// checkCheckpoint refuses a checkpoint that could not be relied on.
func (s *sweeper) checkCheckpoint(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("checkpoint") {
		return nil
	}
	switch overwrites := func(output string) bool {
		return output != "" && (filepath.Clean(output) == filepath.Clean(s.checkpoint) || sameRegularFile(output, s.checkpoint))
	}; {
	case s.checkpoint == "":
		return errors.New("--checkpoint needs the name of a file")
	case overwrites(s.out) || overwrites(s.report):
		return fmt.Errorf("--checkpoint %s would be overwritten by the result; give each a file of its own", s.checkpoint)
	case cmd.Flags().Changed("exec"):
		return errors.New("--checkpoint cannot tell whether the program of --exec has changed, so it takes only a FILE")
	}
	return nil
}

// plan checks the flags, and settles the job and its number of runs.
func (s *sweeper) plan() (plan *sweep.Plan, err error) {
	switch {
	case s.against != "first" && s.against != "previous":
		return nil, fmt.Errorf("--against is %q; choose first or previous", s.against)
	case s.csv && s.json:
		return nil, errors.New("give --csv or --json, not both; --out saves the JSON beside the CSV")
	}
	axes := make([]sweep.Axis, len(s.sets))
	for i, text := range s.sets {
		if axes[i], err = sweep.ParseAxis(text); err != nil {
			return nil, err
		}
	}
	if plan, err = sweep.NewPlan(s.spec(s.file, nil), sweep.Command(s.job), axes...); err != nil {
		return nil, err
	}
	s.job, plan.Checkpoint = string(plan.Command), s.checkpoint
	plan.Runs, plan.Consecutive = cmp.Or(s.runs, plan.Runs), s.against == "previous"
	if s.cluster != nil {
		plan.Remote = s.cluster.Sweep
	}
	return plan, nil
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
	usual := []string{"value", "entropy", "welfare", "gap_closed", "violation", "regret", "price_of_miscoordination"}
	if s.job == "solve" && isUnknown("x.4") {
		usual = append(usual, "x.0", "x.1", "x.2", "x.3")
	}
	return slices.DeleteFunc(usual, isUnknown), nil
}
