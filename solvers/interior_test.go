package solvers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// byDifferences gives dense Derivatives, with a Hessian from central differences in the given units.
func byDifferences(f solvers.Objective, gs []solvers.Objective, units vec) *solvers.Derivatives {
	n, d := len(units), new(solvers.Derivatives)
	for k := range len(gs) * n {
		d.JacobianRows, d.JacobianCols = append(d.JacobianRows, k/n), append(d.JacobianCols, k%n)
	}
	for i := range n {
		for j := range i + 1 {
			d.HessianRows, d.HessianCols = append(d.HessianRows, i), append(d.HessianCols, j)
		}
	}
	d.Jacobian = func(dst, x vec) (err error) {
		for j := 0; j < len(gs) && err == nil; j++ {
			_, err = gs[j](dst[j*n:(j+1)*n], x)
		}
		return err
	}
	d.Hessian = func(dst, x vec, weight float64, lambda vec) error {
		for k, g := range append([]solvers.Objective{f}, gs...) {
			for i := range n {
				for _, side := range []float64{-1, 1} {
					h, moved, grad := side*1e-6*max(units[i], math.Abs(x[i])), slices.Clone(x), make(vec, n)
					moved[i] += h
					if _, err := g(grad, moved); err != nil {
						return err
					}
					floats.AddScaled(dst[i*(i+1)/2:][:i+1], append(vec{weight}, lambda...)[k]/(2*h), grad[:i+1])
				}
			}
		}
		return nil
	}
	return d
}

func (p planted) interior(units vec) *solvers.Settings {
	return &solvers.Settings{Set: solvers.Box{Lower: p.lower}, Constraints: p.constraints(), Derivatives: byDifferences(p.f, p.gs, units)}
}

func (p planted) firstOrder() *solvers.Settings {
	return &solvers.Settings{Set: solvers.Box{Lower: p.lower}, Constraints: p.constraints(), TestCurvature: true}
}

func TestUnitsChangeNoAnswerOfSecondOrderMethods(t *testing.T) {
	for _, kind := range []string{"free", "bounded", "constrained", "equality"} {
		t.Run(kind, func(t *testing.T) {
			seeds(t, 10, func(t *testing.T, rng *rand.Rand) {
				eachRestatement(drawPlanted(rng, kind, 0), func(form string, p planted, units vec) {
					methods := map[string]*solvers.Settings{"interior point": p.interior(units)}
					if kind == "free" {
						methods["Newton-CG"] = &solvers.Settings{Method: solvers.NewtonCG{}, TestCurvature: true}
					}
					for name, settings := range methods {
						r, err := solvers.Minimize(t.Context(), p.f, p.start, settings)
						if r == nil {
							t.Fatalf("%s, %s: %v", name, form, err)
						}
						if miss := p.miss(r, units); err != nil || !(miss <= 1e-7) {
							t.Errorf("%s, %s: %v after %d steps, %.1e from the solution", name, form, r.Status, r.Iterations, miss)
						}
					}
				})
			})
		})
	}
}

func TestInteriorPointMultipliersAndBounds(t *testing.T) {
	// The nearest point to (3, 3, −1, 7) with x₀ ≤ 0.5, x₁ ≤ 100, x₀ + x₁ = total twice over, x₂ ≥ 0 and x₃ fixed at 2.
	for total, want := range map[float64]vec{2: {0.5, 1.5, 0, 2, 2, 0, 3}, 10: {0.5, 9.5, 0, 2, 18, 0, -13}} {
		sum := atMost(total, 1, 1, 0, 0)
		p := planted{f: distanceTo(3, 3, -1, 7), gs: []solvers.Objective{atMost(0.5, 1, 0, 0, 0), atMost(100, 0, 1, 0, 0), sum, sum}, equalities: 2}
		settings := p.interior(repeat(1, 4))
		settings.Set = solvers.Box{Lower: vec{-50, -50, 0, 2}, Upper: vec{50, 500, 1, 2}}
		r := minimize(t, p.f, make(vec, 4), settings)
		near(t, "x, λ and ν", append(r.X, r.Multipliers[0], r.Multipliers[1], r.Multipliers[2]+r.Multipliers[3]), want, 1e-8)
		if r.X[2] != 0 || r.X[3] != 2 || r.Multipliers[1] != 0 {
			t.Errorf("x = %v and λ = %v, want active bounds and the idle multiplier to be exact", r.X, r.Multipliers)
		}
	}
}

// polynomial is Σ_i Σ_k coefficients[i][k]·x_iᵏ.
func polynomial(coefficients ...vec) solvers.Objective {
	return separable(func(i int, v float64) (value, slope float64) {
		for _, c := range slices.Backward(coefficients[i]) {
			value, slope = value*v+c, slope*v+value
		}
		return value, slope
	})
}

