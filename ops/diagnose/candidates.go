package diagnose

// This file lists the mistakes that can be made at any operation. The ops add their own, through package mistake.

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

// A candidate is a mistake that may have been made. It has changes or a rewrite.
type candidate struct {
	kind  gradcheck.Kind
	place *graph.Place
	text  string // continues "your gradient …"

	// changes returns what it does to the backward pass.
	changes func() changes
	// rewrite returns the graph that is differentiated in place of the right one, and what each expression has become there.
	rewrite func() (*graph.Expr, map[*graph.Expr]*graph.Expr)

	// builds says that it needs new expressions at many nodes, and so takes several times as long as others.
	builds bool

	// Among candidates of one kind that fit equally well, the one with the most merit is named first, and then the latest.
	merit int
	order uint64

	path       string // for one that holds a value constant: how a sentence names the path that is cut
	normaliser bool   // that value is the logarithm of a sum
}

// manyInstances is the number past which building a rule for each takes longer than a backward pass.
const manyInstances = 16

// A lister gathers the candidates of a graph.
type lister struct {
	top        *scope
	scopes     []*scope
	loops      []*unrolled
	candidates []*candidate
}

func candidatesOf(top *scope) []*candidate {
	l := &lister{top: top, scopes: top.withBodies(loopBodies{})}
	l.findUnrolledLoops()
	operations := operationsOf(l.scopes, func(n *node) bool { return n.live })
	for _, o := range operations {
		l.holdValue(o)
		if o.instances[0].op != "Reshape" {
			l.holdUses(o)
			l.negate(o)
			l.addVariants(o)
		}
	}
	l.holdStates()
	l.holdUsesByLine()
	l.overwriteIndices()
	l.resizeUnrolledLoops()
	return l.candidates
}

func (l *lister) add(kind gradcheck.Kind, about subject, text string, build func() changes) *candidate {
	c := &candidate{kind: kind, place: about.place, text: text + about.context, order: about.order, merit: about.merit, builds: build == nil}
	if build != nil {
		c.changes = sync.OnceValue(build)
	}
	l.candidates = append(l.candidates, c)
	return c
}

// hold adds the candidates in which some edges, which the text names, are held constant: all, or those at the ends of a loop.
func (l *lister) hold(about subject, text string, edges []edge) *candidate {
	c := l.add(gradcheck.HeldConstant, about, text, func() changes { return scaled(edges, 0) })
	l.holdSome(about, text, edges)
	return c
}

// edgesOf returns the edges of the operation's instances: those of one argument, or of all if arg is negative.
func (o *operation) edgesOf(arg int) (all []edge) {
	for _, n := range o.instances {
		all = append(all, slices.DeleteFunc(n.edges(), func(e edge) bool { return arg >= 0 && e.arg != arg })...)
	}
	return all
}

// varyingArgs returns the arguments through which some instance passes a derivative, unless they are many, as of a stack.
func (o *operation) varyingArgs() (args []int) {
	const most = 8
	for _, e := range o.edgesOf(-1) {
		if !slices.Contains(args, e.arg) {
			if args = append(args, e.arg); len(args) > most {
				return []int{0, len(e.user.args) - 1}
			}
		}
	}
	return args
}

func (l *lister) holdValue(o *operation) {
	n, about := o.instances[0], o.asValue()
	if n.op == "Reshape" && !n.isResult() {
		return
	}
	normaliser := n.op == "LogSumExp" || n.op == "Log" && n.args[0].beforeReshapes().op == "Sum"
	c := l.hold(about, "treats "+about.name+" as a constant", o.edgesOf(-1))
	c.path, c.normaliser = about.name, normaliser
}

func (l *lister) holdUses(o *operation) {
	about := o.asStep()
	about.merit--
	for _, arg := range o.varyingArgs() {
		edges := o.edgesOf(arg)
		if len(edges) == 0 || len(edges) == len(o.edgesOf(-1)) && len(edges[0].value().users) == 1 {
			continue // that is holding the value
		}
		if edges[0].user.op == "Concat" && l.loopOf(edges[0].value().beforeReshapes()) != nil {
			continue // that is leaving out a step
		}
		used := nameOfUse(edges[len(edges)-1])
		l.hold(about, fmt.Sprintf("treats %s as a constant in %s", used, about.name), edges).path = used + " in " + about.name
	}
}

// holdStates holds the state of each loop in all its uses.
func (l *lister) holdStates() {
	for _, s := range l.scopes {
		for _, n := range s.nodes {
			if n.op != "" || len(n.users) == 0 || s.owner == nil || !s.owner.isWritten() || n.outer != nil {
				continue
			}
			about := (&operation{instances: []*node{s.owner}}).asStep()
			l.add(gradcheck.HeldConstant, about, "treats the state that comes into each step of "+about.name+" as a constant",
				func() changes { return scaled(n.users, 0) })
		}
	}
}

