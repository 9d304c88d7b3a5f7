package game

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
)

// An expectation holds a quadrature rule for each agent, or one for all.
type expectation [][]belief.Node

// expectation returns the rules of the game's beliefs, or certainty of θ if it has none.
func (g *Game) expectation() (expectation, error) {
	if len(g.Beliefs) == 0 {
		return expectation{{{Theta: g.Theta, Weight: 1}}}, nil
	}
	budget := cmp.Or(g.Nodes, 256)
	err := limit.CheckMemory("a quadrature rule for each belief", float64(len(g.Beliefs))*float64(budget)*float64(32+16*len(g.Theta)))
	rules := make(expectation, len(g.Beliefs))
	for n := 0; n < len(rules) && err == nil; n++ {
		rules[n], err = belief.Quadrature(g.Beliefs[n], budget)
	}
	return rules, err
}

// each sets theta to every agent's first node, then to the second and so on, and calls
// visit with the agents' weights. An agent whose nodes have run out has weight zero.
func (e expectation) each(theta []float64, visit func(weights []float64) error) error {
	k := len(e[0][0].Theta)
	weights := make([]float64, len(theta)/k)
	for s := range slices.MaxFunc(e, func(a, b []belief.Node) int { return len(a) - len(b) }) {
		clear(weights)
		for n := range weights {
			if rule := e[min(n, len(e)-1)]; s < len(rule) {
				weights[n] = rule[s].Weight
				copy(chunk.Row(theta, n, k), rule[s].Theta)
			}
		}
		if err := visit(weights); err != nil {
			return err
		}
	}
	return nil
}

// of returns an evaluator of the payoffs expected under each agent's own belief (eq. 3).
// It overwrites the θ of its views.
func (e expectation) of(evaluate model.Evaluator, s *model.Stage) model.Evaluator {
	f, scratch := make([]float64, s.Network.Agents()), make([]float64, len(s.Homes))
	return func(payoffs, gradient []float64, v model.Views) error {
		clear(payoffs)
		clear(gradient)
		grad := scratch
		if gradient == nil {
			grad = nil
		}
		return e.each(v.Theta, func(weights []float64) error {
			err := evaluate(f, grad, v)
			for n, w := range weights {
				payoffs[n] += w * f[n]
				floats.AddScaled(chunk.Row(gradient, n, s.Dim), w, chunk.Row(grad, n, s.Dim))
			}
			return err
		})
	}
}
