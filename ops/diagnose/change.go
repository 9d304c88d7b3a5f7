package diagnose

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

// A change is what a mistake does to the VJP of one expression.
type change struct {
	// rule, unless nil, stands in for the op's VJP. It is a pointer so that what is built from it can be cached.
	rule *rule
	// factors multiply the cotangents of some arguments.
	factors []factor
}

// A rule is a wrong VJP, which may read extra values. It is given those after the op's arguments.
type rule struct {
	vjp   mistake.Rule
	extra []*graph.Expr
}

type factor struct {
	arg int
	by  float64
}

func (c change) factorOf(arg int) float64 {
	product := 1.0
	for _, f := range c.factors {
		if f.arg == arg {
			product *= f.by
		}
	}
	return product
}

// changes holds a change for each of some expressions, in any scope.
type changes map[*graph.Expr]change

func (c changes) scale(e edge, by float64) {
	at := c[e.user.Expr]
	at.factors = append(slices.Clip(at.factors), factor{e.arg, by})
	c[e.user.Expr] = at
}

// scaled returns the changes that multiply what passes back along some edges. A factor of 0 holds them constant.
func scaled(edges []edge, by float64) changes {
	c := make(changes, len(edges))
	for _, e := range edges {
		c.scale(e, by)
	}
	return c
}

// with returns both sets of changes at once, or nil if they have different rules for one expression.
func (c changes) with(other changes) changes {
	both := make(changes, len(c)+len(other))
	for _, part := range []changes{c, other} {
		for e, next := range part {
			at := both[e]
			if next.rule != nil {
				if at.rule != nil {
					return nil
				}
				at.rule = next.rule
			}
			both[e] = change{at.rule, slices.Concat(at.factors, next.factors)}
		}
	}
	return both
}

// at returns the change at a node, which for a loop takes in those of its body.
func (c changes) at(n *node) (at change, changed bool) {
	at, changed = c[n.Expr]
	if n.body == nil || at.rule != nil || !c.touch(n.body) {
		return at, changed
	}
	outputs, _ := n.body.rebuilt(func(inner *node, copied *graph.Expr) *graph.Expr {
		at, changed := c.at(inner)
		if !changed {
			return copied
		}
		args := append([]*graph.Expr{copied}, copied.Args()...)
		if at.rule != nil {
			args = append(args, at.rule.extra...)
		}
		return graph.Apply(mistaken{inner.Op(), len(inner.args), at}, args...)
	})
	at.rule = &rule{vjp: n.Op().(mistake.Loop).VJPWith(outputs)}
	return at, true
}

// touch reports whether any of the changes lies in a scope, or in a loop of it.
func (c changes) touch(s *scope) bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool {
		_, changed := c[n.Expr]
		return changed || n.body != nil && c.touch(n.body)
	})
}

// mistaken is an op with a change, for use in the body of a loop. It takes the op's result, which it hands on,
// then the op's arguments, and then the extra values of its rule.
type mistaken struct {
	op    graph.Op
	arity int
	change
}

func (m mistaken) String() string                              { return m.op.String() }
func (mistaken) Form() fuse.Form                               { return fuse.Form{Kind: fuse.Reshape} }
func (mistaken) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (m mistaken) Kernel(args []graph.Shape) graph.Kernel { return fuse.Plain(m.Form(), args[0], args) }

func (m mistaken) VJP(g, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	vjp := m.op.VJP
	if m.rule != nil {
		vjp = m.rule.vjp
	}
	pulled := vjp(g, args[0], args[1:], wanted[1:][:m.arity])
	out := make([]*graph.Expr, len(args))
	for i, a := range args {
		out[i] = zerosLike(a)
	}
	for i := range m.arity {
		if by := m.factorOf(i); wanted[1+i] && by != 0 && pulled[i] != nil {
			out[1+i] = ops.Scale(pulled[i], by)
		}
	}
	return out
}
