// Package mistake is how the ops tell package diagnose the ways in which people get their derivatives wrong.
package mistake

import (
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
)

// A Rule is a VJP, as in [graph.Op]. It must capture no expression that varies, since it is applied
// to every use of an op.
type Rule = func(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr

// A Variant is one wrong way to differentiate an op. It has a VJP or a Value.
type Variant struct {
	Kind gradcheck.Kind
	// Text continues "your gradient …". In it, %s stands for the op as its user wrote it.
	Text string

	VJP Rule
	// Value is another function of the arguments, of the same shape, that is differentiated in the op's place.
	Value func(args []*graph.Expr) *graph.Expr
}

// A Source is an op with mistakes of its own, beyond those that can be made at any op.
type Source interface {
	Mistakes(args []*graph.Expr) []Variant
}

// A Loop is an op with a graph inside it, in which further mistakes can be made.
type Loop interface {
	// Body returns that graph. The first inputs, as many as states, are the op's own unknowns.
	// The others stand for its last arguments.
	Body() (inputs, outputs []*graph.Expr, states int)
	// VJPWith returns the op's VJP for other outputs, which have the same values but another derivative.
	VJPWith(outputs []*graph.Expr) Rule
}

// Continued returns what a loop's input would be at one more step, from its last three values. Constants go on in a
// geometric progression if they are one, as γᵗ is, and else in an arithmetic one. Anything else stays as it was.
func Continued(a, b, c *graph.Expr) *graph.Expr {
	var last [3][]float64
	for k, e := range []*graph.Expr{a, b, c} {
		if !e.IsConst() || e.Size() != c.Size() {
			return c
		}
		var err error
		if last[k], err = e.Value(); err != nil {
			return c
		}
	}
	const tolerance = 1e-9 // far above the rounding of a power
	next := make([]float64, c.Size())
	for i := range next {
		a, b, c := last[0][i], last[1][i], last[2][i]
		if next[i] = 2*c - b; math.Abs(a*c-b*b) < tolerance*b*b {
			next[i] = c * c / b
		}
	}
	if len(c.Shape()) == 0 {
		return graph.Scalar(next[0])
	}
	return graph.Const(next, c.Shape()...)
}
