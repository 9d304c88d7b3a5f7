package incentive

import (
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/ops"
)

// conditionalEntropy returns H(type | y) in bits. The likelihoods P(y|i) have shape (types, sequences),
// and the prior P(i) is a constant of shape (types, 1).
//
// Its derivative is stated by hand. In
//
//	H = −Σ P(i)·P(y|i)·log₂ P(i|y),
//
// the terms that come from differentiating the logarithm cancel, because each posterior adds up to 1:
// Σᵢ P(i,y)·∇log P(i|y) = P(y)·∇Σᵢ P(i|y) = 0. What remains is
//
//	∂H/∂P(y|i) = −P(i)·log₂ P(i|y),
//
// which the value has already computed. That is an ordinary expression of the likelihoods, so higher
// derivatives follow from it by the chain rule. Where P(i,y) is zero, the derivative is taken as zero.
func conditionalEntropy(likelihoods, prior *graph.Expr) *graph.Expr {
	joint := ops.Mul(likelihoods, prior)
	posterior := ops.Where(joint, ops.Div(joint, ops.Sum(joint, 0)), graph.Scalar(1))
	gradient := ops.Mul(ops.Log(posterior), ops.Scale(prior, -1/math.Ln2))
	return graph.Apply(entropyOp{}, ops.Sum(ops.Mul(likelihoods, gradient)), likelihoods, gradient)
}

// entropyOp attaches its stated derivative to the conditional entropy. Its arguments are the value, the
// likelihoods and the gradient in them. It hands the value on as a reshape does, so it costs nothing when
// the program runs, and what lies on either side of it still fuses.
type entropyOp struct{}

func (entropyOp) String() string                                { return "ConditionalEntropy" }
func (entropyOp) Form() fuse.Form                               { return fuse.Form{Kind: fuse.Reshape} }
func (entropyOp) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (entropyOp) Kernel([]graph.Shape) graph.Kernel {
	return func(dst []float64, args [][]float64) error {
		copy(dst, args[0])
		return nil
	}
}

// VJP sends the whole derivative to the likelihoods, and none through the arguments computed from them.
func (entropyOp) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	value, gradient := args[0], args[2]
	return []*graph.Expr{graph.Zeros(value.Shape()...), ops.Mul(g, gradient), graph.Zeros(gradient.Shape()...)}
}
