package graph

import (
	"fmt"
	"reflect"
	"slices"
)

// MultiOp is an [Op] with several results, which one run of its kernel computes together.
//
// A result may also serve only to carry work, such as the factors of a matrix, from the kernel to the
// expressions that VJP builds.
type MultiOp interface {
	// String names the op in messages.
	String() string

	// Results returns the number of results, which is at least 1.
	Results() int

	// Shapes returns the shape of each result, or says why the arguments do not fit.
	Shapes(args []Shape) ([]Shape, error)

	// Kernel returns the function that writes every element of every result. It is as [Op]'s otherwise.
	Kernel(args []Shape) func(results, args [][]float64) error

	// VJP returns, for each argument, the cotangent Σₖ gs[k]ᵀ·∂results[k]/∂arg. A result that nothing
	// uses has a cotangent of zeros. It is as [Op]'s otherwise.
	VJP(gs, results, args []*Expr, wanted []bool) []*Expr
}

// ApplyMulti returns the results of op(args...). After a mistake, each of them carries the error.
func ApplyMulti(op MultiOp, args ...*Expr) []*Expr {
	count := 0
	if err := recovered(func() error { count = op.Results(); return nil }); err != nil || count < 1 {
		return []*Expr{Errorf("ApplyMulti needs an op with at least one result")}
	}
	all := Apply(packed{op}, args...)
	if all.err != nil {
		return repeat(all, count)
	}
	return packed{op}.unpack(all, args)
}

// packed is a MultiOp as an Op, whose result is a vector of all the results laid end to end.
type packed struct{ MultiOp }

// parts returns the place of each result in the vector, for arguments that fit.
func (p packed) parts(args []Shape) []part {
	shapes, _ := p.Shapes(args)
	parts, first := make([]part, len(shapes)), 0
	for k, shape := range shapes {
		parts[k] = part{first, shape}
		first += shape.Size()
	}
	return parts
}

func (p packed) unpack(all *Expr, args []*Expr) (results []*Expr) {
	for _, part := range p.parts(shapesOf(args)) {
		results = append(results, Apply(part, all))
	}
	return results
}

func (p packed) Shape(args []Shape) (Shape, error) {
	shapes, err := p.Shapes(args)
	if err != nil {
		return nil, err
	}
	if len(shapes) != p.Results() {
		return nil, fmt.Errorf("it gives %d shapes for %d results", len(shapes), p.Results())
	}
	size := 0
	for _, shape := range shapes {
		if err := shape.check(); err != nil {
			return nil, err
		}
		size += shape.Size()
	}
	return Shape{size}, nil
}

func (p packed) Kernel(args []Shape) Kernel {
	parts, kernel := p.parts(args), p.MultiOp.Kernel(args)
	results := make([][]float64, len(parts))
	return func(dst []float64, args [][]float64) error {
		for k, part := range parts {
			results[k] = part.in(dst)
		}
		return kernel(results, args)
	}
}

func (p packed) VJP(g, all *Expr, args []*Expr, wanted []bool) []*Expr {
	var gs []*Expr
	for _, part := range p.parts(shapesOf(args)) {
		gs = append(gs, part.cotangent(g))
	}
	return p.MultiOp.VJP(gs, p.unpack(all, args), args, wanted)
}

// part takes one result out of a packed vector.
type part struct {
	first int
	shape Shape
}

func (p part) in(vector []float64) []float64 { return slices.Clip(vector[p.first:][:p.shape.Size()]) }

func (part) String() string                 { return "Result" }
func (p part) Shape([]Shape) (Shape, error) { return p.shape, nil }

func (p part) Kernel([]Shape) Kernel {
	return func(dst []float64, args [][]float64) error {
		copy(dst, p.in(args[0]))
		return nil
	}
}

func (p part) VJP(g, _ *Expr, args []*Expr, _ []bool) []*Expr {
	return []*Expr{Apply(padded{p, args[0].Size()}, g)}
}

// cotangent returns p's part of the cotangent of a packed vector. That is most often a sum of padded
// parts, which is taken apart here and never computed.
func (p part) cotangent(g *Expr) *Expr {
	switch op := g.op.(type) {
	case accumulate:
		terms := make([]*Expr, len(g.args))
		for i, term := range g.args {
			terms[i] = p.cotangent(term)
		}
		return sum(terms, p.shape)
	case padded:
		if reflect.DeepEqual(op.part, p) {
			return g.args[0]
		}
		return Zeros(p.shape...)
	}
	return Apply(p, g)
}

// padded is the adjoint of a part: it puts its argument in place among zeros.
type padded struct {
	part   part
	length int
}

func (padded) String() string                 { return "Result" }
func (p padded) Shape([]Shape) (Shape, error) { return Shape{p.length}, nil }

func (p padded) Kernel([]Shape) Kernel {
	return func(dst []float64, args [][]float64) error {
		clear(dst)
		copy(p.part.in(dst), args[0])
		return nil
	}
}

func (p padded) VJP(g, _ *Expr, _ []*Expr, _ []bool) []*Expr { return []*Expr{Apply(p.part, g)} }
