package diagnose

// This file surveys a graph: which expressions depend on the variables, who uses them, and which of them
// are instances of one operation.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

// A scope is a whole graph, or the body of one of its loops.
type scope struct {
	outputs []*graph.Expr
	nodes   []*node // the expressions that depend on the variables, each after its arguments
	of      map[*graph.Expr]*node
	owner   *node // the loop whose body this is, or nil
}

// A node is an expression that depends on the variables.
type node struct {
	*graph.Expr
	graph.Origin
	scope *scope
	index int    // in scope.nodes
	op    string // empty for an input of the scope
	args  []*node
	kind  fuse.Kind // of an op that the compiler understands, and otherwise 0
	slow  bool      // its VJP may take long

	live  bool   // a derivative passes through it
	users []edge // the live nodes that pass a derivative to it
	body  *scope // of a loop
	outer *node  // what an input of a body stands for, unless it is the loop's own state
}

// An edge is one use of a value: as the argument arg of user.
type edge struct {
	user *node
	arg  int
}

func (e edge) value() *node { return e.user.args[e.arg] }

// smallOp is the most elements of an op that takes less time than a look at the context.
const smallOp = 64

// newScope surveys the expressions between the inputs and the outputs.
func newScope(inputs, outputs []*graph.Expr) *scope {
	s := &scope{outputs: outputs, of: map[*graph.Expr]*node{}}
	for _, x := range inputs {
		s.add(&node{Expr: x})
	}
	for _, y := range outputs {
		if n := s.visit(y); n != nil {
			n.live = true
		}
	}
	for _, n := range slices.Backward(s.nodes) {
		for _, e := range n.edges() {
			e.value().live, e.value().users = true, append(e.value().users, e)
		}
	}
	return s
}

func (s *scope) add(n *node) {
	n.scope, n.index, n.Origin = s, len(s.nodes), n.Expr.Origin()
	s.nodes, s.of[n.Expr] = append(s.nodes, n), n
}

// visit returns the node of e, or nil if e does not depend on the inputs.
func (s *scope) visit(e *graph.Expr) *node {
	if n, seen := s.of[e]; seen || e.Op() == nil || e.IsConst() {
		return n
	}
	s.of[e] = nil
	var args []*node
	for _, a := range e.Args() {
		args = append(args, s.visit(a))
	}
	if slices.ContainsFunc(args, func(a *node) bool { return a != nil }) {
		n := &node{Expr: e, op: e.Op().String(), args: args}
		if op, ok := e.Op().(fuse.Former); ok {
			n.kind = op.Form().Kind
		}
		n.slow = n.kind == 0 || e.Size() > smallOp
		s.add(n)
	}
	return s.of[e]
}

// edges returns the uses through which a live node passes a derivative back.
func (n *node) edges() (all []edge) {
	if !n.live || n.op == "StopGradient" {
		return nil
	}
	for i, a := range n.args {
		// An op that states its own derivative hands on its first argument, which is only its value.
		if onlyValue := i == 0 && len(n.args) > 1 && n.kind == fuse.Reshape; a != nil && !onlyValue {
			all = append(all, edge{n, i})
		}
	}
	return all
}

// isWritten reports whether n is a step that a derivation has. One whose place has no more than a name is not.
func (n *node) isWritten() bool {
	return n.op != "" && n.Place != nil && (n.Place.File != "" || n.Place.Text != "")
}

// beforeReshapes returns the value of which n is only another shape, or else n.
func (n *node) beforeReshapes() *node {
	for n.op == "Reshape" {
		n = n.args[0]
	}
	return n
}

// loopBodies holds the body of each loop that has been surveyed.
type loopBodies map[mistake.Loop]*scope

// withBodies surveys the loops of s, and returns s followed by all the bodies below it.
// Copies of a loop share one body, which known holds.
func (s *scope) withBodies(known loopBodies) []*scope {
	all := []*scope{s}
	for _, n := range s.nodes {
		loop, ok := n.Op().(mistake.Loop)
		if !ok || !n.live {
			continue
		}
		if n.body = known[loop]; n.body != nil {
			continue
		}
		inputs, outputs, states := loop.Body()
		varying, outer := slices.Clone(inputs[:states]), make([]*node, states)
		for i, a := range n.args[len(n.args)-len(inputs)+states:] {
			if a != nil {
				varying, outer = append(varying, inputs[states+i]), append(outer, a)
			}
		}
		n.body = newScope(varying, outputs)
		n.body.owner, known[loop] = n, n.body
		for i, a := range outer {
			n.body.nodes[i].outer = a
		}
		all = append(all, n.body.withBodies(known)...)
	}
	return all
}

