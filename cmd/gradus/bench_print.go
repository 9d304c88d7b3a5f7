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
		routes = append(routes, field{r.Name, resultFields(r)})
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

// resultFields lists what was measured of a route, and leaves out what was not.
func resultFields(r bench.Result) record {
	fields, hasValue := timingFields(r.WithGradient, r.SelfTimed), r.ValueOnly.Calls > 0
	if hasValue {
		fields = append(fields, field{"value_only", timingFields(r.ValueOnly, r.SelfTimed)})
	}
	if fields = append(fields, field{"setup_seconds", r.Setup}); !r.SelfTimed {
		fields = append(fields, field{"peak_bytes", r.PeakBytes})
	}
	if hasValue {
		fields = append(fields, field{"value", r.Value})
	}
	return append(fields, field{"gradient_norm", r.GradientNorm})
}

func timingFields(t bench.Timing, selfTimed bool) record {
	fields := record{
		{"seconds", t.Median}, {"quartiles", []float64{t.Q1, t.Q3}}, {"spread", t.Spread()}, {"calls", t.Calls},
		{"first_call_seconds", t.First},
	}
	if selfTimed {
		return fields
	}
	return append(fields, field{"allocations", t.Allocs}, field{"allocated_bytes", t.Bytes})
}

func printTimings(w io.Writer, report *bench.Report) {
	fmt.Fprintln(w, "route\tset-up\tvalue\tvalue and gradient\trelative\t÷ value\tallocations\tpeak memory")
	median := func(t bench.Timing) string { return fmt.Sprintf("%s ± %.0f%%", inSeconds(t.Median), 100*t.Spread()) }
	for _, r := range report.Results {
		both, value, overValue, memory := r.WithGradient, "-", "-", "-\t-"
		if r.ValueOnly.Calls > 0 {
			value, overValue = median(r.ValueOnly), fmt.Sprintf("%.1f", both.Median/r.ValueOnly.Median)
		}
		if !r.SelfTimed {
			memory = fmt.Sprintf("%.0f (%s)\t%s", both.Allocs, inBytes(both.Bytes), inBytes(float64(r.PeakBytes)))
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%.2f×\t%s\t%s\n", printable(r.Name), inSeconds(r.Setup), value, median(both),
			both.Median/report.Results[0].WithGradient.Median, overValue, memory)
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
				if fmt.Fprintf(w, "%s\t%d\t%.0f ns/op", name, turn.Calls, 1e9*turn.Seconds); !r.SelfTimed {
					fmt.Fprintf(w, "\t%.0f B/op\t%.0f allocs/op", turn.Bytes, turn.Allocs)
				}
				fmt.Fprintln(w)
			}
		}
	}
}

func printPlatform(w io.Writer) {
	fmt.Fprintf(w, "goos: %s\ngoarch: %s\n", runtime.GOOS, runtime.GOARCH)
}

func (b *benchmark) benchmarkName(what, keys string) string {
	file := strings.TrimSuffix(filepath.Base(b.file), filepath.Ext(b.file))
	name := fmt.Sprintf("Benchmark%s/file=%s/%s-%d", what, file, keys, runtime.GOMAXPROCS(0))
	return strings.Join(strings.Fields(name), "_")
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
