package ops

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/hmm"
	"github.com/gradus-go/gradus/internal/kernel"
)

// This file holds what OperatorProduct needs to differentiate at probabilities of exactly zero.

// cotangentFunction returns the cotangent g of a result as a function, and the further values that it
// uses. Its own inputs are the result, and what stands in for an outer cotangent of zero. It returns
// nil if g is known not to depend on the result.
func cotangentFunction(g, result *graph.Expr) (*body, []*graph.Expr) {
	moved, standIn := graph.Var("log-likelihoods", result.Shape()...), graph.Var("stand-in")
	inputs := []*graph.Expr{moved, standIn}
	from, to := []*graph.Expr{result}, []*graph.Expr{moved}
	depends := map[*graph.Expr]bool{result: true}
	var visit func(e *graph.Expr) bool
	visit = func(e *graph.Expr) bool {
		if _, seen := depends[e]; seen || e.IsConst() {
			return depends[e]
		}
		depends[e] = false
		if op, ok := e.Op().(elementwise); ok && op.name == "StopGradient" {
			from, to = append(from, e), append(to, e) // it keeps its value when the result moves
			return false
		}
		if _, ok := e.Op().(outerCotangent); ok {
			from, to = append(from, e), append(to, replaceZeros(e.Args()[0], e.Args()[1], standIn))
			depends[e] = true
			return true
		}
		for _, a := range e.Args() {
			depends[e] = visit(a) || depends[e]
		}
		return depends[e]
	}
	if !visit(g) {
		if !usesOtherVariables(g, result) {
			return nil, nil
		}
		// The cotangent is a variable of the caller's, and how it would move is not known. NaN then
		// makes an error of what would be a slope of zero.
		known := cmp.Or(knownElements{}.of(g), Broadcast(graph.Scalar(math.NaN()), g.Shape()...))
		return &body{inputs: inputs, outputs: []*graph.Expr{known}}, nil
	}
	f, captured := closeOver(inputs, graph.Substitute([]*graph.Expr{g}, from, to))
	return &f, captured
}

// outerCotangent takes the cotangent of a result y of a loop's step, and y, and hands the cotangent
// on. It marks for cotangentFunction a value that depends on y through what follows the step.
type outerCotangent struct{}

// markOuterCotangent marks the cotangent g of a step's result y, if y comes from an operator product.
func markOuterCotangent(g, y *graph.Expr) *graph.Expr {
	needsMark := func(e *graph.Expr) bool {
		p, ok := e.Op().(*product)
		return ok && p.slopesAtZero
	}
	if !slices.ContainsFunc(varyingBelow([]*graph.Expr{y}, nil), needsMark) {
		return g
	}
	return graph.Apply(outerCotangent{}, g, y)
}

func (outerCotangent) String() string                                { return "the cotangent of a loop's step" }
func (outerCotangent) Form() fuse.Form                               { return fuse.Form{Kind: fuse.Reshape} }
func (outerCotangent) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }
func (c outerCotangent) Kernel(args []graph.Shape) graph.Kernel      { return plain(c, args) }

func (outerCotangent) VJP(g, _ *graph.Expr, args []*graph.Expr, _ []bool) []*graph.Expr {
	return []*graph.Expr{g, zerosLike(args[1])}
}

// replaceZeros returns the cotangent g of y, with standIn for its zeros, or NaN where y is infinite.
// Such a zero, as from exp(y), would grow if y became finite, at a rate that the step cannot see.
func replaceZeros(g, y, standIn *graph.Expr) *graph.Expr {
	return Where(g, g, Where(isFinite(y), standIn, graph.Scalar(math.NaN())))
}

// boundarySlopes adds to a gradient the slopes through impossible sequences.
type boundarySlopes func(batch *hmm.Batch, grads, args [][]float64) error

// newBoundarySlopes returns the function for one kernel of b, whose arguments it takes.
//
// An outer cotangent of zero hides a slope only if that slope is infinite, as in (√P)². So in the step
// of a loop the slopes are found again with 1 for such zeros, and any that is not finite gives NaN.
func (b productBackward) newBoundarySlopes() boundarySlopes {
	cotangentAt := evaluator(b.cotangent)
	add := func(batch *hmm.Batch, grads, args [][]float64, standIn float64) error {
		captured := args[len(args)-len(b.cotangent.inputs[2:]):]
		return batch.AddBoundarySlopes(paramsOf(grads), paramsOf(args[2:]), args[0], hmm.Boundary{
			Pinned: b.forward.pinned,
			CotangentAt: func(logLik []float64) ([]float64, error) {
				return cotangentAt(append([][]float64{logLik, {standIn}}, captured...))
			},
		})
	}
	usesStandIn := slices.Contains(variablesOf(b.cotangent.outputs), b.cotangent.inputs[1])
	return func(batch *hmm.Batch, grads, args [][]float64) error {
		if kernel.Finite(args[1]) {
			return nil
		}
		if err := add(batch, grads, args, 0); err != nil || !usesStandIn {
			return err
		}
		trial := make([][]float64, len(grads))
		for i, grad := range grads {
			trial[i] = make([]float64, len(grad))
		}
		err := add(batch, trial, args, 1)
		for i, grad := range grads {
			kernel.Axpy(grad, 1, nanUnlessFinite(trial[i]))
		}
		return err
	}
}

