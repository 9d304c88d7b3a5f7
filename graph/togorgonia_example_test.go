package graph_test

import (
	"fmt"
	"log"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// A small network learns the rewards under which a soft-optimal agent behaves as an expert does. The
// network and the solver are gorgonia's, and the Bellman equation is Gradus's.
func ExampleToGorgonia() {
	// In a corridor of three cells, action 0 steps left and action 1 steps right.
	const states, actions, hidden = 3, 2, 4
	var steps []ops.Entry
	for s := range states {
		steps = append(steps,
			ops.Entry{Row: s * actions, Col: max(s-1, 0), Value: 1},
			ops.Entry{Row: s*actions + 1, Col: min(s+1, states-1), Value: 1})
	}
	transitions, err := ops.NewSparse(states*actions, states, steps)
	if err != nil {
		log.Fatal(err)
	}

	// Gradus: from rewards to the logarithm of the policy.
	rewards := graph.Var("rewards", states, actions)
	logPolicy := ops.LogSoftmax(ops.SoftBellman(transitions, rewards, 0.9, 1), 1)

	// Gorgonia: from each cell's features to its rewards, and from the policy to the cross-entropy.
	g := gorgonia.NewGraph()
	matrix := func(name string, rows, cols int, data ...float64) *gorgonia.Node {
		return gorgonia.NodeFromAny(g, tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(data)), gorgonia.WithName(name))
	}
	features := matrix("features", states, 2, 1, -1, 1, 0, 1, 1)
	expert := matrix("expert", states, actions, 0.1, 0.9, 0.3, 0.7, 0.8, 0.2)
	first := matrix("first layer", 2, hidden, 0.5, -0.4, 0.1, -0.2, 0.6, 0.7, -0.8, 0.3)
	second := matrix("second layer", hidden, actions, make([]float64, hidden*actions)...)
	must := gorgonia.Must
	network := must(gorgonia.Mul(must(gorgonia.Tanh(must(gorgonia.Mul(features, first)))), second))

	learned := must(graph.ToGorgonia(logPolicy, []*graph.Expr{rewards}, network))

	loss := must(gorgonia.Neg(must(gorgonia.Sum(must(gorgonia.HadamardProd(expert, learned))))))
	var policy gorgonia.Value
	gorgonia.Read(must(gorgonia.Exp(learned)), &policy)
	if _, err := gorgonia.Grad(loss, first, second); err != nil {
		log.Fatal(err)
	}
	machine, solver := gorgonia.NewTapeMachine(g), gorgonia.NewAdamSolver(gorgonia.WithLearnRate(0.05))
	for range 500 {
		machine.Reset()
		if err := machine.RunAll(); err != nil {
			log.Fatal(err)
		}
		if err := solver.Step(gorgonia.NodesToValueGrads(gorgonia.Nodes{first, second})); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.2f\n", policy.(*tensor.Dense).Float64s())
	// Output: [0.10 0.90 0.30 0.70 0.80 0.20]
}
