package solvers_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/optimize/functions"

	"github.com/gradus-go/gradus/solvers"
)

type vec = []float64

// separable returns Σ term(i, x_i), where term gives a value and its derivative.
func separable(term func(i int, x float64) (float64, float64)) solvers.Objective {
	return func(grad, x vec) (sum float64, _ error) {
		for i := range x {
			value, slope := term(i, x[i])
			sum += value
			if grad != nil {
				grad[i] = slope
			}
		}
		return sum, nil
	}
}

func scalar(f func(x float64) (float64, float64)) solvers.Objective {
	return separable(func(_ int, x float64) (float64, float64) { return f(x) })
}

func distanceTo(target ...float64) solvers.Objective {
	return separable(func(i int, x float64) (float64, float64) {
		return (x - target[i]) * (x - target[i]), 2 * (x - target[i])
	})
}

func linear(c ...float64) solvers.Objective {
	return separable(func(i int, x float64) (float64, float64) { return c[i] * x, c[i] })
}

func rosenbrock(grad, x vec) (float64, error) {
	if grad != nil {
		functions.ExtendedRosenbrock{}.Grad(grad, x)
	}
	return functions.ExtendedRosenbrock{}.Func(x), nil
}

func affine(scale, shift float64, f solvers.Objective) solvers.Objective {
	return func(grad, x vec) (float64, error) {
		value, err := f(grad, x)
		floats.Scale(scale, grad)
		return scale*value + shift, err
	}
}

func repeat(v float64, n int) vec { return slices.Repeat(vec{v}, n) }

func normals(rng *rand.Rand, n int) vec {
	v := make(vec, n)
	for i := range v {
		v[i] = rng.NormFloat64()
	}
	return v
}

func times(a mat.Matrix, x vec) vec {
	var y mat.VecDense
	y.MulVec(a, mat.NewVecDense(len(x), x))
	return y.RawVector().Data
}

// withSpectrum returns a symmetric matrix whose eigenvalues fall evenly in logarithm from 1 to 1/condition.
func withSpectrum(rng *rand.Rand, n int, condition float64) *mat.Dense {
	var qr mat.QR
	var q, a mat.Dense
	qr.Factorize(mat.NewDense(n, n, normals(rng, n*n)))
	qr.QTo(&q)
	a.Product(&q, mat.NewDiagDense(n, floats.LogSpan(make(vec, n), 1, 1/condition)), q.T())
	return &a
}

func near(t *testing.T, what string, got, want vec, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || floats.HasNaN(got) || floats.Distance(got, want, math.Inf(1)) > tolerance {
		t.Errorf("%s = %v, want %v within %g", what, got[:min(len(got), 12)], want[:min(len(want), 12)], tolerance)
	}
}

func minimize(t *testing.T, f solvers.Objective, start vec, s *solvers.Settings) *solvers.Result {
	t.Helper()
	r, err := solvers.Minimize(t.Context(), f, start, s)
	if err != nil || r.Status != solvers.Converged {
		t.Fatalf("Minimize = %+v, %v", r, err)
	}
	return r
}

// seeds runs a test on several seeded generators, and on fewer in short mode.
func seeds(t *testing.T, count int, test func(t *testing.T, rng *rand.Rand)) {
	if testing.Short() {
		count = (count + 4) / 5
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 1))) })
	}
}

func TestScaleAndShiftDoNotMatter(t *testing.T) {
	for _, c := range [][2]float64{{1, 0}, {1e-6, 0}, {1e-14, 0}, {1e12, 0}, {1, 1e9}, {1, -1e15}, {1e-6, 1e9}} {
		for _, start := range []vec{{-1.2, 1}, {100, -300}, {1, 1}, {1 + 1e-5, 1}, repeat(2, 30)} {
			t.Run(fmt.Sprint(c, start[:2]), func(t *testing.T) {
				r := minimize(t, affine(c[0], c[1], rosenbrock), start, nil)
				near(t, "x", r.X, repeat(1, len(start)), 1e-7)
			})
		}
	}
}

func TestNoisyValuesWithExactGradients(t *testing.T) {
	seeds(t, 10, func(t *testing.T, rng *rand.Rand) {
		f := func(grad, x vec) (float64, error) {
			value, err := rosenbrock(grad, x)
			return value + 1e-9*rng.NormFloat64(), err
		}
		near(t, "x", minimize(t, f, vec{-1.2, 1}, nil).X, vec{1, 1}, 1e-7)
	})
}

