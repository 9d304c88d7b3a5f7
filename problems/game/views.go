package game

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/model"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
)

// views is model.Views as the variables of a graph. Neighbours' actions are a variable of
// their own, so the gradient of Σfₙ in own is the pseudo-gradient, symmetric payoff or not.
type views struct {
	*Game
	own, theta, neighbours *graph.Expr
	owners                 []int // of each arc
}

func (g *Game) views() views {
	network := g.Stage.Network
	v := views{
		Game:       g,
		own:        graph.Var("x", network.Agents(), g.Stage.Dim),
		theta:      graph.Var("theta", network.Agents(), len(g.Theta)),
		neighbours: graph.Var("neighbours", len(network.Neighbours()), g.Stage.Dim),
		owners:     make([]int, len(network.Neighbours())),
	}
	for n := range network.Agents() {
		for a, end := network.Arcs(n); a < end; a++ {
			v.owners[a] = n
		}
	}
	return v
}

func (v views) inputs() []*graph.Expr { return []*graph.Expr{v.own, v.theta, v.neighbours} }

func (g *Game) homes() *graph.Expr {
	return graph.Const(g.Stage.Homes, g.Stage.Network.Agents(), g.Stage.Dim)
}

// payoffs returns the vector of fₙ or, if penalised, of Jₙ (eq. 11).
func (v views) payoffs(penalised bool) *graph.Expr {
	count, arcs := v.Stage.Network.Agents(), len(v.owners)
	agents := Agents{X: v.own, Home: v.homes(), Theta: v.theta}
	atArcs := graphfunc.Named("8", "the agent's action in each of its pairs", func() *graph.Expr { return ops.Gather(v.own, 0, v.owners) })
	pairs := Pairs{
		X: atArcs, Y: v.neighbours, Theta: ops.Gather(v.theta, 0, v.owners),
		From: v.owners, To: v.Stage.Network.Neighbours(), Radius: v.Stage.Radius,
	}
	byOwner := func(byArc *graph.Expr) *graph.Expr { return ops.ScatterAdd(byArc, 0, v.owners, count) }
	f := term("own", graphfunc.Named("8", "the agent's own term", func() *graph.Expr { return v.Payoff.Own(agents) }), count)
	pair := graphfunc.Named("8", "the pairwise term", func() *graph.Expr { return v.Payoff.Pair(pairs) })
	if pooled, ok := v.Payoff.(PooledPayoff); ok {
		sum := byOwner(pair)
		f = ops.Add(f, term("pooled", graphfunc.Named("8", "the pooled term", func() *graph.Expr { return pooled.Pool(agents, sum) }), count))
	} else if pair != nil {
		f = ops.Add(f, byOwner(term("pairwise", pair, arcs)))
	}
	if penalised {
		f = ops.Sub(f, byOwner(graphfunc.Named("11", "the penalty", func() *graph.Expr { return penalty(v.Penalty, pairs) })))
	}
	return f
}

// compileRows returns the programs, each compiled when first asked for, that give
// the vector f and, if wanted, the gradient of its sum in the first input.
func compileRows(inputs []*graph.Expr, f *graph.Expr) func(withGradient bool) (*graph.Program, error) {
	values := sync.OnceValues(func() (*graph.Program, error) { return graph.Compile(inputs, []*graph.Expr{f}) })
	both := sync.OnceValues(func() (*graph.Program, error) {
		return graph.Compile(inputs, []*graph.Expr{f, graph.Grad(ops.Sum(f), inputs[0])[0]})
	})
	return func(withGradient bool) (*graph.Program, error) {
		if withGradient {
			return both()
		}
		return values()
	}
}

// evaluator compiles the payoffs and their gradients.
func (v views) evaluator(penalised bool) (model.Evaluator, error) {
	programs := compileRows(v.inputs(), v.payoffs(penalised))
	if _, err := programs(true); err != nil {
		return nil, err
	}
	stage, k := v.Stage, len(v.Theta)
	evaluate := func(payoffs, gradient []float64, at model.Views) error {
		program, err := programs(gradient != nil)
		if err := cmp.Or(at.Fits(stage, k, payoffs, gradient), err); err != nil {
			return err
		}
		results, err := program.Run(at.Own, at.Theta, at.Neighbours)
		for i, result := range results {
			copy([...][]float64{payoffs, gradient}[i], result)
		}
		return err
	}
	if parameters(v.Payoff) == nil {
		return evaluate, v.checkLocal(evaluate)
	}
	return evaluate, nil
}

// viewsAt returns what agents see when they play x and go by the true θ.
func (g *Game) viewsAt(x []float64) model.Views {
	v := model.Views{
		Own: slices.Clone(x), Theta: slices.Repeat(g.Theta, g.Stage.Network.Agents()),
		Neighbours: make([]float64, len(g.Stage.Network.Neighbours())*g.Stage.Dim),
	}
	g.Stage.Look(v.Neighbours, x)
	return v
}

// checkLocal refuses a payoff in which one agent's result follows another's view. It
// disturbs the agents whose index has a given bit set, or clear, and watches the rest:
// any two agents differ in some bit.
func (g *Game) checkLocal(evaluate model.Evaluator) error {
	count, dim := g.Stage.Network.Agents(), g.Stage.Dim
	x := g.probes(g.Stage.Homes)[1]
	look := func(disturbed func(n int) bool) (payoffs, gradient []float64, err error) {
		payoffs, gradient = make([]float64, count), make([]float64, count*dim)
		err = evaluate(payoffs, gradient, g.disturb(g.viewsAt(x), disturbed))
		if isNonFinite(err) {
			err = nil // the rows that are finite still tell
		}
		return payoffs, gradient, err
	}
	payoffs, gradient, err := look(func(int) bool { return false })
	for test := 0; err == nil && 1<<(test/2) < count; test++ {
		disturbed := func(n int) bool { return n>>(test/2)&1 == test%2 }
		var p, grad []float64
		p, grad, err = look(disturbed)
		for n := 0; err == nil && n < count; n++ {
			if !disturbed(n) && !(same(p[n], payoffs[n]) && slices.EqualFunc(chunk.Row(grad, n, dim), chunk.Row(gradient, n, dim), same)) {
				err = fmt.Errorf("the payoff is not local: agent %d's changes with other agents' rows; "+
					"reduce and index along the last axis only, or state it as a general game", n)
			}
		}
	}
	return err
}

// disturb moves, by a little, everything that the chosen agents see.
func (g *Game) disturb(v model.Views, chosen func(n int) bool) model.Views {
	dim := g.Stage.Dim
	for n := range g.Stage.Network.Agents() {
		if !chosen(n) {
			continue
		}
		lo, hi := g.Stage.Network.Arcs(n)
		for _, row := range [][]float64{chunk.Row(v.Own, n, dim), chunk.Row(v.Theta, n, len(g.Theta)), v.Neighbours[lo*dim : hi*dim]} {
			for j := range row {
				row[j] += 1e-3 * (1 + math.Abs(row[j])) * (2 + math.Sin(float64(n+j)))
			}
		}
	}
	return v
}

// same reports whether a and b differ by no more than rounding, or are both NaN.
func same(a, b float64) bool { return !(math.Abs(a-b) > 1e-13*math.Abs(a)) }
