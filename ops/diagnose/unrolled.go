package diagnose

// A loop of Go or of a script leaves no op in the graph, only many instances of each operation in its body. This
// file finds such loops, and adds the mistakes that concern their first and last steps.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

// An unrolled is a recursion: operations whose instances are interleaved in time, of which some depend on earlier ones.
type unrolled struct {
	body  []*operation
	to    uint64 // the order of its last node
	at    map[*node]instance
	carry *operation // the state that each step hands on
	ends  []*node    // the node with which each step ends
}

// An instance is a node as the k-th of its operation.
type instance struct {
	*operation
	k int
}

// moved returns the instance that comes some steps after n, or nil if there is none.
func (u *unrolled) moved(n *node, steps int) *node {
	at, ok := u.at[n]
	if !ok {
		return nil
	}
	perStep := max(1, (len(at.instances)+len(u.ends)/2)/len(u.ends)) // more than 1 in an inner loop
	if k := at.k + steps*perStep; 0 <= k && k < len(at.instances) {
		return at.instances[k]
	}
	return nil
}

func (l *lister) findUnrolledLoops() {
	for _, s := range l.scopes {
		repeated := slices.DeleteFunc(operationsOf([]*scope{s}, func(*node) bool { return true }), func(o *operation) bool {
			return !o.exact || len(o.instances) < 2
		})
		slices.SortFunc(repeated, func(a, b *operation) int { return inOrder(a.instances[0], b.instances[0]) })
		var loops []*unrolled
		for _, o := range repeated {
			if len(loops) == 0 || o.instances[0].Order > loops[len(loops)-1].to {
				loops = append(loops, &unrolled{at: map[*node]instance{}})
			}
			loops[len(loops)-1].include(o)
		}
		for _, u := range loops {
			if u.findCarry(); u.carry != nil {
				l.loops = append(l.loops, u)
			}
		}
	}
}

func (u *unrolled) include(o *operation) {
	u.body = append(u.body, o)
	for k, n := range o.instances {
		u.at[n] = instance{o, k}
	}
	if last := o.instances[len(o.instances)-1]; last.Order > u.to {
		u.to, u.ends = last.Order, o.instances
	}
}

