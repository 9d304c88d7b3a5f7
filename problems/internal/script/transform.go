package script

// This file has the functions that turn one function into another. Each traces the function on fresh
// variables, transforms the graph, and puts the arguments in the variables' place. Fresh variables
// keep a derivative from seeing through to a value that the function takes from outside.

import (
	"slices"

	"go.starlark.net/starlark"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/ops"
)

func init() {
	defineValue("grad", "fun argnums?", numbers, func(c *call) starlark.Value { return c.derivative(c.args[0], true) })
	defineValue("jacobian", "fun argnums?", numbers, func(c *call) starlark.Value { return c.derivative(c.args[0], false) })
	defineValue("hessian", "fun argnums?", numbers, func(c *call) starlark.Value {
		return c.derivative(c.derivative(c.args[0], false), false)
	})
	defineValue("vmap", "fun in_axes? out_axes?", numbers, vmap)
}

// transformed returns a function of the script, which runs body as one of the library would.
func (c *call) transformed(body func(c *call, args starlark.Tuple, kwargs []starlark.Tuple) starlark.Value) starlark.Value {
	if _, ok := c.args[0].(starlark.Callable); !ok {
		c.fail("got %s, want a function, as in %s(f)(x)", c.args[0].Type(), c.name)
	}
	return &native{c.name, func(args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		f := function{rule: numbers, body: func(c *call) starlark.Value { return body(c, slices.Clone(args), kwargs) }}
		return c.invokeFunction(c.name, f, nil, nil)
	}}
}

// trace calls f, and returns its result and the arrays in that.
func (c *call) trace(f starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, []*tensor) {
	if c.thread.CallStackDepth() > maxCallDepth {
		c.check(errRecursion)
	}
	if c.err != nil {
		return starlark.None, nil
	}
	result, err := starlark.Call(c.thread, f, args, kwargs)
	if !c.check(err) {
		return starlark.None, nil
	}
	if result == starlark.None {
		c.fail("the function returned None: end it with return")
	}
	return result, c.leaves("the function's result", result)
}

// derivative returns the Jacobian of f in the arguments that argnums names. The result has the
// structure of f's, with that of those arguments in place of each array.
func (c *call) derivative(f starlark.Value, wantsOneNumber bool) starlark.Value {
	argnums := []int{0}
	if c.given(1) {
		argnums = c.integers(1)
	}
	if len(argnums) == 0 {
		c.fail("argnums must name an argument")
	}
	_, several := asList(c.args[1])
	return c.transformed(func(c *call, args starlark.Tuple, kwargs []starlark.Tuple) starlark.Value {
		variables, values, chosen := c.makeVariables(args, argnums)
		result, ys := c.trace(f, args, kwargs)
		if c.err != nil {
			return nil
		}
		if wantsOneNumber && (len(ys) != 1 || len(ys[0].shape) > 0) {
			return c.wrap(c.fail("the function must return one number without axes: sum its result, or use jacobian"))
		}
		var structure starlark.Value = chosen
		if !several {
			structure = chosen[0]
		}
		return c.withLeaves(result, func(k int) starlark.Value {
			blocks := graph.Substitute(jacobians(ys[k].graph(), variables), variables, values)
			return c.withLeaves(structure, func(j int) starlark.Value { return c.wrap(blocks[j]) })
		})
	})
}

// makeVariables replaces each array in the arguments at argnums with a fresh variable. It returns the
// variables, the values for which they stand, and those arguments.
func (c *call) makeVariables(args starlark.Tuple, argnums []int) (variables, values []*graph.Expr, chosen starlark.Tuple) {
	replaced := make([]bool, len(args))
	for _, given := range argnums {
		i, ok := position(given, len(args))
		if !ok || replaced[i] {
			c.fail("argnums must name different arguments among the %d given by position", len(args))
			break
		}
		leaves := c.leaves("the argument", args[i])
		args[i], replaced[i] = c.withLeaves(args[i], func(k int) starlark.Value {
			v := graph.Var("argument", leaves[k].shape...)
			variables, values = append(variables, v), append(values, leaves[k].graph())
			return c.symbolic(v)
		}), true
		// The function gets a copy, since it may change a dictionary.
		chosen = append(chosen, c.mapLeaves(args[i], func(leaf starlark.Value) starlark.Value { return leaf }))
	}
	return variables, values, chosen
}

// maxBatchedRows is the most rows of a Jacobian that are taken as one batch. That multiplies the memory
// of the backward pass by their number, so more rows are left to a loop.
const maxBatchedRows = 32

// jacobians returns ∂y/∂x for each variable x, with y's axes first.
func jacobians(y *graph.Expr, variables []*graph.Expr) []*graph.Expr {
	rows := y.Size()
	if len(y.Shape()) == 0 {
		return graph.Grad(y, variables...)
	}
	blocks := make([]*graph.Expr, len(variables))
	if rows > maxBatchedRows {
		for j, x := range variables {
			blocks[j] = ops.Jacobian(y, x)
		}
		return blocks
	}
	identity := make([]float64, rows*rows)
	for k := range rows {
		identity[k*rows+k] = 1
	}
	pullBack := func(cotangent []*graph.Expr) []*graph.Expr { return graph.VJP([]*graph.Expr{y}, cotangent, variables) }
	for j, block := range ops.Vmap(pullBack, graph.Const(identity, append([]int{rows}, y.Shape()...)...)) {
		blocks[j] = ops.Reshape(block, slices.Concat(y.Shape(), variables[j].Shape())...)
	}
	return blocks
}

