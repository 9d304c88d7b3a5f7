package solvers_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// constraints turns each function into a constraint g ≤ 0.
func constraints(gs ...solvers.Objective) *solvers.Constraints {
	return &solvers.Constraints{
		Count: len(gs),
		Values: func(dst, x vec) (err error) {
			for j := 0; j < len(gs) && err == nil; j++ {
				dst[j], err = gs[j](nil, x)
			}
			return err
		},
		Gradient: func(dst, x, lambda vec) (err error) {
			grad := make(vec, len(x))
			for j := 0; j < len(gs) && err == nil; j++ {
				_, err = gs[j](grad, x)
				floats.AddScaled(dst, lambda[j], grad)
			}
			return err
		},
	}
}

// atMost is the constraint aᵀx ≤ b.
func atMost(b float64, a ...float64) solvers.Objective { return affine(1, -b, linear(a...)) }

func disc(square float64) *solvers.Constraints {
	return constraints(affine(1, -square, distanceTo(0, 0)))
}

func TestConstrainedMinima(t *testing.T) {
	for name, c := range map[string]struct {
		f            solvers.Objective
		g            *solvers.Constraints
		want, lambda vec
	}{
		"linear on a disc": {linear(1, 1), disc(2), vec{-1, -1}, vec{0.5}},
		"inactive":         {rosenbrock, disc(9), vec{1, 1}, vec{0}},
		"weakly active":    {rosenbrock, disc(2), vec{1, 1}, vec{0}},
		"valley":           {rosenbrock, constraints(atMost(0.5, 1, 0)), vec{0.5, 0.25}, vec{1}},
		"linear programme": {linear(-1, -1), constraints(atMost(4, 1, 2), atMost(6, 3, 1), atMost(0, -1, 0)), vec{1.6, 1.2}, vec{0.4, 0.2, 0}},
		"parabola": {distanceTo(2, 1), constraints(atMost(2, 1, 1), func(grad, x vec) (float64, error) {
			copy(grad, vec{2 * x[0], -1})
			return x[0]*x[0] - x[1], nil
		}), vec{1, 1}, vec{2.0 / 3, 2.0 / 3}},
	} {
		for _, start := range []vec{{0, 0}, {1, 1}, {-300, 500}} {
			t.Run(fmt.Sprint(name, start), func(t *testing.T) {
				r := minimize(t, c.f, start, &solvers.Settings{Constraints: c.g})
				near(t, "x", r.X, c.want, 1e-7)
				near(t, "multipliers", r.Multipliers, c.lambda, 1e-7)
				near(t, "residual", vec{r.Residual}, vec{0}, 1e-9)
			})
		}
	}
}

func TestConstrainedScaling(t *testing.T) {
	for _, fs := range []float64{1e-8, 1, 1e8} {
		for _, gs := range []float64{1e-8, 1, 1e8} {
			t.Run(fmt.Sprint(fs, gs), func(t *testing.T) {
				g := constraints(affine(gs, -gs, distanceTo(0, 0)))
				r := minimize(t, affine(fs, 0, distanceTo(3, 4)), vec{0, 0}, &solvers.Settings{Constraints: g})
				near(t, "x and λ", append(r.X, r.Multipliers[0]*gs/fs), vec{0.6, 0.8, 4}, 1e-7)
			})
		}
	}
}

// plantConstraints returns m convex constraints, of which the first half hold x with
// equality, and takes their forces off grad so that x stays a solution.
func plantConstraints(rng *rand.Rand, x, grad vec, m int) (gs []solvers.Objective) {
	n := len(x)
	for j := range m {
		slope, slack := normals(rng, n), rng.Float64()
		if j < m/2 {
			floats.AddScaled(grad, -rng.Float64(), slope)
			slack = 0
		}
		curvature := float64(j % 2)
		gs = append(gs, affine(1, -slack, separable(func(i int, v float64) (float64, float64) {
			d := v - x[i]
			return d * (slope[i] + curvature*d/2), slope[i] + curvature*d
		})))
	}
	return gs
}

func TestPlantedConstrainedMinima(t *testing.T) {
	const n = 12
	for name, set := range setsOf(n) {
		t.Run(name, func(t *testing.T) {
			seeds(t, 10, func(t *testing.T, rng *rand.Rand) {
				want, slope := plant(t, rng, set, n)
				g := constraints(plantConstraints(rng, want, slope, 6)...)
				r := minimize(t, quadratic(withSpectrum(rng, n, 100), want, slope), normals(rng, n), &solvers.Settings{Set: set, Constraints: g})
				near(t, "x", r.X, want, 1e-7)
				near(t, "residual", vec{r.Residual}, vec{0}, 1e-9)
			})
		})
	}
}

func TestConstraintsBoundAConcaveObjective(t *testing.T) {
	f := scalar(func(x float64) (float64, float64) { return -math.Pow(x, 4), -4 * x * x * x })
	r := minimize(t, f, vec{0.1}, &solvers.Settings{Constraints: constraints(atMost(2, 1), atMost(2, -1))})
	near(t, "x and λ", append(r.X, r.Multipliers...), vec{2, 32, 0}, 1e-7)
}

func TestConstrainedFailure(t *testing.T) {
	for name, c := range map[string]struct {
		f    solvers.Objective
		s    solvers.Settings
		want solvers.Status
	}{
		"opposed":     {distanceTo(0, 0), solvers.Settings{Constraints: constraints(atMost(-1, 1, 0), atMost(-1, -1, 0))}, solvers.Infeasible},
		"empty disc":  {linear(1, 1), solvers.Settings{Constraints: disc(-1)}, solvers.Infeasible},
		"outside set": {linear(1, 1), solvers.Settings{Set: solvers.NonNegative, Constraints: constraints(atMost(-1, 1, 1))}, solvers.Infeasible},
		"unbounded":   {linear(1, 0), solvers.Settings{Constraints: constraints(atMost(1, 0, 1))}, solvers.Diverged},
	} {
		if r, err := solvers.Minimize(t.Context(), c.f, vec{3, 2}, &c.s); !errors.Is(err, solvers.ErrNotConverged) || r.Status != c.want {
			t.Errorf("%s: Minimize = %+v, %v; want %v", name, r, err, c.want)
		}
	}
}