// An operation holds the instances of something that the user wrote once, in the order in which they were built.
type operation struct {
	instances []*node
	// calls is how many of the calls that lead to the instances they have in common, if there are others that they do not.
	calls int
	// exact says that the instances come by one and the same chain of calls, and so differ only by the turn of a loop.
	exact bool
}

// keys returns what n has in common with the other instances of ever narrower operations: all like it on its
// line, the one at its column, and then that one as reached through each further call.
func (n *node) keys() []string {
	p := n.Place
	keys := []string{fmt.Sprintln(n.op, n.Part, p.File, p.Line, p.Equation)}
	for ; p != nil; p = p.Caller {
		keys = append(keys, keys[len(keys)-1]+fmt.Sprintln(p.Line, p.Column, p.Text))
	}
	return keys
}

// operationsOf groups the nodes that pass a test, in each distinct way that keys gives.
func operationsOf(scopes []*scope, include func(*node) bool) (all []*operation) {
	type source struct {
		op, part string
		place    *graph.Place
	}
	byKey, bySource := map[string]*operation{}, map[source][]*operation{}
	var chains [][]*operation
	for _, s := range scopes {
		for _, n := range s.nodes {
			if !n.isWritten() || !include(n) {
				continue
			}
			from := source{n.op, n.Part, n.Place}
			if bySource[from] == nil {
				for depth, key := range n.keys() {
					byKey[key] = cmp.Or(byKey[key], &operation{calls: max(0, depth-1)})
					bySource[from] = append(bySource[from], byKey[key])
				}
				chains = append(chains, bySource[from])
			}
			for _, o := range bySource[from] {
				o.instances = append(o.instances, n)
			}
		}
	}
	listed := map[*operation]bool{}
	for _, chain := range chains {
		chain = slices.CompactFunc(chain, func(a, b *operation) bool { return len(a.instances) == len(b.instances) })
		chain[len(chain)-1].exact = true
		for _, o := range chain {
			if !listed[o] {
				slices.SortStableFunc(o.instances, inOrder)
				listed[o], all = true, append(all, o)
			}
		}
	}
	return all
}

func inOrder(a, b *node) int { return cmp.Compare(a.Order, b.Order) }

// chainEnds returns those of the nodes that depend on no other of them, and those on which no other depends.
func chainEnds(nodes []*node) (first, last []*node) {
	s, member := nodes[0].scope, map[*node]bool{}
	low, high := len(s.nodes), 0
	for _, n := range nodes {
		if n.scope != s {
			return nodes, nodes
		}
		member[n], low, high = true, min(low, n.index), max(high, n.index)
	}
	between := s.nodes[low : high+1]
	follows, precedes := make([]bool, len(between)), make([]bool, len(between))
	isMember := make([]bool, len(between))
	for n := range member {
		isMember[n.index-low] = true
	}
	for i, n := range between {
		for _, a := range n.args {
			follows[i] = follows[i] || a != nil && a.index >= low && (isMember[a.index-low] || follows[a.index-low])
		}
	}
	for i, n := range slices.Backward(between) {
		for _, a := range n.args {
			if a != nil && a.index >= low && (isMember[i] || precedes[i]) {
				precedes[a.index-low] = true
			}
		}
	}
	for _, n := range nodes {
		if !follows[n.index-low] {
			first = append(first, n)
		}
		if !precedes[n.index-low] {
			last = append(last, n)
		}
	}
	return first, last
}

// rebuilt returns the outputs of s with some nodes replaced, and what each expression has become. The function
// replace is given a node and its copy on the new arguments.
func (s *scope) rebuilt(replace func(n *node, copied *graph.Expr) *graph.Expr) ([]*graph.Expr, map[*graph.Expr]*graph.Expr) {
	became := map[*graph.Expr]*graph.Expr{}
	lookup := func(exprs []*graph.Expr) []*graph.Expr {
		out := make([]*graph.Expr, len(exprs))
		for i, e := range exprs {
			out[i] = cmp.Or(became[e], e)
		}
		return out
	}
	for _, n := range s.nodes {
		copied := n.Expr
		if args := lookup(n.Args()); !slices.Equal(args, n.Args()) {
			copied = graph.Apply(n.Op(), args...)
		}
		became[n.Expr] = replace(n, copied)
	}
	return lookup(s.outputs), became
}