// holdUsesByLine holds a value in all its uses on one line, where there are several.
func (l *lister) holdUsesByLine() {
	type use struct {
		value, file string
		line        int
	}
	var uses []use
	edges, distinct := map[use][]edge{}, map[use]map[int]bool{}
	for _, s := range l.scopes {
		for _, n := range s.nodes {
			for _, e := range n.users {
				if p := e.user.Place; p != nil && p.Line > 0 && len(n.users) > 1 {
					u := use{nameOfValue(n, e.user), p.File, p.Line}
					if edges[u] == nil {
						uses, distinct[u] = append(uses, u), map[int]bool{}
					}
					edges[u], distinct[u][p.Column] = append(edges[u], e), true
				}
			}
		}
	}
	for _, u := range uses {
		if len(distinct[u]) > 1 {
			slices.SortStableFunc(edges[u], func(a, b edge) int { return inOrder(a.user, b.user) })
			about := subject{place: edges[u][0].user.Place, merit: -2}
			l.hold(about, "treats "+u.value+" as a constant wherever this line uses it", edges[u])
		}
	}
}

// negate flips the sign of an operation's derivative, in all its arguments and in each.
func (l *lister) negate(o *operation) {
	n, args := o.instances[0], o.varyingArgs()
	if len(args) > 1 {
		args = append(args, -1)
	}
	for _, arg := range args {
		about, edges := o.asStep(), o.edgesOf(arg)
		if len(edges) == 0 {
			continue
		}
		// A sign is lost far more easily where the derivative has a minus of its own.
		if slices.Contains([]string{"Neg", "Cos", "Inv", "Root", "Minimize", "Equilibrium"}, n.op) || arg == 1 && slices.Contains([]string{"Sub", "Div", "Solve"}, n.op) {
			about.merit += 2
		}
		text := "has the wrong sign in the derivative of " + about.name
		if arg >= 0 && len(args) > 1 {
			text += " in " + nameOfUse(edges[len(edges)-1])
		}
		l.add(gradcheck.LocalRule, about, text, func() changes { return scaled(edges, -1) })
	}
}

// A variant is a wrong way to differentiate one node.
type variant struct {
	mistake.Variant
	extra []*graph.Expr // as in a rule
}

// addVariants makes each mistake that an instance offers, at all those that offer it.
func (l *lister) addVariants(o *operation) {
	variantsOf := func(n *node) []variant { return slices.Concat(ownVariants(n), genericVariants(n), l.staleVariants(n)) }
	// The first and last instances may differ from the others, as a loop's start is often a constant.
	var offered []variant
	for _, n := range slices.Compact([]*node{o.instances[len(o.instances)/2], o.instances[0], o.instances[len(o.instances)-1]}) {
		for _, v := range variantsOf(n) {
			if !slices.ContainsFunc(offered, func(w variant) bool { return w.Text == v.Text }) {
				offered = append(offered, v)
			}
		}
	}
	all := sync.OnceValue(func() map[*node][]variant {
		byNode := map[*node][]variant{}
		for _, n := range o.instances {
			byNode[n] = variantsOf(n)
		}
		return byNode
	})
	about := o.asStep()
	for _, v := range offered {
		at := func(n *node) (variant, bool) {
			k := slices.IndexFunc(all()[n], func(w variant) bool { return w.Text == v.Text })
			if k < 0 {
				return variant{}, false
			}
			return all()[n][k], true
		}
		text := strings.Replace(v.Text, "%s", about.name, 1)
		if v.Value != nil {
			l.add(v.Kind, about, text, nil).rewrite = l.rewriting(func(n *node, copied *graph.Expr) *graph.Expr {
				if w, ok := at(n); ok {
					return w.Value(copied.Args())
				}
				return copied
			})
			continue
		}
		l.add(v.Kind, about, text, func() changes {
			c := changes{}
			for _, n := range o.instances {
				if w, ok := at(n); ok {
					c[n.Expr] = change{rule: &rule{w.VJP, w.extra}}
				}
			}
			return c
		}).builds = len(o.instances) > manyInstances
	}
}

func (l *lister) rewriting(replace func(n *node, copied *graph.Expr) *graph.Expr) func() (*graph.Expr, map[*graph.Expr]*graph.Expr) {
	return func() (*graph.Expr, map[*graph.Expr]*graph.Expr) {
		outputs, became := l.top.rebuilt(replace)
		return outputs[0], became
	}
}

func ownVariants(n *node) (all []variant) {
	if source, ok := n.Op().(mistake.Source); ok {
		for _, v := range source.Mistakes(n.Args()) {
			all = append(all, variant{Variant: v})
		}
	}
	return all
}

// replacing returns the VJP of n with another cotangent for one argument.
func replacing(n *node, arg int, cotangent func(g, y *graph.Expr, args []*graph.Expr, right mistake.Rule) *graph.Expr) mistake.Rule {
	op, arity := n.Op(), len(n.args)
	return func(g, y *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
		out := op.VJP(g, y, args[:arity], wanted)
		out[arg] = cotangent(g, y, args, func(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
			only := make([]bool, arity)
			only[arg] = true
			return op.VJP(g, y, args[:arity], only)[arg:]
		})
		return out
	}
}

// fitted returns g in the shape of an argument, summed or repeated as broadcasting needs, or nil if it cannot be.
func fitted(g *graph.Expr, shape graph.Shape) *graph.Expr {
	both, ok := fuse.Broadcast(g.Shape(), shape)
	switch {
	case g.Size() == shape.Size():
		return ops.Reshape(g, shape...)
	case ok && both.Size() == shape.Size():
		return ops.Reshape(ops.Broadcast(g, both...), shape...)
	case ok && both.Size() == g.Size():
		arg := graph.Zeros(shape...)
		spread := ops.Broadcast(arg, both...)
		return spread.Op().VJP(ops.Reshape(g, both...), spread, []*graph.Expr{arg}, []bool{true})[0]
	}
	return nil
}
