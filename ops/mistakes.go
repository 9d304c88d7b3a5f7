package ops

// The files mistakes*.go hold wrong derivatives, on purpose: those that people derive. Package diagnose
// tries each, to see whether it reproduces a gradient that has failed its check. Nothing else uses them.

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
	"github.com/gradus-go/gradus/ops/internal/mistake"
)

// through returns the VJP of f, which builds a value of an op's shape from the op's arguments.
func through(f func(args []*graph.Expr) *graph.Expr) mistake.Rule {
	return func(g, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
		inputs := make([]*graph.Expr, len(args))
		for i, a := range args {
			inputs[i] = graph.Var("argument", a.Shape()...)
		}
		return body{inputs, []*graph.Expr{f(inputs)}}.pullBack(args, []*graph.Expr{g}, wanted)
	}
}

// heldUnless returns x, which is differentiated only where the condition is not zero.
func heldUnless(condition, x *graph.Expr) *graph.Expr { return Where(condition, x, StopGradient(x)) }

// slopeOf returns zeros that have the derivative of x.
func slopeOf(x *graph.Expr) *graph.Expr { return Sub(x, StopGradient(x)) }

// unit returns a vector of n zeros with a 1 at k.
func unit(n, k int) []float64 {
	v := make([]float64, n)
	v[k] = 1
	return v
}

func isSquare(shape graph.Shape) bool {
	last := len(shape) - 1
	return last > 0 && shape[last] > 1 && shape[last] == shape[last-1]
}

func (m matmul) Mistakes(args []*graph.Expr) (all []mistake.Variant) {
	for i, factor := range args {
		if !isSquare(factor.Shape()) {
			continue
		}
		flipped := m
		flipped.transposed[i] = !m.transposed[i]
		replace := func(wrong mistake.Rule) mistake.Rule { // in the cotangent of the other factor
			return func(g, y *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
				out := m.VJP(g, y, args, wanted)
				out[1-i] = wrong(g, y, args, wanted)[1-i]
				return out
			}
		}
		diagonal := func(g, y *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
			args = slices.Clone(args)
			args[i] = keepIf(identityMatrix(columnsOf(args[i].Shape())), args[i])
			return m.VJP(g, y, args, wanted)
		}
		if op := factor.Op(); op != nil && op.String() == "Inv" {
			all = append(all, mistake.Variant{Kind: gradcheck.Transposed, Text: untransposed, VJP: m.untransposedSolve(i)})
		}
		matrix := "the matrix"
		if isSquare(args[1-i].Shape()) {
			matrix = []string{"the left factor", "the right factor"}[i]
		}
		all = append(all,
			mistake.Variant{Kind: gradcheck.Transposed, Text: "does not transpose " + matrix + " on the way back through %s", VJP: replace(flipped.VJP)},
			mistake.Variant{Kind: gradcheck.LocalRule, Text: "keeps only the diagonal of " + matrix + " on the way back through %s", VJP: replace(diagonal)})
	}
	return all
}

// untransposedSolve treats a product whose i-th factor is an inverse X as one solve, in whose adjoint X stands for Xᵀ.
// That is the right VJP of X⁻ᵀ·X·g or, for a right factor, of g·X·X⁻ᵀ.
func (m matmul) untransposedSolve(i int) mistake.Rule {
	return func(g, y *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
		x := args[i]
		if i == 0 {
			return m.VJP(Solve(adjoint(x), MatMul(x, g)), y, args, wanted)
		}
		return m.VJP(adjoint(Solve(x, adjoint(MatMul(g, x)))), y, args, wanted)
	}
}

func (m sparseMul) Mistakes([]*graph.Expr) []mistake.Variant {
	if m.a.csr.Rows != m.a.csr.Cols {
		return nil
	}
	return []mistake.Variant{{Kind: gradcheck.Transposed, Text: "does not transpose the matrix on the way back through %s", VJP: sparseMul{m.a.transposed()}.VJP}}
}

func (transpose) Mistakes([]*graph.Expr) []mistake.Variant {
	return []mistake.Variant{{Kind: gradcheck.Transposed, Text: "does not transpose back through %s", VJP: reshape{}.VJP}}
}

func (c composite) Mistakes([]*graph.Expr) []mistake.Variant {
	one := graph.Scalar(1)
	variant := func(kind gradcheck.Kind, text string, vjp func(g, y, x *graph.Expr) *graph.Expr) mistake.Variant {
		return mistake.Variant{Kind: kind, Text: text, VJP: composite{c.name, vjp}.VJP}
	}
	const (
		normaliser = "treats the normaliser of %s as a constant"
		diagonal   = "keeps only the diagonal of the Jacobian of %s"
	)
	switch c.name {
	case "Softmax":
		return []mistake.Variant{
			variant(gradcheck.HeldConstant, normaliser+": p·g lacks the baseline of p·(g − Σp·g)",
				func(g, p, _ *graph.Expr) *graph.Expr { return times(g, p) }),
			variant(gradcheck.LocalRule, diagonal+", p·(1 − p)",
				func(g, p, _ *graph.Expr) *graph.Expr { return times(g, Mul(p, Sub(one, p))) }),
		}
	case "LogSoftmax":
		return []mistake.Variant{
			variant(gradcheck.HeldConstant, normaliser+": g lacks the second term of g − p·Σg",
				func(g, _, _ *graph.Expr) *graph.Expr { return g }),
			variant(gradcheck.LocalRule, diagonal+", 1 − p",
				func(g, y, _ *graph.Expr) *graph.Expr { return times(g, Sub(one, Exp(y))) }),
		}
	case "LogSumExp":
		return []mistake.Variant{variant(gradcheck.LocalRule, "leaves out the derivative of the logarithm in %s: the weights eˣ are not normalised",
			func(g, _, x *graph.Expr) *graph.Expr { return times(g, Exp(x)) })}
	}
	return nil
}

func (n norm) Mistakes([]*graph.Expr) (all []mistake.Variant) {
	for _, slope := range []float64{1, 2} {
		all = append(all, mistake.Variant{
			Kind: gradcheck.LocalRule,
			Text: map[float64]string{1: "does not divide by the length in the derivative of %s", 2: "leaves out the derivative of the square root in %s"}[slope],
			VJP:  composite{n.name, func(g, _, x *graph.Expr) *graph.Expr { return times(Reshape(g, n.kept...), Scale(x, slope)) }}.VJP,
		})
	}
	return all
}
