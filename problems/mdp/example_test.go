package mdp_test

import (
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/problems/mdp"
)

func ExampleGrid_Follower() {
	terrain := []string{
		"S.A",
		".#.",
	}
	sensors := []string{
		".11",
		"...",
	}
	grid, err := mdp.NewGrid(terrain, sensors, "A", 0.9)
	if err != nil {
		log.Fatal(err)
	}
	robot, err := grid.Follower(0.1, map[rune]float64{'A': 1}, -0.01)
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range robot.Transitions {
		if t.State == 0 && grid.ActionNames()[t.Action] == "east" {
			row, column := grid.Cell(t.Next)
			fmt.Printf("[%d, %d] with probability %g\n", row, column, t.Probability)
		}
	}
	// Output:
	// [0, 0] with probability 0.1
	// [0, 1] with probability 0.8
	// [1, 0] with probability 0.1
}

func ExampleNormalize() {
	_, err := mdp.Normalize([]mdp.Follower{{
		Name: "walker", Prior: 1, Discount: 0.9,
		Initial: []float64{1, 0},
		Transitions: []mdp.Transition{
			{State: 0, Action: 0, Next: 1, Probability: 1},
			{State: 1, Action: 0, Next: 0, Probability: 0.45},
			{State: 1, Action: 0, Next: 1, Probability: 0.45},
		},
		Rewards:   mat.NewDense(2, 1, []float64{0, 1}),
		Emissions: mat.NewDense(2, 2, []float64{1, 0, 0.2, 0.8}),
	}})
	fmt.Println(err)
	// Output:
	// type "walker": transitions of action 0, state 1: the probabilities sum to 0.9; they must sum to 1, within 0.001
}
