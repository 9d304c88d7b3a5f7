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

	"github.com/gradus-go/gradus/solvers"
)

var gameMethods = map[string]solvers.GameMethod{"newton": solvers.Newton, "extragradient": solvers.Extragradient}

func equilibrium(t *testing.T, game solvers.Game, start vec, method solvers.GameMethod) *solvers.Result {
	t.Helper()
	r, err := solvers.Equilibrium(t.Context(), game, start, &solvers.Settings{GameMethod: method})
	if err != nil || r.Status != solvers.Converged {
		t.Fatalf("Equilibrium = %+v, %v", r, err)
	}
	return r
}

// affineGame has the pseudo-gradient Ax + b.
func affineGame(a, b vec, set solvers.Set, gs ...solvers.Objective) solvers.Game {
	game := solvers.Game{
		Set: set,
		Gradient: func(dst, x vec) error {
			floats.AddTo(dst, times(mat.NewDense(len(b), len(b), a), x), b)
			return nil
		},
		Jacobian: func(dst, _ vec) error {
			copy(dst, a)
			return nil
		},
	}
	if len(gs) > 0 {
		game.Constraints = constraints(gs...)
	}
	return game
}

func cournot(t *testing.T) solvers.Game {
	c, b := vec{10, 8, 6, 4, 2}, vec{1.2, 1.1, 1, 0.9, 0.8}
	return solvers.Game{
		Set: solvers.NonNegative, Constraints: constraints(atMost(75, 1, 1, 1, 1, 1)),
		Gradient: func(dst, x vec) error {
			if slices.Min(x) < 0 {
				t.Errorf("evaluated outside the set, at %v", x)
			}
			supply := floats.Sum(x)
			price := math.Pow(5000/supply, 1/1.1)
			for i := range x {
				dst[i] = c[i] + math.Pow(x[i]/5, 1/b[i]) - price + x[i]*price/(1.1*supply)
			}
			return nil
		},
	}
}

func TestClassicGames(t *testing.T) {
	for name, c := range map[string]struct {
		game         solvers.Game
		want, lambda vec
	}{
		"Harker": {affineGame(vec{2, 8.0 / 3, 1.25, 2}, vec{-34, -24.25}, solvers.Box{Lower: vec{0}, Upper: vec{10}}, atMost(15, 1, 1)), vec{5, 9}, vec{0}},
		"Rosen":  {affineGame(vec{1, -1, 1, 2}, vec{0, 0}, solvers.NonNegative, atMost(-1, -1, -1)), vec{1, 0}, vec{1}},
		"river basin": {
			affineGame(vec{0.04, 0.01, 0.01, 0.01, 0.12, 0.01, 0.01, 0.01, 0.04}, vec{-2.9, -2.88, -2.85}, solvers.NonNegative,
				atMost(100, 3.25, 1.25, 4.125), atMost(100, 2.2915, 1.5625, 2.8125)),
			vec{21.1447960154, 16.0278534470, 2.7259627009}, vec{0.5743599994, 0},
		},
		"Cournot": {cournot(t), vec{10.4038480755, 13.0358833302, 15.4073905313, 17.3815496618, 18.7713284011}, vec{27.9285649471}},
	} {
		for methodName, method := range gameMethods {
			for _, start := range []float64{0, 1e-6, 1, 100, 1e6} {
				t.Run(fmt.Sprint(name, "/", methodName, "/", start), func(t *testing.T) {
					r := equilibrium(t, c.game, repeat(start, len(c.want)), method)
					near(t, "x", r.X, c.want, 1e-7)
					near(t, "multipliers", r.Multipliers, c.lambda, 1e-7)
					near(t, "residual", vec{r.Residual}, vec{0}, 1e-9)
				})
			}
		}
	}
}

// A family describes random monotone games.
type family struct {
	condition, symmetric, skew float64
	cubic                      float64 // the weight of the monotone term (x − x*)³
	scale                      float64
	constraints                int
	degenerate                 bool // every constraint twice, and one active without force
}

func (f family) draw(t *testing.T, rng *rand.Rand, set solvers.Set, n int) (solvers.Game, vec) {
	want, force := plant(t, rng, set, n)
	gs := plantConstraints(rng, want, force, f.constraints)
	if f.degenerate {
		slope := normals(rng, n)
		gs = append(slices.Repeat(gs, 2), atMost(floats.Dot(slope, want), slope...))
	}
	a, b := withSpectrum(rng, n, f.condition), mat.NewDense(n, n, normals(rng, n*n))
	a.Apply(func(i, j int, v float64) float64 { return f.symmetric*v + f.skew*(b.At(i, j)-b.At(j, i)) }, a)
	game := solvers.Game{Set: set, Gradient: func(dst, x vec) error {
		d := floats.SubTo(make(vec, n), x, want)
		for i, v := range times(a, d) {
			dst[i] = f.scale * (v + force[i] + f.cubic*d[i]*d[i]*d[i])
		}
		return nil
	}}
	if len(gs) > 0 {
		game.Constraints = constraints(gs...)
	}
	return game, want
}

