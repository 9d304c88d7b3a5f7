package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// sum adds terms of one shape. A loop over x[i] gives x a cotangent of n terms, each one element padded
// with zeros. Those become one scatter, so that they cost O(n) and not O(n²).
func (b *Builder) sum(shape []int, terms []Value) Value {
	const few = 4
	terms = slices.Clone(terms)
	for axis, length := range shape {
		padded := func(v Value) bool {
			f := v.node.form
			return f.Kind == Scatter && f.Axis == axis && f.Index.list == nil && f.Index.count*few <= length &&
				slices.Equal(v.node.shape, shape)
		}
		var parts []Value
		var positions []int
		for _, v := range terms {
			if padded(v) {
				parts = append(parts, v.node.args[0])
				for k := range v.node.form.Index.count {
					positions = append(positions, v.node.form.Index.first+k)
				}
			}
		}
		if len(parts) >= few {
			joined := slices.Clone(shape)
			joined[axis] = len(positions)
			all := b.Apply(Form{Kind: Concat, Axis: axis}, joined, parts...)
			terms = append(slices.DeleteFunc(terms, padded), b.Apply(Form{Kind: Scatter, Axis: axis, Index: List(positions)}, shape, all))
		}
	}
	total := terms[0]
	for _, v := range terms[1:] {
		total = b.applyMap(kernel.Add, shape, []Value{total, v})
	}
	return total
}
