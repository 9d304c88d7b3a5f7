package analytic

import (
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

type engagement struct {
	model.Engagement
	stage *model.Stage
}

// local returns the payoff of appendix A.2. With Mᵣ = Πₘ(1 − logistic(zₘᵣ)), the chance
// that n and all its neighbours miss target r,
//
//	∇ₙfₙ = −2 Σᵣ (β₁·logistic(zₙᵣ)·Mᵣ + α)(xₙ − xᵣ).
func (e *engagement) local(grad []float64, n int, x, neighbours, theta []float64) (value float64) {
	clear(grad)
	home := chunk.Row(e.stage.Homes, n, len(x))
	for r, k := range e.Cluster {
		if !e.Observes(home, r) {
			continue
		}
		target := chunk.Row(e.Targets, r, len(x))
		base := e.Score[0] + e.Score[2]*(e.Trust+(1-e.Trust)*theta[k]/e.Total)
		squared := chunk.SquaredDistance(x, target)
		z := base - e.Score[1]*squared
		miss := logistic(-z)
		for y := neighbours; len(y) > 0; y = y[len(x):] {
			miss *= logistic(e.Score[1]*chunk.SquaredDistance(target, y) - base)
		}
		value += 1 - miss - e.Tradeoff*squared
		addAway(grad, -2*(e.Score[1]*logistic(z)*miss+e.Tradeoff), x, target)
	}
	return value
}
