package script

import (
	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	for name, f := range map[string]func(*graph.Expr) *graph.Expr{"inv": ops.Inv, "det": ops.Det, "cholesky": ops.Cholesky, "expm": ops.Expm} {
		define(name, "a", numbers, func(c *call) *graph.Expr { return f(c.expr(0)) })
	}
	for name, f := range map[string]func(*graph.Expr) (_, _ *graph.Expr){"slogdet": ops.SlogDet, "eigh": ops.Eigh} {
		defineValue(name, "a", numbers, func(c *call) starlark.Value {
			first, second := f(c.expr(0))
			return starlark.Tuple{c.wrap(first), c.wrap(second)}
		})
	}
	define("solve", "a b", numbers, func(c *call) *graph.Expr { return ops.Solve(c.expr(0), c.expr(1)) })
	define("solve_triangular", "a b lower?", numbers, func(c *call) *graph.Expr { return ops.SolveTriangular(c.expr(0), c.expr(1), c.flag(2)) })
	define("tril", "m k?", promoted, func(c *call) *graph.Expr { return ops.Tril(c.expr(0), c.integer(1, 0)) })
	define("triu", "m k?", promoted, func(c *call) *graph.Expr { return ops.Triu(c.expr(0), c.integer(1, 0)) })
	define("kron", "a b", promoted, func(c *call) *graph.Expr { return ops.Kron(c.expr(0), c.expr(1)) })
	define("einsum", "subscripts *operands optimize?", promoted, einsum)
}

// maxOperands is NumPy's limit. Choosing an order takes time that grows with its fourth power.
const maxOperands = 64

// einsum takes NumPy's argument optimize, and chooses an order whatever that says.
func einsum(c *call) *graph.Expr {
	subscripts, ok := c.args[0].(starlark.String)
	if !ok {
		return c.fail(`the first argument must be subscripts, such as "ij,jk->ik"`)
	}
	operands := c.exprs(1)
	if len(operands) > maxOperands {
		return c.fail("there are %d operands, and the limit is %d", len(operands), maxOperands)
	}
	return c.orIfBoolean(ops.Einsum(string(subscripts), operands...))
}
