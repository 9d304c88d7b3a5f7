package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/table"
)

func init() { commands = append(commands, checkCommand) }

type checkOptions struct {
	claimed   string
	rounding  []float64 // of each entry of the claim, by the digits in its file
	asPrinted bool
}

func checkCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Compare the routes to a gradient stage by stage, or judge yours",
		Example: `  gradus check fire-rescue
  gradus check fire-rescue --as-printed
  gradus check three-types --at 0.3,0.2,0.2,0.1 --claimed grad.npy`,
		Args: takes("FILE"),
		RunE: o.atPoint(func(ctx context.Context, j job, x []float64) (*result, error) {
			var claimed []float64
			var err error
			if o.claimed != "" {
				if claimed, o.rounding, err = table.ReadRounded(o.claimed, "gradient", j.shape()...); err != nil {
					return nil, fmt.Errorf("--claimed: %w", err)
				}
			}
			c, err := j.check(ctx, x, claimed, o)
			if c == nil {
				return nil, err
			}
			for _, row := range c.rows {
				if _, done := j.(incentiveJob); row.name == "claimed" && !done { // Its later stages hang on the verdict.
					row.report.AllowRounding(o.rounding)
				}
			}
			return c.result(), cmp.Or(err, ctx.Err(), c.exit())
		}),
	}
	o.addPointFlag(cmd, "at")
	cmd.Flags().StringVar(&o.claimed, "claimed", "", "judge the gradient in `FILE` (.npy, .csv, a saved result, or numbers)")
	cmd.Flags().BoolVar(&o.asPrinted, "as-printed", false, "check the formulas as the paper prints them")
	return cmd
}

// checks is the outcome of the command check.
type checks struct {
	rows   []checkRow
	notes  []string // printed under the table
	fields record   // further keys of the JSON
}

// A checkRow is one stage's check.
type checkRow struct {
	name, equation string
	report         *gradcheck.Report
}

// verdict is that of the worst row.
func (c *checks) verdict() gradcheck.Verdict {
	verdict := gradcheck.Pass
	for _, row := range c.rows {
		if row.report.Verdict != gradcheck.Pass && verdict != gradcheck.Fail {
			verdict = row.report.Verdict
		}
	}
	return verdict
}

func (c *checks) exit() error {
	switch c.verdict() {
	case gradcheck.Pass:
		return nil
	case gradcheck.Fail:
		return quietExit(exitFailed)
	}
	return quietExit(exitUnsettled)
}

func (c *checks) result() *result {
	rows := make([]record, len(c.rows))
	for i, row := range c.rows {
		r := row.report
		rows[i] = record{
			{"name", row.name}, {"verdict", r.Verdict}, {"diagnosis", r.Summary()}, {"kind", r.Diagnosis.Kind},
			{"equation", row.equation}, {"routes", append([]string{}, r.Routes...)}, {"odd", append([]string{}, r.Odd...)},
			{"error", r.Worst}, {"note", r.Note},
		}
		if len(r.Taylor.Steps) > 0 {
			rows[i] = append(rows[i], field{"taylor_order", r.Taylor.Order})
		}
	}
	fields := record{{"verdict", c.verdict()}, {"checks", rows}, {"notes", append([]string{}, c.notes...)}}
	return &result{fields: append(fields, c.fields...), text: c.print, figures: c.figures}
}

func (c *checks) print(w io.Writer) {
	cited := slices.ContainsFunc(c.rows, func(row checkRow) bool { return row.equation != "" })
	label := func(name, equation string) string {
		if cited {
			return name + "\t" + equation
		}
		return name
	}
	fmt.Fprintf(w, "%s\troutes\tworst error\tverdict\n", label("check", "equation"))
	for _, row := range c.rows {
		r := row.report
		fmt.Fprintf(w, "%s\t%s\t%.1e\t%v\n", label(row.name, row.equation), strings.Join(r.Routes, ", "), r.Worst, r.Verdict)
	}
	fmt.Fprintln(w)
	for _, row := range c.rows {
		if r := row.report; r.Verdict != gradcheck.Pass {
			fmt.Fprintf(w, "%s: %s\n\n", row.name, strings.TrimSpace(r.String()))
		} else if remark := strings.TrimSpace(r.Summary() + " " + r.Note); remark != "" {
			fmt.Fprintf(w, "%s: %s\n", row.name, remark)
		}
	}
	for _, note := range c.notes {
		fmt.Fprintln(w, note)
	}
	fmt.Fprintln(w, "verdict:", c.verdict())
}
