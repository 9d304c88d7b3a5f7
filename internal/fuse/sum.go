package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// sum adds terms of one shape. A loop over x[i] gives x a cotangent of n terms, each one element padded
// with zeros. Those become one scatter, so that they cost O(n) and not O(n²).
func (b *Builder) sum(shape []int, terms []Value) Value {
	const minShare = 4 // a term counts as small if it fills at most one part in so many
	for axis, length := range shape {
		var parts, others []Value
		var positions []int
		for _, v := range terms {
			filled, ok := v.amongZeros(axis)
			if !ok || filled.length()*minShare > length {
				others = append(others, v)
				continue
			}
			parts = append(parts, v.slice(axis, filled.from, filled.length()))
			for k := filled.from; k < filled.to; k++ {
				positions = append(positions, k)
			}
		}
		if len(parts) > maxUnrolledLength {
			terms = append(others, b.scatter(b.concat(axis, parts...), axis, List(positions), length))
		}
	}
	return b.addUp(shape, terms)
}

func (b *Builder) addUp(shape []int, terms []Value) Value {
	total := terms[0]
	for _, v := range terms[1:] {
		total = b.applyMap(kernel.Add, shape, total, v)
	}
	return total
}

// amongZeros reports whether v is one part padded with zeros along an axis, and where that part lies.
func (v Value) amongZeros(axis int) (filled span, ok bool) {
	n := v.node
	if n.role != concatenation || v.at[n.axis] != (index{axis: axis}) || v.shape[axis] != n.shape[n.axis] {
		return span{}, false
	}
	notZero := func(a operand) bool {
		number, known := a.number()
		return !known || number != 0
	}
	k := slices.IndexFunc(n.args, notZero)
	if k < 0 || slices.ContainsFunc(n.args[k+1:], notZero) {
		return span{}, false
	}
	return span{n.starts[k], n.starts[k+1]}, true
}
