package game_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/solvers"
)

func certified(t *testing.T, name string, e *game.Equilibrium, players int) {
	t.Helper()
	if e.Residual > 1e-9 || len(e.Gains) != players || slices.Max(e.Gains) > 1e-7 {
		t.Errorf("%s: residual %v and gains %v", name, e.Residual, e.Gains)
	}
}

func TestTwoAgents(t *testing.T) {
	for name, c := range map[string]struct {
		home, radius, coupling, x, multiplier float64
		region                                model.Region
	}{
		"coupled": {1, 10, 1, 1.0 / 3, 0, nil}, // the welfare peaks at 1/5
		"slack":   {0.1, 1, 0, 0.1, 0, nil},
		"taut":    {2, 1, 0, 0.5, 3, model.Box{Lower: list(-10), Upper: list(10)}},
		"in ball": {2, 1, 0, 0.25, 0, model.Ball{Centre: list(0), Radius: 0.25}},
	} {
		g := &game.Game{
			Stage: path(c.radius, c.home, -c.home), Theta: list(0),
			Payoff: game.Quadratic{Gain: list(0), Anchor: list(1), Coupling: list(c.coupling)},
		}
		g.Stage.Region = c.region
		for _, start := range [][]float64{nil, {0, 0}} {
			e := must(g.Solve(t.Context(), start, game.Autodiff, nil))
			near(t, name, append(e.X, e.Multipliers...), list(c.x, -c.x, c.multiplier), 1e-8)
			certified(t, name, e, 2)
		}
	}
}

func TestQuadraticClosedForm(t *testing.T) {
	for seed := range uint64(7) {
		g := randomGames(seed)["uneven"]
		g.Stage.Radius = 100
		want := must(analytic.Equilibrium(g.Stage, model.Quadratic(g.Payoff.(game.Quadratic)), g.Theta))
		for _, method := range []solvers.GameMethod{solvers.Newton, solvers.Extragradient} {
			e := must(g.Solve(t.Context(), nil, game.Autodiff, &solvers.Settings{GameMethod: method}))
			near(t, "the equilibrium", e.X, want, 1e-8)
			if method == solvers.Newton && e.Iterations > 30 {
				t.Errorf("Newton took %d steps on a linear system: its Jacobian may be wrong", e.Iterations)
			}
		}
	}
}

func TestSolveSatisfiesTheHandDerivedConditions(t *testing.T) {
	games := randomGames(5)
	if games["study"] = scattered(95, 1); testing.Short() {
		games["study"] = scattered(12, 1)
	}
	games["sparse"] = scattered(260, 2)
	for name, g := range games {
		e := must(g.Solve(t.Context(), nil, game.Autodiff, nil))
		certified(t, name, e, g.Stage.Network.Agents())
		g.Penalty = noPenalty
		rest, dim := pseudoGradient(t, g, game.Analytic, e.X), g.Stage.Dim
		for i, edge := range g.Stage.Network.Edges() {
			apart := floats.SubTo(make([]float64, dim), e.X[edge[0]*dim:][:dim], e.X[edge[1]*dim:][:dim])
			length := floats.Norm(apart, 2)
			near(t, name+": complementarity", list(math.Min(e.Multipliers[i], g.Stage.Radius-length)), list(0), 1e-9)
			floats.AddScaled(rest[edge[0]*dim:][:dim], -e.Multipliers[i]/length, apart)
			floats.AddScaled(rest[edge[1]*dim:][:dim], e.Multipliers[i]/length, apart)
		}
		near(t, name+": stationarity", rest, make([]float64, len(rest)), 1e-8)
	}
}

func TestLargeGames(t *testing.T) {
	g := scattered(260, 1)
	certified(t, "by the potential", must(g.Solve(t.Context(), nil, game.Analytic, nil)), 260)
	settings := &solvers.Settings{GameMethod: solvers.Extragradient}
	certified(t, "not monotone", must(scattered(300, 3).Solve(t.Context(), nil, game.Analytic, settings)), 300)
	g.Payoff = game.Quadratic{Gain: list(1), Anchor: list(1), Coupling: slices.Repeat(list(0.1, 0.3), 130)}
	g.Theta = list(1, 2)
	certified(t, "with no potential", must(g.Solve(t.Context(), nil, game.Analytic, nil)), 260)
}

