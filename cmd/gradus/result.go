package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
	"github.com/gradus-go/gradus/internal/table"
)

// A result is what a command found.
type result struct {
	fields record            // for --json, --out and sweeps
	text   func(w io.Writer) // for a person; cells that end in tabs are aligned

	// figures, if not nil, adds to the page of --report and --plots. It runs only if one is given.
	figures func(*report.Page) error
}

// grace is how long interrupted work has to hand over its best result.
const grace = 3 * time.Second

// show does the work and prints its result, even where there is an error too.
func (o *options) show(ctx context.Context, work func(context.Context) (*result, error)) error {
	var r *result
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		r, err = work(ctx)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(grace):
			return ctx.Err()
		}
	}
	if r == nil {
		return err
	}
	return cmp.Or(o.write(r), o.publish(r, err), err)
}

func (o *options) write(r *result) error {
	show := r.writeText
	if o.json {
		show = r.writeJSON
	}
	if err := show(o.stdout); err != nil || o.out == "" {
		return err
	}
	return table.WriteFile(o.out, r.writeJSON)
}

func (r *result) writeText(w io.Writer) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.text(aligned)
	return aligned.Flush()
}

func (r *result) writeJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r.fields) }

// A record is a JSON object whose keys keep their order. JSON has no NaN or infinity, so among its
// floats and slices of floats those become the strings "NaN", "Infinity" and "-Infinity".
type record []field

type field struct {
	key   string
	value any
}

func (r record) MarshalJSON() ([]byte, error) {
	pairs := make([]string, len(r))
	for i, f := range r {
		key, _ := json.Marshal(f.key) // a string always encodes
		value, err := json.Marshal(encodable(f.value))
		if err != nil {
			return nil, err
		}
		pairs[i] = string(key) + ":" + string(value)
	}
	return []byte("{" + strings.Join(pairs, ",") + "}"), nil
}

func encodable(value any) any {
	switch v := value.(type) {
	case float64:
		if math.IsNaN(v - v) {
			return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(v))
		}
	case []float64:
		return encodables(v)
	case [][]float64:
		return encodables(v)
	}
	return value
}

func encodables[T any](values []T) []any {
	out := make([]any, len(values))
	for i, v := range values {
		out[i] = encodable(v)
	}
	return out
}

// shown is the most items of a list that text output gives.
const shown = 12

// numbers formats a vector for a person.
func numbers(values []float64) string {
	cells := make([]string, min(len(values), shown))
	for i := range cells {
		cells[i] = fmt.Sprintf("%.10g", values[i])
	}
	if len(values) > shown {
		cells = append(cells, fmt.Sprintf("… (%d in all; --json gives them)", len(values)))
	}
	return strings.Join(cells, ", ")
}
