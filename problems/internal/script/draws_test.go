package script_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/internal/script"
)

func TestDrawsHaveTheirMoments(t *testing.T) {
	const text = `
z, u = normal((200, 200)), uniform(40000)
f = lambda x: [mean(z), var(z), mean(z ** 4) / 10, mean(u), var(u), min(u), max(u), mean(z * normal(z.shape)), 0 * normal()]`
	got, _, err := evaluate(source(text), 0)
	if err != nil {
		t.Fatal(err)
	}
	const fourStandardErrors = 0.03
	for i, want := range []float64{0, 1, 0.3, 0.5, 1.0 / 12, 0, 1, 0, 0} {
		if math.Abs(got[i]-want) > fourStandardErrors {
			t.Errorf("statistic %d is %v, want %v", i, got[i], want)
		}
	}
}

func TestDrawsFollowTheSeedAlone(t *testing.T) {
	draws := func(seed uint64, name string) []float64 {
		src := source("a = normal(2)\nf = lambda x: [a, normal(2), normal(2)]\ng = lambda x: f(x)")
		src.Seed = seed
		s, err := script.Run(src)
		if err != nil {
			t.Fatal(err)
		}
		var values []float64
		for range 2 { // an earlier call changes nothing
			y, err := s.Call(name, script.Arg{Name: "x", Value: graph.Scalar(0)})
			if err != nil {
				t.Fatal(err)
			}
			values, _ = y.Value()
		}
		return values
	}
	first := draws(1, "f")
	if !slices.Equal(first, draws(1, "g")) || slices.Equal(first, draws(2, "f")) {
		t.Error("the draws are not those of the seed")
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(first))); len(distinct) != 6 {
		t.Errorf("draws repeat: %v", first)
	}
}

func TestAStepCannotDraw(t *testing.T) {
	_, _, err := evaluate(source("f = lambda x: scan(lambda c, v: c + normal(), 0, x)"), 1, 2)
	if err == nil || !strings.Contains(err.Error(), "draw outside") {
		t.Errorf("got %v", err)
	}
}
