package script

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/structure"
)

// costsInOneTrace returns all costs as vmap would, from one call of cost(i, z) with a symbolic i, so that the graph does
// not grow with the players. It returns nil for few players, or if the function needs to know i, as to branch on it.
func (c *call) costsInOneTrace(players int, shape graph.Shape) func(z *graph.Expr) *graph.Expr {
	if players <= structure.FewPlayers || c.err != nil || c.fault != nil {
		return nil
	}
	variable, nodes := graph.Var("z", shape...), c.nodes
	c.tracing, c.tracingPlayers = c.tracing+1, c.tracingPlayers+1
	costs := ops.Vmap(func(i []*graph.Expr) []*graph.Expr {
		return []*graph.Expr{c.convert(0, c.callArgument(0, c.symbolicAs(i[0], integer), c.symbolic(variable))).graph()}
	}, graph.Const(counting(players)))
	c.tracing, c.tracingPlayers = c.tracing-1, c.tracingPlayers-1
	if c.err != nil || c.fault != nil || costs[0].Err() != nil || costs[0].Size() != players {
		// A true fault comes again when the players are taken one by one.
		c.err, c.fault, c.nodes = nil, nil, nodes
		c.thread.Uncancel()
		return nil
	}
	return func(z *graph.Expr) *graph.Expr {
		return graph.Substitute(costs, []*graph.Expr{variable}, []*graph.Expr{z})[0]
	}
}

// dividePlayer applies % or // to a symbolic integer and a known one that is not zero, as in (i + 1) % n.
// It returns nil for any other arguments.
func (c *call) dividePlayer(f func(a, b float64) float64) *graph.Expr {
	a, b := c.convert(0, c.args[0]), c.convert(1, c.args[1])
	if !a.varies || b.varies || c.operands != integer || len(b.shape) > 0 || b.data[0] == 0 {
		return nil
	}
	return graph.Apply(integerDivision{c.name, f, b.data[0]}, a.graph())
}

// integerDivision is the op that gives the quotient or the remainder of each element.
type integerDivision struct {
	name    string
	f       func(a, b float64) float64
	divisor float64
}

func (d integerDivision) String() string                              { return d.name }
func (integerDivision) TakesBatches()                                 {}
func (integerDivision) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (d integerDivision) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		for k, a := range args[0] {
			dst[k] = d.f(a, d.divisor)
		}
		return nil
	}
}

func (integerDivision) VJP(g, _ *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Zeros(g.Shape()...)}
}
