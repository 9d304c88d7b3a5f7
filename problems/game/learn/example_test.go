package learn_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"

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

// Two robots earn θx − (x − home)², and must stay within 1 of each other. Each runs in a
// goroutine of its own, and knows the other only through a channel.
func ExampleAgent() {
	homes := [][]float64{{0}, {3}}
	radio := []chan learn.Message{make(chan learn.Message, 2), make(chan learn.Message, 2)}
	prior, _ := belief.Gaussian([]float64{0}, []float64{10})
	robots := make([]*learn.Agent, 2)
	for id, home := range homes {
		robots[id], _ = learn.NewAgent(learn.AgentConfig{
			ID: id, Home: home, Radius: 1, Prior: prior,
			Neighbours: []learn.Neighbour{{ID: 1 - id, Home: homes[1-id]}},
			Payoff: func(gradient, x, _, theta []float64) (float64, error) {
				away := x[0] - home[0]
				gradient[0] = theta[0] - 2*away
				return theta[0]*x[0] - away*away, nil
			},
			Sense: func(signal []belief.Evidence, _ []float64, rng *rand.Rand) int {
				const precision = 100 // of an instrument that reads θ = 4 with noise 0.1
				signal[0] = belief.Evidence{Entry: 0, Sum: (4 + 0.1*rng.NormFloat64()) * precision, Weight: precision}
				return 0
			},
		}, nil, 1)
	}

	var group sync.WaitGroup
	for id, robot := range robots {
		group.Go(func() {
			for range 1000 {
				messages, err := robot.Step()
				if err != nil {
					panic(err)
				}
				for _, m := range messages {
					radio[m.To] <- m
				}
				if err := robot.Receive(<-radio[id]); err != nil {
					panic(err)
				}
			}
		})
	}
	group.Wait()

	for _, robot := range robots {
		theta, _ := robot.Belief().Moments(0)
		fmt.Printf("at %.1f, with θ = %.1f and the multiplier %.1f\n", robot.Action(), theta, robot.Multipliers())
	}
	// Output:
	// at [3.0], with θ = 4.0 and the multiplier [2.0]
	// at [4.0], with θ = 4.0 and the multiplier [2.0]
}
