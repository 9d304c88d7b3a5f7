package main

import (
	"fmt"
	"io"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/bench"
)

func (b *benchmark) timings(report *bench.Report, variables int) *result {
	routes, skipped := record{}, record{}
	for _, r := range report.Results {
		routes = append(routes, field{r.Name, append(timingFields(r.WithGradient), record{
			{"value_only", timingFields(r.ValueOnly)}, {"setup_seconds", r.Setup}, {"peak_bytes", r.PeakBytes},
			{"value", r.Value}, {"gradient_norm", r.GradientNorm},
		}...)})
	}
	for _, s := range report.Skipped {
		skipped = append(skipped, field{s.Name, s.Reason})
	}
	fields := record{
		{"routes", routes}, {"skipped", skipped}, {"verified", report.Verified}, {"verification", report.Verification},
		{"variables", variables}, {"threads", runtime.GOMAXPROCS(0)},
	}
	return &result{fields: fields, figures: routeFigures(report.Results), text: func(w io.Writer) {
		if b.format == "go" {
			b.printSamples(w, report)
		} else {
			printTimings(w, report)
		}
		for _, s := range report.Skipped {
			fmt.Fprintf(w, "%s was skipped: %s\n", s.Name, s.Reason)
		}
		fmt.Fprintf(w, "# %s\n", report.Verification)
	}}
}

func timingFields(t bench.Timing) record {
	return record{
		{"seconds", t.Median}, {"quartiles", []float64{t.Q1, t.Q3}}, {"spread", t.Spread()}, {"calls", t.Calls},
		{"first_call_seconds", t.First}, {"allocations", t.Allocs}, {"allocated_bytes", t.Bytes},
	}
}

func printTimings(w io.Writer, report *bench.Report) {
	fmt.Fprintln(w, "route\tset-up\tvalue\tvalue and gradient\trelative\t÷ value\tallocations\tpeak memory")
	for _, r := range report.Results {
		value, both := r.ValueOnly, r.WithGradient
		fmt.Fprintf(w, "%s\t%s\t%s ± %.0f%%\t%s ± %.0f%%\t%.2f×\t%.1f\t%.0f (%s)\t%s\n",
			r.Name, inSeconds(r.Setup), inSeconds(value.Median), 100*value.Spread(), inSeconds(both.Median), 100*both.Spread(),
			both.Median/report.Results[0].WithGradient.Median, both.Median/value.Median,
			both.Allocs, inBytes(both.Bytes), inBytes(float64(r.PeakBytes)))
	}
	fmt.Fprintln(w)
}

// printSamples writes each turn as a line of Go's benchmark format.
func (b *benchmark) printSamples(w io.Writer, report *bench.Report) {
	printPlatform(w)
	for _, r := range report.Results {
		for i, t := range []bench.Timing{r.ValueOnly, r.WithGradient} {
			name := b.benchmarkName([]string{"Value", "Gradient"}[i], "route="+r.Name)
			for _, turn := range t.Turns {
				fmt.Fprintf(w, "%s\t%d\t%.0f ns/op\t%.0f B/op\t%.0f allocs/op\n", name, turn.Calls, 1e9*turn.Seconds, turn.Bytes, turn.Allocs)
			}
		}
	}
}

func printPlatform(w io.Writer) {
	fmt.Fprintf(w, "goos: %s\ngoarch: %s\n", runtime.GOOS, runtime.GOARCH)
}

func (b *benchmark) benchmarkName(what, keys string) string {
	file := strings.TrimSuffix(filepath.Base(b.file), filepath.Ext(b.file))
	return fmt.Sprintf("Benchmark%s/file=%s/%s-%d", what, strings.Join(strings.Fields(file), "_"), keys, runtime.GOMAXPROCS(0))
}

func (b *benchmark) curves(s *bench.Scaling, sizes []int, how string) *result {
	routes, skipped, crossovers := record{}, record{}, []record{}
	for _, c := range s.Curves {
		if len(c.Sizes) > 0 {
			routes = append(routes, field{c.Route, record{{"sizes", c.Sizes}, {"seconds", c.Seconds}, {"exponent", c.Exponent}}})
		}
		if c.Stopped != "" {
			skipped = append(skipped, field{c.Route, c.Stopped})
		}
	}
	for _, c := range s.Crossovers {
		crossovers = append(crossovers, record{{"faster", c.Faster}, {"slower", c.Slower}, {"size", c.Size}})
	}
	fields := record{
		{"scale", b.axis}, {"resized_by", how}, {"sizes", sizes}, {"routes", routes}, {"crossovers", crossovers},
		{"skipped", skipped}, {"verified", len(s.Unverified) == 0}, {"threads", runtime.GOMAXPROCS(0)},
	}
	return &result{fields: fields, figures: scalingFigures(s, b.axis), text: func(w io.Writer) {
		if b.format == "go" {
			b.printPoints(w, s)
		} else {
			b.printCurves(w, s, sizes)
		}
		for _, f := range skipped {
			fmt.Fprintf(w, "%s was skipped %s\n", f.key, f.value)
		}
		if len(s.Unverified) > 0 {
			fmt.Fprintf(w, "# not verified at %v\n", s.Unverified)
		}
		fmt.Fprintf(w, "# %s: %s\n", b.axis, how)
	}}
}

func (b *benchmark) printCurves(w io.Writer, s *bench.Scaling, sizes []int) {
	row := func(head any, cell func(bench.Curve) string) {
		fmt.Fprint(w, head)
		for _, c := range s.Curves {
			fmt.Fprint(w, "\t", cell(c))
		}
		fmt.Fprintln(w)
	}
	row(b.axis, func(c bench.Curve) string { return c.Route })
	for _, size := range sizes {
		row(size, func(c bench.Curve) string {
			if i := slices.Index(c.Sizes, float64(size)); i >= 0 {
				return inSeconds(c.Seconds[i])
			}
			return "-"
		})
	}
	row("exponent", func(c bench.Curve) string {
		if math.IsNaN(c.Exponent) {
			return "-"
		}
		return fmt.Sprintf("%.2f", c.Exponent)
	})
	fmt.Fprintln(w)
	for _, c := range s.Crossovers {
		fmt.Fprintf(w, "%s overtakes %s at about %.0f %s\n", c.Faster, c.Slower, c.Size, b.axis)
	}
	if len(s.Crossovers) == 0 && len(s.Curves) > 1 {
		fmt.Fprintln(w, "No route clearly overtakes another at these sizes.")
	}
}

// printPoints writes each median as a line of Go's benchmark format.
func (b *benchmark) printPoints(w io.Writer, s *bench.Scaling) {
	printPlatform(w)
	for _, c := range s.Curves {
		for i, size := range c.Sizes {
			name := b.benchmarkName("Gradient", fmt.Sprintf("route=%s/%s=%.0f", c.Route, b.axis, size))
			fmt.Fprintf(w, "%s\t1\t%.0f ns/op\n", name, 1e9*c.Seconds[i])
		}
	}
}

func inSeconds(seconds float64) string { return inUnits(1e9*seconds, "ns", "µs", "ms", "s") }
func inBytes(bytes float64) string     { return inUnits(bytes, "B", "kB", "MB", "GB") }

// inUnits gives v to three figures in one of the units, each a thousand of the last.
func inUnits(v float64, units ...string) string {
	for v >= 999.5 && len(units) > 1 {
		v, units = v/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", v, units[0])
}
