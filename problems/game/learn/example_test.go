package learn_test

import (
	"context"
	"fmt"

	"github.com/gradus-go/gradus/problems/game"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/game/learn"
	"github.com/gradus-go/gradus/problems/game/model"
)

// Two agents earn θx − (x − home)², so each does best θ/2 beyond its home. They know
// nothing of θ = 4 at first.
func ExampleRun() {
	network, _ := model.NewNetwork(2, [][2]int{{0, 1}})
	g := &game.Game{
		Stage:  &model.Stage{Network: network, Dim: 1, Homes: []float64{0, 1}, Radius: 2},
		Payoff: game.Quadratic{Gain: []float64{1}, Anchor: []float64{1}, Coupling: []float64{0}},
		Theta:  []float64{4},
	}
	payoffs, _ := g.Evaluator(game.Autodiff)
	sensor, _ := learn.Readings(0.5)
	prior, _ := belief.Gaussian([]float64{0}, []float64{10})
	world := &learn.World{Stage: g.Stage, Theta: g.Theta, Payoffs: payoffs, Sensor: sensor, Priors: []belief.Belief{prior}}

	run, err := learn.Run(context.Background(), world, &learn.Settings{Steps: 500}, 1)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("actions %.1f after %.0f messages\n", run.Actions, run.Messages)
	// Output: actions [2.0 3.0] after 1000 messages
}
