//go:build unix && !purego

package nest

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/formula"
)

// A translation is a nest whose body is a formula.Program, in which input k is the load at position k
// of the original body.
type translation struct {
	*Nest
	formula.Program
	needed []bool // for each instruction of the program
	writes []write
}

// A write is a Store or an Accumulate.
type write struct {
	*Instruction
	operands []formula.Value // one, or two whose product is added with a fused multiply-add
	after    int             // how many instructions of the program precede it
}

// reducesLanes reports whether every turn of the innermost loop accumulates into one address.
func (w *write) reducesLanes() bool { return w.Kind == Accumulate && w.Access.innerStride() == 0 }

func translate(n *Nest, hasScale bool) *translation {
	t := &translation{Nest: n, Program: formula.Program{HasScale: hasScale}}
	values := make([]formula.Value, len(n.Body))
	for k := range n.Body {
		switch in := &n.Body[k]; in.Kind {
		case Constant:
			values[k] = t.Number(in.Value)
		case Load:
			values[k] = t.Input(k)
		case Apply:
			values[k] = t.Apply(in.Code, values[in.Args[0]], values[in.Args[1]], values[in.Args[2]])
		default:
			w := write{in, []formula.Value{values[in.Args[0]]}, len(t.Code)}
			// Only a sum is contracted. Other values may be computed twice, and must then agree exactly.
			if term := t.Code[w.operands[0]]; in.Kind == Accumulate && in.Code == kernel.Add && term.Op == formula.Mul {
				w.operands = term.Operands()
			}
			t.writes = append(t.writes, w)
		}
	}
	var results []formula.Value
	for _, w := range t.writes {
		results = append(results, w.operands...)
	}
	t.needed = t.Needed(results...)
	return t
}

// encodable reports whether every stride fits the 32 bits that instructions have for a constant, as
// a number of bytes and, for the innermost loop, across the lanes of a vector.
func (t *translation) encodable() bool {
	const maxStride, maxInnerStride = 1<<28 - 1, 1 << 23
	return !slices.ContainsFunc(t.Body, func(in Instruction) bool {
		a := in.Access
		return a != nil && (a.innerStride() > maxInnerStride || a.Row > maxStride || len(a.Strides) > 0 && slices.Max(a.Strides) > maxStride)
	}) && !slices.ContainsFunc(t.Loops, func(l Loop) bool { return l.Tiled && l.Count > maxStride })
}

// operations counts the instructions that one turn of the innermost loop runs.
func (t *translation) operations() int {
	count := len(t.writes)
	for v, in := range t.Code {
		if t.needed[v] && in.Op != formula.Constant {
			count++
		}
	}
	return count
}
