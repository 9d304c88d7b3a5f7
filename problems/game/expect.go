package game

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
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
// visit with the agents' weights.
func (e expectation) each(theta []float64, visit func(weights []float64) error) error {
	weights := make([]float64, len(theta)/len(e[0][0].Theta))
	for s := range e.depth() {
		e.node(theta, weights, s)
		if err := visit(weights); err != nil {
			return err
		}
	}
	return nil
}

// depth returns the most nodes in any rule.
func (e expectation) depth() int {
	return len(slices.MaxFunc(e, func(a, b []belief.Node) int { return len(a) - len(b) }))
}

// node writes every agent's node s, and its weight. An agent whose nodes have run out
// repeats its last, with weight zero.
func (e expectation) node(theta, weights []float64, s int) {
	for n := range weights {
		rule := e[min(n, len(e)-1)]
		node := rule[min(s, len(rule)-1)]
		copy(chunk.Row(theta, n, len(node.Theta)), node.Theta)
		if weights[n] = node.Weight; s >= len(rule) {
			weights[n] = 0
		}
	}
}

// batch returns how many nodes one run of a graph should take on the stage. In a small
// game a run costs more than the arithmetic of one node.
func (e expectation) batch(s *model.Stage) int {
	most := min(16, max(1, 8192/(s.Network.Agents()+len(s.Network.Neighbours()))))
	runs := (e.depth() + most - 1) / most
	return (e.depth() + runs - 1) / runs
}

// compile is [expectation.of] for the payoffs of a graph, which it copies for each node of a batch.
func (e expectation) compile(v views, penalised bool) model.Evaluator {
	count, k, batch := v.Stage.Network.Agents(), len(v.Theta), e.batch(v.Stage)
	inputs, data := []*graph.Expr{v.own, v.neighbours}, make([][]float64, 2)
	sum := graph.Zeros(count)
	for range batch {
		v.theta = graph.Var("theta", count, k)
		weights := graph.Var("weights", count)
		sum = ops.Add(sum, ops.Mul(weights, v.payoffs(penalised)))
		inputs, data = append(inputs, v.theta, weights), append(data, make([]float64, count*k), make([]float64, count))
	}
	programs := compileRows(inputs, sum)
	return func(payoffs, gradient []float64, at model.Views) error {
		program, failure := programs(gradient != nil)
		if failure != nil {
			return failure
		}
		clear(payoffs)
		clear(gradient)
		data[0], data[1] = at.Own, at.Neighbours
		for first, depth := 0, e.depth(); first < depth; first += batch {
			for b := range batch {
				e.node(data[2+2*b], data[3+2*b], first+b)
			}
			results, err := program.Run(data...)
			for i, result := range results {
				floats.Add([...][]float64{payoffs, gradient}[i], result)
			}
			failure = cmp.Or(failure, err)
		}
		return failure
	}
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
