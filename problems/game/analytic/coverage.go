package analytic

import (
	"math"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

type coverage struct {
	model.Coverage
	stage *model.Stage
}

// own returns Σₖ θₖsₙₖ − α‖xₙ − hₙ‖², whose gradient is
//
//	−2β₁ Σₖ θₖsₙₖ(1 − sₙₖ)(xₙ − Zₖ) − 2α(xₙ − hₙ).
func (c *coverage) own(grad []float64, n int, x, theta []float64) float64 {
	home := chunk.Row(c.stage.Homes, n, len(x))
	value := -c.Tradeoff * model.SquaredDistance(x, home)
	clear(grad)
	addAway(grad, -2*c.Tradeoff, x, home)
	base, decay, threat := c.Score[0]-2*c.Score[1]*c.Spread*c.Spread, c.Score[1], c.Score[2]/c.Total
	for k, size := range theta {
		centre := chunk.Row(c.Centres, k, len(x))
		s := logistic(base - decay*model.SquaredDistance(x, centre) + threat*size)
		value += size * s
		addAway(grad, -2*decay*size*s*(1-s), x, centre)
	}
	return value
}

// pair returns −αoₙₘ, whose derivative in the squared distance is αoₙₘ/2ρ².
func (c *coverage) pair(_ int, squared float64) (value, slope float64) {
	rate := -0.5 / (c.stage.Radius * c.stage.Radius)
	value = -c.Tradeoff * math.Exp(rate*squared)
	return value, rate * value
}
