package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/internal/table"
)

// draws reports whether figures are wanted.
func (o *options) draws() bool { return o.report != "" || o.plots != "" }

// prepareFiles refuses, before any long work, an output that could not be written.
func (o *options) prepareFiles(args []string) error {
	if o.plots != "" {
		if err := os.MkdirAll(o.plots, 0o777); err != nil {
			return fmt.Errorf("--plots: cannot write into %s: %w", o.plots, errors.Unwrap(err))
		}
		if err := table.CheckWritable(filepath.Join(o.plots, "figure.svg")); err != nil {
			return fmt.Errorf("--plots: cannot write into %s: %w", o.plots, errors.Unwrap(err))
		}
	}
	for _, output := range [][2]string{{"--out", o.out}, {"--report", o.report}} {
		flag, path := output[0], output[1]
		if path == "" {
			continue
		}
		if slices.ContainsFunc(args, func(input string) bool { return sameRegularFile(path, input) }) {
			return fmt.Errorf("%s: cannot write %s: it is the command's input", flag, path)
		}
		if err := table.CheckWritable(path); err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
	}
	if o.report != "" && (filepath.Clean(o.report) == filepath.Clean(o.out) || sameRegularFile(o.report, o.out)) {
		return fmt.Errorf("--out and --report are both %s; give each a file of its own", o.out)
	}
	return nil
}

func sameRegularFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
}

// newPage returns the page of a command before it has a result.
func (o *options) newPage(cmd *cobra.Command, args []string) *report.Page {
	page := &report.Page{Title: cmd.CommandPath(), Command: commandLine(withoutCredentials(os.Args[1:]))}
	if len(args) > 0 {
		page.Title += " " + filepath.Base(args[0])
	}
	page.Set("version", version())
	page.Set("seed", fmt.Sprint(o.seed))
	for _, name := range []string{"route", "method", "step", "starts", "tolerance", "iterations", "time", "policy", "runs"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && (flag.Changed || name == "route") {
			page.Set(name, flag.Value.String())
		}
	}
	for _, set := range o.sets {
		page.Set("set", set)
	}
	return page
}

// commandLine quotes arguments as a POSIX shell needs them.
func commandLine(args []string) string {
	plain, line := regexp.MustCompile(`^[\w./,:=+-]+$`), "gradus"
	for _, arg := range args {
		if !plain.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		line += " " + arg
	}
	return line
}

// publish writes the files of --report and --plots for a result and the error that came with it.
func (o *options) publish(r *result, outcome error) error {
	if !o.draws() {
		return nil
	}
	page := o.page
	var output strings.Builder
	failures := r.writeText(&output)
	page.Output = output.String()
	if errors.Is(outcome, context.Canceled) {
		page.Warnings = append(page.Warnings, "Interrupted: this is the result so far.")
	} else if outcome != nil && !errors.As(outcome, new(quietExit)) {
		page.Warnings = append(page.Warnings, outcome.Error())
	}
	if r.figures != nil {
		if err := r.draw(page); err != nil {
			failures = fmt.Errorf("some figures are missing: %w", err)
			page.Warnings = append(page.Warnings, failures.Error())
		}
	}
	if o.report != "" {
		failures = errors.Join(failures, page.Save(o.report))
	}
	if o.plots != "" {
		failures = errors.Join(failures, page.SaveFigures(o.plots))
		if len(page.Figures) == 0 {
			fmt.Fprintln(o.stderr, "gradus: --plots: this result has no figures")
		}
	}
	return failures
}

// draw adds the result's figures to the page. The result has yet to be printed, so a panic in
// drawing must not end the process.
func (r *result) draw(page *report.Page) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("drawing failed: %v", fault)
		}
	}()
	return r.figures(page)
}

// chart returns a panel with linear axes.
func chart(title, x, y string, series ...report.Series) report.Chart {
	return report.Chart{Title: title, X: report.Axis{Label: x}, Y: report.Axis{Label: y}, Series: series}
}

// logChart returns a panel whose y axis is logarithmic.
func logChart(title, x, y string, series ...report.Series) report.Chart {
	c := chart(title, x, y, series...)
	c.Y.Log = true
	return c
}

// each returns f of each item.
func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}
