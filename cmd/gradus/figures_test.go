package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/bench/sweep"
	"github.com/gradus-go/gradus/cmd/gradus/internal/report"
)

func TestInterruptedResultOutlivesItsFigures(t *testing.T) {
	var stdout strings.Builder
	o := &options{stdout: &stdout, stderr: io.Discard, report: filepath.Join(t.TempDir(), "page.html"), page: &report.Page{}}
	err := o.show(t.Context(), func(context.Context) (*result, error) {
		r := listExamples()
		r.figures = func(*report.Page) error { return errors.New("no ink") }
		return r, context.Canceled
	})
	if err == nil || !strings.Contains(err.Error(), "no ink") || !strings.Contains(stdout.String(), "fire-rescue") {
		t.Errorf("got the error %v and the output %q", err, &stdout)
	}
	page, _ := os.ReadFile(o.report)
	for _, want := range []string{"Interrupted", "no ink", "fire-rescue"} {
		if !strings.Contains(string(page), want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

func TestSurveyKeepsOrderAndEnds(t *testing.T) {
	items := rank(1000, func(int) float64 { return 0 })
	reached, squares, err := survey(items, func(i int) (int, error) { return i * i, nil })
	if err != nil || reached[0] != 0 || reached[len(reached)-1] != 999 || len(reached) > curvePoints || !slices.IsSorted(reached) {
		t.Errorf("reached %v, with the error %v", reached, err)
	}
	if !slices.Equal(squares, each(reached, func(i int) int { return i * i })) {
		t.Errorf("the results %v are not those of %v", squares, reached)
	}
	if _, _, err := survey(items, func(int) (int, error) { return 0, os.ErrInvalid }); !errors.Is(err, os.ErrInvalid) {
		t.Errorf("a survey that finds nothing gives %v", err)
	}
}

func TestSweepGivesALineToEachSettingOfTheOtherKeys(t *testing.T) {
	d := sweepDrawing{keys: []string{"a.trust", "policy"}}
	for i, setting := range [][2]string{{"10", "ucb"}, {"10", "greedy"}, {"9", "ucb"}, {"9", "greedy"}} {
		d.rows = append(d.rows, sweep.Row{
			Setting:  map[string]string{"a.trust": setting[0], "policy": setting[1]},
			Measures: map[string]sweep.Estimate{"welfare": {Mean: float64(i)}},
		})
	}
	if s := d.against("a.trust", "welfare").Series[1]; s.Name != "greedy" || !slices.Equal(s.X, []float64{9, 10}) || !slices.Equal(s.Y, []float64{3, 1}) {
		t.Errorf("against trust, the second series is %+v", s)
	}
	if c := d.against("policy", "welfare"); c.X.Names[0] != "ucb" || c.Series[1].Name != "trust = 9" || !slices.Equal(c.Series[1].Y, []float64{2, 3}) {
		t.Errorf("against policy, the chart is %+v", c)
	}
}
