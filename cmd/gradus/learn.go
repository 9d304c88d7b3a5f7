package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/scenario"
	"github.com/gradus-go/gradus/problems/task"
	"github.com/gradus-go/gradus/solvers"
)

func init() { commands = append(commands, learnCommand) }

const (
	snapshots  = 4   // as in the paper's figure 5
	divergence = 100 // a run has diverged if its distance from stationarity has grown this many times
)

func learnCommand(o *options) *cobra.Command {
	var policy string
	var runs, parts int
	cmd := &cobra.Command{
		Use:   "learn FILE",
		Short: "Let the agents of a game learn θ while they seek an equilibrium",
		Example: `  gradus learn coverage --runs 50
  gradus learn quadratic --policy ucb --set learning.loss=0.3
  gradus learn coverage --parts 2 --set learning.delay=3
  gradus learn coverage --runs 1 --set homes.count=100000 --set learning.reference=0`,
		Args: takes("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.show(cmd.Context(), func(ctx context.Context) (*result, error) {
				if parts < 1 {
					return nil, fmt.Errorf("--parts must be 1 or more, not %d", parts)
				}
				sets := slices.Clone(o.sets)
				if policy != "" {
					sets = append(sets, "learning.policy="+policy)
				}
				spec := o.spec(args[0], sets)
				s, err := scenario.LoadGameFrom(spec.Files, spec.File, spec.Overrides...)
				if err != nil {
					return nil, err
				}
				return o.learn(ctx, spec, s, runs, parts)
			})
		},
	}
	cmd.Flags().StringVar(&policy, "policy", "", "act on θ by policy `P`: thompson, greedy, ucb, epsilon-greedy or full (default: FILE's, or thompson)")
	cmd.Flags().IntVar(&runs, "runs", sweep.LearningRuns, "average `N` runs, with seeds from --seed on")
	cmd.Flags().IntVar(&parts, "parts", 1, "split the agents of each run into `N` parts, which exchange only messages")
	cmd.Flags().StringVar(&o.route, "route", "autodiff", "take gradients by route `R`: autodiff, analytic or gorgonia")
	o.addNATSFlags(cmd)
	return cmd
}

func (o *options) learn(ctx context.Context, spec task.Spec, s *scenario.Scenario, runs, parts int) (*result, error) {
	settings, bar := s.Game.Learning, o.progress(max(1, runs), "learning")
	settings.Snapshots, settings.TrackBeliefs = snapshots, true
	study := learn.Study{
		World:    func(seed uint64) (*learn.World, error) { return s.Game.World(seed, game.Route(o.route)) },
		Settings: &settings, Seed: o.seed, Runs: runs, Parts: parts,
		Progress: func() { _ = bar.Add(1) }, // a bar that cannot be drawn stops nothing
	}
	summary, err := o.runStudy(ctx, spec, study)
	_ = bar.Close()
	if summary == nil {
		return nil, err
	}
	if distance := summary.Stationarity.Mean; distance[len(distance)-1] > divergence*(1+distance[0]) {
		err = cmp.Or(err, fmt.Errorf("%w: stationarity grew from %.3g to %.3g, so the steps overshoot: %s",
			solvers.ErrNotConverged, distance[0], distance[len(distance)-1], overshootRemedy(settings)))
	}
	r := &result{fields: learned(summary, settings), figures: learningFigures(s, summary, o.seed), text: func(w io.Writer) {
		fmt.Fprintf(w, "%s: %s, %d agents, %d steps, %v penalty",
			s.Name, settings.Policy, summary.Stage.Network.Agents(), settings.Steps, settings.Penalty.Rule)
		if summary.Runs > 1 {
			fmt.Fprintf(w, "; means of %d runs ± their standard errors", summary.Runs)
		}
		fmt.Fprint(w, "\n\n")
		printCurves(w, summary)
		printMeasures(w, summary)
		printBounds(w, summary)
		printParts(w, summary, settings.Steps)
		printInterruption(w, err)
	}}
	return r.withStatus(err), err
}

type namedCurve struct {
	name string
	learn.Curve
}

// curves returns the series of a summary. Without reference runs there is no regret.
func curves(s *learn.Summary) []namedCurve {
	all := []namedCurve{{"welfare", s.Welfare}, {"violation", s.Violation}, {"stationarity", s.Stationarity}, {"regret", s.Regret}}
	return slices.DeleteFunc(all, func(c namedCurve) bool { return c.Mean == nil })
}

func learned(s *learn.Summary, settings learn.Settings) record {
	fields := record{{"policy", settings.Policy}, {"runs", s.Runs}, {"steps", settings.Steps}}
	for _, c := range curves(s) {
		fields = append(fields, field{c.name, c.Mean}, field{c.name + "_stderr", c.Stderr})
	}
	var price, priceError any // null unless welfare is positive
	if e, ok := s.Measures["price_of_miscoordination"]; ok {
		price, priceError = e.Mean, e.Stderr
	}
	return slices.Concat(fields, record{
		{"price_of_miscoordination", price}, {"price_of_miscoordination_stderr", priceError},
		{"measures", s.Measures}, {"snapshots", each(s.Snapshots, snapshotRecord)}, {"dim", s.Stage.Dim}, {"edges", s.Stage.Network.Edges()},
	}, finalState(s), bounds(s), partsRecord(s))
}

// printCurves shows the series at a few steps.
func printCurves(w io.Writer, s *learn.Summary) {
	fmt.Fprint(w, "step")
	for _, c := range curves(s) {
		fmt.Fprint(w, "\t", c.name)
	}
	last := len(s.Welfare.Mean) - 1
	for _, t := range slices.Compact([]int{0, last / 12, last / 6, last / 3, 2 * last / 3, last}) {
		fmt.Fprint(w, "\n", t)
		for _, c := range curves(s) {
			fmt.Fprint(w, "\t", sweep.Estimate{Mean: c.Mean[t], Stderr: c.Stderr[t]})
		}
	}
	fmt.Fprint(w, "\n\n")
}

func printMeasures(w io.Writer, s *learn.Summary) {
	for _, m := range [][2]string{
		{"welfare", "mean welfare"}, {"full_welfare", "  if θ were known"}, {"miscoordination_gap", "  the difference"},
		{"price_of_miscoordination", "price of miscoordination"},
		{"equilibrium_welfare", "equilibrium welfare"}, {"structural_loss", "  structural loss"}, {"learning_loss", "  learning loss"},
		{"information", "nats gained by an agent"}, {"belief_error", "error of a final belief"}, {"belief_deviation", "  its own deviation"},
		{"messages", "messages sent"}, {"delivered", "  delivered"},
	} {
		if e, ok := s.Measures[m[0]]; ok {
			fmt.Fprintf(w, "%s\t%v\n", m[1], sweep.Estimate(e))
		} else if _, compared := s.Measures["full_welfare"]; compared && m[0] == "price_of_miscoordination" {
			fmt.Fprintf(w, "%s\tnone, since welfare is not positive in every run\n", m[1])
		}
	}
}
