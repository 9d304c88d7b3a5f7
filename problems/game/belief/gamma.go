package belief

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat/distuv"
)

// gamma holds a shape A and a rate B for each entry, as its sum and weight.
type gamma []parameters

// Gamma returns a belief in which each θₖ is Gamma(A, B) with the given moments.
// A count y ~ Poisson(θₖe) at the exposure e adds y to the shape A and e to the rate B.
func Gamma(mean, deviation []float64) (Belief, error) {
	entries, err := fromMoments(mean, deviation, func(mean, variance float64) float64 { return mean / variance })
	if err != nil {
		return nil, err
	}
	return gamma(entries), nil
}

func (g gamma) Len() int          { return len(g) }
func (g gamma) Update(e Evidence) { g[e.Entry].add(e) }
func (g gamma) Clone() Belief     { return slices.Clone(g) }

func (g gamma) Moments(k int) (mean, deviation float64) {
	return g[k].mean(), math.Sqrt(g[k].sum) / g[k].weight
}

func (g gamma) Sample(theta []float64, rng *rand.Rand) {
	for k, t := range g {
		if !(t.sum > 0 && t.weight > 0) { // negative evidence has left no distribution to draw from
			theta[k] = math.NaN()
			continue
		}
		theta[k] = distuv.Gamma{Alpha: t.sum, Beta: t.weight, Src: rng}.Rand()
	}
}

// Divergence sums (A − A₀)ψ(A) − ln Γ(A) + ln Γ(A₀) + A₀ ln(B/B₀) + A(B₀ − B)/B.
func (g gamma) Divergence(prior Belief) (nats float64) {
	before, ok := prior.(gamma)
	if !ok || len(before) != len(g) {
		return math.NaN()
	}
	for k, t := range g {
		p := before[k]
		logGamma, _ := math.Lgamma(t.sum)
		logGammaPrior, _ := math.Lgamma(p.sum)
		nats += (t.sum-p.sum)*mathext.Digamma(t.sum) - logGamma + logGammaPrior +
			p.sum*math.Log(t.weight/p.weight) + t.mean()*(p.weight-t.weight)
	}
	return nats
}

// recurrence gives the generalised Laguerre polynomials, which are orthogonal under the gamma
// density. Row n of their Jacobi matrix has (2n + A)/B on the diagonal and √(n(n + A − 1))/B below it.
func (g gamma) recurrence(k, i int) (diagonal, below float64) {
	n, t := float64(i), g[k]
	return (2*n + t.sum) / t.weight, math.Sqrt(n*(n+t.sum-1)) / t.weight
}
