package game

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/structure"
	"github.com/gradus-go/gradus/problems/internal/graphfunc"
	"github.com/gradus-go/gradus/solvers"
)

// everyone stands for the player of a constraint that all share.
const everyone = -1

// A constraintBlock is a vector of constraints of one kind, with the place of its first multiplier.
type constraintBlock struct {
	values   *graph.Expr
	player   int // whom it binds
	equality bool
	first    int
}

// A kktGraph holds what the first-order conditions of a general game are built from.
type kktGraph struct {
	*costGraph
	game *General
	// blocks holds the shared inequalities, the players' own, the shared equalities and the players' own.
	blocks            []constraintBlock
	count, equalities int
	pseudoGradient    *graph.Expr
}

func (g *General) kktGraph(c *costGraph) (*kktGraph, error) {
	if g.Weights != nil && len(g.Weights) != len(g.Players) {
		return nil, fmt.Errorf("there are %d weights: give one for each of the %d players", len(g.Weights), len(g.Players))
	}
	for i, w := range g.Weights {
		if !(w > 0) || math.IsInf(w, 0) {
			return nil, fmt.Errorf("player %d has the weight %g, but each must be positive and finite", i, w)
		}
	}
	k := &kktGraph{costGraph: c, game: g, pseudoGradient: c.PseudoGradient()}
	k.addBlocks(g.Constraints, g.PlayerConstraints, false)
	inequalities := k.count
	k.addBlocks(g.Equalities, g.PlayerEqualities, true)
	k.equalities = k.count - inequalities
	for _, b := range k.blocks {
		if err := b.values.Err(); err != nil {
			return nil, err
		}
	}
	k.mergeCommon()
	return k, nil
}

// mergeCommon lets the constraints share what they have in common, such as a sum over all players.
func (k *kktGraph) mergeCommon() {
	values := make([]*graph.Expr, len(k.blocks))
	for i, b := range k.blocks {
		values[i] = b.values
	}
	for i, merged := range structure.MergeCommon(values) {
		k.blocks[i].values = merged
	}
}

// ownDeviations returns a vector of the players' own constraints, each as it is when its player
// alone moves from x to y. It also gives that player, and the place of the multiplier.
func (k *kktGraph) ownDeviations() (deviated *graph.Expr, players, places []int, err error) {
	parts := []*graph.Expr{graph.Zeros(0)}
	var views []structure.View
	for _, b := range k.blocks {
		if b.player == everyone {
			continue
		}
		parts = append(parts, b.values)
		for element := range b.values.Size() {
			views = append(views, structure.View{Player: b.player, Element: len(views)})
			players, places = append(players, b.player), append(places, b.first+element)
		}
	}
	deviated, err = structure.Deviate(graphfunc.Flatten(parts), k.X, k.Y, k.Owners, views)
	return deviated, players, places, err
}

func (k *kktGraph) addBlocks(shared func(*graph.Expr) []*graph.Expr, own func(int, *graph.Expr) []*graph.Expr, equality bool) {
	add := func(player int, exprs []*graph.Expr) {
		if len(exprs) == 0 {
			return
		}
		if values := graphfunc.Flatten(exprs); values.Size() > 0 || values.Err() != nil {
			k.blocks, k.count = append(k.blocks, constraintBlock{values, player, equality, k.count}), k.count+values.Size()
		}
	}
	if shared != nil {
		add(everyone, shared(k.X))
	}
	for i := 0; own != nil && i < len(k.game.Players); i++ {
		add(i, own(i, k.X))
	}
}

func (k *kktGraph) hasOwnConstraints() bool {
	return slices.ContainsFunc(k.blocks, func(b constraintBlock) bool { return b.player != everyone })
}

// binding compiles the constraints that bind a player. For everyone, they are the shared ones.
func (k *kktGraph) binding(player int) (*solvers.Constraints, error) {
	var inequalities, equalities []*graph.Expr
	for _, b := range k.blocks {
		switch {
		case b.player != everyone && b.player != player:
		case b.equality:
			equalities = append(equalities, b.values)
		default:
			inequalities = append(inequalities, b.values)
		}
	}
	return graphfunc.Constraints(k.X, inequalities, equalities...)
}

// constraints returns all the constraints as one vector.
func (k *kktGraph) constraints() *graph.Expr {
	parts := []*graph.Expr{graph.Zeros(0)}
	for _, b := range k.blocks {
		parts = append(parts, b.values)
	}
	return graphfunc.Flatten(parts)
}