// vmap is jax.vmap.
func vmap(c *call) starlark.Value {
	f, inAxes, outAxis := c.args[0], c.args[1], c.integer(2, 0)
	if inAxes == nil {
		inAxes = starlark.MakeInt(0)
	}
	if c.args[2] == starlark.None {
		c.fail("out_axes must be a whole number")
	}
	if list, ok := inAxes.(*starlark.List); ok {
		inAxes = starlark.Tuple(slices.Collect(list.Elements()))
	}
	return c.transformed(func(c *call, args starlark.Tuple, kwargs []starlark.Tuple) starlark.Value {
		if len(kwargs) > 0 {
			return c.wrap(c.fail("give the arguments by position, so that in_axes can name them"))
		}
		marked, stacks := c.markMapped(args, inAxes)
		if c.err == nil && len(stacks) == 0 {
			c.fail("in_axes must map at least one array")
		}
		if c.err != nil {
			return nil
		}
		var result starlark.Value
		var ys []*tensor
		stacked := ops.Vmap(func(items []*graph.Expr) []*graph.Expr {
			itemArgs, _ := c.mapLeaves(marked, func(leaf starlark.Value) starlark.Value {
				if m, ok := leaf.(mappedLeaf); ok {
					return c.symbolicAs(items[m.stack], m.kind)
				}
				return leaf
			}).(starlark.Tuple)
			c.tracing++
			result, ys = c.trace(f, itemArgs, nil)
			c.tracing--
			return graphs(ys)
		}, stacks...)
		return c.withLeaves(result, func(k int) starlark.Value {
			return c.wrapAs(c.moveAxis(stacked[k], 0, outAxis), ys[k].kind)
		})
	})
}

// A mappedLeaf holds the place of an array that vmap maps over.
type mappedLeaf struct {
	starlark.NoneType
	stack int // its position among the mapped arrays
	kind  kind
}

// markMapped returns the arguments with a mappedLeaf for each array that in_axes maps, and those arrays
// with the mapped axis first. One axis, or None, serves for all the arrays in a tuple or a dictionary.
func (c *call) markMapped(args starlark.Tuple, inAxes starlark.Value) (marked starlark.Value, stacks []*graph.Expr) {
	var mark func(tree, axes starlark.Value, depth int) starlark.Value
	mark = func(tree, axes starlark.Value, depth int) starlark.Value {
		switch axes := axes.(type) {
		case starlark.NoneType:
			return tree
		case starlark.Int:
			axis, err := asInt(axes)
			c.check(err)
			leaves := c.leaves("a mapped argument", tree)
			return c.withLeaves(tree, func(k int) starlark.Value {
				stack := c.moveAxis(leaves[k].graph(), axis, 0)
				if stacks = append(stacks, stack); c.err == nil && stack.Shape()[0] != stacks[0].Shape()[0] {
					c.fail("the mapped axes have different lengths, %d and %d", stacks[0].Shape()[0], stack.Shape()[0])
				}
				return mappedLeaf{stack: len(stacks) - 1, kind: leaves[k].kind}
			})
		case starlark.Tuple:
			if tuple, ok := tree.(starlark.Tuple); ok && len(tuple) == len(axes) {
				tuple = slices.Clone(tuple)
				for i := 0; i < len(tuple) && c.check(c.spend(1)); i++ {
					tuple[i] = mark(tuple[i], axes[i], depth+1)
				}
				return tuple
			}
		case *starlark.Dict:
			if dict, ok := tree.(*starlark.Dict); ok && dict.Len() == axes.Len() && depth < maxAxes && c.check(c.spend(1)) {
				out := starlark.NewDict(dict.Len())
				for _, item := range dict.Items() {
					axis, _, _ := axes.Get(item[0]) // nil if the key is missing, which fails below
					c.check(out.SetKey(item[0], mark(item[1], axis, depth+1)))
				}
				return out
			}
		}
		c.fail("in_axes must be a whole number, or give a whole number or None for each of the %d arguments", len(args))
		return starlark.None
	}
	marked = mark(args, inAxes, 0)
	return marked, stacks
}

// moveAxis moves one axis of x to another place. Both may count from the end.
func (c *call) moveAxis(x *graph.Expr, from, to int) *graph.Expr {
	if x.Err() != nil {
		return x
	}
	shape := x.Shape()
	from, _ = c.axis(from, len(shape), shape)
	to, ok := c.axis(to, len(shape), shape)
	if !ok {
		return x
	}
	var order []int
	for axis := range shape {
		if axis != from {
			order = append(order, axis)
		}
	}
	return ops.Transpose(x, slices.Insert(order, to, from)...)
}
