package structure

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/limit"
)

// Costs are those of a game's players, built on one variable.
type Costs struct {
	X      *graph.Expr
	Owners []int         // of each element of X
	Vector *graph.Expr   // of all costs
	Each   []*graph.Expr // each on its own; may be nil if there is Deviated

	// Deviated holds each player's cost when it alone moves from X to Y. It is nil if there is no such graph.
	Y, Deviated *graph.Expr
}

// maxPlayers keeps a graph that holds a cost and a gradient for each player within bounds.
const maxPlayers = graph.MaxNodes / 4

// FewPlayers is the most players that are as quick to take one by one as all together.
const FewPlayers = 20

// Owners returns the owner of each variable, given how many each player owns.
func Owners(players []int) (owners []int, err error) {
	var variables float64
	for i, size := range players {
		if size < 1 {
			return nil, fmt.Errorf("player %d owns %d variables, but each must own at least one", i, size)
		}
		variables += float64(size)
	}
	if err := limit.CheckMemory("the players' variables", 64*variables); err != nil {
		return nil, err
	}
	for i, size := range players {
		owners = append(owners, slices.Repeat([]int{i}, size)...)
	}
	return owners, nil
}

// CostsOneByOne returns the costs that a function gives for each player.
func CostsOneByOne(x *graph.Expr, owners []int, cost func(i int) *graph.Expr) (*Costs, error) {
	c := &Costs{X: x, Y: graph.Var("y", x.Shape()...), Owners: owners}
	if err := c.checkOneByOne(); err != nil {
		return nil, err
	}
	for i := range c.players() {
		switch cost := cost(i); {
		case cost == nil:
			return nil, fmt.Errorf("player %d has no cost", i)
		case cost.Err() != nil:
			return nil, cost.Err()
		case cost.Size() != 1:
			return nil, fmt.Errorf("the cost of player %d has the shape %v, but must be one number: sum it", i, cost.Shape())
		default:
			c.Each = append(c.Each, reshape(cost, nil))
		}
	}
	c.Each = MergeCommon(c.Each)
	if c.Vector = flatten(c.Each...); c.players() > FewPlayers {
		c.Vector = vectorise(c.Each)
		_ = c.deviate() // If it fails, the costs are taken one by one.
	}
	return c, nil
}

// CostsAtOnce returns the costs that one expression holds. It finds the graph of all deviations or,
// failing that, takes the costs one by one.
func CostsAtOnce(x *graph.Expr, owners []int, costs *graph.Expr) (*Costs, error) {
	if err := costs.Err(); err != nil {
		return nil, err
	}
	c := &Costs{X: x, Y: graph.Var("y", x.Shape()...), Owners: owners, Vector: flatten(costs)}
	if costs.Size() != c.players() {
		return nil, fmt.Errorf("there are %d costs: give one for each of the %d players", costs.Size(), c.players())
	}
	obstacle := c.deviate()
	if obstacle == nil {
		return c, nil
	}
	if err := c.checkOneByOne(); err != nil {
		return nil, fmt.Errorf("%w, and taken one by one: %w", obstacle, err)
	}
	for i := range c.players() {
		c.Each = append(c.Each, c.Of(i))
	}
	return c, nil
}

func (c *Costs) players() int { return c.Owners[len(c.Owners)-1] + 1 }

// checkOneByOne returns an error if the game is too large to have a backward pass for each player.
func (c *Costs) checkOneByOne() error {
	if c.players() > maxPlayers {
		return fmt.Errorf("%d players are past the limit of %d: state the game on a network, or give all costs at once", c.players(), maxPlayers)
	}
	return limit.CheckMemory("a gradient for each player", 16*float64(c.players())*float64(len(c.Owners)))
}

// deviate sets Deviated, or returns the reason why the costs have no such graph.
func (c *Costs) deviate() error {
	views := make([]View, c.players())
	for i := range views {
		views[i] = View{Player: i, Element: i}
	}
	deviated, err := Deviate(c.Vector, c.X, c.Y, c.Owners, views)
	if err == nil {
		c.Deviated = deviated
	}
	return err
}

// Of returns the cost of player i.
func (c *Costs) Of(i int) *graph.Expr {
	if i < len(c.Each) {
		return c.Each[i]
	}
	return reshape(gather(c.Vector, fuse.Range(i, 1)), nil)
}

// Variables returns the range of the elements of X that player i owns.
func (c *Costs) Variables(i int) (from, to int) {
	from, _ = slices.BinarySearch(c.Owners, i)
	to, _ = slices.BinarySearch(c.Owners, i+1)
	return from, to
}

// PseudoGradient returns a vector that holds, of each player's gradient, the part that it owns.
func (c *Costs) PseudoGradient() *graph.Expr {
	if c.Deviated != nil {
		ones := graph.Const(slices.Repeat([]float64{1}, c.players()))
		inY := graph.VJP([]*graph.Expr{c.Deviated}, []*graph.Expr{ones}, []*graph.Expr{c.Y})
		return flatten(graph.Substitute(inY, []*graph.Expr{c.Y}, []*graph.Expr{c.X})[0])
	}
	parts := make([]*graph.Expr, len(c.Each))
	for i, cost := range c.Each {
		from, to := c.Variables(i)
		parts[i] = gather(graph.Grad(cost, c.X)[0], fuse.Range(from, to-from))
	}
	return flatten(parts...)
}
