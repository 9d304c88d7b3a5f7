package solvers_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

func sampled(rng *rand.Rand, sigma float64, f solvers.Objective) solvers.Objective {
	return func(grad, x vec) (float64, error) {
		value, err := f(grad, x)
		floats.AddScaled(grad, sigma, normals(rng, len(grad)))
		return value + sigma*rng.NormFloat64(), err
	}
}

func TestSampledSolvesSettle(t *testing.T) {
	const n = 10
	for name, set := range setsOf(n) {
		for _, c := range []struct {
			method       solvers.Method
			sigma, scale float64
		}{{nil, 0.2, 1}, {solvers.Adam{}, 0.2, 1e-9}, {solvers.Adam{}, 0, 1}, {solvers.GradientDescent{Step: 0.05}, 0.2, 1}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				seeds(t, 10, func(t *testing.T, rng *rand.Rand) {
					want, slope := plant(t, rng, set, n)
					f := affine(c.scale, 0, sampled(rng, c.sigma, quadratic(withSpectrum(rng, n, 2), want, slope)))
					r := minimize(t, f, normals(rng, n), &solvers.Settings{Set: set, Method: c.method, Sampled: true})
					// The mean of 150 samples has a standard error of σ/12, over a curvature of 1/2 or more.
					near(t, "x", r.X, want, 4*c.sigma/6+5e-3)
				})
			})
		}
	}
}

func TestSampledSolvesThatHaveNotSettled(t *testing.T) {
	for name, c := range map[string]struct {
		f solvers.Objective
		s solvers.Settings
	}{
		"still moving":       {distanceTo(50), solvers.Settings{Method: solvers.Adam{}, MaxIterations: 100}},
		"tiny step":          {distanceTo(1), solvers.Settings{Method: solvers.Adam{Step: 1e-5}}},
		"unbounded":          {linear(0.5), solvers.Settings{Method: solvers.Adam{}}},
		"short of its bound": {linear(-5), solvers.Settings{Method: solvers.Adam{Step: 1e-3}, MaxIterations: 300, Set: solvers.Box{Upper: vec{0.3}}}},
		"too few samples":    {distanceTo(0), solvers.Settings{Method: solvers.Adam{}, MaxIterations: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			seeds(t, 10, func(t *testing.T, rng *rand.Rand) {
				r, err := solvers.Minimize(t.Context(), sampled(rng, 0.5, c.f), vec{0}, &c.s)
				if !errors.Is(err, solvers.ErrNotConverged) || r.Status != solvers.IterationLimit {
					t.Errorf("Minimize = %+v, %v", r, err)
				}
			})
		})
	}
}

func TestSampledValueIsNotTheLuckiest(t *testing.T) {
	rng, mean := rand.New(rand.NewPCG(1, 1)), 0.0
	for range 100 {
		mean += minimize(t, sampled(rng, 1, distanceTo(1)), vec{0}, &solvers.Settings{Sampled: true}).Value / 100
	}
	near(t, "mean value", vec{mean}, vec{0}, 0.4)
}
