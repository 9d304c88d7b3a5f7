package game

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/ops"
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
type costGraph struct {
	x      *graph.Expr
	owners []int         // of each variable
	vector *graph.Expr   // of all costs
	costs  []*graph.Expr // each on its own; may be nil if there is deviated

	// deviated holds each player's cost when it alone moves from x to y.
	y, deviated *graph.Expr
}

// maxPlayers keeps the graph, which holds a cost and a gradient for each, within bounds.
const maxPlayers = graph.MaxNodes / 4

// fewPlayers is the most players that are as quick to take one by one as all together.
const fewPlayers = 20

func (g *General) build() (*costGraph, error) {
	if g == nil || g.Cost == nil && g.AllCosts == nil || len(g.Players) == 0 {
		return nil, errors.New("a general game needs players and a cost")
	}
	if g.Cost != nil && g.AllCosts != nil {
		return nil, errors.New("a general game takes Cost or AllCosts, but not both")
	}
	var variables float64
	for i, size := range g.Players {
		if size < 1 {
			return nil, fmt.Errorf("player %d owns %d variables, but each must own at least one", i, size)
		}
		variables += float64(size)
	}
	err := limit.CheckMemory("the players' variables", 64*variables)
	if g.Cost != nil {
		err = g.checkOneByOne(variables)
	}
	if err != nil {
		return nil, err
	}
	c := new(costGraph)
	for i, size := range g.Players {
		c.owners = append(c.owners, slices.Repeat([]int{i}, size)...)
	}
	if err := g.bounds().Project(make([]float64, len(c.owners))); err != nil {
		return nil, err
	}
	c.x, c.y = graph.Var("x", len(c.owners)), graph.Var("y", len(c.owners))
	if g.AllCosts != nil {
		return c, g.buildAllCosts(c)
	}
	for i := range g.Players {
		switch cost := g.Cost(i, c.x); {
		case cost == nil:
			return nil, fmt.Errorf("player %d has no cost", i)
		case cost.Err() != nil:
			return nil, cost.Err()
		case cost.Size() != 1:
			return nil, fmt.Errorf("the cost of player %d has the shape %v, but must be one number: sum it", i, cost.Shape())
		default:
			c.costs = append(c.costs, ops.Reshape(cost))
		}
	}
	c.costs = graphfunc.MergeCommon(c.costs)
	if c.vector = graphfunc.Flatten(c.costs); len(g.Players) > fewPlayers {
		_ = c.deviate() // If it fails, the costs are taken one by one.
	}
	return c, nil
}

// checkOneByOne returns an error if the game is too large to have a backward pass for each player.
func (g *General) checkOneByOne(variables float64) error {
	if len(g.Players) > maxPlayers {
		return fmt.Errorf("%d players are past the limit of %d: state the game on a network, or give all costs at once", len(g.Players), maxPlayers)
	}
	return limit.CheckMemory("a gradient for each player", 16*float64(len(g.Players))*variables)
}

// buildAllCosts finds the graph of all deviations or, failing that, takes the costs one by one.
func (g *General) buildAllCosts(c *costGraph) error {
	if c.vector = graphfunc.Flatten([]*graph.Expr{g.AllCosts(c.x)}); c.vector.Err() != nil {
		return c.vector.Err()
	}
	if c.vector.Size() != len(g.Players) {
		return fmt.Errorf("there are %d costs: give one for each of the %d players", c.vector.Size(), len(g.Players))
	}
	obstacle := c.deviate()
	if obstacle == nil {
		return nil
	}
	if err := g.checkOneByOne(float64(len(c.owners))); err != nil {
		return fmt.Errorf("%w, and taken one by one: %w", obstacle, err)
	}
	for i := range g.Players {
		c.costs = append(c.costs, c.cost(i))
	}
	return nil
}

// deviate sets deviated, or returns the reason why the costs have no such graph.
func (c *costGraph) deviate() error {
	views := make([]graphfunc.View, c.vector.Size())
	for i := range views {
		views[i] = graphfunc.View{Player: i, Element: i}
	}
	deviated, err := graphfunc.Deviate(c.vector, c.x, c.y, c.owners, views)
	if err == nil {
		c.deviated = deviated
	}
	return err
}

// cost returns the cost of player i.
func (c *costGraph) cost(i int) *graph.Expr {
	if i < len(c.costs) {
		return c.costs[i]
	}
	return ops.Reshape(ops.Slice(c.vector, 0, i, i+1))
}

func (g *General) bounds() solvers.Box { return solvers.Box{Lower: g.Lower, Upper: g.Upper} }

// field returns the pseudo-gradient: of each player's gradient, the part that it owns.
func (c *costGraph) field() *graph.Expr {
	if c.deviated != nil {
		return graph.Substitute(graph.Grad(ops.Sum(c.deviated), c.y), []*graph.Expr{c.y}, []*graph.Expr{c.x})[0]
	}
	parts := make([]*graph.Expr, len(c.costs))
	for i, cost := range c.costs {
		from, to := c.variables(i)
		parts[i] = ops.Slice(graph.Grad(cost, c.x)[0], 0, from, to)
	}
	return graphfunc.Flatten(parts)
}

// variables returns the range of x that player i owns.
func (c *costGraph) variables(i int) (from, to int) {
	from, _ = slices.BinarySearch(c.owners, i)
	to, _ = slices.BinarySearch(c.owners, i+1)
	return from, to
}

func (c *costGraph) checkPoint(x []float64) error {
	if len(x) != len(c.owners) {
		return fmt.Errorf("the players own %d variables, but the point has %d", len(c.owners), len(x))
	}
	return nil
}

// compile returns y as a function of x.
func (c *costGraph) compile(y *graph.Expr) (func(dst, x []float64) error, error) {
	values, err := graphfunc.Values(y, c.x)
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
	values, err := c.compile(c.vector)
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
	return c.compile(c.field())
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
	if c.costs == nil {
		return graph.Objective(ops.Sum(graph.Substitute([]*graph.Expr{c.deviated}, []*graph.Expr{c.x}, []*graph.Expr{held})[0]), c.y)
	}
	for i, cost := range c.costs {
		from, to := c.variables(i)
		moved := ops.Concat(0, ops.Slice(held, 0, 0, from), ops.Slice(c.x, 0, from, to), ops.Slice(held, 0, to, len(a)))
		sum = ops.Add(sum, graph.Substitute([]*graph.Expr{cost}, []*graph.Expr{c.x}, []*graph.Expr{moved})[0])
	}
	return graph.Objective(sum, c.x)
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
	jacobian, err := graphfunc.Jacobian(c.field(), c.x)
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
				s.compare(entries[i*n+j], entries[j*n+i], largest, c.owners[i], c.owners[j])
			}
		}
		return nil
	})
	return s, err
}
