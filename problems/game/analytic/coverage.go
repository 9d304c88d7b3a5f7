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
	value := -c.Tradeoff * chunk.SquaredDistance(x, home)
	clear(grad)
	addAway(grad, -2*c.Tradeoff, x, home)
	base, decay, threat := c.Score[0]-2*c.Score[1]*c.Spread*c.Spread, c.Score[1], c.Score[2]/c.Total
	// Centres are taken a few at a time, so that their exponentials have a loop of their
	// own, in which the processor overlaps them.
	var odds [8]float64
	for first := 0; first < len(theta); first += len(odds) {
		sizes, centres := theta[first:min(first+len(odds), len(theta))], c.Centres[first*len(x):]
		for k, size := range sizes {
			odds[k] = decay*chunk.SquaredDistance(x, centres[k*len(x):]) - base - threat*size
		}
		for k := range sizes {
			odds[k] = math.Exp(odds[k])
		}
		for k, size := range sizes {
			s := 1 / (1 + odds[k])
			value += size * s
			addAway(grad, -2*decay*size*s*(1-s), x, centres[k*len(x):])
		}
	}
	return value
}

// pair returns −αoₙₘ, whose derivative in the squared distance is αoₙₘ/2ρ².
func (c *coverage) pair(_ int, squared float64) (value, slope float64) {
	rate := -0.5 / (c.stage.Radius * c.stage.Radius)
	value = -c.Tradeoff * math.Exp(rate*squared)
	return value, rate * value
}
