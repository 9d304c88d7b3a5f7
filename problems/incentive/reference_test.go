package incentive_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/problems/incentive"
	"github.com/gradus-go/gradus/problems/scenario"
)

// reference holds values that bench/peer/reference.py computes with JAX and SciPy, without Gradus.
// "make reference" writes them again.
type reference struct {
	Points []struct {
		X, Gradient     []float64
		Entropy, Value  float64
		Sequences       int
		EntropyByType   []float64   `json:"entropy_by_type"`
		PosteriorByType [][]float64 `json:"posterior_by_type"`
	}
	Optimum struct {
		X     []float64
		Value float64
	}
}

func references(t *testing.T) (all map[string]reference) {
	data, err := os.ReadFile("testdata/reference.json")
	if err == nil {
		err = json.Unmarshal(data, &all)
	}
	if err != nil || len(all) != 3 {
		t.Fatalf("%d scenarios: %v", len(all), err)
	}
	return all
}

func load(t testing.TB, name string, overrides ...string) *incentive.Problem {
	t.Helper()
	s, err := scenario.Load(name, overrides...)
	if err != nil {
		t.Fatal(err)
	}
	return s.Incentive
}

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= tolerance }) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestReferencePoints(t *testing.T) {
	for name, ref := range references(t) {
		p := load(t, name)
		for k, want := range ref.Points {
			for _, route := range []incentive.Route{incentive.Autodiff, incentive.Adjoint, incentive.Primitive} {
				if testing.Short() && k > 0 || route == incentive.Primitive && k > 1 {
					continue
				}
				got, err := p.Evaluate(want.X, route, 1)
				if err != nil {
					t.Fatal(err)
				}
				what := name + " by " + string(route)
				near(t, what+": value, entropy and sequences", []float64{got.Value, got.Entropy, float64(got.Sequences)},
					[]float64{want.Value, want.Entropy, float64(want.Sequences)}, 1e-9)
				near(t, what+": gradient", got.Gradient, want.Gradient, 1e-8)
				near(t, what+": entropy by type", got.EntropyByType, want.EntropyByType, 1e-9)
				near(t, what+": posterior by type", slices.Concat(got.PosteriorByType...), slices.Concat(want.PosteriorByType...), 1e-9)
			}
		}
	}
}

func TestReferenceOptimaFromZero(t *testing.T) {
	for name, ref := range references(t) {
		if testing.Short() && name != "three-types" {
			continue
		}
		p := load(t, name)
		best, err := p.Solve(t.Context(), make([]float64, len(p.Payments)), incentive.Autodiff, nil)
		if err != nil {
			t.Fatal(name, err)
		}
		near(t, name+": J", []float64{best.Value}, []float64{ref.Optimum.Value}, 1e-7)
		near(t, name+": x", best.X, ref.Optimum.X, 1e-4)
	}
}