// kktResidual measures a result without the solver's help.
func kktResidual(t *testing.T, game solvers.Game, r *solvers.Result) float64 {
	f, pull, g := make(vec, len(r.X)), make(vec, len(r.X)), make(vec, len(r.Multipliers))
	err := game.Gradient(f, r.X)
	if c := game.Constraints; c != nil {
		err = errors.Join(err, c.Values(g, r.X), c.Gradient(pull, r.X, r.Multipliers))
	}
	floats.SubTo(f, r.X, floats.AddTo(f, f, pull))
	if err := errors.Join(err, game.Set.Project(f)); err != nil {
		t.Fatal(err)
	}
	residual := floats.Distance(f, r.X, math.Inf(1))
	for j := range g {
		residual = max(residual, math.Abs(min(r.Multipliers[j], -g[j])))
	}
	return residual
}

func TestPlantedEquilibria(t *testing.T) {
	const n = 12
	for name, c := range map[string]struct {
		family
		method    solvers.GameMethod
		tolerance float64 // in x; zero if the solution need not be unique
	}{
		"ordinary":        {family{10, 1, 0.3, 0, 1, 4, false}, solvers.Newton, 1e-9},
		"nonlinear":       {family{10, 1, 0.3, 5, 1, 4, false}, solvers.Newton, 1e-9},
		"ill-conditioned": {family{1e8, 1, 0, 0, 1, 2, false}, solvers.Newton, 1e-6},
		"degenerate":      {family{100, 1, 0.1, 0, 1, 6, true}, solvers.Newton, 1e-8},
		"overdetermined":  {family{100, 1, 0.1, 0, 1, 40, false}, solvers.Newton, 1e-8},
		"tiny":            {family{10, 1, 0.3, 1, 1e-10, 4, false}, solvers.Newton, 1e-8},
		"huge":            {family{10, 1, 0.3, 1, 1e10, 4, false}, solvers.Newton, 1e-8},
		"rotational":      {family{1, 0, 1, 0, 1, 2, false}, solvers.Newton, 0},
		"singular":        {family{1e60, 1, 0, 0, 1, 4, true}, solvers.Newton, 0},
		"constant":        {family{1, 0, 0, 0, 1, 8, false}, solvers.Newton, 0},
		"first order":     {family{10, 1, 0.3, 1, 1, 4, true}, solvers.Extragradient, 1e-7},
		"first, tiny":     {family{10, 1, 0.3, 1, 1e-10, 2, false}, solvers.Extragradient, 1e-6},
		"first, huge":     {family{10, 1, 0.3, 1, 1e10, 2, false}, solvers.Extragradient, 1e-7},
	} {
		for setName, set := range setsOf(n) {
			t.Run(name+"/"+setName, func(t *testing.T) {
				seeds(t, 10, func(t *testing.T, rng *rand.Rand) {
					game, want := c.draw(t, rng, set, n)
					start := normals(rng, n)
					floats.Scale(math.Pow(10, float64(rng.IntN(3))), start)
					r := equilibrium(t, game, start, c.method)
					if c.tolerance > 0 {
						near(t, "x", r.X, want, c.tolerance)
					}
					if c.scale == 1 {
						near(t, "residual", vec{kktResidual(t, game, r)}, vec{0}, 1e-9)
					}
				})
			})
		}
	}
}

