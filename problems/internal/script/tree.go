package script

import (
	"fmt"

	"go.starlark.net/starlark"
)

// A tree is an array, None, or a tuple or dictionary of trees: JAX's pytree, but that a list is one
// array. Its arrays are its leaves.

// mapLeaves returns a tree of the same structure, with each leaf replaced by what f makes of it.
func (c *call) mapLeaves(tree starlark.Value, f func(leaf starlark.Value) starlark.Value) starlark.Value {
	var visit func(v starlark.Value, depth int) starlark.Value
	visit = func(v starlark.Value, depth int) starlark.Value {
		if depth > maxAxes { // a dictionary may hold itself
			c.check(fmt.Errorf("%s: tuples and dictionaries are nested past the limit of %d", c.name, maxAxes))
		}
		if !c.check(c.spend(1)) {
			return starlark.None
		}
		switch v := v.(type) {
		case starlark.NoneType:
			return v
		case starlark.Tuple:
			mapped := make(starlark.Tuple, len(v))
			for i, item := range v {
				mapped[i] = visit(item, depth+1)
			}
			return mapped
		case *starlark.Dict:
			mapped := starlark.NewDict(v.Len())
			for _, item := range v.Items() {
				c.check(mapped.SetKey(item[0], visit(item[1], depth+1)))
			}
			return mapped
		}
		return f(v)
	}
	return visit(tree, 0)
}

// leaves returns the arrays of a tree, in order. What names the tree in messages.
func (c *call) leaves(what string, tree starlark.Value) (found []*tensor) {
	c.mapLeaves(tree, func(leaf starlark.Value) starlark.Value {
		t, err := c.asTensor(leaf)
		if err != nil {
			c.fail("%s: %w", what, err)
		}
		found = append(found, t)
		return leaf
	})
	if c.err != nil {
		return nil
	}
	return found
}

// withLeaves returns a tree of the same structure, whose k-th leaf is leaf(k).
func (c *call) withLeaves(tree starlark.Value, leaf func(k int) starlark.Value) starlark.Value {
	k := -1
	return c.mapLeaves(tree, func(starlark.Value) starlark.Value {
		k++
		return leaf(k)
	})
}
