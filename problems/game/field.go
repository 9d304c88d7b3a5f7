package game

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A table evaluates all payoffs of a game, each agent going by its belief or by the true θ.
type table struct {
	*Game
	evaluate model.Evaluator
	at       model.Views
	payoffs  []float64
}

// table compiles the payoffs fₙ or, if penalised, Jₙ. The route Finite gets the graph's.
func (g *Game) table(route Route, penalised bool) (t *table, err error) {
	if err := g.ready(route); err != nil {
		return nil, err
	}
	evaluate, err := g.payoffEvaluator(route, penalised)
	if err != nil {
		return nil, err
	}
	beliefs, err := g.expectation()
	if err != nil {
		return nil, err
	}
	if onGraph := route != Analytic && route != Gorgonia; len(g.Beliefs) > 0 && !onGraph {
		evaluate = beliefs.of(evaluate, g.Stage)
	} else if len(g.Beliefs) > 0 {
		evaluate = beliefs.compile(g.views(), penalised)
	}
	return &table{
		Game: g, evaluate: evaluate, at: g.viewsAt(g.Stage.Homes),
		payoffs: make([]float64, g.Stage.Network.Agents()),
	}, nil
}

// payoffEvaluator returns the payoffs at one θ for each agent, less the penalties if penalised.
func (g *Game) payoffEvaluator(route Route, penalised bool) (model.Evaluator, error) {
	var penalise func(*model.Stage, model.Evaluator, model.Penalty) model.Evaluator
	switch route {
	case Analytic:
		penalise = analytic.Penalised
	case Gorgonia:
		penalise = stock.Penalised
	default:
		return g.views().evaluator(penalised)
	}
	evaluate, err := g.Evaluator(route)
	if err != nil || !penalised {
		return evaluate, err
	}
	return penalise(g.Stage, evaluate, g.Penalty), nil
}

// deviate returns the sum of the payoffs when each agent plays x and still sees its
// neighbours where it last did, and writes the gradient unless grad is nil.
func (t *table) deviate(grad, x []float64) (float64, error) {
	if err := t.checkPoint(grad, x); err != nil {
		return 0, err
	}
	t.at.Own = x
	err := t.evaluate(t.payoffs, grad, t.at)
	return floats.Sum(t.payoffs), err
}

// look shows the agents their neighbours at x.
func (t *table) look(x []float64) error {
	err := t.checkPoint(nil, x)
	if err == nil {
		t.Stage.Look(t.at.Neighbours, x)
	}
	return err
}

// play is deviate with all agents seeing x.
func (t *table) play(grad, x []float64) (float64, error) {
	if err := t.look(x); err != nil {
		return 0, err
	}
	return t.deviate(grad, x)
}

// PseudoGradient returns a function that writes (∇ₙJₙ)ₙ: the gradient of each agent's
// penalised payoff (eq. 11) in its own action.
func (g *Game) PseudoGradient(route Route) (func(dst, x []float64) error, error) {
	t, err := g.table(route, true)
	if err != nil {
		return nil, err
	}
	deviate := along(route, t.deviate)
	return func(dst, x []float64) error {
		err := t.look(x)
		if err == nil {
			_, err = deviate(dst, x)
		}
		return err
	}, nil
}

// Deviation returns Σₙ Jₙ(xₙ, a₋ₙ) as an objective in x: what the agents would earn if each
// alone left the point a. Its gradient at a is the pseudo-gradient, so it lets a gradient
// checker or a benchmark take a game that has no potential.
func (g *Game) Deviation(a []float64, route Route) (func(grad, x []float64) (float64, error), error) {
	t, err := g.table(route, true)
	if err == nil {
		err = t.look(a)
	}
	if err != nil {
		return nil, err
	}
	return along(route, t.deviate), nil
}

// Payoffs returns each agent's payoff fₙ at x, with no penalty. Their sum is the welfare.
func (g *Game) Payoffs(x []float64, route Route) ([]float64, error) {
	t, err := g.table(route, false)
	if err != nil {
		return nil, err
	}
	_, err = t.play(nil, x)
	return t.payoffs, err
}

// Welfare returns W = Σₙ fₙ (eq. 12) as an objective, to be maximised. In a game with
// beliefs it is the sum of the agents' expectations (eq. 7).
func (g *Game) Welfare() (func(grad, x []float64) (float64, error), error) {
	if _, err := g.Evaluator(Autodiff); err != nil { // refuses a payoff that is not local
		return nil, err
	}
	beliefs, err := g.expectation()
	if err != nil {
		return nil, err
	}
	v, count := g.views(), g.Stage.Network.Agents()
	v.neighbours = ops.Gather(v.own, 0, g.Stage.Network.Neighbours())
	weights := graph.Var("weights", count)
	welfare := ops.Sum(ops.Mul(weights, v.payoffs(false)))
	program, err := graph.Compile([]*graph.Expr{v.own, v.theta, weights}, []*graph.Expr{welfare, graph.Grad(welfare, v.own)[0]})
	if err != nil {
		return nil, err
	}
	theta := slices.Repeat(g.Theta, count)
	return func(grad, x []float64) (sum float64, err error) {
		if err := g.checkPoint(grad, x); err != nil {
			return 0, err
		}
		clear(grad)
		err = beliefs.each(theta, func(weights []float64) error {
			results, err := program.Run(x, theta, weights)
			if len(results) > 0 {
				sum += results[0][0]
				floats.Add(grad, results[1][:len(grad)])
			}
			return err
		})
		return sum, err
	}, nil
}

// Violation returns the mean over edges of max(0, ‖xₙ − xₘ‖ − ρ).
func (g *Game) Violation(x []float64) (float64, error) {
	if g == nil {
		return 0, errors.New("there is no game")
	}
	if err := g.Stage.Validate(); err != nil {
		return 0, err
	}
	if err := g.checkPoint(nil, x); err != nil {
		return 0, err
	}
	var sum float64
	edges, dim := g.Stage.Network.Edges(), g.Stage.Dim
	for _, e := range edges {
		sum += max(0, math.Sqrt(chunk.SquaredDistance(chunk.Row(x, e[0], dim), chunk.Row(x, e[1], dim)))-g.Stage.Radius)
	}
	return sum / float64(max(1, len(edges))), nil
}
