package sweep

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/gradus-go/gradus/solvers"
)

// A Result holds a row for each setting.
type Result struct {
	Keys []string `json:"keys"`
	Seed uint64   `json:"seed"`
	Rows []Row    `json:"rows"`
}

// A Row summarises the runs of one setting. It leaves out a measure that some run lacks.
type Row struct {
	Setting  map[string]string   `json:"setting"`
	Runs     int                 `json:"runs"` // that finished
	Measures map[string]Estimate `json:"measures"`
	Curves   map[string]Curve    `json:"curves,omitempty"`

	// Failed counts the runs that gave an error, and Error is that of the lowest seed.
	Failed int    `json:"failed,omitempty"`
	Error  string `json:"error,omitempty"`

	// Differences holds this row's measures less those of row Against, seed by seed.
	// The first row has none.
	Differences map[string]Estimate `json:"differences,omitempty"`
	Against     *int                `json:"against,omitempty"`
}

// An Estimate is a mean over runs. Its standard error is zero if there is only one.
type Estimate struct {
	Mean   float64 `json:"mean"`
	Stderr float64 `json:"stderr"`
}

// A Curve holds an estimate for each step.
type Curve struct {
	Mean   []float64 `json:"mean"`
	Stderr []float64 `json:"stderr"`
}

// Names returns the measures that any row has, sorted.
func (r *Result) Names() []string {
	names := map[string]Estimate{}
	for _, row := range r.Rows {
		maps.Copy(names, row.Measures)
	}
	return slices.Sorted(maps.Keys(names))
}

// CheckConverged returns an error that wraps [solvers.ErrNotConverged] if any solve fell short.
// Such a run is no failure: it counts in its row, and in the measure "converged".
func (r *Result) CheckConverged() error {
	for i, row := range r.Rows {
		if share, ok := row.Measures["converged"]; ok && share.Mean < 1 {
			return fmt.Errorf("%w: some solves fell short, first in row %d; --measure converged gives each row's share", solvers.ErrNotConverged, i+1)
		}
	}
	return nil
}

func (p Plan) summarise(settings [][]string, rows []runs) *Result {
	r := &Result{Keys: []string{}, Seed: p.Seed}
	for _, axis := range p.Axes {
		r.Keys = append(r.Keys, axis.Key)
	}
	for i, setting := range settings {
		finished := slices.DeleteFunc(slices.Clone(rows[i].samples), func(s *Sample) bool { return s == nil })
		row := Row{Setting: map[string]string{}, Runs: len(finished), Measures: means(finished), Curves: curves(finished)}
		if row.Failed = rows[i].failed; row.Failed > 0 {
			row.Error = rows[i].err.Error()
		}
		for j, key := range r.Keys {
			row.Setting[key] = setting[j]
		}
		if against := 0; i > 0 {
			if p.Consecutive {
				against = i - 1
			}
			row.Against, row.Differences = &against, means(differences(rows[i].samples, rows[against].samples))
		}
		r.Rows = append(r.Rows, row)
	}
	return r
}

// differences returns a less b, for each seed that both finished.
func differences(a, b []*Sample) (paired []*Sample) {
	for run, sample := range a {
		if sample == nil || b[run] == nil {
			continue
		}
		difference := &Sample{Measures: map[string]float64{}}
		for name, v := range sample.Measures {
			if base, ok := b[run].Measures[name]; ok {
				difference.Measures[name] = v - base
			}
		}
		paired = append(paired, difference)
	}
	return paired
}

func means(samples []*Sample) map[string]Estimate {
	values := map[string][]float64{}
	for _, s := range samples {
		for name, v := range s.Measures {
			if !math.IsNaN(v) && !math.IsInf(v, 0) {
				values[name] = append(values[name], v)
			}
		}
	}
	estimates := map[string]Estimate{}
	for name, all := range values {
		if len(all) == len(samples) {
			estimates[name] = estimate(all)
		}
	}
	return estimates
}

// curves averages the series, each over the steps that all runs have.
func curves(samples []*Sample) map[string]Curve {
	if len(samples) == 0 {
		return nil
	}
	all, values := map[string]Curve{}, make([]float64, len(samples))
	for name, first := range samples[0].Series {
		steps := len(first)
		for _, s := range samples {
			steps = min(steps, len(s.Series[name]))
		}
		for t := range steps {
			for i, s := range samples {
				values[i] = s.Series[name][t]
			}
			e := estimate(values)
			all[name] = Curve{append(all[name].Mean, e.Mean), append(all[name].Stderr, e.Stderr)}
		}
	}
	return all
}

func estimate(values []float64) Estimate {
	if slices.Min(values) == slices.Max(values) {
		return Estimate{Mean: values[0]}
	}
	mean, variance := stat.MeanVariance(values, nil)
	return Estimate{mean, math.Sqrt(max(0, variance) / float64(len(values)))}
}