// ownSet hides a set's geometry, as a user's implementation would.
type ownSet struct{ solvers.Set }

func setsOf(n int) map[string]solvers.Set {
	return map[string]solvers.Set{
		"free":        solvers.Box{},
		"nonnegative": solvers.NonNegative,
		"box":         &solvers.Box{Lower: vec{-0.5}, Upper: vec{0.7}},
		"ball":        solvers.Ball{Centre: repeat(0.1, n), Radius: 1},
		"simplex":     solvers.Simplex{Total: 3},
		"budget":      solvers.Budget{Caps: vec{0.8}, Total: 2},
		"product":     solvers.Product{{2, solvers.Ball{Radius: 0.5}}, {3, solvers.Simplex{}}, {1, nil}, {n - 6, solvers.Ball{Radius: 1}}},
		"own ball":    ownSet{solvers.Ball{Radius: 1}},
		"own budget":  ownSet{solvers.Budget{Total: 2}},
	}
}

// plant returns a point of the set and a gradient that holds it there.
func plant(t *testing.T, rng *rand.Rand, set solvers.Set, n int) (x, grad vec) {
	z := normals(rng, n)
	x = slices.Clone(z)
	if err := set.Project(x); err != nil {
		t.Fatal(err)
	}
	return x, floats.SubTo(z, x, z)
}

func quadratic(a mat.Matrix, at, slope vec) solvers.Objective {
	return func(grad, x vec) (float64, error) {
		d := floats.SubTo(make(vec, len(x)), x, at)
		ad := times(a, d)
		if grad != nil {
			floats.AddTo(grad, ad, slope)
		}
		return floats.Dot(d, ad)/2 + floats.Dot(d, slope), nil
	}
}

func TestPlantedMinima(t *testing.T) {
	const n = 20
	for name, set := range setsOf(n) {
		for _, c := range []struct {
			method           solvers.Method
			condition, scale float64
		}{{nil, 1e4, 1}, {nil, 100, 1e-8}, {nil, 100, 1e8}, {solvers.GradientDescent{}, 10, 1}, {solvers.GradientDescent{Step: 0.5}, 10, 1}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				seeds(t, 20, func(t *testing.T, rng *rand.Rand) {
					want, slope := plant(t, rng, set, n)
					f := affine(c.scale, 0, quadratic(withSpectrum(rng, n, c.condition), want, slope))
					r := minimize(t, f, normals(rng, n), &solvers.Settings{Set: set, Method: c.method})
					near(t, "x", r.X, want, 1e-7)
				})
			})
		}
	}
}

func TestAwkwardMinima(t *testing.T) {
	barrier := func(x float64) (float64, float64) { return x - 1e-3*math.Log(x), 1 - 1e-3/x }
	entropy := separable(func(i int, x float64) (float64, float64) {
		return x * (math.Log(x) + float64(3*i)), math.Log(x) + 1 + float64(3*i)
	})
	z := 1 + math.Exp(-3) + math.Exp(-6)
	for name, c := range map[string]struct {
		f           solvers.Objective
		set         solvers.Set
		start, want vec
	}{
		"NaN beyond zero": {scalar(barrier), nil, vec{50}, vec{1e-3}},
		"error beyond zero": {func(grad, x vec) (float64, error) {
			if x[0] <= 0 {
				return -1e9, errors.New("outside")
			}
			return scalar(barrier)(grad, x)
		}, nil, vec{50}, vec{1e-3}},
		"entropy":           {entropy, solvers.Simplex{}, vec{0.1, 0.1, 0.8}, vec{1 / z, math.Exp(-3) / z, math.Exp(-6) / z}},
		"steep start":       {scalar(func(x float64) (float64, float64) { return math.Cosh(x), math.Sinh(x) }), nil, vec{300}, vec{0}},
		"plateau":           {scalar(func(x float64) (float64, float64) { return -math.Exp(-x * x), 2 * x * math.Exp(-x*x) }), nil, vec{7}, vec{0}},
		"far minimum":       {distanceTo(1e7, -3), nil, vec{0, 0}, vec{1e7, -3}},
		"linear on ball":    {linear(3, 4), solvers.Ball{Radius: 1}, vec{1, 0}, vec{-0.6, -0.8}},
		"linear on simplex": {linear(3e-12, 1e-12, 2e-12), solvers.Simplex{}, vec{1, 0, 0}, vec{0, 1, 0}},
		"bounded valley":    {rosenbrock, solvers.Box{Upper: vec{0.5, math.Inf(1)}}, vec{-1.2, 1}, vec{0.5, 0.25}},
		"constant":          {linear(0), nil, vec{2}, vec{2}},
		"unequal units": {separable(func(i int, x float64) (float64, float64) {
			w := math.Pow(1e4, float64(i-1))
			return w * (x - 0.3) * (x - 0.3), 2 * w * (x - 0.3)
		}), nil, vec{5, 5, 5}, repeat(0.3, 3)},
	} {
		t.Run(name, func(t *testing.T) {
			near(t, "x", minimize(t, c.f, c.start, &solvers.Settings{Set: c.set}).X, c.want, 1e-7)
		})
	}
}

