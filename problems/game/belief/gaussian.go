package belief

import (
	"math"
	"math/rand/v2"
	"slices"
)

// gaussian holds each entry's precision as its weight.
type gaussian []parameters

// Gaussian returns a belief in which each θₖ is normal with the given moments. A reading
// y of θₖ with noise of variance σ² is the Evidence{k, y/σ², 1/σ²}.
func Gaussian(mean, deviation []float64) (Belief, error) {
	entries, err := fromMoments(mean, deviation, func(_, variance float64) float64 { return 1 / variance })
	if err != nil {
		return nil, err
	}
	return gaussian(entries), nil
}

func (g gaussian) Len() int          { return len(g) }
func (g gaussian) Update(e Evidence) { g[e.Entry].add(e) }
func (g gaussian) Clone() Belief     { return slices.Clone(g) }

func (g gaussian) Moments(k int) (mean, deviation float64) {
	return g[k].mean(), 1 / math.Sqrt(g[k].weight)
}

func (g gaussian) Sample(theta []float64, rng *rand.Rand) {
	for k := range g {
		mean, deviation := g.Moments(k)
		theta[k] = mean + deviation*rng.NormFloat64()
	}
}

// Divergence sums (r − 1 − ln r + (m − m₀)²/σ₀²)/2, with r = σ²/σ₀².
func (g gaussian) Divergence(prior Belief) (nats float64) {
	before, ok := prior.(gaussian)
	if !ok || len(before) != len(g) {
		return math.NaN()
	}
	for k, t := range g {
		p := before[k]
		ratio, shift := p.weight/t.weight, t.mean()-p.mean()
		nats += (ratio - 1 - math.Log(ratio) + shift*shift*p.weight) / 2
	}
	return nats
}

// recurrence gives the Hermite polynomials, which are orthogonal under the normal density.
// Row i of their Jacobi matrix has the mean on the diagonal and σ·√i below it.
func (g gaussian) recurrence(k, i int) (diagonal, below float64) {
	return g[k].mean(), math.Sqrt(float64(i) / g[k].weight)
}
