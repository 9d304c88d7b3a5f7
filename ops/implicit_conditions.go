package ops

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops/structure"
)

// conditions are the first-order conditions of an inner problem, as closed functions of its unknowns and parameters.
type conditions struct {
	kind      *solutionKind
	z, lambda *graph.Expr // variables
	params    []*graph.Expr
	owners    []int // the player who minimises over each element of z; nil if there are none

	objective   *graph.Expr // nil but for Minimize
	field       *graph.Expr // F
	constraints *graph.Expr // g, which ends with the equalities
	equalities  int
	force       *graph.Expr // Jgᵀλ

	w, operator *graph.Expr // the variable that joins z and λ, and T in terms of it
}

// solutionOf returns the z that solves an inner problem. It calls trace on a variable, and then has
// derive set the field from what trace gave, once that has been closed over the parameters.
func solutionOf(kind *solutionKind, start *graph.Expr, region *Region, settings *SolveSettings,
	trace func(z *graph.Expr) []*graph.Expr, derive func(c *conditions, traced []*graph.Expr) error,
) *graph.Expr {
	op := &implicit{settings: *cmp.Or(settings, new(SolveSettings))}
	if op.settings.Context == nil {
		op.settings.Context = context.Background()
	}
	switch {
	case start.Err() != nil:
		return failed(start)
	case start.Size() == 0:
		return graph.Errorf("%s: the start is empty", kind.name)
	case !(op.settings.Tolerance >= 0) || op.settings.MaxIterations < 0:
		return graph.Errorf("%s needs a tolerance and a number of iterations that are not negative", kind.name)
	}
	region, z := cmp.Or(region, new(Region)), graph.Var("z", start.Shape()...)
	traced, below, zero := trace(z), elementsOf(region.Constraints, z), elementsOf(region.Equalities, z)
	lower, upper := boundOf(kind, region.Lower, z, math.Inf(-1)), boundOf(kind, region.Upper, z, math.Inf(1))
	if bad := failed(slices.Concat(traced, []*graph.Expr{below, zero, lower, upper})...); bad != nil {
		return bad
	}
	closed, captured := closeOver([]*graph.Expr{z}, append(traced, Concat(0, below, zero)))
	outputs := inPrimitives(closed.outputs)
	op.conditions = conditions{kind: kind, z: z, params: closed.inputs[1:], constraints: outputs[len(traced)], equalities: zero.Size()}
	if err := derive(&op.conditions, outputs[:len(traced)]); err != nil {
		return graph.Errorf("%s: %w", kind.name, err)
	}
	if op.assemble(); op.operator.Err() != nil {
		return op.operator
	}
	solution := graph.Apply(op, append([]*graph.Expr{Reshape(start, z.Size()), lower, upper}, captured...)...)
	return Reshape(Slice(solution, 0, 0, z.Size()), z.Shape()...)
}

// elementsOf returns what f gives for z as one vector, which is empty if f is nil.
func elementsOf(f func(z *graph.Expr) []*graph.Expr, z *graph.Expr) *graph.Expr {
	parts := []*graph.Expr{graph.Zeros(0)}
	if f != nil {
		for _, e := range f(z) {
			parts = append(parts, Reshape(e, e.Size()))
		}
	}
	return Concat(0, parts...)
}

// boundOf returns a bound for each element of z, or the given infinity if there is none.
func boundOf(kind *solutionKind, bound, z *graph.Expr, none float64) *graph.Expr {
	bound = cmp.Or(bound, graph.Scalar(none))
	each := Broadcast(bound, z.Shape()...)
	if bound.Err() == nil && each.Err() != nil {
		return graph.Errorf("%s: a bound has shape %v, which does not broadcast to the start's %v", kind.name, bound.Shape(), z.Shape())
	}
	return Reshape(each, z.Size())
}

// setField takes F from a list of one expression.
func (c *conditions) setField(list []*graph.Expr) error {
	if f := list[0]; f.Err() == nil && f.Size() != c.z.Size() {
		return fmt.Errorf("the function gives shape %v, but must give one number for each element of the start, of shape %v", f.Shape(), c.z.Shape())
	}
	c.field = Reshape(list[0], c.z.Size())
	return nil
}

