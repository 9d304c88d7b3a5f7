package game

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

// A Payoff gives all agents' payoffs at once, in the form of eq. 8:
//
//	fₙ = Own(xₙ; θ) + Σₘ Pair(xₙ, xₘ; θ), over the neighbours m of n.
//
// Each row of a result must depend on the same row of the arguments alone. A payoff
// that mixes rows, say by a mean over agents, is not local, and is refused.
type Payoff interface {
	// Own returns a vector with an entry for each agent, or nil for no such term.
	Own(Agents) *graph.Expr
	// Pair returns a vector with an entry for each pair, or nil for no such term. It is
	// what the agent at X gets from the one at Y, and need not be symmetric.
	Pair(Pairs) *graph.Expr
}

// A PooledPayoff is any function of a sum over neighbours, such as a product of
// probabilities summed as logarithms:
//
//	fₙ = Own(xₙ; θ) + Pool(xₙ, Σₘ Pair(xₙ, xₘ; θ); θ).
//
// Its Pair may return a matrix, with a row for each pair.
type PooledPayoff interface {
	Payoff
	// Pool returns a vector with an entry for each agent, from the sum of its rows of Pair.
	Pool(a Agents, sum *graph.Expr) *graph.Expr
}

// Agents holds a row for each agent.
type Agents struct {
	X     *graph.Expr // (agents, dim): the actions
	Home  *graph.Expr // (agents, dim): a constant
	Theta *graph.Expr // (agents, K): the θ that each goes by; or (1, K) if all go by the same
}

// Pairs holds a row for each of some ordered pairs of neighbours.
type Pairs struct {
	X, Y     *graph.Expr // (pairs, dim): the action of the agent, and of its neighbour
	Theta    *graph.Expr // (pairs, K): the θ that the agent goes by; or (1, K) if all go by the same
	From, To []int       // the agent and its neighbour, for looking up data of your own
	Radius   float64     // ρ
}

// squaredDistance returns ‖x − y‖² along the last axis, with broadcasting.
func squaredDistance(x, y *graph.Expr) *graph.Expr {
	apart := ops.Sub(x, y)
	return ops.Sum(ops.Square(apart), len(apart.Shape())-1)
}

// squaredDistances returns ‖xₙ − zₖ‖² for every row of x and every point of z.
func squaredDistances(x *graph.Expr, z []float64) *graph.Expr {
	shape := x.Shape()
	if len(shape) != 2 || shape[1] == 0 {
		return graph.Errorf("actions must be a matrix with a row for each agent, not %v", x)
	}
	return squaredDistance(ops.Reshape(x, shape[0], 1, shape[1]), graph.Const(z, len(z)/shape[1], shape[1]))
}

// affine returns offset + slope·x.
func affine(offset, slope float64, x *graph.Expr) *graph.Expr {
	return ops.Add(graph.Scalar(offset), times(slope, x))
}

func times(factor float64, x *graph.Expr) *graph.Expr { return ops.Scale(x, factor) }

// term returns a payoff's result as a vector with an entry for each of count rows.
func term(method string, result *graph.Expr, count int) *graph.Expr {
	switch {
	case result == nil:
		return graph.Zeros(count)
	case result.Err() != nil || slices.Equal(result.Shape(), graph.Shape{count}):
		return result
	case result.Size() == 1:
		return ops.Broadcast(ops.Reshape(result, 1), count)
	case slices.Equal(result.Shape(), graph.Shape{count, 1}):
		return ops.Reshape(result, count)
	}
	return graph.Errorf("the payoff's %s term has the shape %v, but must have one entry for each of its %d rows: sum over the last axis",
		method, result.Shape(), count)
}
