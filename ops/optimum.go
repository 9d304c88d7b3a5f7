package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/structure"
)

// SolveSettings adjust the inner solve of [Root], [Minimize] and [Equilibrium]. Nil settings, and each zero field, mean the default.
type SolveSettings struct {
	// Context, once it has ended, makes every run of the op fail with an error that wraps its own.
	Context context.Context
	// Tolerance and MaxIterations are those of solvers.Settings, for each method that is tried.
	// Newton steps then refine the solution to rounding.
	Tolerance     float64
	MaxIterations int
}

// A Region confines the z of [Minimize] and [Equilibrium]. A nil Region is the whole space.
// Each part may use any other expression, and the solution is differentiated in it.
type Region struct {
	// Lower and Upper broadcast to the shape of z, and may hold infinities. Nil is no bound.
	Lower, Upper *graph.Expr
	// Every element of Constraints must be at most zero, and every element of Equalities zero. Either may be nil.
	Constraints, Equalities func(z *graph.Expr) []*graph.Expr
}

// A Game gives the costs that its players minimise, in one of three ways. Set exactly one of the functions.
type Game struct {
	// Players holds the number of elements of z that each player owns, in row-major order.
	// PseudoGradient needs none, but only with them is each player tested for a minimum.
	Players []int
	// Cost returns the cost of player i, which has one element.
	Cost func(i int, z *graph.Expr) *graph.Expr
	// Costs returns all players' costs as one vector. The graph then does not grow with the players.
	Costs func(z *graph.Expr) *graph.Expr
	// PseudoGradient returns, in the shape of z, the derivative in each element of its owner's cost.
	PseudoGradient func(z *graph.Expr) *graph.Expr
}

// Root returns the z at which f(z) = 0, found from start. It has the shape of start, and f gives as many elements.
// The function is called once, on a variable, and may use any other expression.
//
// The derivative is implicit: it takes one solve with the sparse Jacobian ∂f/∂z, and is zero for the start. Each run
// begins afresh from start. Running the program gives an error that wraps solvers.ErrNotConverged if no root is
// found, and another if the Jacobian is singular there.
func Root(f func(z *graph.Expr) *graph.Expr, start *graph.Expr, settings *SolveSettings) *graph.Expr {
	if f == nil {
		return graph.Errorf("Root needs a function")
	}
	return solutionOf(rootKind, start, nil, settings, single(f), (*conditions).setField)
}

// Minimize returns the local minimiser of f in the region that is found from start, whose shape it has. Each function
// is called once, on a variable, and may use any other expression. They must be twice differentiable near the minimiser.
//
// The derivative is implicit: it takes one sparse solve with the optimality conditions on the active set, and is
// zero for the start. A bound or a constraint that is active with no multiplier makes a kink, at which the derivative
// is that of one side. Active constraints may be redundant.
//
// Each run begins afresh from start. Running the program gives an error that wraps solvers.ErrNotConverged if no
// minimiser is found, and another if the point that is found is no minimum, or is not locally unique.
func Minimize(f func(z *graph.Expr) *graph.Expr, start *graph.Expr, region *Region, settings *SolveSettings) *graph.Expr {
	if f == nil {
		return graph.Errorf("Minimize needs a function")
	}
	return solutionOf(minimumKind, start, region, settings, single(f), func(c *conditions, traced []*graph.Expr) error {
		if traced[0].Size() != 1 {
			return fmt.Errorf("the function gives shape %v, but must give one number: sum it", traced[0].Shape())
		}
		c.objective, c.owners = unwrapped(traced, "StopGradient")[0], make([]int, c.z.Size())
		return c.setField(graph.Grad(c.objective, c.z))
	})
}

// Equilibrium returns the variational equilibrium of the game in the region that is found from start, whose shape it
// has. At that point each player is at a local minimum of its cost, and all have the same multipliers.
//
// The functions, the derivative and the errors are as for [Minimize]. A game may have several equilibria,
// and the start then decides which is found. A [StopGradient] in a cost hides a value from the player, as
// from one who takes a price as given, but not from the derivative of the equilibrium.
func Equilibrium(game Game, start *graph.Expr, region *Region, settings *SolveSettings) *graph.Expr {
	owners, err := game.owners(start)
	if err != nil {
		return cmp.Or(failed(start), graph.Errorf("Equilibrium: %w", err))
	}
	return solutionOf(equilibriumKind, start, region, settings, game.trace, func(c *conditions, traced []*graph.Expr) (err error) {
		var costs *structure.Costs
		switch c.owners = owners; {
		case game.PseudoGradient != nil:
			return c.setField(traced)
		case game.Costs != nil:
			costs, err = structure.CostsAtOnce(c.z, owners, traced[0])
		default:
			costs, err = structure.CostsOneByOne(c.z, owners, func(i int) *graph.Expr { return traced[i] })
		}
		if err != nil {
			return err
		}
		return c.setField([]*graph.Expr{costs.PseudoGradient()})
	})
}

// owners checks the game, and returns the owner of each element of z, or nil if it names no players.
func (g Game) owners(start *graph.Expr) ([]int, error) {
	given := []bool{g.Cost != nil, g.Costs != nil, g.PseudoGradient != nil}
	if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
		return nil, errors.New("give exactly one of Cost, Costs and PseudoGradient")
	}
	if g.PseudoGradient != nil && len(g.Players) == 0 {
		return nil, nil
	}
	owners, err := structure.Owners(g.Players)
	if err == nil && len(owners) != start.Size() {
		err = fmt.Errorf("the players own %d variables, but the start has shape %v", len(owners), start.Shape())
	}
	return owners, err
}

// trace calls the game's function.
func (g Game) trace(z *graph.Expr) (traced []*graph.Expr) {
	switch {
	case g.PseudoGradient != nil:
		return single(g.PseudoGradient)(z)
	case g.Costs != nil:
		return single(g.Costs)(z)
	}
	for i := range g.Players {
		traced = append(traced, g.Cost(i, z))
	}
	return traced
}

func single(f func(z *graph.Expr) *graph.Expr) func(z *graph.Expr) []*graph.Expr {
	return func(z *graph.Expr) []*graph.Expr { return []*graph.Expr{f(z)} }
}