// nanUnlessFinite overwrites x with 0 where it is finite and NaN elsewhere, and returns it.
func nanUnlessFinite(x []float64) []float64 {
	for k := range x {
		x[k] *= 0
	}
	return x
}

// usesOtherVariables reports whether e depends on a variable that base does not.
func usesOtherVariables(e, base *graph.Expr) bool {
	seen := map[*graph.Expr]bool{}
	var meetsNewVariable func(e *graph.Expr) bool
	meetsNewVariable = func(e *graph.Expr) bool {
		if seen[e] || e.IsConst() {
			return false
		}
		seen[e] = true
		found := e.Op() == nil
		for _, a := range e.Args() {
			found = meetsNewVariable(a) || found
		}
		return found
	}
	meetsNewVariable(base)
	return meetsNewVariable(e)
}

// evaluator returns a function that runs f. It compiles f at its first call, which most programs
// never make.
func evaluator(f *body) func(inputs [][]float64) ([]float64, error) {
	compile := sync.OnceValues(func() (*graph.Program, error) { return graph.CompileBody(f.inputs, f.outputs) })
	return func(inputs [][]float64) ([]float64, error) {
		program, err := compile()
		if err != nil {
			return nil, err
		}
		out, err := program.Run(inputs...)
		if err != nil {
			return nil, err
		}
		return out[0], nil
	}
}

// pinnedZeros marks the elements of e that are zero at any value of the variables, such as the
// masked transitions of a left-to-right model. It returns nil if it finds none.
//
// The slope in such an element can overflow, when the forbidden move would explain a long sequence
// far better. It is of no consequence, but the chain rule would make Inf·0 = NaN of it.
func pinnedZeros(e *graph.Expr) ([]bool, error) {
	known := knownElements{}.of(e)
	if known == nil {
		return nil, nil
	}
	values, err := known.Value()
	if !slices.Contains(values, 0) {
		return nil, err
	}
	pinned := make([]bool, len(values))
	for k, v := range values {
		pinned[k] = v == 0
	}
	return pinned, nil
}

// knownElements propagates constants element by element. It maps an expression to a constant one
// with NaN for each element that may vary, or to nil if all may.
type knownElements map[*graph.Expr]*graph.Expr

func (known knownElements) of(e *graph.Expr) *graph.Expr {
	if e.IsConst() {
		return e
	}
	if _, seen := known[e]; !seen {
		known[e] = known.derive(e)
	}
	return known[e]
}

func (known knownElements) derive(e *graph.Expr) *graph.Expr {
	op, ok := e.Op().(fuse.Former)
	if !ok {
		return nil
	}
	unknown, args, anyKnown := graph.Scalar(math.NaN()), e.Args(), false
	for i, a := range args {
		if args[i] = known.of(a); args[i] == nil {
			args[i] = Broadcast(unknown, a.Shape()...)
		} else {
			anyKnown = true
		}
	}
	if !anyKnown {
		return nil
	}
	zero, minusInf := graph.Scalar(0), graph.Scalar(math.Inf(-1))
	plain := graph.Apply(e.Op(), args...) // right for any op that passes NaN on
	if c, ok := op.(composite); ok && c.name == "Softmax" {
		return Where(isMask(args[1]), zero, unknown)
	}
	form := op.Form()
	switch form.Kind {
	case fuse.Reshape, fuse.Transpose, fuse.Take, fuse.Scatter, fuse.Concat:
		return plain
	case fuse.Map:
	default:
		return nil
	}
	switch form.Code {
	case kernel.Copy, kernel.Neg, kernel.Exp, kernel.Log, kernel.Square, kernel.Abs, kernel.Sigmoid, kernel.Softplus:
		return plain
	case kernel.Where:
		return Where(Equal(args[0], args[0]), plain, unknown)
	case kernel.Mul, kernel.MulZero:
		return Where(Maximum(Equal(args[0], zero), Equal(args[1], zero)), zero, plain)
	case kernel.Div:
		return Where(Equal(args[0], zero), zero, plain)
	case kernel.Add:
		return Where(Maximum(isMask(args[0]), isMask(args[1])), minusInf, plain)
	case kernel.Sub:
		return Where(isMask(args[0]), minusInf, plain)
	}
	return nil
}

// isMask is 1 where a constant logit stands for −∞, as −1e9 often does. Should the other logits be
// as low, the probability is not zero after all, and its mark is ignored.
func isMask(logit *graph.Expr) *graph.Expr {
	const highestMask = -1e6
	return Less(logit, graph.Scalar(highestMask))
}
