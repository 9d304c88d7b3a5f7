package diagnose

// This file has the wrong VJPs that need to know no more of an op than its shapes.

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/ops"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

// A cotangentRule gives the cotangent of one argument. The first result of right is the op's own.
type cotangentRule = func(g, y *graph.Expr, args []*graph.Expr, right mistake.Rule) *graph.Expr

// onlyMoves lists the ops that move or add elements, and so have no derivative of their own to get wrong.
var onlyMoves = []string{"Add", "Sub", "Neg", "Sum", "Broadcast", "Gather", "Take", "ScatterAdd", "Concat", "Transpose", "Where", "Result", "Scan"}

func genericVariants(n *node) (all []variant) {
	edges := n.edges()
	if n.op == "Concat" {
		return nil
	}
	for _, e := range edges {
		in := ""
		if len(edges) > 1 {
			in = " in " + nameOfUse(e)
		}
		add := func(kind gradcheck.Kind, text string, cotangent cotangentRule) {
			all = append(all, variant{Variant: mistake.Variant{Kind: kind, Text: text, VJP: replacing(n, e.arg, cotangent)}})
		}
		shape, form := e.value().Shape(), n.kind
		if hasOwn := !slices.Contains(onlyMoves, n.op); hasOwn && fitted(n.Expr, shape) != nil {
			add(gradcheck.LocalRule, "leaves out the derivative of %s"+in+", as if it were 1",
				func(g, _ *graph.Expr, _ []*graph.Expr, _ mistake.Rule) *graph.Expr { return fitted(g, shape) })
		}
		if last := len(shape) - 1; last > 0 && shape[last] > 1 && shape[last] == shape[last-1] && form != fuse.Map && !slices.Contains(onlyMoves, n.op) {
			add(gradcheck.Transposed, "transposes the derivative of %s in "+nameOfUse(e), func(g, y *graph.Expr, args []*graph.Expr, right mistake.Rule) *graph.Expr {
				return swapLastAxes(right(g, y, args, nil)[0])
			})
		}
		if form == fuse.Map && len(n.args) == 1 && n.op != "Neg" && n.op != "Broadcast" {
			add(gradcheck.LocalRule, "takes the derivative of %s at its result, and not at its argument", func(g, y *graph.Expr, _ []*graph.Expr, right mistake.Rule) *graph.Expr {
				return right(g, graph.Apply(n.Op(), y), []*graph.Expr{y}, nil)[0]
			})
			add(gradcheck.LocalRule, "takes %s for its own derivative",
				func(g, y *graph.Expr, _ []*graph.Expr, _ mistake.Rule) *graph.Expr { return ops.Mul(g, y) })
		}
		for _, end := range []string{"last", "first"} {
			if mask := endOfSum(e, end == "last"); mask != nil {
				add(gradcheck.Overwritten, fmt.Sprintf("keeps only the %s of the contributions to %s in %%s, where it should add them up", end, nameOfUse(e)),
					func(g, y *graph.Expr, args []*graph.Expr, right mistake.Rule) *graph.Expr {
						return right(ops.Mul(g, mask), y, args, nil)[0]
					})
			}
		}
	}
	return append(all, diagonalVariants(n)...)
}

func swapLastAxes(x *graph.Expr) *graph.Expr {
	order := make([]int, len(x.Shape()))
	for i := range order {
		order[i] = i
	}
	slices.Reverse(order[len(order)-2:])
	return ops.Transpose(x, order...)
}

// endOfSum returns a mask for the cotangent of an op whose VJP sums over some axes of it, as for an argument that
// is broadcast. The mask keeps the last term of each sum, or the first. It is nil if there is no sum.
func endOfSum(e edge, last bool) (mask *graph.Expr) {
	result, arg := e.user.Shape(), e.value().Shape()
	for axis, length := range result {
		fromEnd := len(result) - axis
		var summed bool
		switch e.user.kind {
		case fuse.Map:
			summed = fromEnd > len(arg) || arg[len(arg)-fromEnd] == 1
		case fuse.MatMul: // over the rows for the right factor, and the columns for the left
			summed = fromEnd == 1+e.arg
		}
		if !summed || length < 2 {
			continue
		}
		kept, shape := make([]float64, length), slices.Repeat([]int{1}, fromEnd)
		if kept[0], shape[0] = 1, length; last {
			slices.Reverse(kept)
		}
		if along := graph.Const(kept, shape...); mask == nil {
			mask = along
		} else {
			mask = ops.Mul(mask, along)
		}
	}
	return mask
}

// diagonalVariants handles y = f(a, b) where b sums over entries of a, as in a/sum(a) or a − logsumexp(a). The
// diagonal of the Jacobian of y in a is ∂f/∂a + ∂f/∂b·∂b/∂a, and the rest is what the mistake leaves out.
func diagonalVariants(n *node) []variant {
	if n.kind != fuse.Map || len(n.edges()) != 2 || len(n.args) != 2 {
		return nil
	}
	a, b := n.args[0], n.args[1]
	if a.Size() != n.Size() || b.Size() >= n.Size() {
		return nil
	}
	// The entries meet in a itself or, as in exp(z)/sum(exp(z)), in what it is a function of, entry by entry.
	var between []graph.Op
	for !dependsOnlyOn(b, a) {
		if len(a.args) != 1 || a.kind != fuse.Map || a.Size() != a.args[0].Size() {
			return nil
		}
		between, a = append(between, a.Op()), a.args[0]
	}
	op, shape := n.Op(), b.Shape()
	vjp := func(g, y *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
		v := []*graph.Expr{graph.Var("argument", a.Shape()...)}
		direct := v[0]
		for _, step := range slices.Backward(between) {
			direct = graph.Apply(step, direct)
		}
		slope := func(y *graph.Expr) *graph.Expr { return graph.Substitute(graph.Grad(ops.Sum(y), v[0]), v, args[2:])[0] }
		ofSum := slope(graph.Substitute([]*graph.Expr{b.Expr}, []*graph.Expr{a.Expr}, v)[0])
		pulled := op.VJP(g, y, []*graph.Expr{args[0], ops.Broadcast(args[1], y.Shape()...)}, []bool{true, true})
		return []*graph.Expr{ops.Add(pulled[0], ops.Mul(pulled[1], ops.Div(ofSum, slope(direct)))), graph.Zeros(shape...)}
	}
	return []variant{{mistake.Variant{Kind: gradcheck.LocalRule, Text: "keeps only the diagonal of the Jacobian of %s", VJP: vjp}, []*graph.Expr{a.Expr}}}
}

