package ops

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
)

// A composite is a function y = f(x) whose value is built from other ops, but whose derivative is
// stated, as with JAX's custom_vjp. It serves where the formula that keeps the value accurate would
// overflow or cancel under the chain rule.
//
// Its arguments are the value and x. It hands the value on as a reshape does, so it costs nothing
// when the program runs, and what lies on either side of it still fuses.
type composite struct {
	name string

	// vjp returns the cotangent of x from the cotangent g of y. It must capture no expression, since
	// a loop applies the ops of its body to other arguments.
	vjp func(g, y, x *graph.Expr) *graph.Expr
}

func (c composite) of(value, x *graph.Expr) *graph.Expr { return graph.Apply(c, value, x) }

func (c composite) String() string                                { return c.name }
func (c composite) Form() fuse.Form                               { return fuse.Form{Kind: fuse.Reshape} }
func (c composite) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }
func (c composite) Kernel(args []graph.Shape) graph.Kernel        { return plain(c, args) }

func (c composite) VJP(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{zerosLike(y), c.vjp(g, y, args[1])}
}