// assemble builds the operator from the field and the constraints.
func (c *conditions) assemble() {
	c.lambda = graph.Var("multipliers", c.constraints.Size())
	force := graph.VJP([]*graph.Expr{c.constraints}, []*graph.Expr{c.lambda}, []*graph.Expr{c.z})[0]
	// The conditions hold by their values, so their Jacobian must see all that changes those.
	parts := unwrapped([]*graph.Expr{c.field, Reshape(force, c.z.Size()), c.constraints}, "StopGradient")
	if c.z.Size() > fewUnknowns {
		// A softmax states its derivative, which is dense. Its value shows the sums that make it so.
		parts = unwrapped(parts, "Softmax", "LogSoftmax")
	}
	c.field, c.force, c.constraints = parts[0], parts[1], parts[2]
	operator := []*graph.Expr{c.field}
	if c.lambda.Size() > 0 {
		operator[0] = Concat(0, Add(c.field, c.force), Neg(c.constraints))
	}
	c.w, operator = structure.Join(operator, []*graph.Expr{c.z, c.lambda})
	c.operator = operator[0]
}

// rewritten returns the expressions with each one below them replaced by what the rule makes of it, arguments first.
func rewritten(exprs []*graph.Expr, rule func(e *graph.Expr) *graph.Expr) []*graph.Expr {
	done := map[*graph.Expr]*graph.Expr{}
	var visit func(exprs []*graph.Expr) []*graph.Expr
	visit = func(exprs []*graph.Expr) []*graph.Expr {
		out := slices.Clone(exprs)
		for i, e := range exprs {
			if e.IsConst() || e.Op() == nil {
				continue
			}
			if done[e] == nil {
				args := visit(e.Args())
				done[e] = graph.InPlaceOf(e, func() []*graph.Expr {
					if slices.Equal(args, e.Args()) {
						return []*graph.Expr{rule(e)}
					}
					return []*graph.Expr{rule(graph.Apply(e.Op(), args...))}
				})[0]
			}
			out[i] = done[e]
		}
		return out
	}
	return visit(exprs)
}

// unwrapped drops the named ops, which hand on the value of their first argument and change only its derivative.
func unwrapped(exprs []*graph.Expr, names ...string) []*graph.Expr {
	return rewritten(exprs, func(e *graph.Expr) *graph.Expr {
		if e.Op() != nil && slices.Contains(names, e.Op().String()) {
			return Reshape(e.Args()[0], e.Shape()...)
		}
		return e
	})
}

// inPrimitives restates sparse products, and lookups at known positions, by ops whose sparsity package structure can see.
func inPrimitives(exprs []*graph.Expr) []*graph.Expr {
	return rewritten(exprs, func(e *graph.Expr) *graph.Expr {
		switch op := e.Op().(type) {
		case sparseMul:
			x := e.Args()[0]
			rows, cols := coordinates(op.a.csr)
			weights := graph.Const(op.a.csr.Values, []int{len(rows), 1}[:len(x.Shape())]...)
			return ScatterAdd(Mul(weights, Gather(x, 0, cols)), 0, rows, op.a.csr.Rows)
		case lookup:
			x, positions := e.Args()[0], knownPositions(e.Args()[1], op.length)
			switch {
			case positions == nil:
			case op.scatters:
				return ScatterAdd(x, op.axis, positions, op.length)
			default:
				return Gather(x, op.axis, positions)
			}
		}
		return e
	})
}

// knownPositions returns the values of e if they are constant and lie on an axis of the given length, and otherwise nil.
func knownPositions(e *graph.Expr, length int) (positions []int) {
	if !e.IsConst() {
		return nil
	}
	values, _ := e.Value() // A fault is left for the program to report.
	for _, v := range values {
		if !(0 <= v && v < float64(length)) || v != math.Trunc(v) {
			return nil
		}
		positions = append(positions, int(v))
	}
	return positions
}
