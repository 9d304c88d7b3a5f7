package game_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || floats.HasNaN(got) || floats.Distance(got, want, math.Inf(1)) > tolerance {
		t.Errorf("%s is %.12g, want %.12g within %g", what, got, want, tolerance)
	}
}

func list(values ...float64) []float64 { return values }

var (
	noPenalty = model.Penalty{Rule: model.Hinge}
	disc      = model.Ball{Centre: list(12.5, 12.5), Radius: 7}
)

// payoff makes a Payoff of two functions, either of which may be nil.
type payoff struct {
	own  func(game.Agents) *graph.Expr
	pair func(game.Pairs) *graph.Expr
}

func (p payoff) Own(a game.Agents) *graph.Expr {
	if p.own == nil {
		return nil
	}
	return p.own(a)
}

func (p payoff) Pair(q game.Pairs) *graph.Expr {
	if p.pair == nil {
		return nil
	}
	return p.pair(q)
}

// path links agents in one dimension, each to the next.
func path(radius float64, homes ...float64) *model.Stage {
	var edges [][2]int
	for n := range len(homes) - 1 {
		edges = append(edges, [2]int{n, n + 1})
	}
	return &model.Stage{Network: must(model.NewNetwork(len(homes), edges)), Dim: 1, Homes: homes, Radius: radius}
}

// coverage returns the game of the study, on the given homes.
func coverage(homes []float64) *game.Game {
	clusters := model.Clusters{Total: 70, Spread: 1.1, Score: [3]float64{3, 0.2, 4}, Tradeoff: 1.5}
	for k := range 5 {
		sin, cos := math.Sincos(math.Pi/2 + 2*math.Pi*float64(k)/5)
		clusters.Centres = append(clusters.Centres, 12.5+9*cos, 12.5+9*sin)
	}
	return &game.Game{
		Stage: &model.Stage{
			Network: must(model.NewNetwork(len(homes)/2, must(model.SpanningTree(homes, 2)))), Dim: 2, Homes: homes,
			Radius: 1.3, Region: model.Box{Lower: list(0, 0), Upper: list(25, 25)},
		},
		Payoff: game.Coverage{Clusters: clusters}, Theta: list(12, 15, 21, 13, 9),
	}
}

func spiral() *game.Game { return coverage(must(model.Spiral(95, disc))) }

func scattered(agents int, seed uint64) *game.Game {
	return coverage(must(model.Scatter(agents, disc, rand.New(rand.NewPCG(seed, 0)))))
}

// world returns a game of coverage as its agents learn it.
func world(g *game.Game, route game.Route) *learn.World {
	prior := slices.Repeat(list(14), 5)
	informants := model.Informants{Count: 145, Spread: 2, Radius: 1.5, Trust: 0.65}
	return &learn.World{
		Stage: g.Stage, Theta: g.Theta, Payoffs: must(g.Evaluator(route)),
		Sensor: must(learn.Counts(g.Stage, g.Payoff.(game.Coverage).Clusters, informants)),
		Priors: []belief.Belief{must(belief.Gamma(prior, prior))},
	}
}

// randomGames returns a seeded game with each payoff that ships, on a graph with cycles.
func randomGames(seed uint64) map[string]*game.Game {
	rng := rand.New(rand.NewPCG(seed, 1))
	draw := func(n int) []float64 {
		values := make([]float64, n)
		for i := range values {
			values[i] = 0.5 + 3*rng.Float64()
		}
		return values
	}
	agents, dim := 1+int(seed%7), 1+int(seed%3)
	var edges [][2]int
	for n := range agents {
		for m := range n {
			if m == n-1 || rng.IntN(3) == 0 {
				edges = append(edges, [2]int{n, m})
			}
		}
	}
	stage := &model.Stage{Network: must(model.NewNetwork(agents, edges)), Dim: dim, Homes: draw(agents * dim), Radius: 1.2}
	clusters := model.Clusters{Centres: draw(dim * dim), Total: 5, Spread: 0.7, Score: [3]float64{0.5, 0.8, 1}, Tradeoff: 0.1}
	engagement := model.Engagement{Clusters: clusters, Trust: 0.3, Sight: 2 * float64(seed%2)}
	theta := draw(dim)
	if err := engagement.Sample(theta, rng); err != nil {
		panic(err)
	}
	games := map[string]*game.Game{}
	for name, p := range map[string]game.Payoff{
		"coverage":   game.Coverage{Clusters: clusters},
		"engagement": game.Engagement(engagement),
		"quadratic":  game.Quadratic{Gain: draw(agents), Anchor: draw(agents), Coupling: draw(1)},
		"uneven":     game.Quadratic{Gain: draw(1), Anchor: draw(1), Coupling: draw(agents)},
	} {
		games[name] = &game.Game{Stage: stage, Payoff: p, Theta: theta, Penalty: model.Penalty{Rule: model.Rule(seed / 3 % 3), Start: 1.5}}
	}
	return games
}
