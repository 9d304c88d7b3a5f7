package task

import (
	"reflect"
	"testing"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/solvers"
)

func TestMoreStartsAddSearchesToTheDefaultOne(t *testing.T) {
	solve := func(starts int) (s *Solution, runs, lastStart int) {
		problem, err := Load(Spec{File: "three-types", Seed: 1, Settings: Settings{Starts: starts}})
		if err == nil {
			s, err = problem.Solve(t.Context(), problem.Start(), &Monitor{Step: func(p solvers.Progress) { lastStart = max(lastStart, p.Start) }})
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range s.Optima {
			runs += o.Runs
		}
		return s, runs, lastStart
	}
	usual, usualRuns, _ := solve(0)
	more, moreRuns, lastStart := solve(11)
	if more.Value > usual.Value || moreRuns <= usualRuns || more.Evaluations <= usual.Evaluations || lastStart != 10 {
		t.Errorf("11 starts give %v in %d runs, up to start %d, and the default %v in %d", more.Value, moreRuns, lastStart, usual.Value, usualRuns)
	}
}

func TestASampledSearchMustWinByMoreThanLuck(t *testing.T) {
	m := merger{sampled: true}
	for k, o := range []solvers.Optimum{
		{X: []float64{3, 0}, Value: 0.50, Runs: 8},
		{X: []float64{0, 2}, Value: 0.40, Runs: 7},
		{X: []float64{1, 1}, Value: 0.39, Runs: 6}, // within two standard errors of the last
		{X: []float64{3.1, 0}, Value: 0.51, Runs: 5},
	} {
		m.add(k, solvers.Run{
			Result:  &solvers.Result{X: o.X, Value: o.Value, Optima: []solvers.Optimum{o}},
			Details: &incentive.Design{Paid: &incentive.Evaluation{ValueStderr: 0.01}},
		})
	}
	want := []solvers.Optimum{{X: []float64{0, 2}, Value: 0.40, Runs: 7}, {X: []float64{1, 1}, Value: 0.39, Runs: 6}, {X: []float64{3, 0}, Value: 0.50, Runs: 13}}
	if got := m.result(); got.Value != 0.40 || m.winner != 1 || !reflect.DeepEqual(got.Optima, want) {
		t.Errorf("got %+v", got)
	}
}
