package analytic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// Potential returns the penalised potential as an objective, with every multiplier at
// the penalty's start:
//
//	Φ(x) = Σₙ uₙ(xₙ; θ) + Σ_E [ψ(xₙ, xₘ) − P(g, λ)].
//
// Unlike eq. 9, it counts each edge once. The objective keeps a buffer, so it must not
// be called concurrently.
func Potential(s *model.Stage, p model.Parameters, theta []float64, penalty model.Penalty) (func(grad, x []float64) (float64, error), error) {
	f, err := derivation(s, p, len(theta))
	if err = cmp.Or(err, penalty.Validate()); err != nil {
		return nil, err
	}
	terms, ok := f.(separable)
	if q, isQuadratic := p.(model.Quadratic); !ok || isQuadratic && slices.Min(q.Coupling) != slices.Max(q.Coupling) {
		return nil, errors.New("the payoff is no sum of own and symmetric pairwise terms, so it has no potential to derive")
	}
	phi := &potential{terms.radial, s, slices.Clone(theta), penalty, make([]float64, len(s.Network.Edges()))}
	return phi.evaluate, nil
}

type potential struct {
	radial
	stage   *model.Stage
	theta   []float64
	penalty model.Penalty
	tension []float64 // each edge adds tension·(xₙ − xₘ) to the gradient at its end n
}

// evaluate visits each edge once and then each agent once, so that no two threads
// write to the same place.
func (p *potential) evaluate(grad, x []float64) (float64, error) {
	if size := len(p.stage.Homes); len(x) != size || grad != nil && len(grad) != size {
		return 0, fmt.Errorf("the game has %d variables, but x has %d and its gradient %d", size, len(x), len(grad))
	}
	value := chunk.Sum(len(p.tension), func(lo, hi int) float64 { return p.edges(x, lo, hi) })
	value += chunk.Sum(p.stage.Network.Agents(), func(lo, hi int) float64 { return p.agents(grad, x, lo, hi) })
	return value, checkFinite(value + taint(grad))
}

func (p *potential) edges(x []float64, lo, hi int) (sum float64) {
	dim := p.stage.Dim
	for i, e := range p.stage.Network.Edges()[lo:hi] {
		squared := chunk.SquaredDistance(chunk.Row(x, e[0], dim), chunk.Row(x, e[1], dim))
		length := math.Sqrt(squared)
		value, slope := p.pair(e[0], squared)
		penalty, force := Penalty(p.penalty.Rule, length-p.stage.Radius, p.penalty.Start)
		sum += value - penalty
		p.tension[lo+i] = 2 * slope
		if length > 0 { // the norm's gradient is taken as zero where two agents coincide
			p.tension[lo+i] -= force / length
		}
	}
	return sum
}

func (p *potential) agents(grad, x []float64, lo, hi int) (sum float64) {
	dim, network := p.stage.Dim, p.stage.Network
	neighbours, edges := network.Neighbours(), network.ArcEdges()
	for n := lo; n < hi; n++ {
		action, row := chunk.Row(x, n, dim), chunk.Row(grad, n, dim)
		sum += p.own(row, n, action, p.theta)
		for a, last := network.Arcs(n); a < last && row != nil; a++ {
			addAway(row, p.tension[edges[a]], action, x[neighbours[a]*dim:])
		}
	}
	return sum
}