func TestManyVariables(t *testing.T) {
	n := 160_000
	if testing.Short() {
		n = 4000
	}
	targets, want := make(vec, n), make(vec, n)
	for i := range targets {
		targets[i] = math.Sin(float64(i))
		want[i] = max(0, targets[i])
	}
	f := separable(func(i int, x float64) (float64, float64) {
		w, d := float64(1+i%20), x-targets[i]
		return w*d*d + d*d*d*d, 2*w*d + 4*d*d*d
	})
	near(t, "x", minimize(t, f, repeat(1, n), &solvers.Settings{Set: solvers.NonNegative}).X, want, 1e-8)
}

func TestHonestFailure(t *testing.T) {
	kink := func(grad, x vec) (float64, error) {
		a, b := x[0]-math.Pi*x[1], x[0]+x[1]-1
		if grad != nil {
			sign := math.Copysign(10, a)
			grad[0], grad[1] = sign+2*b, -math.Pi*sign+2*b
		}
		return 10*math.Abs(a) + b*b, nil
	}
	for name, c := range map[string]struct {
		f        solvers.Objective
		settings solvers.Settings
		want     solvers.Status
	}{
		"linear":         {linear(1, -1), solvers.Settings{Set: solvers.NonNegative}, solvers.Diverged},
		"faint slope":    {linear(1e-13, 0), solvers.Settings{}, solvers.Diverged},
		"concave":        {affine(-1, 0, distanceTo(0, 0)), solvers.Settings{}, solvers.Diverged},
		"logarithm":      {scalar(func(x float64) (float64, float64) { return -math.Log(x), -1 / x }), solvers.Settings{}, solvers.Diverged},
		"long step":      {distanceTo(0, 0), solvers.Settings{Method: solvers.GradientDescent{Step: 2}}, solvers.Diverged},
		"kink":           {kink, solvers.Settings{}, solvers.Stalled},
		"wrong gradient": {scalar(func(x float64) (float64, float64) { return x * x, -2 * x }), solvers.Settings{}, solvers.Stalled},
		"edge of domain": {scalar(func(x float64) (float64, float64) { return x + 0*math.Sqrt(x-1), 1 }), solvers.Settings{}, solvers.Stalled},
		"few steps":      {rosenbrock, solvers.Settings{MaxIterations: 3}, solvers.IterationLimit},
	} {
		t.Run(name, func(t *testing.T) {
			start := vec{3, 2}
			r, err := solvers.Minimize(t.Context(), c.f, start, &c.settings)
			if !errors.Is(err, solvers.ErrNotConverged) || r.Status != c.want || !strings.Contains(err.Error(), c.want.String()) {
				t.Fatalf("Minimize = %+v, %v; want %v", r, err, c.want)
			}
			first, _ := c.f(nil, start)
			if value, _ := c.f(nil, r.X); value != r.Value || value > first {
				t.Errorf("Value = %g, f(X) = %g, f(start) = %g", r.Value, value, first)
			}
		})
	}
}

func TestCancellationKeepsTheBestPoint(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen []solvers.Progress
	s := &solvers.Settings{Starts: 4, Progress: func(p solvers.Progress) {
		if seen = append(seen, p); p.Iteration == 5 {
			cancel()
		}
	}}
	r, err := solvers.Minimize(ctx, rosenbrock, vec{-1.2, 1}, s)
	if !errors.Is(err, context.Canceled) || r.Status != solvers.Canceled || len(seen) != 6 || r.Value != seen[5].Value {
		t.Errorf("Minimize = %+v, %v after %d reports", r, err, len(seen))
	}
	for _, s := range []*solvers.Settings{nil, {Sampled: true}, {Constraints: disc(1)}} {
		r, err = solvers.Minimize(ctx, rosenbrock, vec{0, 0}, s)
		if !errors.Is(err, context.Canceled) || r == nil || r.Value != 1 {
			t.Errorf("already cancelled, with %+v: %+v, %v", s, r, err)
		}
	}
}

