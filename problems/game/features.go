package game

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// FeatureBounds returns the M of Theorem 3 for learn.World, or nil if the game has none that is known.
//
// Assumption 9 asks for payoffs ⟨φ(x), θ⟩ with bounded features φ; terms free of θ are allowed here.
// Quadratic has φ = wₙxₙ, which is bounded if the region is. Coverage has φ = (sₙₖ), of K numbers
// between 0 and 1, but only if β₂ = 0, since otherwise they depend on θ.
func (g *Game) FeatureBounds() []float64 {
	if g.Validate() != nil {
		return nil
	}
	switch p := g.Payoff.(type) {
	case Coverage:
		if p.Score[2] == 0 {
			return []float64{math.Sqrt(float64(len(g.Theta)))}
		}
	case Quadratic:
		farthest := largestNorm(g.Stage.Region)
		if math.IsInf(farthest, 1) {
			return nil
		}
		bounds := make([]float64, g.Stage.Network.Agents())
		for n := range bounds {
			gain, _, _ := model.Quadratic(p).Weights(n)
			home := chunk.Row(g.Stage.Homes, n, g.Stage.Dim) // which may lie outside the region
			bounds[n] = math.Abs(gain) * max(farthest, floats.Norm(home, 2))
		}
		return bounds
	}
	return nil
}

// largestNorm returns the largest ‖x‖₂ in a region.
func largestNorm(region model.Region) (norm float64) {
	switch r := region.(type) {
	case model.Ball:
		return floats.Norm(r.Centre, 2) + r.Radius
	case model.Box:
		for j := range r.Lower {
			norm = math.Hypot(norm, max(-r.Lower[j], r.Upper[j]))
		}
		return norm
	}
	return math.Inf(1)
}
