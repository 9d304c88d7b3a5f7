package solvers_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/solvers"
)

// A planted problem is strictly convex, or for a game strictly monotone, with a known solution.
type planted struct {
	f           solvers.Objective // for a game, its "gradient" has a rotational part too
	gs          []solvers.Objective
	equalities  int
	lower       vec
	start, want vec
}

// drawPlanted draws a problem in four variables. The first starts at zero, the second is zero
// at the solution and the third is both. The kind adds a bound, inequalities or an equality.
func drawPlanted(rng *rand.Rand, kind string, skew float64) planted {
	const n = 4
	p := planted{start: normals(rng, n), want: normals(rng, n), lower: repeat(math.Inf(-1), n)}
	p.start[0], p.want[1], p.start[2], p.want[2] = 0, 0, 0, 0
	want, force := p.want, make(vec, n)
	switch kind {
	case "bounded":
		p.lower[3], force[3] = want[3], 1
	case "constrained":
		p.gs = plantConstraints(rng, want, force, 4)
	case "equality":
		normal := normals(rng, n)
		floats.AddScaled(force, rng.NormFloat64(), normal)
		p.gs, p.equalities = []solvers.Objective{atMost(floats.Dot(normal, want), normal...)}, 1
	}
	bowl := quadratic(withSpectrum(rng, n, 10), want, force)
	p.f = func(grad, x vec) (float64, error) {
		value, err := bowl(grad, x)
		for i := range x {
			d, next, previous := x[i]-want[i], (i+1)%n, (i+n-1)%n
			if value += d * d * d * d / 4; grad != nil {
				grad[i] += d*d*d + skew*(x[next]-want[next]-x[previous]+want[previous])
			}
		}
		return value, err
	}
	return p
}

// inUnits restates the problem in the variables units∘x.
func (p planted) inUnits(units vec) planted {
	convert := func(f solvers.Objective) solvers.Objective {
		return func(grad, x vec) (float64, error) {
			value, err := f(grad, floats.DivTo(make(vec, len(x)), x, units))
			floats.Div(grad, units[:len(grad)])
			return value, err
		}
	}
	scaled := func(x vec) vec { return floats.MulTo(make(vec, len(x)), x, units) }
	q := planted{f: convert(p.f), equalities: p.equalities, lower: scaled(p.lower), start: scaled(p.start), want: scaled(p.want)}
	for _, g := range p.gs {
		q.gs = append(q.gs, convert(g))
	}
	return q
}

// beside adds a last variable on which nothing else depends, with the cost weight·(x − at)².
func (p planted) beside(weight, at float64) planted {
	n := len(p.start)
	extend := func(f solvers.Objective, weight float64) solvers.Objective {
		return func(grad, x vec) (float64, error) {
			d := x[n] - at - at/7e16 // no float64 makes this zero
			if grad != nil {
				grad[n], grad = 2*weight*d, grad[:n]
			}
			value, err := f(grad, x[:n])
			return value + weight*d*d, err
		}
	}
	q := planted{
		f: extend(p.f, weight), equalities: p.equalities, lower: slices.Concat(p.lower, vec{math.Inf(-1)}),
		start: slices.Concat(p.start, vec{2.3 * at}), want: slices.Concat(p.want, vec{at}),
	}
	for _, g := range p.gs {
		q.gs = append(q.gs, extend(g, 0))
	}
	return q
}

func (p planted) constraints() *solvers.Constraints {
	if len(p.gs) == 0 {
		return nil
	}
	c := constraints(p.gs...)
	c.Equalities = p.equalities
	return c
}

// eachRestatement visits forms of a problem that have the same answer, each with the units of its variables.
func eachRestatement(p planted, visit func(name string, q planted, units vec)) {
	ones := repeat(1, len(p.start))
	visit("as drawn", p, ones)
	for _, factor := range []float64{1e-10, 1e10} {
		for i := range ones {
			units := slices.Clone(ones)
			units[i] = factor
			visit(fmt.Sprintf("x[%d] times %g", i, factor), p.inUnits(units), units)
		}
		q := p
		q.f = affine(factor, 0, p.f)
		visit(fmt.Sprintf("f times %g", factor), q, ones)
	}
	visit("beside a huge variable", p.beside(1, 1e10), slices.Concat(ones, vec{1e10}))
	visit("beside a huge cost", p.beside(1e20, 1), slices.Concat(ones, vec{1}))
}

