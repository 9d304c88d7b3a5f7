package solvers_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

func TestProjections(t *testing.T) {
	inf := math.Inf(1)
	for name, c := range map[string]struct {
		set     solvers.Set
		x, want vec
	}{
		"box":               {solvers.Box{Lower: vec{0, -inf, 2}, Upper: vec{1, 5, 2}}, vec{3, -9, 0}, vec{1, -9, 2}},
		"ball":              {solvers.Ball{Centre: vec{1, 1}, Radius: 5}, vec{7, 9}, vec{4, 5}},
		"ball from afar":    {solvers.Ball{Radius: 5}, vec{3e200, 4e200}, vec{3, 4}},
		"point":             {solvers.Ball{}, vec{3, 4}, vec{0, 0}},
		"simplex":           {solvers.Simplex{}, vec{1, 0.5, -1}, vec{0.75, 0.25, 0}},
		"simplex from zero": {solvers.Simplex{Total: 6}, vec{0, 0, 0}, vec{2, 2, 2}},
		"simplex from afar": {solvers.Simplex{}, vec{1e30, 1e30, 0}, vec{0.5, 0.5, 0}},
		"budget unspent":    {solvers.Budget{Caps: vec{1}, Total: 3}, vec{9, -1, 0.5}, vec{1, 0, 0.5}},
		"budget spent":      {solvers.Budget{Caps: vec{1, inf, inf, 0}, Total: 4}, vec{9, 3, 2, 7}, vec{1, 2, 1, 0}},
		"budget from afar":  {solvers.Budget{Caps: vec{1}, Total: 1.5}, vec{2e30, 1e30, 0}, vec{1, 0.5, 0}},
		"no budget":         {solvers.Budget{}, vec{1, 2}, vec{0, 0}},
		"nested product":    {solvers.Product{{1, nil}, {2, solvers.Product{{1, solvers.NonNegative}, {1, solvers.Simplex{}}}}}, vec{-1, -1, -1}, vec{-1, 0, 1}},
	} {
		if err := c.set.Project(c.x); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		near(t, name, c.x, c.want, 1e-15)
	}
}

// A point p of a convex set is nearest to z just if (z − p)ᵀ(q − p) ≤ 0 for every q in the set.
func TestProjectionsAreNearest(t *testing.T) {
	const n = 9
	rng := rand.New(rand.NewPCG(1, 1))
	for name, set := range setsOf(n) {
		for range 200 {
			p, inward := plant(t, rng, set, n)
			q, _ := plant(t, rng, set, n)
			if angle := floats.Dot(inward, floats.SubTo(q, q, p)); angle < -1e-12 {
				t.Fatalf("%s: (z − p)ᵀ(q − p) = %g", name, -angle)
			}
			again := slices.Clone(p)
			if err := set.Project(again); err != nil {
				t.Fatal(err)
			}
			near(t, name+" projected again", again, p, 1e-14)
		}
	}
}

func TestInvalidSets(t *testing.T) {
	for want, set := range map[string]solvers.Set{
		"3 lower":          solvers.Box{Lower: vec{0, 0, 0}},
		"lower bound +Inf": solvers.Box{Lower: vec{math.Inf(1)}},
		"upper bound NaN":  solvers.Box{Upper: vec{1, math.NaN()}},
		"1 coordinates":    solvers.Ball{Centre: vec{0}, Radius: 1},
		"must be finite":   solvers.Ball{Centre: vec{0, math.NaN()}, Radius: 1},
		"simplex is empty": solvers.Simplex{Total: -1},
		"3 caps":           solvers.Budget{Caps: vec{1, 1, 1}},
		"cap 1 is -1":      solvers.Budget{Caps: vec{1, -1}},
		"total -2":         solvers.Budget{Total: -2},
		"cover 1 of 2":     solvers.Product{{1, nil}},
		"size 3":           solvers.Product{{3, nil}},
		"block 1: the":     solvers.Product{{1, nil}, {1, solvers.Ball{Radius: -1}}},
	} {
		if err := set.Project(vec{1, 2}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error = %v, want %q", set, err, want)
		}
	}
}
