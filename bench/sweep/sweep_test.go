package sweep

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestParseAxis(t *testing.T) {
	for text, want := range map[string][]string{
		"a=1, 2,3":             {"1", "2", "3"},
		"a=[1,2],[[3],[4]]":    {"[1,2]", "[[3],[4]]"},
		`a={x: 1, y: 2},"p,q"`: {"{x: 1, y: 2}", `"p,q"`},
		"a=1,,2":               nil,
		"a":                    nil,
		"=1":                   nil,
	} {
		if axis, err := ParseAxis(text); (err != nil) != (want == nil) || err == nil && !slices.Equal(axis.Values, want) {
			t.Errorf("%s: got %q and %v, want %q", text, axis.Values, err, want)
		}
	}
}

// shifted measures ten times the seed, plus the setting's first value.
func shifted(values ...string) Plan {
	return Plan{
		Axes: []Axis{{"shift", values}}, Seed: 1, Runs: 2,
		Prepare: func(setting []string) (Job, error) {
			shift, _ := strconv.ParseFloat(setting[0], 64)
			return func(_ context.Context, seed uint64) (*Sample, error) {
				y := 10*float64(seed) + shift
				return &Sample{map[string]float64{"y": y}, map[string][]float64{"y": {0, y}}}, nil
			}, nil
		},
	}
}

func TestPairingRemovesTheSeedsNoise(t *testing.T) {
	for consecutive, want := range map[bool]float64{false: 3, true: 2} {
		plan := shifted("0", "1", "3")
		plan.Consecutive = consecutive
		result, err := plan.Run(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		last := result.Rows[2]
		if last.Measures["y"] != (Estimate{18, 5}) || last.Differences["y"] != (Estimate{want, 0}) ||
			!slices.Equal(last.Curves["y"].Stderr, []float64{0, 5}) {
			t.Errorf("consecutive %v: the last row is %+v", consecutive, last)
		}
	}
}

func TestCancelledSweepKeepsFinishedRuns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	plan := shifted("0", "1")
	plan.Runs = 10_000
	plan.Progress = func(done, _ int) {
		if done == 50 {
			cancel()
		}
	}
	result, err := plan.Run(ctx)
	if !errors.Is(err, context.Canceled) || result.Rows[1].Runs == plan.Runs || result.Rows[1].Differences["y"].Mean != 1 {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestCSVHoldsNoFormula(t *testing.T) {
	result, err := shifted("-1", "=A1", "-A1").Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := result.WriteCSV(&text, result.Names()); err != nil {
		t.Fatal(err)
	}
	want := "shift,runs,y,y_stderr,y_difference,y_difference_stderr\n-1,2,14,5,,\n'=A1,2,15,5,1,0\n'-A1,2,15,5,1,0\n"
	if text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
}

func TestLimits(t *testing.T) {
	wide := Axis{"a", make([]string, 101)}
	for want, plan := range map[string]Plan{
		"limit of 10000 settings": {Axes: []Axis{wide, {"b", wide.Values}}, Runs: 1},
		"set twice":               {Axes: []Axis{wide, wide}, Runs: 1},
		"limit of 1000000":        {Axes: []Axis{wide}, Runs: 10_000},
		"at least one run":        {},
	} {
		if _, err := plan.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEstimateString(t *testing.T) {
	for want, e := range map[string]Estimate{
		"671 ± 98": {671.3, 97.6}, "1.0202 ± 0.0021": {1.02023, 0.00214}, "3.5": {3.5, 0}, "2e-12 ± 1e-13": {2e-12, 1e-13},
	} {
		if got := e.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestInterruptionDoesNotWaitForASlowRun(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	plan := Plan{Runs: 2, Progress: func(_, _ int) { cancel() }, Prepare: func([]string) (Job, error) {
		return func(_ context.Context, seed uint64) (*Sample, error) {
			if seed == 1 {
				<-t.Context().Done()
			}
			return &Sample{Measures: map[string]float64{"y": 1}}, nil
		}, nil
	}}
	if result, err := plan.Run(ctx); !errors.Is(err, context.Canceled) || result.Rows[0].Runs != 1 || result.Rows[0].Failed != 0 {
		t.Errorf("got %+v and %v", result, err)
	}
}
