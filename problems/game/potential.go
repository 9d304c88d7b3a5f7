package game

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/problems/game/analytic"
	"github.com/gradus-go/gradus/problems/game/internal/stock"
	"github.com/gradus-go/gradus/problems/game/model"
)

// ErrNoPotential is wrapped by the error of Potential for a game that has no formula for one.
var ErrNoPotential = errors.New("no potential can be written for this game")

// Potential returns the penalised potential as an objective, to be maximised:
//
//	Φ(x) = Σₙ Own(xₙ) + Σ_E [Pair(xₙ, xₘ) − P(g, λ)].
//
// It counts each edge once. Eq. 9 counts it twice, and gives the welfare.
//
// The error wraps ErrNoPotential for a pooled payoff, a game with beliefs, and a payoff
// whose pairwise terms are not symmetric, so that ∇Φ is not the pseudo-gradient.
func (g *Game) Potential(route Route) (func(grad, x []float64) (float64, error), error) {
	if err := g.ready(route); err != nil {
		return nil, err
	}
	if reason := g.lacksPotential(); reason != "" {
		return nil, fmt.Errorf("%w: %s", ErrNoPotential, reason)
	}
	switch route {
	case Analytic:
		return analytic.Potential(g.Stage, parameters(g.Payoff), g.Theta, g.Penalty)
	case Gorgonia:
		return stock.Potential(g.Stage, parameters(g.Payoff), g.Theta, g.Penalty)
	}
	x := graph.Var("x", g.Stage.Network.Agents(), g.Stage.Dim)
	potential, err := graph.Objective(g.potential(x), x)
	if err == nil && parameters(g.Payoff) == nil {
		err = g.verifyPotential(potential)
	}
	if err != nil {
		return nil, err
	}
	return along(route, potential), nil
}

// maxDifferenced is the most variables whose whole gradient Objective takes by differences. Each
// costs about ten evaluations of the whole game.
const maxDifferenced = 4000

// Objective returns a function whose gradient at x is the penalised pseudo-gradient. It is the
// Potential if one can be written, and otherwise the Deviation from x.
func (g *Game) Objective(x []float64, route Route) (f func(grad, x []float64) (float64, error), isPotential bool, err error) {
	if route == Finite && len(x) > maxDifferenced {
		return nil, false, fmt.Errorf("differences in %d variables are past the limit of %d; check takes them in random directions", len(x), maxDifferenced)
	}
	if f, err = g.Potential(route); !errors.Is(err, ErrNoPotential) {
		return f, true, err
	}
	f, err = g.Deviation(x, route)
	return f, false, err
}

// noPenalty is zero everywhere.
var noPenalty = model.Penalty{Rule: model.Hinge}

// withPenalty returns a copy of g under another penalty.
func (g *Game) withPenalty(penalty model.Penalty) *Game {
	changed := *g
	changed.Penalty = penalty
	return &changed
}

const asymmetricPairs = "two neighbours do not get the same pairwise term from each other"

// lacksPotential gives the reason, if one is plain from its form, why the game has no formula.
func (g *Game) lacksPotential() string {
	if len(g.Beliefs) > 0 {
		return "its payoffs are expectations under each agent's own belief"
	}
	switch p := g.Payoff.(type) {
	case PooledPayoff:
		return "its payoff is no sum of own and pairwise terms"
	case Quadratic:
		if !p.symmetric() {
			return asymmetricPairs
		}
	}
	return ""
}

func (g *Game) potential(x *graph.Expr) *graph.Expr {
	theta := graph.Const(g.Theta, 1, len(g.Theta))
	own := term("own", g.Payoff.Own(Agents{X: x, Home: g.homes(), Theta: theta}), g.Stage.Network.Agents())
	edges := g.edges(x)
	edges.Theta = theta
	shared := ops.Sub(term("pairwise", g.Payoff.Pair(edges), len(edges.From)), penalty(g.Penalty, edges))
	return ops.Add(ops.Sum(own), ops.Sum(shared))
}

// edges returns each edge once, as a pair of rows of x, with no θ.
func (g *Game) edges(x *graph.Expr) Pairs {
	edges := g.Stage.Network.Edges()
	p := Pairs{From: make([]int, len(edges)), To: make([]int, len(edges)), Radius: g.Stage.Radius}
	for i, e := range edges {
		p.From[i], p.To[i] = e[0], e[1]
	}
	p.X, p.Y = ops.Gather(x, 0, p.From), ops.Gather(x, 0, p.To)
	return p
}

// proximity returns g = ‖xₙ − xₘ‖ − ρ. The floor under the root makes the gradient zero
// where two agents coincide, and lets a payoff share the squared distance.
func proximity(p Pairs) *graph.Expr {
	const floor = 1e-200 // below any real squared distance, with a root whose reciprocal is finite
	length := ops.Sqrt(ops.Maximum(squaredDistance(p.X, p.Y), graph.Scalar(floor)))
	return ops.Sub(length, graph.Scalar(p.Radius))
}

// smoothProximity returns (‖xₙ − xₘ‖² − ρ²)/2ρ. Where an edge is taut it has the value and the gradient of g, and so
// the same multiplier. Unlike g it has no kink where two agents coincide, on which a barrier would trap them.
func smoothProximity(p Pairs) *graph.Expr {
	return ops.Sub(ops.Scale(squaredDistance(p.X, p.Y), 0.5/p.Radius), graph.Scalar(p.Radius/2))
}

// penalty returns P(g, λ) for each pair, as model.Rule defines it.
func penalty(rule model.Penalty, p Pairs) *graph.Expr {
	g, lambda := proximity(p), rule.Start
	switch rule.Rule {
	case model.Augmented:
		const c = model.AugmentedWeight
		force := ops.Maximum(affine(lambda, c, g), graph.Scalar(0))
		return affine(-lambda*lambda/(2*c), 1.0/(2*c), ops.Square(force))
	case model.Hinge:
		g = ops.Maximum(g, graph.Scalar(0))
	}
	return times(lambda, ops.Square(g))
}

// verifyPotential tests Definition 5, that ∇Φ is the pseudo-gradient, at several points.
func (g *Game) verifyPotential(potential func(grad, x []float64) (float64, error)) error {
	field, err := g.PseudoGradient(Autodiff)
	if err != nil {
		return err
	}
	want, got := make([]float64, len(g.Stage.Homes)), make([]float64, len(g.Stage.Homes))
	return atFinitePoints(g.probes(g.Stage.Homes), func(x []float64) error {
		if err := field(want, x); err != nil {
			return err
		}
		if _, err := potential(got, x); err != nil {
			return err
		}
		const tolerance, floor = 1e-9, 1e-13 // for rounding; the floor is for terms that cancel
		if floats.Distance(got, want, math.Inf(1)) > tolerance*floats.Norm(want, math.Inf(1))+floor {
			return fmt.Errorf("%w: %s", ErrNoPotential, asymmetricPairs)
		}
		return nil
	})
}

// along returns f, with its gradient taken by differences if the route is Finite.
func along(route Route, f func(grad, x []float64) (float64, error)) func(grad, x []float64) (float64, error) {
	if route != Finite {
		return f
	}
	return func(grad, x []float64) (float64, error) {
		if grad == nil {
			return f(nil, x)
		}
		return gradcheck.Finite(grad, nil, f, x, nil)
	}
}
