package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/hmm"
)

// product takes an HMM's transitions, emissions and initial distribution, and perhaps sequences.
type product struct {
	hmm.Structure
	name      string
	types     graph.Shape // the axis of types, if there is one
	params    []*graph.Expr
	count     int
	newScorer func() (scorer, error)

	// An exact product takes no sequences, and scores those of a language.
	language *hmm.Language
	length   int

	slopesAtZero bool      // whether the gradient looks for slopes through impossible sequences
	pinned       [3][]bool // for each parameter, the result of pinnedZeros
}

// findPinnedZeros prepares for the slopes at probabilities of zero.
func (p *product) findPinnedZeros() (err error) {
	p.slopesAtZero = true
	for i, param := range p.params {
		if param.IsConst() {
			continue
		}
		if p.pinned[i], err = pinnedZeros(param); err != nil {
			return err
		}
	}
	return nil
}

// A scorer runs a product's arguments through an engine. Its backward pass follows its forward one.
type scorer interface {
	forward(dst []float64, args [][]float64) error
	backward(grad hmm.Params, cotangent []float64)
}

type batchScorer struct{ *hmm.Batch }

func (s batchScorer) forward(dst []float64, args [][]float64) error {
	return s.Forward(dst, paramsOf(args), args[3])
}

func (s batchScorer) backward(grad hmm.Params, cotangent []float64) {
	s.Backward(grad, hmm.Params{}, nil, cotangent)
}

type exactScorer struct{ *hmm.Exact }

func (s exactScorer) forward(dst []float64, args [][]float64) error {
	s.Forward(dst, paramsOf(args))
	return nil
}

func (s exactScorer) backward(grad hmm.Params, cotangent []float64) {
	s.Backward(grad, hmm.Params{}, cotangent)
}

func paramsOf(fields [][]float64) hmm.Params {
	return hmm.Params{Transitions: fields[0], Emissions: fields[1], Initial: fields[2]}
}

func (p *product) String() string { return p.name }

func (p *product) Shape([]graph.Shape) (graph.Shape, error) {
	return append(append(graph.Shape{}, p.types...), p.count), nil
}

func (p *product) Kernel([]graph.Shape) graph.Kernel {
	k, _ := p.SharedKernel(nil)
	return k
}

// SharedKernel offers its scorer to the backward pass.
func (p *product) SharedKernel([]any) (graph.Kernel, any) {
	s, err := p.newScorer()
	if err != nil {
		return failing(err), nil
	}
	return s.forward, s
}

func (p *product) VJP(g, result *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	back := productBackward{forward: p, wanted: [3]bool(wanted)}
	var captured []*graph.Expr
	if p.slopesAtZero {
		back.cotangent, captured = cotangentFunction(g, result)
	}
	out := back.packing().unpack(graph.Apply(back, slices.Concat([]*graph.Expr{g, result}, args, captured)...))
	for _, sequences := range args[3:] {
		out = append(out, zerosLike(sequences))
	}
	return out
}

// productBackward takes the cotangent, the result and the arguments of a product, and packs the
// cotangents of the wanted parameters. Any further arguments are what its cotangent function captured.
type productBackward struct {
	forward   *product
	wanted    [3]bool
	cotangent *body // the cotangent as a function of the result, or nil if that is not needed
}

func (b productBackward) packing() packing {
	p := packing{{0}, {0}, {0}}
	for i, param := range b.forward.params {
		if b.wanted[i] {
			p[i] = param.Shape()
		}
	}
	return p
}

func (b productBackward) String() string { return "the gradient of " + b.forward.name }

func (b productBackward) Shape([]graph.Shape) (graph.Shape, error) {
	return graph.Shape{b.packing().size()}, nil
}

func (b productBackward) Kernel([]graph.Shape) graph.Kernel {
	k, _ := b.SharedKernel(make([]any, 2))
	return k
}

// SharedKernel uses the scorer that computed the result, or runs the forward pass again where the
// result came from outside the program.
func (b productBackward) SharedKernel(states []any) (graph.Kernel, any) {
	s, shared := states[1].(scorer)
	var scores []float64
	if !shared {
		var err error
		if s, err = b.forward.newScorer(); err != nil {
			return failing(err), nil
		}
		scores = make([]float64, b.forward.Types*b.forward.count)
	}
	layout, grads := b.packing(), make([][]float64, 3)
	var addSlopes boundarySlopes
	if b.cotangent != nil {
		addSlopes = b.newBoundarySlopes()
	}
	return func(dst []float64, args [][]float64) (err error) {
		if !shared {
			if err := s.forward(scores, args[2:]); err != nil {
				return err
			}
		}
		layout.split(grads, dst)
		for i, wanted := range b.wanted {
			if !wanted {
				grads[i] = nil
			}
		}
		s.backward(paramsOf(grads), args[0])
		if batch, ok := s.(batchScorer); ok && addSlopes != nil {
			err = addSlopes(batch.Batch, grads, args)
		}
		b.forward.clearPinned(grads, args[2:])
		return err
	}, nil
}

// clearPinned zeroes the cotangents of the pinned zeros.
func (p *product) clearPinned(grads, params [][]float64) {
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		for k, pinned := range p.pinned[i] {
			if pinned && params[i][k] == 0 {
				grad[k] = 0
			}
		}
	}
}
