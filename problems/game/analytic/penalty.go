package analytic

import (
	"math"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// Penalty returns what an edge with the constraint value g and the multiplier λ adds
// under a rule, P, and the force with which it pulls its ends together, p = ∂P/∂g:
//
//	Augmented  P = (p² − λ²)/2c    p = max(0, λ + cg)
//	Squared    P = λg²             p = 2λg
//	Hinge      P = λ·max(0, g)²    p = 2λ·max(0, g)
func Penalty(rule model.Rule, g, lambda float64) (penalty, force float64) {
	switch rule {
	case model.Augmented:
		force = max(0, lambda+model.AugmentedWeight*g)
		return (force*force - lambda*lambda) / (2 * model.AugmentedWeight), force
	case model.Hinge:
		g = max(0, g)
	}
	return lambda * g * g, 2 * lambda * g
}

// Penalised turns an evaluator of the payoffs fₙ on s into one of Jₙ = fₙ − Σₘ P (eq. 11),
// with every multiplier at the penalty's start. Its gradient is ∇ₙfₙ − Σₘ p·uₙₘ, where
// uₙₘ is the unit vector from m to n, or zero if they coincide.
func Penalised(s *model.Stage, evaluate model.Evaluator, penalty model.Penalty) model.Evaluator {
	return func(payoffs, gradient []float64, v model.Views) error {
		if err := evaluate(payoffs, gradient, v); err != nil {
			return err
		}
		for n := range payoffs {
			x := chunk.Row(v.Own, n, s.Dim)
			for a, last := s.Network.Arcs(n); a < last; a++ {
				y := chunk.Row(v.Neighbours, a, s.Dim)
				length := math.Sqrt(chunk.SquaredDistance(x, y))
				cost, force := Penalty(penalty.Rule, length-s.Radius, penalty.Start)
				if payoffs[n] -= cost; length > 0 {
					addAway(chunk.Row(gradient, n, s.Dim), -force/length, x, y)
				}
			}
		}
		return checkFinite(taint(payoffs) + taint(gradient))
	}
}
