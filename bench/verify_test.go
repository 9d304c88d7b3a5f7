package bench

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is that of synctest, so the seconds of each call pass at once.
func TestSlowVerificationIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, stages := 0, ""
		slow := Route{Name: "slow", Setup: func() (Func, error) {
			return func(grad, x []float64) (sum float64, _ error) {
				calls++
				time.Sleep(5 * time.Second)
				for i, v := range x {
					if sum += v * v; grad != nil {
						grad[i] = 2 * v
					}
				}
				return sum, nil
			}, nil
		}}
		report, err := Run(t.Context(), Problem{X: make([]float64, 1000), Routes: []Route{slow}},
			&Settings{Progress: func(stage string) { stages += stage + "\n" }})
		if err != nil || report.Verified || !strings.Contains(report.Verification, "no verdict in 30s") || len(report.Results) != 1 {
			t.Errorf("got %+v and %v", report, err)
		}
		if calls > 20 || !strings.Contains(stages, "by differences, call 3") {
			t.Errorf("there were %d calls, in the stages\n%s", calls, stages)
		}
	})
}