// Crowded agents coincide at times, where the length of their edge has a kink.
func TestCrowdedAgentsDoNotTrapTheBarrier(t *testing.T) {
	if testing.Short() {
		t.Skip("the trap needs a large game")
	}
	for seed := range uint64(3) {
		e := must(scattered(1000, seed+1).Solve(t.Context(), nil, game.Analytic, &solvers.Settings{MaxIterations: 200}))
		certified(t, "a thousand agents", e, 1000)
	}
}

// With f = cos x the gradient vanishes at the worst action, π, where a first-order method stays.
func TestCertificateFindsOutAMinimum(t *testing.T) {
	settings := &solvers.Settings{GameMethod: solvers.Extragradient}
	network := &game.Game{
		Stage: path(7, math.Pi, 0), Theta: list(0),
		Payoff: payoff{own: func(a game.Agents) *graph.Expr { return ops.Cos(a.X) }},
	}
	general := &game.General{Players: []int{1, 1}, Cost: func(i int, x *graph.Expr) *graph.Expr { return ops.Neg(ops.Cos(at(x, i))) }}
	for name, solve := range map[string]func() (*game.Equilibrium, error){
		"network": func() (*game.Equilibrium, error) { return network.Solve(t.Context(), nil, game.Autodiff, settings) },
		"general": func() (*game.Equilibrium, error) { return general.Solve(t.Context(), list(math.Pi, 0), settings) },
	} {
		e, err := solve()
		if !errors.Is(err, solvers.ErrNotConverged) || e.Status == solvers.Converged {
			t.Errorf("%s: got the status %v and %v", name, e.Status, err)
		}
		near(t, name+": the gains", e.Gains, list(2, 0), 1e-9)
	}
}

func at(x *graph.Expr, i int) *graph.Expr { return ops.Index(x, 0, i) }

// linear returns offset + weights·x.
func linear(x *graph.Expr, offset float64, weights ...float64) *graph.Expr {
	return ops.Add(graph.Scalar(offset), ops.Sum(ops.Mul(graph.Const(weights), x)))
}

func rows(matrix ...[]float64) func(x *graph.Expr) []*graph.Expr {
	return func(x *graph.Expr) (g []*graph.Expr) {
		for _, row := range matrix {
			g = append(g, linear(x, row[0], row[1:]...))
		}
		return g
	}
}

// bilinear returns the costs xᵢ·(row i of the matrix applied to 1, x).
func bilinear(matrix ...[]float64) func(i int, x *graph.Expr) *graph.Expr {
	return func(i int, x *graph.Expr) *graph.Expr { return ops.Mul(at(x, i), rows(matrix...)(x)[i]) }
}

func cournot(i int, x *graph.Expr) *graph.Expr {
	c, b := list(10, 8, 6, 4, 2)[i], list(1.2, 1.1, 1, 0.9, 0.8)[i]
	production := ops.Scale(ops.Pow(at(x, i), graph.Scalar((1+b)/b)), b/(1+b)*math.Pow(5, -1/b))
	price := ops.Pow(ops.Div(graph.Scalar(5000), ops.Sum(x)), graph.Scalar(1/1.1))
	return ops.Add(production, ops.Mul(at(x, i), ops.Sub(graph.Scalar(c), price)))
}

var classics = map[string]struct {
	game           game.General
	x, multipliers []float64
	potential      bool
}{
	"Harker": {
		game.General{Cost: bilinear(list(-34, 1, 8.0/3), list(-24.25, 1.25, 1)), Constraints: rows(list(-15, 1, 1)), Upper: list(10)},
		list(5, 9), list(0), false,
	},
	"Rosen": {
		game.General{Cost: bilinear(list(0, 0.5, -1), list(0, 1, 1)), Constraints: rows(list(1, -1, -1))},
		list(1, 0), list(1), false,
	},
	"river basin": {
		game.General{
			Cost:        bilinear(list(-2.9, 0.02, 0.01, 0.01), list(-2.88, 0.01, 0.06, 0.01), list(-2.85, 0.01, 0.01, 0.02)),
			Constraints: rows(list(-100, 3.25, 1.25, 4.125), list(-100, 2.2915, 1.5625, 2.8125)),
		},
		list(21.1447960154, 16.0278534470, 2.7259627009), list(0.5743599994, 0), true,
	},
	"Cournot": {
		game.General{Cost: cournot, Constraints: rows(list(-75, 1, 1, 1, 1, 1))},
		list(10.4038480755, 13.0358833302, 15.4073905313, 17.3815496618, 18.7713284011), list(27.9285649471), false,
	},
}

