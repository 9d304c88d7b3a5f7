package game_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
)

// The values were computed by two programs that share no code with this one.
func TestSpiralReference(t *testing.T) {
	g := spiral()
	x, grad := g.Stage.Homes, make([]float64, 190)
	near(t, "welfare", list(must(must(g.Welfare())(nil, x))), list(225.30592144), 1e-7)
	for _, route := range []game.Route{game.Autodiff, game.Analytic} {
		g.Penalty = noPenalty
		near(t, "Σf", list(floats.Sum(must(g.Payoffs(x, route)))), list(225.30592144), 1e-7)
		near(t, "Φ", list(must(must(g.Potential(route))(nil, x))), list(315.78116809), 1e-7)
		for rule, want := range map[model.Rule][]float64{
			model.Augmented: {328.4139384617, 34.8034907972}, model.Squared: {314.5413871033, 36.1304619319},
		} {
			g.Penalty = model.Penalty{Rule: rule, Start: 2}
			value := must(must(g.Potential(route))(grad, x))
			near(t, fmt.Sprint(route, " ", rule), list(value, floats.Norm(grad, 2)), want, 1e-9)
		}
	}
}

func pseudoGradient(t *testing.T, g *game.Game, route game.Route, x []float64) []float64 {
	t.Helper()
	field := make([]float64, len(x))
	if err := must(g.PseudoGradient(route))(field, x); err != nil {
		t.Fatal(err)
	}
	return field
}

func TestRoutesAgree(t *testing.T) {
	for seed := range uint64(21) {
		for name, g := range randomGames(seed) {
			name, x := fmt.Sprint(name, " ", seed), slices.Clone(g.Stage.Homes)
			floats.Scale(0.8, x)
			want := pseudoGradient(t, g, game.Analytic, x)
			near(t, name+": autodiff", pseudoGradient(t, g, game.Autodiff, x), want, 1e-11)
			near(t, name+": finite", pseudoGradient(t, g, game.Finite, x), want, 1e-6)
			near(t, name+": payoffs", must(g.Payoffs(x, game.Autodiff)), must(g.Payoffs(x, game.Analytic)), 1e-11)

			symmetric := strings.HasPrefix(name, "coverage") || strings.HasPrefix(name, "quadratic")
			// On a complete graph, engagement gives all agents the same term, and so has a potential.
			agents, edges := g.Stage.Network.Agents(), len(g.Stage.Network.Edges())
			if s := must(g.Symmetry(x)); 2*edges < agents*(agents-1) && s.HasPotential() != symmetric {
				t.Errorf("%s: the asymmetry is %v", name, s.Asymmetry)
			}
			for _, route := range g.AllRoutes() {
				potential, err := g.Potential(route)
				if errors.Is(err, game.ErrNoPotential) && !symmetric {
					continue
				}
				grad := make([]float64, len(x))
				must(must(potential, err)(grad, x))
				near(t, name+": ∇Φ by "+string(route), grad, want, map[bool]float64{true: 1e-6, false: 1e-11}[route == game.Finite])
			}
		}
	}
}

func TestManyCentres(t *testing.T) {
	g := scattered(4, 1)
	many := g.Payoff.(game.Coverage)
	many.Centres = must(model.Spiral(19, disc))
	g.Payoff, g.Theta = many, floats.Span(make([]float64, 19), 1, 7)
	near(t, "the pseudo-gradient", pseudoGradient(t, g, game.Analytic, g.Stage.Homes), pseudoGradient(t, g, game.Autodiff, g.Stage.Homes), 1e-11)
}

func TestCoincidentAgents(t *testing.T) {
	for rule := range model.Rule(3) {
		g := &game.Game{
			Stage: path(1, 2, 2), Theta: list(1), Penalty: model.Penalty{Rule: rule, Start: 9},
			Payoff: game.Quadratic{Gain: list(3), Anchor: list(1), Coupling: list(1)},
		}
		for _, route := range []game.Route{game.Autodiff, game.Analytic} {
			grad := make([]float64, 2)
			must(must(g.Potential(route))(grad, g.Stage.Homes))
			near(t, "∇Φ", grad, list(3, 3), 0)
			near(t, "the pseudo-gradient", pseudoGradient(t, g, route, g.Stage.Homes), list(3, 3), 0)
		}
	}
}

func TestWelfareGradient(t *testing.T) {
	for name, g := range randomGames(4) {
		welfare, grad := must(g.Welfare()), make([]float64, len(g.Stage.Homes))
		must(welfare(grad, g.Stage.Homes))
		sum := func(_, x []float64) (float64, error) { return floats.Sum(must(g.Payoffs(x, game.Analytic))), nil }
		if report := gradcheck.CheckVector(sum, grad, nil, g.Stage.Homes, nil); report.Verdict != gradcheck.Pass {
			t.Errorf("%s: %v", name, report)
		}
	}
}

func TestAsymmetricPairs(t *testing.T) {
	// f₁ = x₁x₂² and f₂ = x₂x₁².
	g := &game.Game{Stage: path(10, 2, 3), Theta: list(0), Penalty: noPenalty, Payoff: payoff{
		pair: func(p game.Pairs) *graph.Expr { return ops.Mul(p.X, ops.Square(p.Y)) },
	}}
	near(t, "the pseudo-gradient", pseudoGradient(t, g, game.Autodiff, list(2, 3)), list(9, 4), 1e-14)
	if _, err := g.Potential(game.Autodiff); !errors.Is(err, game.ErrNoPotential) {
		t.Errorf("got %v, want no potential", err)
	}
	// The Jacobian is symmetric at (3, 3), but nowhere off the diagonal.
	if s := must(g.Symmetry(list(3, 3))); s.HasPotential() || s.Players != [2]int{0, 1} {
		t.Errorf("got %+v, want an asymmetry between the two", s)
	}
}