func TestBadInput(t *testing.T) {
	f := distanceTo(0, 0)
	for want, c := range map[string]struct {
		f     solvers.Objective
		start vec
		s     solvers.Settings
	}{
		"objective is nil": {nil, vec{1}, solvers.Settings{}},
		"start is empty":   {f, nil, solvers.Settings{}},
		"start[1] is NaN":  {f, vec{0, math.NaN()}, solvers.Settings{}},
		"at the start":     {linear(math.Inf(1)), vec{1}, solvers.Settings{}},
		"Tolerance":        {f, vec{1}, solvers.Settings{Tolerance: -1}},
		"negative":         {f, vec{1}, solvers.Settings{Starts: -1}},
		"memory limit":     {f, vec{1}, solvers.Settings{Starts: math.MaxInt}},
		"box is empty":     {f, vec{1}, solvers.Settings{Set: solvers.Box{Lower: vec{1}, Upper: vec{0}}}},
		"Memory -1":        {f, vec{1}, solvers.Settings{Method: solvers.LBFGS{Memory: -1}}},
		"Step NaN":         {f, vec{1}, solvers.Settings{Method: solvers.Adam{Step: math.NaN()}}},
		"line search":      {f, vec{1}, solvers.Settings{Method: solvers.LBFGS{}, Sampled: true}},
		"exact gradients":  {f, vec{1}, solvers.Settings{Constraints: disc(1), Sampled: true}},
		"both Values":      {f, vec{1}, solvers.Settings{Constraints: &solvers.Constraints{Count: 1}}},
		"Score":            {f, vec{1}, solvers.Settings{Score: func(vec) (float64, error) { return math.NaN(), nil }}},
		"finite points":    {f, vec{1}, solvers.Settings{Starts: 2, Restart: func(x vec, _ float64) { x[0] = math.NaN() }}},
	} {
		if r, err := solvers.Minimize(t.Context(), c.f, c.start, &c.s); r != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Minimize = %v, %v; want an error with %q", r, err, want)
		}
	}
}

// trap has a local minimum at 0 on x ≥ 0, and its global one near 5.
var trap = scalar(func(x float64) (float64, float64) {
	well := 0.9 * math.Exp(-(x-5)*(x-5)/2)
	return 1 - well + 0.05*x, (x-5)*well + 0.05
})

func TestRestartsLeaveALocalMinimum(t *testing.T) {
	near(t, "one start", minimize(t, trap, vec{0}, &solvers.Settings{Set: solvers.NonNegative}).X, vec{0}, 0)
	for seed := range uint64(50) {
		var strata []int
		s := &solvers.Settings{Set: solvers.NonNegative, Starts: 8, Seed: seed, Restart: func(x vec, best float64) {
			strata = append(strata, int(7*x[0]))
			x[0] *= best / 0.05
		}}
		r := minimize(t, trap, vec{0}, s)
		near(t, "x", r.X, vec{4.944358}, 1e-5)
		if slices.Sort(strata); !slices.Equal(strata, []int{0, 1, 2, 3, 4, 5, 6}) {
			t.Errorf("restarts fell in the strata %v", strata)
		}
		near(t, "second solve", minimize(t, trap, vec{0}, s).X, r.X, 0)
	}
	s := &solvers.Settings{Set: solvers.Budget{Total: 10}, Starts: 8}
	near(t, "default region", minimize(t, trap, vec{0}, s).X, vec{4.944358}, 1e-5)
	s.Score = func(x vec) (float64, error) { return x[0], nil }
	near(t, "ranked by Score", minimize(t, trap, vec{0}, s).X, vec{0}, 0)
}

func TestGonumProblem(t *testing.T) {
	r, err := optimize.Minimize(solvers.GonumProblem(rosenbrock), vec{-1.2, 1}, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "x", r.X, vec{1, 1}, 1e-6)
	broken := errors.New("broken")
	problem := solvers.GonumProblem(func(grad, x vec) (float64, error) {
		if x[0] > 0 {
			return 0, broken
		}
		return rosenbrock(grad, x)
	})
	if _, err := optimize.Minimize(problem, vec{-1.2, 1}, nil, nil); !errors.Is(err, broken) {
		t.Errorf("error = %v, want the objective's", err)
	}
}
