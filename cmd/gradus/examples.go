package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/problems/scenario"
)

func init() { commands = append(commands, examplesCommand) }

func examplesCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "examples [NAME]",
		Short: "List the built-in examples, or print one to edit",
		Example: `  gradus examples
  gradus examples fire-rescue > mine.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.show(cmd.Context(), func(context.Context) (*result, error) {
				if len(args) == 0 {
					return listExamples(), nil
				}
				e, err := scenario.FindExample(args[0])
				if err != nil {
					return nil, err
				}
				return &result{
					fields: append(describeExample(e), field{"source", e.Source}),
					text:   func(w io.Writer) { fmt.Fprint(w, e.Source) },
				}, nil
			})
		},
	}
}

func listExamples() *result {
	var rows []record
	for _, e := range scenario.Examples() {
		rows = append(rows, describeExample(e))
	}
	return &result{fields: record{{"examples", rows}}, text: func(w io.Writer) {
		for _, e := range scenario.Examples() {
			first, _, _ := strings.Cut(e.Summary, ". ")
			fmt.Fprintf(w, "%s\t%s.\n", e.Name, strings.TrimSuffix(first, "."))
		}
	}}
}

func describeExample(e scenario.Example) record {
	return record{{"name", e.Name}, {"file", e.File}, {"summary", e.Summary}}
}
