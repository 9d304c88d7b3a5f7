package analytic

import (
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
)

// seconds are the derivatives of one agent's payoff beyond its own gradient. Blocks are row-major.
type seconds struct {
	own      []float64 // ∂∇ₙfₙ/∂xₙ
	cross    []float64 // ∂∇ₙfₙ/∂xₘ, a block for each neighbour
	external []float64 // ∇ₘfₙ, a row for each neighbour
}

// addOuter adds scale·(x − y)(u − v)ᵀ + diagonal·I to a block.
func addOuter(block []float64, scale float64, x, y, u, v []float64, diagonal float64) {
	for i := range x {
		addAway(chunk.Row(block, i, len(x)), scale*(x[i]-y[i]), u, v)
		block[i*len(x)+i] += diagonal
	}
}

// addSeconds uses, with u = xₙ − xₘ and B = 2ψ′I + 4ψ″uuᵀ,
//
//	∂∇ₙfₙ/∂xₙ = ∇²uₙ + Σₘ B,   ∂∇ₙfₙ/∂xₘ = −B,   ∇ₘfₙ = −2ψ′u.
func (p separable) addSeconds(d seconds, weight float64, n int, x, neighbours, theta []float64) {
	p.addOwnHessian(d.own, weight, n, x, theta)
	dim := len(x)
	for m := range len(neighbours) / dim {
		y := chunk.Row(neighbours, m, dim)
		squared := chunk.SquaredDistance(x, y)
		_, slope := p.pair(n, squared)
		bend := p.pairCurvature(n, squared)
		addOuter(d.own, 4*weight*bend, x, y, x, y, 2*weight*slope)
		addOuter(chunk.Row(d.cross, m, dim*dim), -4*weight*bend, x, y, x, y, -2*weight*slope)
		addAway(chunk.Row(d.external, m, dim), -2*weight*slope, x, y)
	}
}

// addOwnHessian uses, with uₖ = xₙ − Zₖ and vₖ = θₖsₙₖ(1 − sₙₖ),
//
//	∇²uₙ = Σₖ vₖ(4β₁²(1 − 2sₙₖ)uₖuₖᵀ − 2β₁I) − 2αI.
func (c *coverage) addOwnHessian(block []float64, weight float64, _ int, x, theta []float64) {
	decay := c.Score[1]
	for k, size := range theta {
		centre := chunk.Row(c.Centres, k, len(x))
		s := logistic(c.Score[0] - decay*(chunk.SquaredDistance(x, centre)+2*c.Spread*c.Spread) + c.Score[2]*size/c.Total)
		v := weight * size * s * (1 - s)
		addOuter(block, 4*decay*decay*v*(1-2*s), x, centre, x, centre, -2*decay*v)
	}
	addOuter(block, 0, x, x, x, x, -2*weight*c.Tradeoff)
}

// pairCurvature returns −αoₙₘ/4ρ⁴.
func (c *coverage) pairCurvature(n int, squared float64) float64 {
	_, slope := c.pair(n, squared)
	return -slope / (2 * c.stage.Radius * c.stage.Radius)
}

// addOwnHessian uses ∇²uₙ = −2aₙI.
func (q *quadratic) addOwnHessian(block []float64, weight float64, n int, x, _ []float64) {
	_, anchor, _ := q.Weights(n)
	addOuter(block, 0, x, x, x, x, -2*weight*anchor)
}

func (q *quadratic) pairCurvature(int, float64) float64 { return 0 }

// addSeconds uses, with sₘ = logistic(zₘᵣ), uₘ = xₘ − xᵣ and ∇ₘMᵣ = 2β₁sₘMᵣuₘ,
//
//	∂∇ₙfₙ/∂xₙ = Σᵣ [4β₁²sₙ(1 − 2sₙ)Mᵣuₙuₙᵀ − 2(β₁sₙMᵣ + α)I],
//	∂∇ₙfₙ/∂xₘ = −4β₁² Σᵣ sₙsₘMᵣuₙuₘᵀ,   ∇ₘfₙ = −2β₁ Σᵣ sₘMᵣuₘ.
func (e *engagement) addSeconds(d seconds, weight float64, n int, x, neighbours, theta []float64) {
	dim, decay := len(x), e.Score[1]
	home, hits := chunk.Row(e.stage.Homes, n, dim), make([]float64, len(neighbours)/dim)
	for r, k := range e.Cluster {
		if !e.Observes(home, r) {
			continue
		}
		target := chunk.Row(e.Targets, r, dim)
		base := e.Score[0] + e.Score[2]*(e.Trust+(1-e.Trust)*theta[k]/e.Total)
		z := base - decay*chunk.SquaredDistance(x, target)
		hit, miss := logistic(z), weight*logistic(-z)
		for m := range hits {
			z := base - decay*chunk.SquaredDistance(target, neighbours[m*dim:])
			hits[m], miss = logistic(z), miss*logistic(-z)
		}
		addOuter(d.own, 4*decay*decay*hit*(1-2*hit)*miss, x, target, x, target, -2*(decay*hit*miss+weight*e.Tradeoff))
		for m, other := range hits {
			y := chunk.Row(neighbours, m, dim)
			addOuter(chunk.Row(d.cross, m, dim*dim), -4*decay*decay*hit*other*miss, x, target, y, target, 0)
			addAway(chunk.Row(d.external, m, dim), -2*decay*other*miss, y, target)
		}
	}
}
