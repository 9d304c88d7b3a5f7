package learn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/model"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var disc = model.Ball{Centre: []float64{12.5, 12.5}, Radius: 7}

// coverageWorld is the world of the coverage study, on the given homes.
func coverageWorld(homes []float64) *World {
	stage := &model.Stage{
		Network: must(model.NewNetwork(len(homes)/2, must(model.SpanningTree(homes, 2)))), Dim: 2, Homes: homes,
		Radius: 1.3, Region: model.Box{Lower: []float64{0, 0}, Upper: []float64{25, 25}},
	}
	clusters := model.Clusters{Total: 70, Spread: 1.1, Score: [3]float64{3, 0.2, 4}, Tradeoff: 1.5}
	for k := range 5 {
		sin, cos := math.Sincos(math.Pi/2 + 2*math.Pi*float64(k)/5)
		clusters.Centres = append(clusters.Centres, 12.5+9*cos, 12.5+9*sin)
	}
	prior := slices.Repeat([]float64{14}, 5)
	return &World{
		Stage: stage, Theta: []float64{12, 15, 21, 13, 9},
		Payoffs: must(analytic.Evaluator(stage, model.Coverage{Clusters: clusters}, 5)),
		Sensor:  must(Counts(stage, clusters, model.Informants{Count: 145, Spread: 2, Radius: 1.5, Trust: 0.65})),
		Priors:  []belief.Belief{must(belief.Gamma(prior, prior))},
	}
}

func spiralWorld() *World { return coverageWorld(must(model.Spiral(95, disc))) }

func randomWorld(agents int, seed uint64) *World {
	return coverageWorld(must(model.Scatter(agents, disc, rand.New(rand.NewPCG(seed, 0)))))
}

// pathWorld is a quadratic game on a path of agents in one dimension.
func pathWorld(homes []float64, radius, theta float64, q model.Quadratic) *World {
	var edges [][2]int
	for n := range len(homes) - 1 {
		edges = append(edges, [2]int{n, n + 1})
	}
	stage := &model.Stage{Network: must(model.NewNetwork(len(homes), edges)), Dim: 1, Homes: homes, Radius: radius}
	return &World{
		Stage: stage, Theta: []float64{theta}, Payoffs: must(analytic.Evaluator(stage, q, 1)),
		Sensor: must(Readings(1)), Priors: []belief.Belief{must(belief.Gaussian([]float64{0}, []float64{3}))},
	}
}

// tethered is two agents who want to be at ±a, and must stay within 1 of each other.
func tethered(a float64) *World {
	return pathWorld([]float64{a, -a}, 1, 0, model.Quadratic{Gain: []float64{0}, Anchor: []float64{1}, Coupling: []float64{0}})
}

func play(t *testing.T, w *World, s Settings, seed uint64) *Trajectory {
	t.Helper()
	run, err := Run(t.Context(), w, &s, seed)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.10g, want %.10g within %g", what, got, want, tolerance)
	}
}