func TestOnlyMinimaConverge(t *testing.T) {
	type gs = []solvers.Objective
	decay := separable(func(_ int, v float64) (float64, float64) { return math.Exp(-v), -math.Exp(-v) })
	for name, c := range map[string]struct {
		planted
		status solvers.Status
		value  float64
	}{
		"maximum":         {planted{f: polynomial(vec{0, 0, -2, 0, 1}), start: vec{0}}, solvers.Converged, -1},
		"saddle":          {planted{f: polynomial(vec{0, 0, 1}, vec{0, 0, -2, 0, 1}), start: vec{1, 0}}, solvers.Converged, -1},
		"narrow dip":      {planted{f: polynomial(vec{0, 0, 1}, vec{0, 0, -2, 0, 1e4}), start: vec{1, 0}}, solvers.Converged, -1e-4},
		"inflection":      {planted{f: polynomial(vec{0, 0, 0, 4, 3}), start: vec{0}}, solvers.Converged, -1},
		"flat minimum":    {planted{f: polynomial(vec{0, 0, 0, 0, 1}, vec{0, 0, 1}), start: vec{1, 1}}, solvers.Converged, 0},
		"unused variable": {planted{f: polynomial(vec{1, -2, 1}, nil), start: vec{0, 0}}, solvers.Converged, 0},
		"idle bound":      {planted{f: polynomial(vec{0, 0, -2, 0, 1}), start: vec{0}, lower: vec{0}}, solvers.Converged, -1},
		"symmetric saddle": {
			planted{f: affine(-1, 0, distanceTo(0, 0)), gs: gs{atMost(6, 1, 1)}, start: vec{1, 1}, lower: vec{0}}, solvers.Converged, -36,
		},
		"no slopes at the start": {
			planted{f: distanceTo(0, 0), gs: gs{polynomial(vec{1, 0, -1.0 / 25}, vec{0, 0, -1.0 / 9})}, start: vec{0, 0}}, solvers.Converged, 9,
		},
		"falls to a limit": {planted{f: decay, start: vec{0, 1}}, solvers.Diverged, 0},
		"unbounded":        {planted{f: linear(-1, -1), gs: gs{atMost(1, 1, -1)}, start: vec{0, 0}}, solvers.Diverged, 0},
		"disjoint":         {planted{f: linear(1, 1), gs: gs{affine(1, -1, distanceTo(0, 0)), atMost(-3, 1, 1)}, start: vec{0, 0}}, solvers.Infeasible, 0},
		"inconsistent": {
			planted{f: distanceTo(0, 0), gs: gs{atMost(1, 1, 1), atMost(2, 1, 1)}, equalities: 2, start: vec{0, 0}}, solvers.Infeasible, 0,
		},
		"beyond the bounds": {planted{f: linear(1, 1), gs: gs{atMost(-1, 1, 1)}, start: vec{1, 2}, lower: vec{0}}, solvers.Infeasible, 0},
	} {
		methods := map[string]*solvers.Settings{"interior point": c.interior(repeat(1, len(c.start))), "L-BFGS": c.firstOrder()}
		if c.gs == nil && c.lower == nil {
			methods["Newton-CG"] = &solvers.Settings{Method: solvers.NewtonCG{}, TestCurvature: true}
		}
		for method, settings := range methods {
			r, err := solvers.Minimize(t.Context(), c.f, c.start, settings)
			if r == nil || r.Status != c.status || c.status == solvers.Converged && math.Abs(r.Value-c.value) > 1e-8 {
				t.Errorf("%s, by %s: got %+v and %v, want %v at %g", name, method, r, err, c.status, c.value)
			}
		}
	}
}

func TestRecedingVariablesAreNamed(t *testing.T) {
	f := separable(func(i int, v float64) (float64, float64) {
		if i == 1 {
			return math.Exp(v), math.Exp(v)
		}
		return (v - 3) * (v - 3), 2 * (v - 3)
	})
	p := planted{f: f}
	for _, settings := range []*solvers.Settings{p.firstOrder(), p.interior(repeat(1, 2))} {
		if r := minimize(t, f, vec{0, 0}, settings); !slices.Equal(r.Receding, []int{1}) {
			t.Errorf("at %v the receding variables are %v, want only 1", r.X, r.Receding)
		}
	}
}

func TestRestartsListTheOptima(t *testing.T) {
	// The slope is 12x(x + 1)(x − 2), so the minima are −32 at 2 and −5 at −1.
	r := minimize(t, polynomial(vec{0, 0, -12, -4, 3}), vec{-1.5}, &solvers.Settings{Starts: 12})
	if len(r.Optima) != 2 || r.Optima[0].Runs+r.Optima[1].Runs != 12 {
		t.Fatalf("the optima are %v, want two that share 12 runs", r.Optima)
	}
	near(t, "optima", vec{r.Optima[0].X[0], r.Optima[0].Value, r.Optima[1].X[0], r.Optima[1].Value}, vec{2, -32, -1, -5}, 1e-8)
}

func TestSecondOrderMethodsRefuseBadInput(t *testing.T) {
	good := func() *solvers.Derivatives { return byDifferences(rosenbrock, nil, vec{1, 1}) }
	outside := good()
	outside.HessianCols[0] = 2
	for want, settings := range map[string]*solvers.Settings{
		"need a Hessian":  {Derivatives: &solvers.Derivatives{}},
		"outside its 2×2": {Derivatives: outside},
		"give no Method":  {Derivatives: good(), Method: solvers.LBFGS{}},
		"only bounds":     {Derivatives: good(), Set: solvers.Simplex{Total: 1}},
		"no bounds":       {Method: solvers.NewtonCG{}, Set: solvers.NonNegative},
		"no Constraints":  {Method: solvers.NewtonCG{}, Constraints: disc(1)},
	} {
		if r, err := solvers.Minimize(t.Context(), rosenbrock, vec{0, 0}, settings); r != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v and %v, want an error that says %q", r, err, want)
		}
	}
}
