package diagnose

// This file names values and operations as their author would.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
)

// A subject is what a candidate's sentence is about.
type subject struct {
	place   *graph.Place
	name    string
	context string // which calls are meant, if not all
	merit   int    // as in a candidate: a value with a name of its own beats one inside a built-in function
	order   uint64
}

func samePlace(a, b *graph.Place) bool {
	return a == b || a != nil && b != nil && a.File == b.File && a.Line == b.Line && a.Column == b.Column && a.Text == b.Text
}

// isResult reports whether n is what an operation gives, in one shape or another, and not one of its inner steps.
func (n *node) isResult() bool {
	return len(n.users) == 0 || slices.ContainsFunc(n.users, func(e edge) bool {
		unpacks := e.user.op == "Reshape" || n.body != nil || n.op == "Gather" && n.args[0].body != nil
		return !samePlace(e.user.Place, n.Place) || e.user.Part == n.Part && e.user.op == n.op || unpacks && e.user.isResult()
	})
}

// seenFrom returns the place of n as a user of it sees that: the call, if n is what a function has returned.
func (n *node) seenFrom(user *node) *graph.Place {
	isWithin := func(call *graph.Place) bool {
		for q := user.Place; q != nil; q = q.Caller {
			if samePlace(q.Caller, call) {
				return true
			}
		}
		return false
	}
	p := n.Place
	for p.Returned && p.Caller != nil && !isWithin(p.Caller) {
		p = p.Caller
	}
	return p
}

// nextOperation returns a user of n that belongs to another operation, or n if there is none.
func (n *node) nextOperation() *node {
	next := n
	for len(next.users) > 0 && samePlace(next.Place, n.Place) {
		next = next.users[len(next.users)-1].user
	}
	return next
}

func (o *operation) subject(place *graph.Place, name string) subject {
	n := o.instances[len(o.instances)-1]
	about := subject{place: place, name: name, order: n.Order}
	call := n.Place
	for range o.calls {
		call = call.Caller
	}
	if o.calls > 0 && place == n.Place {
		about.context = ", when called from " + lineOf(call)
	}
	return about
}

// asStep names an operation as something that is done.
func (o *operation) asStep() subject {
	n := o.instances[len(o.instances)-1]
	about := o.subject(n.Place, cmp.Or(n.Place.Text, n.op))
	if stacks := n.op == "Concat"; n.Place.Text != "" && !n.isResult() && n.kind != 0 && !stacks {
		about.name, about.merit = fmt.Sprintf("the %s inside %s", n.op, about.name), -2
	}
	return about
}

// asValue names an operation by its result.
func (o *operation) asValue() subject {
	n := o.instances[len(o.instances)-1]
	if !n.isResult() {
		about := o.asStep()
		about.merit = -2
		return about
	}
	place := n.seenFrom(n.nextOperation())
	if first := o.instances[0]; n.Place.Name != "" || !samePlace(place, first.seenFrom(first.nextOperation())) {
		place = n.Place
	}
	about := o.subject(place, cmp.Or(place.Name, place.Text, "the result of "+n.beforeReshapes().op))
	about.merit = btoi(place.Name != "")
	if whole := n.beforeReshapes(); whole.body != nil || whole.op == "Gather" && whole.args[0].body != nil {
		about.merit += 2 // to hold a loop's result says more than to hold something inside it
	}
	return about
}

// nameOfValue names a node as one of its users sees it.
func nameOfValue(n, user *node) string {
	n = n.beforeReshapes()
	switch {
	case n.outer != nil:
		return nameOfValue(n.outer, n.scope.owner)
	case n.op == "" && n.scope.owner != nil:
		return "the state"
	case n.op == "":
		return "`" + strings.TrimSuffix(n.String(), n.Shape().String()) + "`"
	case n.Place == nil:
		return "the result of " + n.op
	}
	p := n.seenFrom(user)
	return cmp.Or(p.Name, p.Text, "the result of "+n.op)
}

// nameOfUse names an argument of an operation. It is the same for all instances, where the source is known.
func nameOfUse(e edge) string {
	switch n := e.user; {
	case len(n.Place.Operands) == len(n.args) && n.isResult():
		return n.Place.Operands[e.arg]
	case n.Place.Text == "" && len(n.args) == 2 && len(n.edges()) == 2:
		return []string{"the first argument", "the second argument"}[e.arg]
	}
	return nameOfValue(e.value(), e.user)
}

// lineOf gives a place as a message begins with it.
func lineOf(p *graph.Place) string {
	switch {
	case strings.HasSuffix(p.File, ".go"):
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	case p.Line > 0:
		return fmt.Sprintf("line %d", p.Line)
	case p.Equation != "":
		return "eq. " + p.Equation
	}
	return ""
}

// mistake returns a candidate as a report gives it.
func (c *candidate) mistake() gradcheck.Mistake {
	text := "your gradient " + c.text
	if line := lineOf(c.place); line != "" {
		text = line + ": " + text
	}
	return gradcheck.Mistake{Kind: c.kind, File: c.place.File, Line: c.place.Line, Equation: c.place.Equation, Text: text}
}
