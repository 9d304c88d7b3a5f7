package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/task"
)

func init() { commands = append(commands, inferCommand) }

func inferCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "infer FILE SEQUENCES.csv",
		Short: "Print the posterior over types for logged sequences, one a row",
		Example: `  gradus infer fire-rescue log.csv --at 2.74
  gradus infer fire-rescue log.npy --at best.json --json`,
		Args: takes("FILE", "SEQUENCES.csv"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.atPoint(func(_ context.Context, t task.Task, x []float64) (*result, error) {
				if shown, ok := o.viewOf(t).(incentiveView); ok {
					return shown.infer(x, args[1])
				}
				return nil, fmt.Errorf("%s is not an incentive scenario, so it has no types to infer", args[0])
			})(cmd, args)
		},
	}
	o.addPointFlag(cmd, "at")
	return cmd
}

func (iv incentiveView) infer(x []float64, file string) (*result, error) {
	var symbolNames []string
	if iv.Grid != nil {
		symbolNames = iv.Grid.SymbolNames()
	}
	_, _, symbols := iv.Incentive.Followers[0].Dims()
	logged, err := table.ReadSequences(table.Dir(""), file, symbols, symbolNames)
	if err != nil {
		return nil, err
	}
	sequences, lines := make([][]int, len(logged)), make([]int, len(logged))
	for k, s := range logged {
		sequences[k], lines[k] = s.Symbols, s.Line // The result keeps only the lines.
	}
	posteriors, err := iv.Incentive.Infer(x, sequences)
	if impossible := new(incentive.ImpossibleError); errors.As(err, &impossible) {
		return nil, fmt.Errorf("%s:%d: %w: its probability is zero under all of them", file, lines[impossible.Sequence], err)
	}
	if tooLong := new(incentive.HorizonError); errors.As(err, &tooLong) {
		return nil, fmt.Errorf("%s:%d: %w; raise the horizon", file, lines[tooLong.Sequence], err)
	}
	if err != nil {
		return nil, err
	}
	types := iv.types
	return &result{fields: record{{"types", types}, {"posteriors", posteriors}}, figures: posteriorFigure(types, posteriors), text: func(w io.Writer) {
		fmt.Fprintf(w, "line\t%s\tmost probable\n", strings.Join(types, "\t"))
		for k, p := range posteriors {
			fmt.Fprintf(w, "%d\t%s\t%s\n", lines[k], probabilities(p), types[floats.MaxIdx(p)])
		}
	}}, nil
}
