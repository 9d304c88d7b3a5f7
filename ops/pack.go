package ops

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// A packing lays several tensors end to end, so that an op with several results can give one vector.
type packing []graph.Shape

func (p packing) size() (n int) {
	for _, s := range p {
		n += s.Size()
	}
	return n
}

// split cuts a kernel's packed result into parts.
func (p packing) split(parts [][]float64, packed []float64) {
	for i, s := range p {
		parts[i], packed = packed[:s.Size()], packed[s.Size():]
	}
}

// unpack returns the tensors in a packed vector.
func (p packing) unpack(packed *graph.Expr) []*graph.Expr {
	parts, first := make([]*graph.Expr, len(p)), 0
	for i, s := range p {
		parts[i] = Reshape(Slice(packed, 0, first, first+s.Size()), s...)
		first += s.Size()
	}
	return parts
}

// cotangents is unpack for the cotangent of a packed vector, with nil for parts that no one used. That
// cotangent is a sum of parts padded with zeros, which is taken apart here and never computed.
func (p packing) cotangents(g *graph.Expr) []*graph.Expr {
	if op, ok := g.Op().(fuse.Former); ok {
		form, args := op.Form(), g.Args()
		if form.Kind == fuse.Map && form.Code == kernel.Add && args[0].Size() == args[1].Size() {
			sums := p.cotangents(args[0])
			for _, term := range args[1:] {
				for i, part := range p.cotangents(term) {
					sums[i] = addIfAny(sums[i], part)
				}
			}
			return sums
		}
		if first, ok := form.Index.First(); ok && form.Kind == fuse.Scatter {
			for i, s := range p {
				if p[:i].size() == first && s.Size() == form.Index.Len() {
					parts := make([]*graph.Expr, len(p))
					parts[i] = Reshape(args[0], s...)
					return parts
				}
			}
		}
	}
	return p.unpack(g)
}

// addIfAny adds expressions for which nil means zero.
func addIfAny(a, b *graph.Expr) *graph.Expr {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return Add(a, b)
}