// Proposition 2 fails: with fₙ = −xₙ² + θx₁x₂, beliefs of mean 1 and 3 leave no potential.
func TestBeliefsBreakThePotential(t *testing.T) {
	g := &game.Game{Stage: path(10, 1, 2), Theta: list(1), Penalty: noPenalty, Payoff: payoff{
		own:  func(a game.Agents) *graph.Expr { return ops.Neg(ops.Square(a.X)) },
		pair: func(p game.Pairs) *graph.Expr { return ops.Mul(p.Theta, ops.Mul(p.X, p.Y)) },
	}}
	near(t, "Φ", list(must(must(g.Potential(game.Autodiff))(nil, list(1, 2)))), list(-3), 1e-14)
	for other, want := range map[float64]bool{1: true, 3: false} {
		g.Beliefs = []belief.Belief{must(belief.Gaussian(list(1), list(2))), must(belief.Gamma(list(other), list(1)))}
		if s := must(g.Symmetry(list(1, 2))); s.HasPotential() != want {
			t.Errorf("beliefs 1 and %v: the asymmetry is %v", other, s.Asymmetry)
		}
		near(t, "the pseudo-gradient", pseudoGradient(t, g, game.Autodiff, list(1, 2)), list(0, other-4), 1e-12)
	}
}

func TestExpectationIsNotThePayoffAtTheMean(t *testing.T) {
	// E[θ²x − x²] peaks at (mean² + deviation²)/2.
	g := &game.Game{
		Stage: path(100, 0, 0), Theta: list(0),
		Beliefs: []belief.Belief{must(belief.Gaussian(list(1), list(2))), must(belief.Gamma(list(3), list(1)))},
		Payoff: payoff{own: func(a game.Agents) *graph.Expr {
			return ops.Sub(ops.Mul(ops.Square(a.Theta), a.X), ops.Square(a.X))
		}},
	}
	e := must(g.Solve(t.Context(), nil, game.Autodiff, nil))
	near(t, "the equilibrium", e.X, list(2.5, 5), 1e-9)
	near(t, "the expected welfare", list(must(must(g.Welfare())(nil, e.X))), list(2.5*2.5+25), 1e-9)
}

// wrapped changes a payoff that ships, so the hand-derived gradient no longer fits it.
type wrapped struct{ game.Quadratic }

func (wrapped) Own(a game.Agents) *graph.Expr { return ops.Sin(a.X) }

func TestRefusals(t *testing.T) {
	own := func(f func(x *graph.Expr) *graph.Expr) game.Payoff {
		return payoff{own: func(a game.Agents) *graph.Expr { return f(a.X) }}
	}
	for name, c := range map[string]struct {
		payoff game.Payoff
		route  game.Route
		want   string
	}{
		"mean field": {own(func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.Mean(x)) }), "", "not local"},
		"hidden":     {own(func(x *graph.Expr) *graph.Expr { return ops.Mul(x, ops.StopGradient(ops.Mean(x))) }), "", "not local"},
		"one row":    {own(func(x *graph.Expr) *graph.Expr { return ops.Gather(x, 0, []int{0, 1, 2, 3, 0}) }), "", "not local"},
		"summed":     {own(func(x *graph.Expr) *graph.Expr { return ops.Sum(x) }), "", "not local"},
		"pairs":      {payoff{pair: func(p game.Pairs) *graph.Expr { return ops.Mul(p.X, ops.Mean(p.Y)) }}, "", "not local"},
		"shape":      {own(func(x *graph.Expr) *graph.Expr { return ops.Concat(1, x, x) }), "", "has the shape (5, 2)"},
		"no hand":    {wrapped{game.Quadratic{Gain: list(1), Anchor: list(1), Coupling: list(1)}}, game.Analytic, `no route "analytic"`},
		"weights":    {game.Quadratic{Gain: list(1, 2), Anchor: list(1), Coupling: list(1)}, "", "gain has 2 entries"},
		"centres":    {game.Coverage{}, "", "the centres hold 0 numbers"},
		"nil":        {nil, "", "no payoff"},
	} {
		g := &game.Game{Stage: path(1, 1, 2, 3, 4, 5), Theta: list(1), Payoff: c.payoff}
		_, evaluator := g.Evaluator(c.route)
		_, potential := g.Potential(c.route)
		_, solve := g.Solve(t.Context(), nil, c.route, nil)
		for _, err := range []error{evaluator, potential, solve} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: got %v, want %q", name, err, c.want)
			}
		}
	}
}

func TestBadPoints(t *testing.T) {
	g := scattered(3, 1)
	for _, route := range g.AllRoutes() {
		for _, x := range [][]float64{nil, list(1, 2), list(1, 2, 3, 4, 5, math.NaN())} {
			_, potential := must(g.Potential(route))(make([]float64, len(x)), x)
			_, payoffs := g.Payoffs(x, route)
			if field := must(g.PseudoGradient(route))(make([]float64, 6), x); potential == nil || payoffs == nil || field == nil {
				t.Errorf("%s at %v: the errors are %v, %v and %v", route, x, potential, payoffs, field)
			}
		}
	}
}
