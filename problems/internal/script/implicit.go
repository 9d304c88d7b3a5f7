package script

import (
	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/table"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	const settings, region = " max_steps? tolerance?", " lower? upper? constraints? equalities?"
	define("root", "f start"+settings, numbers, func(c *call) *graph.Expr {
		return ops.Root(c.function(0), c.expr(1), c.solveSettings(2))
	})
	define("minimize", "f start"+region+settings, numbers, func(c *call) *graph.Expr {
		return ops.Minimize(c.function(0), c.expr(1), c.region(2), c.solveSettings(6))
	})
	define("equilibrium", "cost players start?"+region+settings, numbers, equilibrium)
}

// solveSettings reads max_steps and tolerance, which are arguments first and first + 1.
func (c *call) solveSettings(first int) *ops.SolveSettings {
	s := &ops.SolveSettings{Context: &c.cancellation, MaxIterations: c.integer(first, 0), Tolerance: c.number(first+1, 0)}
	if c.given(first) && s.MaxIterations <= 0 || c.given(first+1) && !(s.Tolerance > 0) {
		c.fail("max_steps and tolerance must be positive")
	}
	return s
}

// region reads lower, upper, constraints and equalities, which are the arguments from first on.
func (c *call) region(first int) *ops.Region {
	bound := func(i int) *graph.Expr {
		if !c.given(i) {
			return nil
		}
		return c.expr(i)
	}
	list := func(i int) func(z *graph.Expr) []*graph.Expr {
		if !c.given(i) {
			return nil
		}
		return func(z *graph.Expr) (exprs []*graph.Expr) {
			for _, item := range items(c.callArgument(i, c.symbolic(z))) {
				exprs = append(exprs, c.convert(i, item[1]).graph())
			}
			return exprs
		}
	}
	return &ops.Region{Lower: bound(first), Upper: bound(first + 1), Constraints: list(first + 2), Equalities: list(first + 3)}
}

// function returns argument i, which is a function of one array.
func (c *call) function(i int) func(z *graph.Expr) *graph.Expr {
	return func(z *graph.Expr) *graph.Expr { return c.convert(i, c.callArgument(i, c.symbolic(z))).graph() }
}

// callArgument calls the function that is argument i. After a fault it returns None.
func (c *call) callArgument(i int, args ...starlark.Value) starlark.Value {
	if _, ok := c.args[i].(starlark.Callable); !ok {
		c.fail("%s: got %s, want a function, as in lambda z: …", c.params[i], c.args[i].Type())
	}
	if c.thread.CallStackDepth() > maxCallDepth {
		c.check(errRecursion)
	}
	if c.err != nil {
		return starlark.None
	}
	result, err := starlark.Call(c.thread, c.args[i], args, nil)
	if c.check(err) && result == starlark.None {
		c.fail("%s returned None: end it with return", c.params[i])
	}
	if c.err != nil {
		return starlark.None
	}
	return result
}

// equilibrium takes cost(i, z), or a function of z alone that gives all the costs.
func equilibrium(c *call) *graph.Expr {
	players, variables := c.players(1)
	start := graph.Scalar(0)
	if c.given(2) {
		start = c.expr(2)
	}
	if len(start.Shape()) == 0 {
		start = ops.Broadcast(start, variables)
	}
	game := ops.Game{Players: players}
	if f, ok := c.args[0].(*starlark.Function); ok && requiredParams(f) == 1 {
		game.Costs = c.function(0)
	} else if costs := c.costsInOneTrace(len(players), start.Shape()); costs != nil {
		game.Costs = costs
	} else {
		game.Cost = func(i int, z *graph.Expr) *graph.Expr {
			return c.convert(0, c.callArgument(0, starlark.MakeInt(i), c.symbolic(z))).graph()
		}
	}
	return ops.Equilibrium(game, start, c.region(3), c.solveSettings(7))
}

// players reads how many variables each player owns.
func (c *call) players(i int) (players []int, variables int) {
	t := c.known(i)
	for _, v := range t.data {
		n, err := asInt(starlark.Float(v))
		if variables += n; err != nil || n < 1 || variables > table.MaxNumbers {
			break
		}
		players = append(players, n)
	}
	if len(t.shape) != 1 || len(players) == 0 || len(players) < len(t.data) {
		c.fail("players lists how many variables each player owns, such as [2, 1] or [1] * n, up to %d in all", table.MaxNumbers)
		return []int{1}, 1
	}
	return players, variables
}

// requiredParams counts the parameters of f that a call must give. It counts *args as two.
func requiredParams(f *starlark.Function) (count int) {
	if f.HasVarargs() {
		return 2
	}
	for i := range f.NumParams() {
		if f.ParamDefault(i) == nil {
			count++
		}
	}
	return count
}
