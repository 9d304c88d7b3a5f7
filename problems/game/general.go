package game

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/problems/game/belief"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// General is a game in which each player minimises a cost of its own, subject to
// constraints that all share and to its own. The vector x holds the players' variables one after another.
//
// Each method builds its graph anew. The functions it returns serve one goroutine at a time.
type General struct {
	// Players holds the number of variables that each player owns.
	Players []int
	// Cost returns the cost of player i, which has one element.
	Cost func(i int, x *graph.Expr) *graph.Expr
	// Constraints, if not nil, returns expressions of which every element must be at most zero.
	Constraints func(x *graph.Expr) []*graph.Expr
	// Lower and Upper bound x. Each is nil, one number for all variables, or one for each.
	Lower, Upper []float64
	// Equalities, if not nil, returns expressions of which every element must be zero. All players share them.
	Equalities func(x *graph.Expr) []*graph.Expr

	// AllCosts may stand in for Cost, and returns a vector of all players' costs. The
	// work of an aggregative or a network game then grows in step with its players.
	AllCosts func(x *graph.Expr) *graph.Expr
	// PlayerConstraints and PlayerEqualities, if not nil, bind player i alone. They may involve the others' variables.
	PlayerConstraints, PlayerEqualities func(i int, x *graph.Expr) []*graph.Expr
	// Weights, if not nil, selects one of Rosen's normalised equilibria: player i's
	// multipliers for the shared constraints are Weights[i] times those that Solve reports.
	Weights []float64
}

// Expected returns the Cost of a belief-dependent game (eq. 3): player i minimises the
// expectation of cost under beliefs[i], a list of nodes such as belief.Quadrature gives.
func Expected(cost func(i int, x, theta *graph.Expr) *graph.Expr, beliefs [][]belief.Node) func(i int, x *graph.Expr) *graph.Expr {
	return func(i int, x *graph.Expr) *graph.Expr {
		if cost == nil || i < 0 || i >= len(beliefs) {
			return graph.Errorf("player %d needs a cost and a belief, but there are %d beliefs", i, len(beliefs))
		}
		sum, total := graph.Scalar(0), 0.0
		for _, node := range beliefs[i] {
			if !(node.Weight >= 0) {
				return graph.Errorf("player %d's belief has the weight %g, which is no probability", i, node.Weight)
			}
			sum, total = ops.Add(sum, times(node.Weight, cost(i, x, graph.Const(node.Theta)))), total+node.Weight
		}
		const tolerance = 1e-5 // admits weights that were written to six digits
		if math.Abs(total-1) > tolerance {
			return graph.Errorf("the weights of player %d's belief sum to %g, not 1", i, total)
		}
		return times(1/total, sum)
	}
}

// costGraph is a general game's costs, built on one variable.
type costGraph struct{ *structure.Costs }

func (g *General) build() (*costGraph, error) {
	if g == nil || g.Cost == nil && g.AllCosts == nil || len(g.Players) == 0 {
		return nil, errors.New("a general game needs players and a cost")
	}
	if g.Cost != nil && g.AllCosts != nil {
		return nil, errors.New("a general game takes Cost or AllCosts, but not both")
	}
	owners, err := structure.Owners(g.Players)
	if err != nil {
		return nil, err
	}
	if err := g.bounds().Project(make([]float64, len(owners))); err != nil {
		return nil, err
	}
	c, x := new(costGraph), graph.Var("x", len(owners))
	if g.AllCosts != nil {
		c.Costs, err = structure.CostsAtOnce(x, owners, g.AllCosts(x))
	} else {
		c.Costs, err = structure.CostsOneByOne(x, owners, func(i int) *graph.Expr { return g.Cost(i, x) })
	}
	return c, err
}

func (g *General) bounds() solvers.Box { return solvers.Box{Lower: g.Lower, Upper: g.Upper} }

func (c *costGraph) checkPoint(x []float64) error {
	if len(x) != len(c.Owners) {
		return fmt.Errorf("the players own %d variables, but the point has %d", len(c.Owners), len(x))
	}
	return nil
}

// compile returns y as a function of x.
func (c *costGraph) compile(y *graph.Expr) (func(dst, x []float64) error, error) {
	values, err := graphfunc.Values(y, c.X)
	if err != nil {
		return nil, err
	}
	return func(dst, x []float64) error {
		if err := c.checkPoint(x); err != nil {
			return err
		}
		return values(dst, x)
	}, nil
}

// Costs returns each player's cost at x.
func (g *General) Costs(x []float64) ([]float64, error) {
	c, err := g.build()
	if err != nil {
		return nil, err
	}
	values, err := c.compile(c.Vector)
	if err != nil {
		return nil, err
	}
	costs := make([]float64, len(g.Players))
	return costs, values(costs, x)
}

// PseudoGradient returns a function that writes, for each variable, the derivative of the
// cost of the player who owns it.
func (g *General) PseudoGradient() (func(dst, x []float64) error, error) {
	c, err := g.build()
	if err != nil {
		return nil, err
	}
	return c.compile(c.PseudoGradient())
}

// Deviation returns Σᵢ Cost(i, (xᵢ, a₋ᵢ)) as an objective in x: what the players would pay
// if each alone left the point a. At a, its value is the total cost and its gradient the
// pseudo-gradient, so it lets a gradient checker or a benchmark take a game.
func (g *General) Deviation(a []float64) (func(grad, x []float64) (float64, error), error) {
	c, err := g.build()
	if err == nil {
		err = c.checkPoint(a)
	}
	if err != nil {
		return nil, err
	}
	held, sum := graph.Const(a), graph.Scalar(0)
	if c.Each == nil {
		return graph.Objective(ops.Sum(graph.Substitute([]*graph.Expr{c.Deviated}, []*graph.Expr{c.X}, []*graph.Expr{held})[0]), c.Y)
	}
	for i, cost := range c.Each {
		from, to := c.Variables(i)
		moved := ops.Concat(0, ops.Slice(held, 0, 0, from), ops.Slice(c.X, 0, from, to), ops.Slice(held, 0, to, len(a)))
		sum = ops.Add(sum, graph.Substitute([]*graph.Expr{cost}, []*graph.Expr{c.X}, []*graph.Expr{moved})[0])
	}
	return graph.Objective(sum, c.X)
}

// Symmetry tests whether the game has a potential, at and round x.
func (g *General) Symmetry(x []float64) (s Symmetry, err error) {
	c, err := g.build()
	if err == nil {
		err = c.checkPoint(x)
	}
	if err == nil {
		err = limit.CheckMemory("the pseudo-gradient's Jacobian", 8*float64(len(x))*float64(len(x)))
	}
	if err != nil {
		return s, err
	}
	jacobian, err := graphfunc.Jacobian(c.PseudoGradient(), c.X)
	if err != nil {
		return s, err
	}
	n, entries := len(x), make([]float64, len(x)*len(x))
	confine := func(x []float64) { _ = g.bounds().Project(x) } // build has checked the bounds
	err = atFinitePoints(probes(x, func(v float64) float64 { return 1 + math.Abs(v) }, confine), func(x []float64) error {
		if err := jacobian(entries, x); err != nil {
			return err
		}
		largest := floats.Norm(entries, math.Inf(1))
		for i := range n {
			for j := range i {
				s.compare(entries[i*n+j], entries[j*n+i], largest, c.Owners[i], c.Owners[j])
			}
		}
		return nil
	})
	return s, err
}
