package slope

import (
	"math"
	"testing"
)

func TestMeasure(t *testing.T) {
	for _, c := range []struct {
		name             string
		f                func(float64) float64
		x, slope, within float64
		evaluations      int
	}{
		{"smooth", math.Exp, 1, math.E, 1e-6, 10},
		{"stationary", func(x float64) float64 { return x * x }, 0, 0, 1e-10, 12},
		{"constant", func(float64) float64 { return 3 }, 1, 0, 1e-12, 12},
		{"tiny origin", math.Log, 1e-20, 1e20, 1e14, 35},
		{"oscillating", func(x float64) float64 { return math.Sin(1e4 * x) }, 0, 1e4, 1e-2, 40},
		{"kink", math.Abs, 0, 0, 1.001, 12},
	} {
		evaluations := 0
		e := New(func(t float64) float64 { evaluations++; return c.f(c.x + t) }, c.x, c.f(c.x)).Measure(1e-6)
		if !(math.Abs(e.Value-c.slope) <= e.Error && e.Error <= c.within) || e.Kink != (c.name == "kink") {
			t.Errorf("%s: got %g ± %g (kink: %t), want %g ± %g", c.name, e.Value, e.Error, e.Kink, c.slope, c.within)
		}
		if evaluations > c.evaluations {
			t.Errorf("%s: %d evaluations, want at most %d", c.name, evaluations, c.evaluations)
		}
	}
}
