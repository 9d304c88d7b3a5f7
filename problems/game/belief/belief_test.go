package belief_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/gradus-go/gradus/problems/game/belief"
)

// families gives, for a prior with mean 4 and deviation 2, a piece of evidence and the
// densities that Bayes' rule multiplies.
var families = map[string]struct {
	make              func(mean, deviation []float64) (belief.Belief, error)
	evidence          belief.Evidence
	prior, likelihood func(theta float64) float64
	lowest            float64
}{
	"gamma": {
		belief.Gamma, belief.Evidence{Sum: 9, Weight: 1.5}, distuv.Gamma{Alpha: 4, Beta: 1}.Prob,
		func(theta float64) float64 { return distuv.Poisson{Lambda: 1.5 * theta}.Prob(9) }, 0,
	},
	"gaussian": {
		belief.Gaussian, belief.Evidence{Sum: 7.0 / 9, Weight: 1.0 / 9}, distuv.Normal{Mu: 4, Sigma: 2}.Prob,
		func(theta float64) float64 { return distuv.Normal{Mu: theta, Sigma: 3}.Prob(7) }, -20,
	},
}

func TestUpdateIsBayesRule(t *testing.T) {
	for name, f := range families {
		prior, err := f.make([]float64{4}, []float64{2})
		if err != nil {
			t.Fatal(err)
		}
		posterior := prior.Clone()
		posterior.Update(f.evidence)
		integral := func(g func(float64) float64) float64 {
			return quad.Fixed(func(x float64) float64 { return g(x) * f.prior(x) * f.likelihood(x) }, f.lowest, 40, 300, nil, 0)
		}
		mass := integral(func(float64) float64 { return 1 })
		mean, deviation := posterior.Moments(0)
		nodes, err := belief.Quadrature(posterior, 3)
		if err != nil {
			t.Fatal(err)
		}
		var fifth float64
		for _, n := range nodes {
			fifth += n.Weight * math.Pow(n.Theta[0], 5)
		}
		for what, c := range map[string]struct {
			got       float64
			integrand func(float64) float64
		}{
			"mean":         {mean, func(x float64) float64 { return x }},
			"variance":     {deviation * deviation, func(x float64) float64 { return (x - mean) * (x - mean) }},
			"divergence":   {posterior.Divergence(prior), func(x float64) float64 { return math.Log(f.likelihood(x) / mass) }},
			"fifth moment": {fifth, func(x float64) float64 { return math.Pow(x, 5) }},
		} {
			if want := integral(c.integrand) / mass; !(math.Abs(c.got-want) <= 1e-8*want) {
				t.Errorf("%s: %s is %v, want %v", name, what, c.got, want)
			}
		}
		if mean, _ := prior.Moments(0); mean != 4 {
			t.Errorf("%s: updating a clone moved the prior's mean to %v", name, mean)
		}
	}
}

func TestSamplesHaveTheMoments(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for name, f := range families {
		b, _ := f.make([]float64{4}, []float64{2})
		draws := make([]float64, 40000)
		for i := range draws {
			b.Sample(draws[i:i+1], rng)
		}
		if mean, deviation := stat.MeanStdDev(draws, nil); math.Abs(mean-4) > 0.04 || math.Abs(deviation-2) > 0.04 {
			t.Errorf("%s: draws have mean %v and deviation %v, want 4 and 2", name, mean, deviation)
		}
	}
}

func TestQuadratureKeepsToItsBudget(t *testing.T) {
	b, _ := belief.Gaussian([]float64{1, 2, 3, 4, 5}, []float64{1, 1, 1, 1, 1})
	for budget, want := range map[int]int{1: 1, 20: 20, 32: 32, 256: 243} {
		if nodes, err := belief.Quadrature(b, budget); err != nil || len(nodes) != want {
			t.Errorf("budget %d: %d nodes and %v, want %d", budget, len(nodes), err, want)
		}
	}
}

func TestBadMoments(t *testing.T) {
	for _, c := range [][2][]float64{{nil, nil}, {{1}, {1, 2}}, {{1}, {0}}, {{1}, {-1}}, {{math.NaN()}, {1}}, {{1}, {math.Inf(1)}}} {
		for name, f := range families {
			if _, err := f.make(c[0], c[1]); err == nil {
				t.Errorf("%s accepted the mean %v and deviation %v", name, c[0], c[1])
			}
		}
	}
	if _, err := belief.Gamma([]float64{-1}, []float64{1}); err == nil {
		t.Error("a gamma belief accepted a negative mean")
	}
}

func ExampleGamma() {
	b, _ := belief.Gamma([]float64{14}, []float64{14})
	b.Update(belief.Evidence{Entry: 0, Sum: 42, Weight: 2}) // 42 counted at an exposure of 2
	mean, deviation := b.Moments(0)
	fmt.Printf("%.1f ± %.1f\n", mean, deviation)
	// Output: 20.8 ± 3.2
}
