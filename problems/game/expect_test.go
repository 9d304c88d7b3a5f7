package game_test

import (
	"slices"
	"testing"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
)

// The graph takes nodes in batches, and the formulas take them singly.
func TestRoutesAgreeForAnyNumberOfNodes(t *testing.T) {
	g := scattered(7, 1)
	for n := range 7 {
		g.Beliefs = append(g.Beliefs, must(belief.Gamma(g.Theta, slices.Repeat(list(1+float64(n)), len(g.Theta)))))
	}
	for _, g.Nodes = range []int{1, 16, 17, 31, 256} {
		x := g.Stage.Homes
		near(t, "payoffs", must(g.Payoffs(x, game.Autodiff)), must(g.Payoffs(x, game.Analytic)), 1e-11)
		near(t, "gradients", pseudoGradient(t, g, game.Autodiff, x), pseudoGradient(t, g, game.Analytic, x), 1e-11)
	}
}