// dependsOnlyOn reports whether n is a short formula in which nothing varies but a.
func dependsOnlyOn(n, a *node) bool {
	budget := 64
	var only func(n *node) bool
	only = func(n *node) bool {
		if budget--; n == a {
			return true
		}
		if n.op == "" || budget < 0 {
			return false
		}
		if edges := n.edges(); len(edges) > 0 {
			return !slices.ContainsFunc(edges, func(e edge) bool { return !only(e.value()) })
		}
		return true
	}
	return only(n)
}

// overwriteIndices adds the mistakes of writing g[i] = … or, in NumPy, g[indices] += …, where an index repeats.
func (l *lister) overwriteIndices() {
	type target struct {
		value *node
		line  int // or 0, for all lines
	}
	var targets []target
	gathers := map[target][]*node{}
	for _, s := range l.scopes {
		for _, n := range s.nodes {
			if isGather := n.op == "Gather" || n.op == "Take" && n.args[1] == nil && n.Args()[1].IsConst(); !isGather || !n.live || !n.isWritten() {
				continue
			}
			for _, line := range slices.Compact([]int{n.Place.Line, 0}) {
				t := target{n.args[0].beforeReshapes(), line}
				if gathers[t] == nil {
					targets = append(targets, t)
				}
				gathers[t] = append(gathers[t], n)
			}
		}
	}
	for _, t := range targets {
		if all := gathers[t]; len(all) > 1 && (t.line > 0 || len(all) > len(gathers[target{t.value, all[0].Place.Line}])) {
			slices.SortStableFunc(all, inOrder)
			about, name := subject{place: all[0].Place, merit: -1}, nameOfValue(t.value, all[0])
			l.overwrite(about, "each entry of "+name+" that is read more than once", [][]*node{all})
			l.overwrite(about, "each entry of "+name+" that a subscript repeats", slices.Collect(slices.Chunk(all, 1)))
		}
	}
	for _, o := range operationsOf(l.scopes, func(n *node) bool { return n.live && (n.op == "Gather" || n.op == "Take") }) {
		about := o.asStep()
		l.overwrite(about, "each index that "+about.name+" repeats", slices.Collect(slices.Chunk(o.instances, 1)))
		if len(o.instances) > 1 && !slices.ContainsFunc(o.instances, func(n *node) bool { return n.args[0] != o.instances[0].args[0] }) {
			l.overwrite(about, "each entry that "+about.name+" reads more than once", [][]*node{o.instances})
		}
	}
}

// overwrite adds the candidates in which, within each set of gathers, only one reading of an entry counts.
func (l *lister) overwrite(about subject, entries string, sets [][]*node) {
	for _, end := range []string{"last", "first"} {
		l.add(gradcheck.Overwritten, about, fmt.Sprintf("keeps only the %s contribution to %s, where it should add them up", end, entries), func() changes {
			c, counting := changes{}, []float64{}
			for _, gathers := range sets {
				for k := len(counting); k < gathers[0].Args()[0].Size(); k++ {
					counting = append(counting, float64(k))
				}
				c.keepOneReading(gathers, counting, end == "last")
			}
			return c
		})
	}
}

// keepOneReading masks the cotangents of gathers from one value, so that each entry gets its last or first contribution
// alone. It learns what they read by running them on the numbers 0, 1, 2, …, which counting holds.
func (c changes) keepOneReading(gathers []*node, counting []float64, last bool) {
	if gathers = slices.Clone(gathers); last {
		slices.Reverse(gathers)
	}
	taken := map[float64]bool{}
	for _, n := range gathers {
		args, shapes := [][]float64{counting[:n.Args()[0].Size()]}, []graph.Shape{n.Args()[0].Shape()}
		for _, positions := range n.Args()[1:] {
			values, err := positions.Value()
			if err != nil {
				return // the positions vary
			}
			args, shapes = append(args, values), append(shapes, positions.Shape())
		}
		mask := make([]float64, n.Size())
		if n.Op().Kernel(shapes)(mask, args) != nil {
			return
		}
		for k := range mask {
			if last {
				k = len(mask) - 1 - k
			}
			entry := mask[k]
			if mask[k] = 0; !taken[entry] {
				mask[k], taken[entry] = 1, true
			}
		}
		if allZero(mask) {
			c.scale(edge{n, 0}, 0)
		} else if slices.Contains(mask, 0) {
			c[n.Expr] = change{rule: &rule{vjp: replacing(n, 0, func(g, y *graph.Expr, args []*graph.Expr, right mistake.Rule) *graph.Expr {
				return right(ops.Mul(g, constantLike(g, mask)), y, args, nil)[0]
			})}}
		}
	}
}
