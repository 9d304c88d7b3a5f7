package stock_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/scenario"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// near holds each entry to 1e-8 of itself, with a floor for rounding where terms cancel.
func near(t *testing.T, what string, got, want []float64) {
	t.Helper()
	floor := 1e-13 * max(1, floats.Norm(want, math.Inf(1)))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= 1e-8*math.Abs(want[i])+floor) {
			t.Fatalf("%s: entry %d is %.15g, want %.15g", what, i, got[i], want[i])
		}
	}
}

func parameters(g *game.Game) model.Parameters {
	switch p := g.Payoff.(type) {
	case game.Coverage:
		return model.Coverage(p)
	case game.Engagement:
		return model.Engagement(p)
	}
	return model.Quadratic(g.Payoff.(game.Quadratic))
}

// agree compares payoffs, pseudo-gradient and potential with two other routes, at each of the points.
func agree(t *testing.T, g *game.Game, points ...[]float64) {
	t.Helper()
	s, agents := g.Stage, g.Stage.Network.Agents()
	evaluate := must(stock.Evaluator(s, parameters(g), len(g.Theta)))
	penalised := stock.Penalised(s, evaluate, g.Penalty)
	potential, refusal := stock.Potential(s, parameters(g), g.Theta, g.Penalty)
	for _, route := range []game.Route{game.Analytic, game.Autodiff} {
		other, err := g.Potential(route)
		if (refusal != nil) != errors.Is(err, game.ErrNoPotential) {
			t.Fatalf("the potential gives %v, but by %s %v", refusal, route, err)
		}
		for _, x := range points {
			v := model.Views{Own: x, Theta: slices.Repeat(g.Theta, agents), Neighbours: make([]float64, len(s.Network.Neighbours())*s.Dim)}
			s.Look(v.Neighbours, x)
			payoffs, got, want := make([]float64, agents), make([]float64, len(x)), make([]float64, len(x))
			if err := evaluate(payoffs, nil, v); err != nil {
				t.Fatal(err)
			}
			near(t, "payoffs", payoffs, must(g.Payoffs(x, route)))

			if err := penalised(payoffs, got, v); err != nil {
				t.Fatal(err)
			}
			sum := must(must(g.Deviation(x, route))(want, x))
			near(t, "penalised payoffs", []float64{floats.Sum(payoffs)}, []float64{sum})
			near(t, "pseudo-gradient", got, want)

			if refusal == nil {
				near(t, "potential", []float64{must(potential(got, x))}, []float64{must(other(want, x))})
				near(t, "the potential's gradient", got, want)
			}
		}
	}
}

func TestAgreesOnTheScenarios(t *testing.T) {
	for _, name := range []string{"coverage", "engagement", "quadratic"} {
		for rule := range model.Rule(3) {
			t.Run(fmt.Sprint(name, ",", rule), func(t *testing.T) {
				g := must(must(scenario.Load(name)).Game.Draw(1))
				g.Penalty, g.Beliefs = model.Penalty{Rule: rule, Start: 2}, nil
				agree(t, g, g.Stage.Homes)
			})
		}
	}
}

func draw(rng *rand.Rand, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = 0.5 + 3*rng.Float64()
	}
	return values
}

// randomGames returns a game with each payoff, on a graph with cycles. Each size is 1 for some seeds.
func randomGames(rng *rand.Rand, seed int) (games []*game.Game) {
	agents, dim := 1+seed%5, 1+seed%3
	var edges [][2]int
	for n := range agents {
		for m := range n {
			if m == n-1 || rng.IntN(3) == 0 {
				edges = append(edges, [2]int{n, m})
			}
		}
	}
	stage := &model.Stage{Network: must(model.NewNetwork(agents, edges)), Dim: dim, Homes: draw(rng, agents*dim), Radius: 1.2}
	clusters := model.Clusters{Centres: draw(rng, dim*dim), Total: 5, Spread: 0.7, Score: [3]float64{0.5, 0.8, 1}, Tradeoff: 0.1}
	engagement, theta := model.Engagement{Clusters: clusters, Trust: 0.3, Sight: 2 * float64(seed%2)}, draw(rng, dim)
	if err := engagement.Sample(theta, rng); err != nil {
		panic(err)
	}
	for _, p := range []game.Payoff{
		game.Coverage{Clusters: clusters},
		game.Engagement(engagement),
		game.Quadratic{Gain: draw(rng, agents), Anchor: draw(rng, agents), Coupling: draw(rng, 1)},
		game.Quadratic{Gain: draw(rng, 1), Anchor: draw(rng, 1), Coupling: draw(rng, agents)},
	} {
		games = append(games, &game.Game{Stage: stage, Payoff: p, Theta: theta, Penalty: model.Penalty{Rule: model.Rule(seed / 3 % 3), Start: 1.5}})
	}
	return games
}

func TestAgreesOnRandomGames(t *testing.T) {
	for seed := range 9 {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		for k, g := range randomGames(rng, seed) {
			size := len(g.Stage.Homes)
			coincident, far := slices.Repeat([]float64{1}, size), floats.ScaleTo(make([]float64, size), 300, draw(rng, size))
			t.Run(fmt.Sprint(seed, ",", k), func(t *testing.T) { agree(t, g, draw(rng, size), coincident, far) })
		}
	}
}

// Beliefs and learning give each agent a θ of its own, and a view of its neighbours that may be stale.
func TestAgreesOnPrivateViews(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, g := range randomGames(rng, 4) {
		s, agents, k := g.Stage, g.Stage.Network.Agents(), len(g.Theta)
		v := model.Views{Own: draw(rng, agents*s.Dim), Theta: draw(rng, agents*k), Neighbours: draw(rng, len(s.Network.Neighbours())*s.Dim)}
		results := func(evaluate model.Evaluator) []float64 {
			out := make([]float64, agents+len(v.Own))
			if err := evaluate(out[:agents], out[agents:], v); err != nil {
				t.Fatal(err)
			}
			return out
		}
		near(t, "payoffs and gradient", results(must(stock.Evaluator(s, parameters(g), k))), results(must(g.Evaluator(game.Analytic))))
	}
}

func TestRefusals(t *testing.T) {
	path := func(agents int) *model.Stage {
		var edges [][2]int
		for n := range agents - 1 {
			edges = append(edges, [2]int{n, n + 1})
		}
		return &model.Stage{Network: must(model.NewNetwork(agents, edges)), Dim: 1, Homes: make([]float64, agents), Radius: 1}
	}
	one := []float64{1}
	q := model.Quadratic{Gain: one, Anchor: one, Coupling: one}
	if _, err := stock.Evaluator(path(100_000), q, 1); !errors.Is(err, stock.ErrTooLarge) {
		t.Errorf("100,000 agents: %v", err)
	}
	if _, err := stock.Evaluator(path(2), nil, 1); err == nil {
		t.Error("a missing payoff was taken")
	}
	potential := must(stock.Potential(path(2), q, one, model.Penalty{}))
	for _, x := range [][]float64{{1}, {1, math.NaN()}, {1e200, 0}} {
		if _, err := potential(make([]float64, 2), x); err == nil {
			t.Errorf("the point %v was taken", x)
		}
	}
}