func TestAwkwardGames(t *testing.T) {
	simplices := solvers.Product{{3, solvers.Simplex{}}, {3, solvers.Simplex{}}}
	rockPaperScissors := vec{
		0, 0, 0, 0, 1, -1, 0, 0, 0, -1, 0, 1, 0, 0, 0, 1, -1, 0,
		0, 1, -1, 0, 0, 0, -1, 0, 1, 0, 0, 0, 1, -1, 0, 0, 0, 0,
	}
	noJacobian := affineGame(vec{2, 1, -1, 2}, vec{-3, -1}, nil)
	noJacobian.Jacobian = func(_, _ vec) error { return errors.New("no second derivative") }
	for name, c := range map[string]struct {
		game        solvers.Game
		start, want vec
		firstOrder  bool
	}{
		"bilinear":             {affineGame(vec{0, 1, -1, 0}, vec{-2, 1}, nil), vec{50, -7}, vec{1, 2}, true},
		"rock paper scissors":  {affineGame(rockPaperScissors, make(vec, 6), simplices), vec{1, 0, 0, 0, 1, 0}, repeat(1.0/3, 6), true},
		"failing Jacobian":     {noJacobian, vec{0, 0}, vec{1, 1}, true},
		"saturating":           {elementwise(func(x float64) float64 { return math.Atan(x - 2) }), vec{1e3, -40}, vec{2, 2}, true},
		"exponential":          {elementwise(math.Expm1), vec{100, -40}, vec{0, 0}, false},
		"logarithm":            {elementwise(func(x float64) float64 { return math.Log(x) + 9 }), vec{0, 30}, repeat(math.Exp(-9), 2), false},
		"vanishing Jacobian":   {elementwise(func(x float64) float64 { return (x - 1) * (x - 1) * (x - 1) }), vec{5, 0}, vec{1, 1}, false},
		"unstable play":        {affineGame(vec{1, 3, 3, 1}, vec{-4, -4}, nil), vec{5, 0}, vec{1, 1}, false},
		"unstable, from it":    {affineGame(vec{1, 3, 3, 1}, vec{-4, -4}, nil), vec{1, 1}, vec{1, 1}, false},
		"stable, not monotone": {affineGame(vec{1, 50, 0, 1}, vec{-51, -1}, nil), vec{5, 0}, vec{1, 1}, false},
		"unequal players":      {affineGame(vec{2e6, 1e6, -1e-6, 2e-6}, vec{-3e6, -1e-6}, solvers.NonNegative), vec{9, 9}, vec{1, 1}, false},
		"unequal, sharing":     {affineGame(vec{1e6, 0, 0, 1e-6}, vec{-2e6, -2e-6}, solvers.NonNegative, atMost(1, 1, 1)), vec{9, 9}, vec{1, 0}, false},
		"unequal units":        {affineGame(vec{2e-8, 1, -1, 2e8}, vec{-3e-4, -1e4}, nil), vec{0, 0}, vec{1e4, 1e-4}, false},
		"unequal constraints":  {affineGame(vec{1, 0, 0, 1}, vec{-3, -3}, nil, atMost(1e-8, 1e-8, 0), atMost(2e8, 0, 1e8)), vec{0, 0}, vec{1, 2}, true},
		"equality as a pair":   {affineGame(vec{1, 0, 0, 1}, vec{-3, -1}, nil, atMost(1, 1, 1), atMost(-1, -1, -1)), vec{0, 0}, vec{1.5, -0.5}, true},
		"far solution":         {affineGame(vec{1, 0.5, 0, 1}, vec{-2e6, -2e6}, nil), vec{0, 0}, vec{1e6, 2e6}, true},
	} {
		for methodName, method := range gameMethods {
			if method == solvers.Newton || c.firstOrder {
				t.Run(name+"/"+methodName, func(t *testing.T) {
					near(t, "x", equilibrium(t, c.game, c.start, method).X, c.want, 1e-7)
				})
			}
		}
	}
}

func elementwise(f func(float64) float64) solvers.Game {
	return solvers.Game{Gradient: func(dst, x vec) error {
		for i := range x {
			dst[i] = f(x[i])
		}
		return nil
	}}
}

func TestNewtonLeavesAMaximum(t *testing.T) {
	doubleWell := elementwise(func(x float64) float64 { return x*x*x - x })
	for _, start := range []vec{{0, 0, 0}, {0.01, -0.2, 0}, {1, 0, -1}} {
		for _, x := range equilibrium(t, doubleWell, start, solvers.Newton).X {
			near(t, "|x|", vec{math.Abs(x)}, vec{1}, 1e-9)
		}
	}
}

func TestGamesThatAreNotMonotone(t *testing.T) {
	const n = 8
	for name, set := range setsOf(n) {
		t.Run(name, func(t *testing.T) {
			seeds(t, 5, func(t *testing.T, rng *rand.Rand) {
				a := normals(rng, n*n)
				for i := range n {
					a[i*n+i] = math.Abs(a[i*n+i]) + 1
				}
				if name == "nonnegative" {
					floats.AddConst(-slices.Min(a), a) // Positive entries guarantee a solution on the orthant.
				}
				game := affineGame(a, normals(rng, n), set)
				near(t, "residual", vec{kktResidual(t, game, equilibrium(t, game, normals(rng, n), solvers.Newton))}, vec{0}, 1e-9)
			})
		})
	}
}

