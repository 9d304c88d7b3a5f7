package ops

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// elementwise applies one kernel function to each element, with broadcasting.
type elementwise struct {
	name     string
	code     kernel.Code
	partials []partial // one for each argument; nil is zero
}

// A partial returns one argument's cotangent, in the shape of the result.
type partial func(p point) *graph.Expr

// point holds the cotangent g of the result y = op(a, b, c).
type point struct{ g, y, a, b, c *graph.Expr }

func each(name string, code kernel.Code, partials ...partial) elementwise {
	return elementwise{name, code, partials}
}

func (e elementwise) of(args ...*graph.Expr) *graph.Expr { return graph.Apply(e, args...) }

func (e elementwise) String() string  { return e.name }
func (e elementwise) Form() fuse.Form { return fuse.Form{Kind: fuse.Map, Code: e.code} }

func (e elementwise) Shape(args []graph.Shape) (graph.Shape, error) {
	shape, ok := fuse.Broadcast(args...)
	if !ok {
		return nil, fmt.Errorf("shapes %s do not broadcast", listed(args))
	}
	return shape, nil
}

func (e elementwise) Kernel(args []graph.Shape) graph.Kernel { return plain(e, args) }

func (e elementwise) VJP(g, y *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	padded := slices.Concat(args, make([]*graph.Expr, 2))
	p := point{g, y, padded[0], padded[1], padded[2]}
	return cotangents(wanted, func(i int) *graph.Expr {
		if i >= len(e.partials) || e.partials[i] == nil {
			return zerosLike(args[i])
		}
		return sumTo(e.partials[i](p), args[i].Shape())
	})
}

func passed(p point) *graph.Expr { return p.g }

// times returns g·d, and 0 wherever g is 0. It is how a cotangent meets a local derivative.
func times(g, d *graph.Expr) *graph.Expr {
	return each("Mul", kernel.MulZero,
		func(p point) *graph.Expr { return times(p.g, p.b) },
		func(p point) *graph.Expr { return vanishingWith(p.a, times(p.g, p.a)) },
	).of(g, d)
}

// over returns g/d, and 0 wherever g is 0.
func over(g, d *graph.Expr) *graph.Expr {
	return each("Div", kernel.DivZero,
		func(p point) *graph.Expr { return over(p.g, p.b) },
		func(p point) *graph.Expr { return vanishingWith(p.a, Neg(times(over(p.g, p.b), p.y))) },
	).of(g, d)
}

// vanishingWith returns a multiple of factor, with 0 in place of any NaN where factor is 0. Unlike
// keepIf it keeps the multiple's derivative there.
func vanishingWith(factor, multiple *graph.Expr) *graph.Expr {
	return each("Mul", kernel.Where, nil, passed).of(factor, multiple, graph.Scalar(0))
}

func keepIf(condition, x *graph.Expr) *graph.Expr { return Where(condition, x, graph.Scalar(0)) }