// findCarry chooses the operation by which messages name the loop, among those that depend on their own earlier instances.
func (u *unrolled) findCarry() {
	merit := func(o *operation) int {
		n := o.instances[len(o.instances)-2]
		handedOn := u.stepOf(n) != "last" && slices.ContainsFunc(n.users, func(e edge) bool { return u.stepOf(e.user) == "last" })
		runningTotal := n.op == "Add" && len(n.users) == 1 && n.users[0].user.Part == n.Part // the state that it sums says more
		return 4*btoi(!runningTotal) + 2*btoi(handedOn) + btoi(n.Place.Name != "")
	}
	live := slices.DeleteFunc(slices.Clone(u.body), func(o *operation) bool { return !o.instances[len(o.instances)-2].live })
	slices.Reverse(live)
	slices.SortStableFunc(live, func(a, b *operation) int { return cmp.Compare(merit(b), merit(a)) })
	for _, o := range live {
		if first, _ := chainEnds(o.instances); len(first) < len(o.instances) {
			u.carry = o
			return
		}
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// loopOf returns the recursion that a node is part of, or nil.
func (l *lister) loopOf(n *node) *unrolled {
	for _, u := range l.loops {
		if _, ok := u.at[n]; ok {
			return u
		}
	}
	return nil
}

// holdSome adds the candidates that hold only some of the edges of an operation: in a recursion, those at one end, or
// all but those. Elsewhere it holds each instance's in turn, if they are few, or the first's and the last's.
func (l *lister) holdSome(about subject, text string, edges []edge) {
	var users []*node
	for _, e := range edges {
		users = append(users, e.user)
	}
	if users = slices.Compact(users); len(users) < 2 || users[0].Place.Column != users[len(users)-1].Place.Column && l.loopOf(users[0]) == nil {
		return
	}
	hold := func(kind gradcheck.Kind, text string, chosen []*node, held bool) {
		l.add(kind, about, text, func() changes {
			isChosen := map[*node]bool{}
			for _, n := range chosen {
				isChosen[n] = true
			}
			return scaled(slices.DeleteFunc(slices.Clone(edges), func(e edge) bool { return isChosen[e.user] != held }), 0)
		})
	}
	about.merit--
	u := l.loopOf(users[len(users)/2])
	if u == nil {
		const few = 8
		for k := range users {
			if len(users) <= few || k == 0 || k == len(users)-1 {
				hold(gradcheck.HeldConstant, fmt.Sprintf("%s, at instance %d of %d", text, k+1, len(users)), users[k:k+1], true)
			}
		}
		return
	}
	_, carried := u.at[edges[len(edges)-1].value().beforeReshapes()]
	for _, end := range endsOf(users) {
		hold(gradcheck.Horizon, fmt.Sprintf("leaves out the %s step of the loop: there it %s", end.name, text), end.nodes, true)
		if !carried {
			hold(gradcheck.Overwritten, fmt.Sprintf("keeps only what the %s step of the loop contributes, where it should add up all the steps: in the others it %s",
				end.name, text), end.nodes, false)
		}
	}
}

// An end holds the nodes of the first step of a loop, or of the last.
type end struct {
	name  string
	nodes []*node
}

// endsOf returns the ends of some instances: in time, and of each chain if they form several, as an inner loop does.
func endsOf(nodes []*node) []end {
	atColumn := func(k int) (run []*node) { // a line may use a value more than once in a step
		for i := k; 0 <= i && i < len(nodes) && !slices.ContainsFunc(run, func(n *node) bool { return n.Place.Column == nodes[i].Place.Column }); i += 1 - 2*btoi(k > 0) {
			run = append(run, nodes[i])
		}
		return run
	}
	ends := []end{{"first", atColumn(0)}, {"last", atColumn(len(nodes) - 1)}}
	if first, last := chainEnds(nodes); len(first) < len(nodes) && len(first)+len(last) > 2 {
		ends = append(ends, end{"first", first}, end{"last", last})
	}
	return ends
}

// staleVariants handles a product of a parameter with a loop's state. The mistake is to take the state one step late
// in the parameter's derivative, as in dW += outer(dz[t], h[t]) where h[t − 1] is meant.
func (l *lister) staleVariants(n *node) (all []variant) {
	if n.op != "Mul" && n.op != "MatMul" {
		return nil
	}
	for _, e := range n.edges() {
		late := l.nextState(n, 1-e.arg)
		if late == nil || late.Size() != n.Args()[1-e.arg].Size() {
			continue
		}
		all = append(all, variant{mistake.Variant{
			Kind: gradcheck.Horizon, Text: "is one step off in %s: the derivative in " + nameOfUse(e) + " takes the state after the step, and not before it",
			VJP: replacing(n, e.arg, func(g, y *graph.Expr, args []*graph.Expr, right mistake.Rule) *graph.Expr {
				args = slices.Clone(args)
				args[1-e.arg] = ops.Reshape(args[2], args[1-e.arg].Shape()...)
				return right(g, y, args, nil)[0]
			}),
		}, []*graph.Expr{late}})
	}
	return all
}

// nextState returns what an argument of n will be one step later, if it is the state of a loop.
func (l *lister) nextState(n *node, arg int) *graph.Expr {
	state := n.args[arg]
	if state != nil {
		state = state.beforeReshapes()
	}
	if u := l.loopOf(n); u != nil {
		if next := u.moved(n, 1); next != nil && next.args[arg] != nil && l.loopOf(next.args[arg].beforeReshapes()) == u {
			return next.args[arg].Expr
		} else if next := u.moved(state, 1); next != nil {
			return next.Expr
		}
		return nil
	}
	if s := n.scope; s.owner != nil && s.owner.op == "Scan" && state == s.nodes[0] {
		return s.outputs[0]
	}
	return nil
}

// resizeUnrolledLoops adds the candidates that concern whole steps.
func (l *lister) resizeUnrolledLoops() {
	for _, u := range l.loops {
		carry := u.carry.instances[0]
		place := carry.Place
		for place.Returned && place.Caller != nil { // from the function that does one step, to the loop
			place = place.Caller
		}
		about := subject{place: place, merit: 2, order: u.to}
		loop := "the loop that computes " + cmp.Or(place.Name, place.Text, "the result of "+carry.op)
		for _, end := range []string{"first", "last"} {
			l.add(gradcheck.Horizon, about, "leaves out what the "+end+" step of "+loop+" contributes", func() changes {
				return scaled(u.inputsOf(end, true), 0)
			})
			l.add(gradcheck.Overwritten, about, "keeps only what the "+end+" step of "+loop+" contributes, where it should add up all the steps", func() changes {
				return scaled(u.inputsOf(end, false), 0)
			})
		}
		if u.ends[0].scope == l.top {
			l.add(gradcheck.Horizon, about, "is that of "+loop+" with one step fewer", nil).rewrite = l.resizing(u, u.shorter)
			l.add(gradcheck.Horizon, about, "is that of "+loop+" with one step more", nil).rewrite = l.resizing(u, u.longer)
		}
	}
}

// stepOf returns "first" or "last" for a node in that step of the loop.
func (u *unrolled) stepOf(n *node) string {
	switch _, inside := u.at[n]; {
	case inside && n.Order <= u.ends[0].Order:
		return "first"
	case inside && n.Order > u.ends[len(u.ends)-2].Order:
		return "last"
	}
	return ""
}

// inputsOf returns the edges by which values from outside the loop enter one of its steps, or all the others.
func (u *unrolled) inputsOf(step string, inThatStep bool) (edges []edge) {
	for n := range u.at {
		for _, e := range n.edges() {
			if _, inside := u.at[e.value()]; !inside && (u.stepOf(n) == step) == inThatStep {
				edges = append(edges, e)
			}
		}
	}
	return edges
}

// resizing returns the rewrite in which what follows a loop sees other values in place of those of its last step.
func (l *lister) resizing(u *unrolled, replacements func() map[*node]*graph.Expr) func() (*graph.Expr, map[*graph.Expr]*graph.Expr) {
	return func() (*graph.Expr, map[*graph.Expr]*graph.Expr) {
		replaced := replacements()
		return l.rewriting(func(n *node, copied *graph.Expr) *graph.Expr {
			if _, inside := u.at[n]; inside {
				return cmp.Or(replaced[n], n.Expr)
			}
			return copied
		})()
	}
}

// collected reports whether the values of n's operation are used after the loop from earlier steps too, as those in a list are.
func (u *unrolled) collected(n *node) bool {
	earlier := u.moved(n, -1)
	return earlier != nil && slices.ContainsFunc(earlier.users, func(e edge) bool { return e.user.Order > u.to })
}

func (u *unrolled) shorter() map[*node]*graph.Expr {
	replaced := map[*node]*graph.Expr{}
	for n := range u.at {
		switch earlier := u.moved(n, -1); {
		case u.stepOf(n) != "last":
		case earlier == nil || u.collected(n) || !slices.Equal(earlier.Shape(), n.Shape()):
			replaced[n] = ops.StopGradient(n.Expr)
		default:
			replaced[n] = earlier.Expr
		}
	}
	return replaced
}

// longer copies the last step. A value that is collected is added to the last, as if the list were to be summed.
func (u *unrolled) longer() map[*node]*graph.Expr {
	further, replaced := map[*node]*graph.Expr{}, map[*node]*graph.Expr{}
	for _, n := range u.ends[0].scope.nodes {
		if u.stepOf(n) != "last" {
			continue
		}
		args := n.Args()
		before := cmp.Or(u.moved(n, -1), n)
		twoBefore := cmp.Or(u.moved(n, -2), before)
		for i, a := range n.args {
			if next := u.moved(a, 1); further[a] != nil {
				args[i] = further[a]
			} else if next != nil {
				args[i] = next.Expr
			} else if a == nil && len(before.args) == len(args) && len(twoBefore.args) == len(args) {
				args[i] = mistake.Continued(twoBefore.Args()[i], before.Args()[i], args[i])
			}
		}
		if !slices.EqualFunc(args, n.Args(), func(a, b *graph.Expr) bool { return slices.Equal(a.Shape(), b.Shape()) }) {
			return nil
		}
		further[n] = graph.Apply(n.Op(), args...)
		if replaced[n] = further[n]; u.collected(n) {
			replaced[n] = ops.Add(n.Expr, ops.Sub(further[n], ops.StopGradient(further[n])))
		}
	}
	return replaced
}