// weight returns the factor of a player's multipliers for the shared constraints.
func (k *kktGraph) weight(player int) float64 {
	if k.game.Weights == nil {
		return 1
	}
	return k.game.Weights[player]
}

// weighted divides each player's part of a gradient by its weight, which leaves the shared multipliers common to all.
func (k *kktGraph) weighted(gradient *graph.Expr) *graph.Expr {
	if k.game.Weights == nil {
		return gradient
	}
	weights := make([]float64, len(k.Owners))
	for i, player := range k.Owners {
		weights[i] = k.weight(player)
	}
	return ops.Div(gradient, graph.Const(weights))
}

// force returns Jgᵀλ, in which a player's own constraints act on its own variables alone.
func (k *kktGraph) force(lambda *graph.Expr) *graph.Expr {
	force := graph.Zeros(len(k.Owners))
	for _, b := range k.blocks {
		if b.player == everyone {
			force = ops.Add(force, k.pull(b, lambda))
		}
	}
	if !k.hasOwnConstraints() {
		return force
	}
	return ops.Add(force, k.weighted(k.ownForce(lambda)))
}

// pull returns the part of Jgᵀλ that is due to one block, on all the variables.
func (k *kktGraph) pull(b constraintBlock, lambda *graph.Expr) *graph.Expr {
	multipliers := ops.Slice(lambda, 0, b.first, b.first+b.values.Size())
	return graph.VJP([]*graph.Expr{b.values}, []*graph.Expr{multipliers}, []*graph.Expr{k.X})[0]
}

// ownForce is the part of force that is due to the players' own constraints. It takes
// one backward pass through the graph of all deviations or, failing that, one for each block.
func (k *kktGraph) ownForce(lambda *graph.Expr) *graph.Expr {
	if deviated, _, places, err := k.ownDeviations(); err == nil {
		force := graph.VJP([]*graph.Expr{deviated}, []*graph.Expr{ops.Gather(lambda, 0, places)}, []*graph.Expr{k.Y})
		if force := graph.Substitute(force, []*graph.Expr{k.Y}, []*graph.Expr{k.X})[0]; force.Err() == nil {
			return force
		}
	}
	var parts []*graph.Expr
	var variables []int // on which the elements of the parts act
	for _, b := range k.blocks {
		if b.player == everyone {
			continue
		}
		from, to := k.Variables(b.player)
		parts = append(parts, ops.Slice(k.pull(b, lambda), 0, from, to))
		for i := from; i < to; i++ {
			variables = append(variables, i)
		}
	}
	return ops.ScatterAdd(graphfunc.Flatten(parts), 0, variables, len(k.Owners))
}

// denseConditions compiles a game whose constraints are all shared.
func (k *kktGraph) denseConditions() (conditions solvers.Game, err error) {
	field := k.weighted(k.pseudoGradient)
	conditions.Set = k.game.bounds()
	if conditions.Gradient, err = k.compile(field); err != nil {
		return conditions, err
	}
	// Without a second derivative, the solver takes differences.
	if jacobian, err := graphfunc.Jacobian(field, k.X); err == nil {
		conditions.Jacobian = func(dst, x []float64) error { return jacobian(dst, x) }
	}
	conditions.Constraints, err = k.binding(everyone)
	return conditions, err
}

// sparseConditions compiles the game for solvers.SparseNewton.
func (k *kktGraph) sparseConditions() (conditions solvers.Game, err error) {
	const maxPasses = 2000 // through the graph for one Jacobian; a game that needs more is dense and large
	field, g, lambda := k.weighted(k.pseudoGradient), k.constraints(), graph.Var("multipliers", k.count)
	force := k.force(lambda)
	conditions.Set = k.game.bounds()
	if conditions.Gradient, err = k.compile(field); err != nil {
		return conditions, err
	}
	operator := graphfunc.Flatten([]*graph.Expr{ops.Add(field, force), ops.Neg(g)})
	if conditions.Sparse, err = graphfunc.GameJacobian(operator, k.X, lambda, maxPasses); err != nil || k.count == 0 {
		return conditions, err
	}
	values, err := k.compile(g)
	if err != nil {
		return conditions, err
	}
	gradient, err := graphfunc.Values(force, k.X, lambda)
	conditions.Constraints = &solvers.Constraints{
		Count: k.count, Equalities: k.equalities, Values: values,
		Gradient: func(dst, x, lambda []float64) error { return gradient(dst, x, lambda) },
	}
	return conditions, err
}
