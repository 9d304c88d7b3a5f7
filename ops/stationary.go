package ops

import (
	"math"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
	"github.com/gradus-go/gradus/internal/markov"
)

// Stationary returns the distribution π with π·P = π, for transitions P of shape (from, to). A row
// whose sum is within 0.001 of 1 is rescaled. The chain may be periodic and may have transient
// states, but more than one closed class is an error.
//
// It uses GTH elimination, so each probability has a small relative error, even if it is tiny or the
// chain nearly falls apart. Derivatives of all orders are implicit, and include the rescaling. The
// value and each derivative take time of order n³.
func Stationary(transitions *graph.Expr) *graph.Expr {
	if bad := failed(transitions); bad != nil {
		return bad
	}
	shape := transitions.Shape()
	if len(shape) != 2 || shape[0] != shape[1] || shape[0] == 0 {
		return graph.Errorf("Stationary: the transitions have shape %v, not (states, states)", shape)
	}
	const bytesPerEntry = 32 // the factors, a solve's scratch and the rows of the entries
	if err := limit.CheckMemory("the stationary distribution", bytesPerEntry*float64(shape.Size())); err != nil {
		return graph.Errorf("Stationary: %w", err)
	}
	rows := &stochasticRows{name: "Stationary"}
	for i := range shape[0] + 1 {
		rows.start = append(rows.start, int32(i*shape[0]))
	}
	return graph.Apply(stationary, Reshape(graph.Apply(rows, Reshape(transitions, -1)), shape...))
}

// chainSolve is one of three solves with I − P, which between them hold all their own derivatives.
// Each takes P, whose diagonal counts as 1 less the rest of its row.
type chainSolve int

const (
	stationary chainSolve = iota // gives π
	poisson                      // takes r too, and gives h(j) − h(i) for (I − P)h = r − π·r
	response                     // takes a matrix too, and is the transpose of poisson
)

func (chainSolve) String() string { return "Stationary" }

func (s chainSolve) Shape(args []graph.Shape) (graph.Shape, error) {
	if s == poisson {
		return args[0], nil
	}
	return graph.Shape{args[0][0]}, nil
}

func (s chainSolve) Kernel(shapes []graph.Shape) graph.Kernel {
	chain := markov.NewChain(shapes[0][0])
	return func(dst []float64, args [][]float64) error {
		if !kernel.Finite(args[0]) {
			kernel.Map(kernel.Copy, dst, []float64{math.NaN()}, nil, nil)
			return nil
		}
		if err := chain.Factorise(args[0]); err != nil {
			return err
		}
		switch s {
		case stationary:
			chain.Stationary(dst)
		case poisson:
			chain.Poisson(dst, args[1])
		case response:
			chain.Response(dst, args[1])
		}
		return nil
	}
}

// VJP pairs a vector x over the states with differences D from Poisson's equation. One is the result
// and the other solves for the cotangent, and P's cotangent is x(i)·D(i,j).
func (s chainSolve) VJP(g, result *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	if s == poisson {
		x := graph.Apply(response, args[0], g)
		return []*graph.Expr{times(Reshape(x, -1, 1), result), x}
	}
	differences := graph.Apply(poisson, args[0], g)
	return []*graph.Expr{times(Reshape(result, -1, 1), differences), differences}[:len(args)]
}
