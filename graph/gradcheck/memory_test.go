package gradcheck_test

import (
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/limit"
)

func TestChecksPastTheMemoryBudgetAreRefused(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(128 << 20))
	huge := make([]float64, 3_000_000)
	large := huge[:600_000] // its vectors fit, but a verdict on every entry does not
	zero := func(_, _ []float64) (float64, error) { return 0, nil }
	zeros := func(_, _ []float64) error { return nil }
	product := func(_, _, _ []float64) {}
	for name, r := range map[string]*gradcheck.Report{
		"directions":  gradcheck.CheckVector(zero, huge, nil, huge, nil),
		"every entry": gradcheck.CheckVector(zero, large, nil, large, &gradcheck.Settings{Budget: 1 << 30}),
		"trusted":     gradcheck.CheckVector(zero, large, large, large, nil),
		"routes":      gradcheck.Compare(routes(huge, huge), nil),
		"bias":        gradcheck.CheckBias(func([]float64, uint64) error { return nil }, large, nil),
		"JVP":         gradcheck.CheckJVP(zeros, len(large), product, []float64{1}, nil),
		"VJP":         gradcheck.CheckVJP(zeros, 10_000_000, product, []float64{1}, nil),
	} {
		if r.Verdict != gradcheck.Inconclusive || !errors.Is(r.Err, limit.ErrMemory) {
			t.Errorf("%s: got %s with the error %v, want a refusal", name, r.Verdict, r.Err)
		}
	}
	ones := slices.Repeat([]float64{1}, len(large))
	if r := gradcheck.Compare(routes(large, ones), nil); r.Verdict != gradcheck.Fail || !strings.Contains(r.Diagnosis.Text, "memory limit") {
		t.Errorf("with room for a verdict but not for a diagnosis: %v", r)
	}
	if r := gradcheck.CheckVector(zero, large[:1000], large[:1000], large[:1000], nil); r.Verdict != gradcheck.Pass {
		t.Errorf("a small check after the refusals: %v", r)
	}
}
