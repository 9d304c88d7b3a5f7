package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/internal/table"
)

// A result is what a command found.
type result struct {
	fields record            // for --json and --out
	text   func(w io.Writer) // for a person; cells that end in tabs are aligned

	// figures, if not nil, adds to the page of --report and --plots. It runs only if one is given.
	figures func(*report.Page) error
}

// show does the work, and saves and prints its result even where there is an error too.
// The files come first, since the reader of standard output may have gone.
func (o *options) show(ctx context.Context, work func(context.Context) (*result, error)) error {
	stopLogging := o.console().logProgress()
	r, outcome := o.await(ctx, work)
	if r == nil {
		stopLogging()
		return outcome
	}
	unsaved := o.save(r, outcome)
	stopLogging()
	unprinted := o.print(r)
	if errors.Is(unprinted, syscall.EPIPE) { // the reader has seen all that it wants
		unprinted, outcome = nil, cmp.Or[error](outcome, quietExit(exitClosedPipe))
	}
	if lost := errors.Join(unsaved, unprinted); lost != nil {
		o.complain(outcome)
		return lost
	}
	return outcome
}

// grace is how long interrupted work has to return, if it has reported no progress.
const grace = 3 * time.Second

// await returns the result of the work. After an interruption it waits for work that has made
// progress, however long its current step takes, and gives up on any other.
func (o *options) await(ctx context.Context, work func(context.Context) (*result, error)) (*result, error) {
	var r *result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		r, err = work(ctx)
	}()
	select {
	case <-done:
		return r, err
	case <-ctx.Done():
	}
	select {
	case <-done:
		return r, err
	case <-time.After(grace):
	}
	if !o.console().hasAdvanced() {
		return nil, ctx.Err()
	}
	fmt.Fprintln(o.stderr, "gradus: finishing the current step to keep the result; interrupt again to stop at once")
	<-done
	return r, err
}

// save writes every file that the flags ask for, whichever of them fail.
func (o *options) save(r *result, outcome error) error {
	var err error
	if o.out != "" {
		err = table.WriteFile(o.out, r.writeJSON)
	}
	return errors.Join(err, o.publish(r, outcome))
}

func (o *options) print(r *result) error {
	if o.json {
		return r.writeJSON(o.stdout)
	}
	return r.writeText(o.stdout)
}

func (r *result) writeJSON(w io.Writer) error { return r.fields.write(w) }

func (r *result) writeText(w io.Writer) error {
	buffer := bufio.NewWriter(w) // keeps the first error
	aligned := &aligner{table: tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
	r.text(aligned)
	return cmp.Or(aligned.table.Flush(), buffer.Flush())
}

// alignedLines is the most lines whose columns are aligned together. A tabwriter holds them all,
// at some hundred bytes each.
const alignedLines = 100_000

// An aligner is a tabwriter that is flushed after every alignedLines lines.
type aligner struct {
	table *tabwriter.Writer
	lines int
}

func (a *aligner) Write(p []byte) (int, error) {
	n, err := a.table.Write(p)
	a.lines += bytes.Count(p, []byte("\n"))
	if err == nil && a.lines >= alignedLines && bytes.HasSuffix(p, []byte("\n")) {
		a.lines, err = 0, a.table.Flush()
	}
	return n, err
}

// withStatus adds the key "status", which names the exit status of work that returned err.
func (r *result) withStatus(err error) *result {
	names := map[int]string{exitDone: "done", exitUnsettled: "not converged", exitInterrupted: "interrupted"}
	r.fields = append(r.fields, field{"status", cmp.Or(names[exitStatus(err)], "failed")})
	return r
}

// printInterruption says, below a result, if err cut it short.
func printInterruption(w io.Writer, err error) {
	if errors.Is(err, context.Canceled) {
		fmt.Fprintln(w, "\nInterrupted: this is the result so far.")
	}
}

// shown is the most items of a list that text output gives.
const shown = table.BriefItems

// numbers formats a vector for a person.
func numbers(values []float64) string { return table.Brief(values) }
