package incentive

import (
	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/bellman"
	"github.com/gradus-go/gradus/internal/hmm"
)

// This file has the tuned ops of a finite horizon. They stand where SoftBellman and OperatorProduct do
// without one, but have first derivatives only, which is all that a Problem offers.

// firstOrder is the VJP of an op that is itself a gradient.
type firstOrder struct{}

func (firstOrder) VJP(_, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	cotangents := make([]*graph.Expr, len(args))
	for k := range cotangents {
		cotangents[k] = graph.Errorf("a finite horizon has no second derivative by the route autodiff")
	}
	return cotangents
}

// newInduction returns a solver for the action values of type i.
func (m *model) newInduction(i int) *bellman.Induction {
	f := m.Followers[i]
	return bellman.NewInduction(compressed(m.states*m.actions, m.states, m.dynamics[i]), m.actions, f.Discount, f.Temperature)
}

// inductionOp takes one type's rewards, and gives its action values at every step.
type inductionOp struct {
	*model
	follower int
}

func (inductionOp) String() string { return "BackwardInduction" }

func (op inductionOp) Shape([]graph.Shape) (graph.Shape, error) { return op.planShape(), nil }

func (op inductionOp) Kernel([]graph.Shape) graph.Kernel {
	solver := op.newInduction(op.follower)
	return func(dst []float64, args [][]float64) error {
		solver.Solve(dst, args[0])
		return nil
	}
}

func (op inductionOp) VJP(g, q *graph.Expr, _ []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{graph.Apply(inductionGradient{forward: op}, q, g)}
}

// inductionGradient takes the action values and their cotangent, and gives that of the rewards.
type inductionGradient struct {
	firstOrder
	forward inductionOp
}

func (inductionGradient) String() string { return "the gradient of BackwardInduction" }

func (inductionGradient) Shape(args []graph.Shape) (graph.Shape, error) { return args[0][1:], nil }

func (op inductionGradient) Kernel([]graph.Shape) graph.Kernel {
	solver := op.forward.newInduction(op.forward.follower)
	return func(dst []float64, args [][]float64) error {
		solver.Adjoint(dst, args[0], args[1])
		return nil
	}
}

// productOp is eq. 11 with a chain for each step. It takes the chains and some sequences, and gives their
// log-likelihoods. With a language it takes the chains alone, and gives the likelihoods of all its sequences.
type productOp struct {
	structure hmm.Structure
	language  *hmm.Language
}

// A pullback sets the cotangent of the chains from that of a product's latest result.
type pullback func(dst, cotangent []float64)

func (productOp) String() string { return "OperatorProduct" }

func (op productOp) Shape(args []graph.Shape) (graph.Shape, error) {
	if op.language != nil {
		return graph.Shape{op.structure.Types, op.language.Len()}, nil
	}
	return graph.Shape{op.structure.Types, args[1][0]}, nil
}

func (op productOp) Kernel(args []graph.Shape) graph.Kernel {
	k, _ := op.StatefulKernel(args, nil)
	return k
}

// StatefulKernel offers a pullback to the backward pass.
func (op productOp) StatefulKernel(args []graph.Shape, _ []any) (graph.Kernel, any) {
	if op.language != nil {
		exact, err := op.language.NewExact()
		forward := func(dst []float64, args [][]float64) error {
			if err == nil {
				exact.Forward(dst, hmm.Params{Transitions: args[0]})
			}
			return err
		}
		return forward, pullback(func(dst, g []float64) { exact.Backward(hmm.Params{Transitions: dst}, hmm.Params{}, g) })
	}
	batch, err := hmm.NewBatch(op.structure, args[1][0], args[1][1])
	forward := func(dst []float64, args [][]float64) error {
		if err != nil {
			return err
		}
		return batch.Forward(dst, hmm.Params{Transitions: args[0]}, args[1])
	}
	return forward, pullback(func(dst, g []float64) { batch.Backward(hmm.Params{Transitions: dst}, hmm.Params{}, nil, g) })
}

func (op productOp) VJP(g, result *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	cotangents := []*graph.Expr{graph.Apply(productGradient{forward: op}, append([]*graph.Expr{g, result}, args...)...)}
	for _, sequences := range args[1:] {
		cotangents = append(cotangents, graph.Zeros(sequences.Shape()...))
	}
	return cotangents
}

// productGradient takes the cotangent, the result and the arguments of a product, and gives the
// cotangent of the chains.
type productGradient struct {
	firstOrder
	forward productOp
}

func (productGradient) String() string { return "the gradient of OperatorProduct" }

func (productGradient) Shape(args []graph.Shape) (graph.Shape, error) { return args[2], nil }

func (op productGradient) Kernel(args []graph.Shape) graph.Kernel {
	k, _ := op.StatefulKernel(args, make([]any, len(args)))
	return k
}

// StatefulKernel runs the forward pass again only if the result was computed elsewhere.
func (op productGradient) StatefulKernel(args []graph.Shape, states []any) (graph.Kernel, any) {
	if pull, shared := states[1].(pullback); shared {
		return func(dst []float64, args [][]float64) error {
			pull(dst, args[0])
			return nil
		}, nil
	}
	forward, state := op.forward.StatefulKernel(args[2:], nil)
	scores := make([]float64, args[1].Size())
	return func(dst []float64, args [][]float64) error {
		err := forward(scores, args[2:])
		if err == nil {
			state.(pullback)(dst, args[0])
		}
		return err
	}, nil
}
