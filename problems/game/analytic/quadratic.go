package analytic

import (
	"fmt"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

type quadratic struct {
	model.Quadratic
	stage *model.Stage
}

// own returns wₙθ·xₙ − aₙ‖xₙ − hₙ‖², whose gradient is wₙθ − 2aₙ(xₙ − hₙ).
func (q *quadratic) own(grad []float64, n int, x, theta []float64) float64 {
	gain, anchor, _ := q.Weights(n)
	home := chunk.Row(q.stage.Homes, n, len(x))
	for j := range grad {
		grad[j] = gain*theta[j] - 2*anchor*(x[j]-home[j])
	}
	return gain*floats.Dot(theta, x) - anchor*chunk.SquaredDistance(x, home)
}

func (q *quadratic) pair(n int, squared float64) (value, slope float64) {
	_, _, coupling := q.Weights(n)
	return -coupling * squared, -coupling
}

// Equilibrium returns the point at which every ∇ₙfₙ of a quadratic game is zero:
//
//	(diag(a) + diag(b)·L) x = diag(a)·h + wθᵀ/2,
//
// with L the network's Laplacian. It is the game's only equilibrium if it lies in the
// region and leaves every edge shorter than the radius; neither is imposed here.
func Equilibrium(s *model.Stage, q model.Quadratic, theta []float64) ([]float64, error) {
	if err := q.Validate(s, len(theta)); err != nil {
		return nil, err
	}
	agents := s.Network.Agents()
	if err := limit.CheckMemory("the closed form's dense system", 16*float64(agents)*float64(agents)); err != nil {
		return nil, err
	}
	system, x := mat.NewDense(agents, agents, nil), mat.NewDense(agents, s.Dim, nil)
	for n := range agents {
		gain, anchor, coupling := q.Weights(n)
		lo, hi := s.Network.Arcs(n)
		system.Set(n, n, anchor+coupling*float64(hi-lo))
		for _, m := range s.Network.Neighbours()[lo:hi] {
			system.Set(n, m, -coupling)
		}
		for j, h := range chunk.Row(s.Homes, n, s.Dim) {
			x.Set(n, j, anchor*h+gain*theta[j]/2)
		}
	}
	if err := x.Solve(system, x); err != nil {
		return nil, fmt.Errorf("solving for the quadratic game's equilibrium: %w", err)
	}
	return x.RawMatrix().Data, nil
}
