package bench_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/gradus-go/gradus/bench"
)

// A stated Timer has the gradient slope·x and no value, and says that each call takes 3.6 s.
type stated struct {
	slope, precision float64
	err              error
	closed           bool
}

func (s *stated) Time(_ context.Context, grad, x []float64, _ time.Duration) (float64, []time.Duration, error) {
	for i, v := range x {
		grad[i] = s.slope * v
	}
	return 0, []time.Duration{3600 * time.Millisecond}, s.err
}
func (s *stated) HasValue() bool     { return false }
func (s *stated) Precision() float64 { return s.precision }
func (s *stated) Close() error       { s.closed = true; return nil }

func TestATimerIsVerifiedAndKeepsItsOwnTime(t *testing.T) {
	square := func() (bench.Func, error) {
		return func(grad, x []float64) (float64, error) {
			if grad != nil {
				grad[0] = 2 * x[0]
			}
			return x[0] * x[0], nil
		}, nil
	}
	raised := errors.New("raised")
	for name, c := range map[string]struct {
		timer             stated
		sampled, verified bool
		err               error
	}{
		"right":   {timer: stated{slope: 2}, verified: true},
		"wrong":   {timer: stated{slope: 2.0001}, err: bench.ErrDisagree},
		"NaN":     {timer: stated{slope: math.NaN()}, err: bench.ErrDisagree},
		"coarse":  {timer: stated{slope: 2.0001, precision: 1e-4}, verified: true},
		"sampled": {timer: stated{slope: 2.1}, sampled: true},
		"failing": {timer: stated{err: raised}, err: raised},
	} {
		report, err := bench.Run(t.Context(), bench.Problem{X: []float64{3}, Sampled: c.sampled, Routes: []bench.Route{
			{Name: "ours", Setup: square},
			{Name: "theirs", Open: func(context.Context) (bench.Timer, error) { return &c.timer, nil }},
		}}, &bench.Settings{Time: time.Millisecond})
		if !errors.Is(err, c.err) || !c.timer.closed {
			t.Errorf("%s: the error is %v, want %v; closed is %v", name, err, c.err, c.timer.closed)
		} else if err == nil {
			if r := report.Results[1]; report.Verified != c.verified || r.WithGradient.Median != 3.6 || r.ValueOnly.Calls != 0 {
				t.Errorf("%s: %+v", name, report)
			}
		}
	}
}
