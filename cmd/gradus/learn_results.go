package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/problems/game/learn"
)

func snapshotRecord(s learn.Snapshot) record { return record{{"step", s.Step}, {"actions", s.Actions}} }

// finalState returns the first run's multipliers and beliefs, and the course of the beliefs in all runs.
func finalState(s *learn.Summary) record {
	var beliefs, consistency any // null if the agents know θ
	if s.BeliefMeans != nil {
		rows := func(table []float64) [][]float64 { return slices.Collect(slices.Chunk(table, len(s.Theta))) }
		beliefs = record{{"mean", rows(s.BeliefMeans)}, {"deviation", rows(s.BeliefDeviations)}}
		consistency = record{
			{"steps", s.BeliefSteps}, {"error", s.BeliefError.Mean}, {"error_stderr", s.BeliefError.Stderr},
			{"deviation", s.BeliefDeviation.Mean}, {"deviation_stderr", s.BeliefDeviation.Stderr},
		}
	}
	return record{{"theta", s.Theta}, {"multipliers", s.Multipliers}, {"beliefs", beliefs}, {"consistency", consistency}}
}

// bounds returns each agent's regret and the two theorems. Without reference runs there is nothing.
func bounds(s *learn.Summary) (fields record) {
	if b := s.RegretBound; b != nil {
		theorem := record{{"bounds", nil}, {"exceeded", nil}, {"vacuous", nil}}
		if b.Bounds != nil {
			theorem = record{{"bounds", b.Bounds}, {"exceeded", b.Exceeded}, {"vacuous", b.Vacuous}}
		}
		fields = record{
			{"agent_regret", s.AgentRegret.Mean}, {"agent_regret_stderr", s.AgentRegret.Stderr},
			{"theorem_3", append(theorem, field{"least_m", b.LeastM})},
		}
	}
	if margin, ok := s.Measures["learning_loss_margin"]; ok {
		fields = append(fields, field{"theorem_5", record{
			{"loss", s.Measures["learning_loss"]}, {"bound", s.Measures["learning_loss_bound"]}, {"margin", margin},
		}})
	}
	return fields
}

func printBounds(w io.Writer, s *learn.Summary) {
	if b := s.RegretBound; b != nil {
		fmt.Fprintf(w, "\nregret of an agent\t%s\n", spread(s.AgentRegret.Mean))
		switch {
		case b.Bounds == nil:
			fmt.Fprint(w, "  bound of Theorem 3\tnone: this payoff has no known M\n")
		case b.Exceeded > 0:
			fmt.Fprintf(w, "  bound of Theorem 3\t%s: exceeded by %d of %d agents\n", spread(b.Bounds), b.Exceeded, len(b.Bounds))
		case b.Vacuous:
			fmt.Fprintf(w, "  bound of Theorem 3\t%s: vacuous, being above the regret of never moving\n", spread(b.Bounds))
		default:
			fmt.Fprintf(w, "  bound of Theorem 3\t%s: no agent is two standard errors above it\n", spread(b.Bounds))
		}
		fmt.Fprintf(w, "  least M that would do\t%.3g\n", b.LeastM)
	}
	if margin, ok := s.Measures["learning_loss_margin"]; ok {
		verdict := "holds, by"
		if margin.Mean < 0 {
			verdict, margin.Mean = "fails, by", -margin.Mean
		}
		fmt.Fprintf(w, "learning loss\t%v\n  bound of Theorem 5\t%v: %s %v\n",
			sweep.Estimate(s.Measures["learning_loss"]), sweep.Estimate(s.Measures["learning_loss_bound"]), verdict, sweep.Estimate(margin))
	}
	if s.RegretBound != nil && s.RegretBound.Bounds != nil {
		fmt.Fprint(w, "\nTheorem 3 speaks only of means over many runs of thompson with learning.theta=prior.\n")
	}
}

func spread(values []float64) string {
	return fmt.Sprintf("%.4g to %.4g", slices.Min(values), slices.Max(values))
}

// partsRecord returns what is particular to a run in parts.
func partsRecord(s *learn.Summary) record {
	if s.CutEdges == 0 {
		return nil
	}
	return record{{"cut_edges", s.CutEdges}, {"lost_parts", append([]learn.LostPart{}, s.Lost...)}}
}

func printParts(w io.Writer, s *learn.Summary, steps int) {
	if s.CutEdges > 0 {
		fmt.Fprintf(w, "\nThe parts of the first run cut %d of its %d edges.\n", s.CutEdges, len(s.Stage.Network.Edges()))
	}
	for _, lost := range s.Lost {
		fmt.Fprintf(w, "Warning: %s.\n", lossText(lost, steps))
	}
	if s.Lost != nil {
		fmt.Fprintln(w, "A lost part counts with its last reported values, and the measures that need later runs are left out.")
	}
}

func lossText(lost learn.LostPart, steps int) string {
	if lost.Step > steps {
		return fmt.Sprintf("part %d of seed %d was lost in the runs for comparison", lost.Part, lost.Seed)
	}
	return fmt.Sprintf("part %d of seed %d was lost at step %d, and its %d agents dropped out", lost.Part, lost.Seed, lost.Step, lost.Agents)
}

func overshootRemedy(s learn.Settings) string {
	if s.Alpha != nil {
		return "lower learning.alpha or learning.beta"
	}
	return "raise learning.curvature"
}
