package sweep

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// String gives the mean to the precision that its standard error warrants.
func (e Estimate) String() string { return e.format("") }

func (e Estimate) format(sign string) string {
	const mostDecimals, largestPlain = 7, 1e9             // beyond these, fixed-point notation is too wide for a table
	decimals := 1 - int(math.Floor(math.Log10(e.Stderr))) // that give the standard error two digits
	if e.Stderr == 0 || decimals > mostDecimals || math.Abs(e.Mean) > largestPlain {
		return strings.TrimSuffix(fmt.Sprintf("%"+sign+".6g ± %.2g", e.Mean, e.Stderr), " ± 0")
	}
	return fmt.Sprintf("%"+sign+".*f ± %.*f", max(0, decimals), e.Mean, max(0, decimals), e.Stderr)
}

// WriteTable writes the named measures in aligned columns, each beside its paired
// difference. It leaves out the keys that are the same in all rows. Failures follow the table.
func (r *Result) WriteTable(w io.Writer, names []string) error {
	keys := slices.DeleteFunc(slices.Clone(r.Keys), func(key string) bool {
		return !slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Setting[key] != r.Rows[0].Setting[key] })
	})
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	line := func(cells []string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }
	header := append(printable(keys), "runs")
	for _, name := range names {
		if header = append(header, name); len(r.Rows) > 1 {
			header = append(header, "Δ")
		}
	}
	line(header)
	for _, row := range r.Rows {
		cells := append(printable(row.values(keys)), strconv.Itoa(row.Runs))
		for _, name := range names {
			if cells = append(cells, cell(row.Measures, name, "")); len(r.Rows) > 1 {
				cells = append(cells, cell(row.Differences, name, "+"))
			}
		}
		line(cells)
	}
	if r.anyFailed() {
		line(nil)
	}
	for i, row := range r.Rows {
		if row.Failed > 0 {
			name := strings.Join(append([]string{fmt.Sprint("row ", i+1)}, printable(row.values(keys))...), ", ")
			fmt.Fprintf(table, "%s: %d of %d runs failed: %s\n", name, row.Failed, row.Failed+row.Runs, row.errorLine())
		}
	}
	return table.Flush()
}

func (r *Result) anyFailed() bool {
	return slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Failed > 0 })
}

// errorLine returns the row's error on one line.
func (row Row) errorLine() string {
	return printable([]string{strings.Join(strings.Fields(row.Error), " ")})[0]
}

func cell(estimates map[string]Estimate, name, sign string) string {
	if e, ok := estimates[name]; ok {
		return e.format(sign)
	}
	return "-"
}

// printable quotes the texts that would break a table's layout or steer a terminal.
func printable(texts []string) (cells []string) {
	for _, text := range texts {
		if strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) }) {
			text = strconv.Quote(text)
		}
		cells = append(cells, text)
	}
	return cells
}

func (row Row) values(keys []string) (values []string) {
	for _, key := range keys {
		values = append(values, row.Setting[key])
	}
	return values
}

// WriteCSV writes four columns for each named measure: its mean, its paired difference,
// and their standard errors. If any run failed, the columns failed and error come last.
func (r *Result) WriteCSV(w io.Writer, names []string) error {
	header := append(inert(r.Keys), "runs")
	for _, name := range names {
		header = append(header, name, name+"_stderr", name+"_difference", name+"_difference_stderr")
	}
	anyFailed := r.anyFailed()
	if anyFailed {
		header = append(header, "failed", "error")
	}
	records := [][]string{header}
	for _, row := range r.Rows {
		record := append(inert(row.values(r.Keys)), strconv.Itoa(row.Runs))
		for _, name := range names {
			record = append(append(record, fields(row.Measures, name)...), fields(row.Differences, name)...)
		}
		if anyFailed {
			record = append(record, strconv.Itoa(row.Failed), row.errorLine())
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

func fields(estimates map[string]Estimate, name string) []string {
	if e, ok := estimates[name]; ok {
		return []string{fmt.Sprint(e.Mean), fmt.Sprint(e.Stderr)}
	}
	return []string{"", ""}
}

// inert puts an apostrophe before each text that a spreadsheet would run as a formula.
func inert(texts []string) (cells []string) {
	for _, text := range texts {
		if _, err := strconv.ParseFloat(text, 64); err != nil && strings.IndexAny(text, "=+-@\t\r") == 0 {
			text = "'" + text
		}
		cells = append(cells, text)
	}
	return cells
}
