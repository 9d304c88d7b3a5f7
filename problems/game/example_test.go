package game_test

import (
	"context"
	"fmt"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/model"
)

// homesick is the payoff fₙ = −‖xₙ − hₙ‖², with no pairwise term.
type homesick struct{}

func (homesick) Own(a game.Agents) *graph.Expr {
	return ops.Neg(ops.Sum(ops.Square(ops.Sub(a.X, a.Home)), 1))
}

func (homesick) Pair(game.Pairs) *graph.Expr { return nil }

// Two agents whose homes are 4 apart must stay within 1 of each other.
func ExampleGame_Solve() {
	network, _ := model.NewNetwork(2, [][2]int{{0, 1}})
	g := &game.Game{
		Stage:  &model.Stage{Network: network, Dim: 1, Homes: []float64{2, -2}, Radius: 1},
		Payoff: homesick{},
		Theta:  []float64{0},
	}
	e, err := g.Solve(context.Background(), nil, game.Autodiff, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("x = %.6f, multiplier = %.6f\n", e.X, e.Multipliers)
	// Output: x = [0.500000 -0.500000], multiplier = [3.000000]
}

// Two firms sell at the price 10 − x₀ − x₁, and share a capacity of 4.
func ExampleGeneral_Solve() {
	g := &game.General{
		Players: []int{1, 1},
		Cost: func(i int, x *graph.Expr) *graph.Expr {
			return ops.Mul(ops.Index(x, 0, i), ops.Sub(ops.Sum(x), graph.Scalar(10)))
		},
		Constraints: func(x *graph.Expr) []*graph.Expr {
			return []*graph.Expr{ops.Sub(ops.Sum(x), graph.Scalar(4))}
		},
		Lower: []float64{0},
	}
	e, err := g.Solve(context.Background(), nil, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	symmetry, _ := g.Symmetry(e.X)
	fmt.Printf("x = %.6f, multiplier = %.6f, potential: %v\n", e.X, e.Multipliers, symmetry.HasPotential())
	// Output: x = [2.000000 2.000000], multiplier = [4.000000], potential: true
}