func TestClassicProblems(t *testing.T) {
	for name, c := range classics {
		g := c.game
		g.Players, g.Lower = slices.Repeat([]int{1}, len(c.x)), list(0)
		for _, start := range [][]float64{nil, slices.Repeat(list(10), len(c.x))} {
			e := must(g.Solve(t.Context(), start, nil))
			near(t, name, e.X, c.x, 1e-7)
			near(t, name+": multipliers", e.Multipliers, c.multipliers, 1e-7)
			certified(t, name, e, len(c.x))
		}
		if s := must(g.Symmetry(c.x)); s.HasPotential() != c.potential {
			t.Errorf("%s: the asymmetry is %v", name, s.Asymmetry)
		}
	}
}

func TestGeneralPseudoGradient(t *testing.T) {
	// J₀ = x₀x₁x₂ is player 0's, who owns x₀ and x₁; J₁ = x₀x₂².
	g := game.General{Players: []int{2, 1}, Cost: func(i int, x *graph.Expr) *graph.Expr {
		return ops.Mul(ops.Mul(at(x, 0), at(x, 1+i)), at(x, 2))
	}}
	x, field, grad := list(2, 3, 5), make([]float64, 3), make([]float64, 3)
	if err := must(g.PseudoGradient())(field, x); err != nil {
		t.Fatal(err)
	}
	near(t, "the pseudo-gradient", field, list(15, 10, 20), 0)
	near(t, "the costs", must(g.Costs(x)), list(30, 50), 0)
	deviation := must(g.Deviation(x))
	near(t, "the deviation", append(list(must(deviation(grad, x))), grad...), list(80, 15, 10, 20), 0)
	near(t, "the deviation elsewhere", list(must(deviation(nil, list(1, 1, 1)))), list(5+2), 0)
}

func TestExpectedCosts(t *testing.T) {
	// E[(x − θ²)²] is least at E[θ²].
	cost := func(i int, x, theta *graph.Expr) *graph.Expr { return ops.Square(ops.Sub(at(x, i), ops.Square(theta))) }
	beliefs := [][]belief.Node{
		must(belief.Quadrature(must(belief.Gaussian(list(1), list(2))), 3)),
		{{Theta: list(1), Weight: 0.75}, {Theta: list(3), Weight: 0.25}},
	}
	g := game.General{Players: []int{1, 1}, Cost: game.Expected(cost, beliefs)}
	near(t, "the equilibrium", must(g.Solve(t.Context(), nil, nil)).X, list(5, 3), 1e-9)
	beliefs[1][0].Weight = 0.5
	if _, err := g.Costs(list(0, 0)); err == nil || !strings.Contains(err.Error(), "sum to 0.75") {
		t.Errorf("got %v for weights that are no distribution", err)
	}
}

func TestBadGeneralGames(t *testing.T) {
	for want, spoil := range map[string]func(*game.General){
		"needs players":      func(g *game.General) { g.Players = nil },
		"owns 0 variables":   func(g *game.General) { g.Players[1] = 0 },
		"memory limit":       func(g *game.General) { g.Players[1] = math.MaxInt },
		"must be one number": func(g *game.General) { g.Cost = func(_ int, x *graph.Expr) *graph.Expr { return x } },
		"has no cost":        func(g *game.General) { g.Cost = func(int, *graph.Expr) *graph.Expr { return nil } },
		"is nil":             func(g *game.General) { g.Constraints = func(*graph.Expr) []*graph.Expr { return []*graph.Expr{nil} } },
		"solvers:":           func(g *game.General) { g.Lower = list(1, 2, 3) },
	} {
		g := &game.General{Players: []int{1, 1}, Cost: bilinear(list(0, 1, 0), list(0, 0, 1))}
		spoil(g)
		if _, err := g.Solve(t.Context(), nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