func TestSuppliedDerivativesAreUsed(t *testing.T) {
	game := affineGame(vec{1, 1, -1, 1}, vec{-2.6, -1.8}, nil)
	game.Constraints = disc(1)
	var jacobians, hessians int
	game.Constraints.Jacobian = func(dst, x vec) error {
		jacobians++
		floats.ScaleTo(dst, 2, x)
		return nil
	}
	game.Constraints.Hessian = func(dst, _, lambda vec) error {
		hessians++
		dst[0], dst[3] = 2*lambda[0], 2*lambda[0]
		return nil
	}
	r := equilibrium(t, game, vec{0, 0}, 0)
	near(t, "x and λ", append(r.X, r.Multipliers...), vec{0.6, 0.8, 1}, 1e-12)
	if jacobians == 0 || hessians == 0 || r.Iterations > 20 {
		t.Errorf("%d Jacobians and %d Hessians in %d iterations", jacobians, hessians, r.Iterations)
	}
}

func TestGamesWithoutEquilibrium(t *testing.T) {
	jump := elementwise(func(x float64) float64 { return math.Copysign(1, x-math.Pi) })
	for name, c := range map[string]struct {
		game solvers.Game
		want solvers.Status
	}{
		"infeasible":  {affineGame(vec{1}, vec{0}, nil, atMost(-1, 1), atMost(-1, -1)), solvers.Infeasible},
		"off the set": {affineGame(vec{1}, vec{0}, solvers.NonNegative, atMost(-1, 1)), solvers.Infeasible},
		"unbounded":   {affineGame(vec{0}, vec{-1}, solvers.NonNegative), solvers.Diverged},
		"jump":        {jump, solvers.Stalled},
	} {
		for methodName, method := range gameMethods {
			r, err := solvers.Equilibrium(t.Context(), c.game, vec{1}, &solvers.Settings{GameMethod: method})
			if !errors.Is(err, solvers.ErrNotConverged) || r.Status != c.want {
				t.Errorf("%s, %s: Equilibrium = %+v, %v; want %v", name, methodName, r, err, c.want)
			}
		}
	}
}

func TestLargeGameUsesFirstOrder(t *testing.T) {
	const n = 20_000
	want := normals(rand.New(rand.NewPCG(1, 1)), n)
	game := solvers.Game{Gradient: func(dst, x vec) error {
		for i := range x {
			next, previous := (i+1)%n, (i+n-1)%n
			dst[i] = x[i] - want[i] + (x[next] - want[next]) - (x[previous] - want[previous])
		}
		return nil
	}}
	near(t, "x", equilibrium(t, game, make(vec, n), 0).X, want, 1e-8)
	if _, err := solvers.Equilibrium(t.Context(), game, want, &solvers.Settings{GameMethod: solvers.Newton}); err == nil || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("Newton on %d variables: %v", n, err)
	}
}

func TestEquilibriumCancellation(t *testing.T) {
	for name, method := range gameMethods {
		ctx, cancel := context.WithCancel(t.Context())
		s := &solvers.Settings{GameMethod: method, Progress: func(p solvers.Progress) {
			if p.Iteration == 2 {
				cancel()
			}
		}}
		r, err := solvers.Equilibrium(ctx, cournot(t), repeat(1, 5), s)
		if !errors.Is(err, context.Canceled) || r.Status != solvers.Canceled || r.Iterations != 2 || len(r.X) != 5 {
			t.Errorf("%s: Equilibrium = %+v, %v", name, r, err)
		}
		cancel()
	}
}

func TestBadGames(t *testing.T) {
	fine := elementwise(math.Sinh)
	for want, c := range map[string]struct {
		game solvers.Game
		s    solvers.Settings
	}{
		"Gradient is nil":      {solvers.Game{}, solvers.Settings{}},
		"at the start":         {elementwise(math.Sqrt), solvers.Settings{}},
		"put them in the Game": {fine, solvers.Settings{Set: solvers.NonNegative}},
		"takes GameMethod":     {fine, solvers.Settings{Method: solvers.Adam{}}},
		"neither Newton":       {fine, solvers.Settings{GameMethod: 7}},
		"ball is empty":        {affineGame(vec{1}, vec{0}, solvers.Ball{Radius: -1}), solvers.Settings{}},
	} {
		if r, err := solvers.Equilibrium(t.Context(), c.game, vec{-1}, &c.s); r != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Equilibrium = %v, %v; want an error with %q", r, err, want)
		}
	}
}
