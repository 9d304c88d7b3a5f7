package solvers_test

import (
	"context"
	"math"
	"reflect"
	"testing"

	"github.com/gradus-go/gradus/solvers"
)

func TestRunsDoNotDependOnTheirOrder(t *testing.T) {
	ripples := func(grad, x []float64) (float64, error) {
		grad[0], grad[1] = x[0]/5+3*math.Cos(3*x[0]), x[1]/5-2*math.Sin(2*x[1])
		return (x[0]*x[0]+x[1]*x[1])/10 + math.Sin(3*x[0]) + math.Cos(2*x[1]), nil
	}
	settings := solvers.Settings{Starts: 12, Seed: 3}
	want, err := solvers.Minimize(t.Context(), ripples, []float64{2, 2}, &settings)
	if err != nil || len(want.Optima) < 3 {
		t.Fatal(want, err)
	}
	calls := 0
	settings.Distribute = func(_ context.Context, count int, run func(int) solvers.Run) ([]solvers.Run, error) {
		runs := make([]solvers.Run, count)
		for k := count - 1; k >= 0; k-- {
			runs[k], calls = run(k), calls+1
		}
		return runs, nil
	}
	if got, err := solvers.Minimize(t.Context(), ripples, []float64{2, 2}, &settings); err != nil || calls != 12 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d runs in reverse give %+v and %v, want %+v", calls, got, err, want)
	}
}