func TestUnitsChangeNoAnswer(t *testing.T) {
	minimizer := func(method solvers.Method) func(*testing.T, planted) (*solvers.Result, error) {
		return func(t *testing.T, p planted) (*solvers.Result, error) {
			return solvers.Minimize(t.Context(), p.f, p.start, &solvers.Settings{Method: method, Set: solvers.Box{Lower: p.lower}, Constraints: p.constraints()})
		}
	}
	player := func(method solvers.GameMethod) func(*testing.T, planted) (*solvers.Result, error) {
		return func(t *testing.T, p planted) (*solvers.Result, error) {
			game := solvers.Game{Set: solvers.Box{Lower: p.lower}, Constraints: p.constraints(), Gradient: func(dst, x vec) error {
				_, err := p.f(dst, x)
				return err
			}}
			return solvers.Equilibrium(t.Context(), game, p.start, &solvers.Settings{GameMethod: method, MaxIterations: 20_000})
		}
	}
	for name, c := range map[string]struct {
		solve func(*testing.T, planted) (*solvers.Result, error)
		skew  float64
	}{
		"lbfgs": {minimizer(nil), 0}, "gradient": {minimizer(solvers.GradientDescent{}), 0},
		"newton": {player(solvers.Newton), 0.3}, "extragradient": {player(solvers.Extragradient), 0.3},
	} {
		for _, kind := range []string{"free", "bounded", "constrained", "equality"} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				seeds(t, 5, func(t *testing.T, rng *rand.Rand) {
					eachRestatement(drawPlanted(rng, kind, c.skew), func(form string, p planted, units vec) {
						r, err := c.solve(t, p)
						if r == nil {
							t.Fatalf("%s: %v", form, err)
						}
						if miss := p.miss(r, units); err != nil || !(miss <= 1e-7) {
							t.Errorf("%s: %v after %d steps, %.1e from the solution", form, r.Status, r.Iterations, miss)
						}
					})
				})
			})
		}
	}
}

// miss returns the largest error of a result, in the given units.
func (p planted) miss(r *solvers.Result, units vec) float64 {
	errs := floats.SubTo(make(vec, len(units)), r.X, p.want)
	return floats.Norm(floats.DivTo(errs, errs, units), math.Inf(1))
}

// A step in the units of x cannot suit every variable, so these methods may fail, but must say so.
func TestFixedStepsClaimNoWrongPoint(t *testing.T) {
	for method, tolerance := range map[solvers.Method]float64{solvers.GradientDescent{Step: 0.05}: 1e-6, solvers.Adam{}: 0.1} {
		seeds(t, 2, func(t *testing.T, rng *rand.Rand) {
			eachRestatement(drawPlanted(rng, "free", 0), func(form string, p planted, units vec) {
				r, err := solvers.Minimize(t.Context(), p.f, p.start, &solvers.Settings{Method: method})
				if err == nil && !(p.miss(r, units) <= tolerance) || err != nil && form == "as drawn" {
					t.Errorf("%T, %s: %v, %.1e from the solution", method, form, r.Status, p.miss(r, units))
				}
			})
		})
	}
}

func TestEqualityMultipliersHaveEitherSign(t *testing.T) {
	// The nearest point to (3, 3) with x ≤ 0.5 and x + y = total.
	for total, want := range map[float64]vec{2: {0.5, 1.5, 2, 3}, 10: {0.5, 9.5, 18, -13}} {
		c := constraints(atMost(0.5, 1, 0), atMost(total, 1, 1))
		c.Equalities = 1
		r := minimize(t, distanceTo(3, 3), vec{0, 0}, &solvers.Settings{Constraints: c})
		near(t, "x, λ and ν", append(r.X, r.Multipliers...), want, 1e-7)
		game := affineGame(vec{2, 0, 0, 2}, vec{-6, -6}, nil)
		game.Constraints = c
		for name, method := range gameMethods {
			r := equilibrium(t, game, vec{0, 0}, method)
			near(t, name, append(r.X, r.Multipliers...), want, 1e-7)
		}
	}
}
