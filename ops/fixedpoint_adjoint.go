package ops

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/iterate"
	"github.com/gradus-go/gradus/internal/kernel"
)

// The derivative of FixedPoint is reverse mode through infinitely many steps, which is known as reverse
// accumulation. Write J = ∂step/∂z and B = ∂step/∂θ at
// the limit, for the parameters θ. Going backwards, all but finitely many steps are at the limit, where
// the cotangent g becomes λₖ = (Jᵀ)ᵏg and each step adds Bᵀλₖ to the cotangent of θ.
//
// If the step contracts, λₖ vanishes and the answer is Bᵀ·Σλₖ. If it conserves something, λₖ tends to
// some λ∞ ≠ 0, and the answer has two more parts, which fixedpoint_path.go computes:
//
//	Bᵀ·Σ(λₖ − λ∞)  +  the pullback of λ∞ through the steps from the start  +  ∞·Bᵀλ∞.
//
// The last of them, the drift, must be zero for the derivative to exist.

// VJP applies a fixedPointAdjoint.
func (f *fixedPoint) VJP(g, z *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	a := &fixedPointAdjoint{forward: f, cotangent: graph.Var("cotangent", z.Shape()...)}
	pulled := f.pullBack(f.inputs, []*graph.Expr{a.cotangent}, append([]bool{true}, wanted[1:]...))
	for i, p := range pulled {
		if p != nil {
			a.wanted, a.pulled = append(a.wanted, i), append(a.pulled, p)
			a.packing = append(a.packing, p.Shape())
		}
	}
	if bad := failed(a.pulled...); bad != nil {
		return slices.Repeat([]*graph.Expr{bad}, len(args))
	}
	for _, i := range a.wanted[1:] {
		a.params = append(a.params, args[i])
	}
	a.variables = variablesOf(a.params)

	out := make([]*graph.Expr, len(args))
	for k, part := range a.unpack(graph.Apply(a, slices.Concat(args, []*graph.Expr{g, z}, a.variables)...)) {
		out[a.wanted[k]] = part
	}
	return out
}

// fixedPointAdjoint takes the arguments of a fixedPoint, the cotangent g, the limit z, and the
// variables below the parameters. Its result packs the cotangents of the start and of the wanted
// parameters.
type fixedPointAdjoint struct {
	forward *fixedPoint
	packing
	wanted    []int         // positions among forward's arguments, beginning with the start's
	cotangent *graph.Expr   // the variable λ
	pulled    []*graph.Expr // Jᵀλ, then Bᵀλ for each wanted parameter, on the body's inputs

	params, variables []*graph.Expr // the wanted parameters, as functions of the variables
}

func (a *fixedPointAdjoint) String() string { return "FixedPoint" }

func (a *fixedPointAdjoint) Shape([]graph.Shape) (graph.Shape, error) {
	return graph.Shape{a.size()}, nil
}

// VJP uses ⟨v, adjoint(g)⟩ = ⟨g, ż⟩, where ż is the tangent of the limit along v. That tangent is
// itself a fixed point, of the step and its linearisation run side by side, so derivatives of every
// order come from these two ops.
func (a *fixedPointAdjoint) VJP(v, _ *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	f, directions := a.forward, a.unpack(v)
	count := len(f.inputs)
	g := args[count]

	// The tangent is built on the body's inputs and on fresh directions, which the arguments then replace.
	fresh := make([]*graph.Expr, len(directions))
	for k, d := range directions {
		fresh[k] = graph.Var("direction", d.Shape()...)
	}
	linearised := graph.Substitute(graph.VJP(a.pulled, fresh, []*graph.Expr{a.cotangent}),
		[]*graph.Expr{a.cotangent}, []*graph.Expr{zerosLike(g)})[0]
	pair := []*graph.Expr{f.inputs[0], fresh[0]}
	inputs, at := slices.Concat(f.inputs, fresh), slices.Concat(args[:count], directions)
	both := FixedPoint(func(z *graph.Expr) *graph.Expr {
		next := graph.Substitute([]*graph.Expr{f.outputs[0], linearised}, pair, []*graph.Expr{Index(z, 0, 0), Index(z, 0, 1)})
		return Stack(0, next...)
	}, Stack(0, pair...), &f.settings)
	tangent := body{inputs, []*graph.Expr{Index(both, 0, 1)}}

	out := cotangents(wanted, func(i int) *graph.Expr { return zerosLike(args[i]) })
	copy(out[:count], tangent.pullBack(at, []*graph.Expr{g}, slices.Concat(wanted[:count], make([]bool, len(fresh)))))
	out[count] = graph.Substitute(tangent.outputs, inputs, at)[0]
	return out
}

func (a *fixedPointAdjoint) Kernel([]graph.Shape) graph.Kernel {
	s, err := a.newSolver()
	if err != nil {
		return failing(err)
	}
	return s.run
}

// An adjointSolver holds the programs and buffers of one use of a fixedPointAdjoint.
type adjointSolver struct {
	*fixedPointAdjoint
	linearise *graph.Program // from z and the parameters, what Jᵀλ needs that does not depend on λ
	transpose *graph.Program // from λ and that, Jᵀλ
	pullback  *graph.Program // from λ, z and the parameters, Jᵀλ and Bᵀλ
	term, sum *iterate.Sequence
	termCount float64 // how many times the sum holds λ∞
	nextSum   []float64
	parts     [][]float64 // of the result
	path      *pathSolver // made when a step first turns out to conserve something
}

func (a *fixedPointAdjoint) newSolver() (s *adjointSolver, err error) {
	f := a.forward
	s = &adjointSolver{
		fixedPointAdjoint: a, term: f.newSequence(), sum: f.newSequence(),
		nextSum: make([]float64, a.cotangent.Size()), parts: make([][]float64, len(a.packing)),
	}
	transposed, coefficients := closeOver([]*graph.Expr{a.cotangent}, a.pulled[:1])
	if s.linearise, err = graph.CompileBody(f.inputs, coefficients); err != nil {
		return nil, err
	}
	if s.transpose, err = graph.CompileBody(transposed.inputs, transposed.outputs); err != nil {
		return nil, err
	}
	s.pullback, err = graph.CompileBody(append([]*graph.Expr{a.cotangent}, f.inputs...), a.pulled)
	return s, err
}

func (s *adjointSolver) run(dst []float64, args [][]float64) error {
	count := len(s.forward.inputs)
	start, params, g, z, variables := args[0], args[1:count], args[count], args[count+1], args[count+2:]
	atLimit := append([][]float64{z}, params...)
	conserves, err := s.sumTerms(g, atLimit)
	if err != nil {
		return err
	}
	if conserves {
		kernel.Axpy(s.sum.Z, -s.termCount, s.term.Z)
	}
	pulled, err := s.pullback.Run(append([][]float64{s.sum.Z}, atLimit...)...)
	if err != nil {
		return err
	}
	s.split(s.parts, dst)
	clear(s.parts[0])
	for k := 1; k < len(pulled); k++ {
		copy(s.parts[k], pulled[k])
	}
	if !conserves {
		return nil
	}
	if s.path == nil {
		if s.path, err = s.newPathSolver(); err != nil {
			return err
		}
	}
	if err := s.path.pullBack(s.term.Z, start, params); err != nil {
		return err
	}
	if err := s.path.checkDrift(s.term.Z, z, variables); err != nil {
		return err
	}
	return s.path.checkSlope(g, start, z, params, variables)
}

// sumTerms iterates λₖ in s.term and Σλₖ in s.sum until either converges. The step conserves
// something if λₖ converges first, and not to zero.
func (s *adjointSolver) sumTerms(g []float64, atLimit [][]float64) (conserves bool, err error) {
	var exact iterate.Step // nil while the programs are not linearised at z
	transpose := func(lambda []float64) (_ []float64, err error) {
		if exact == nil {
			if exact, err = s.linearisedAt(atLimit); err != nil {
				return nil, err
			}
		}
		return exact(lambda)
	}
	// The limit has rounding errors, which make an element of J that should cancel slightly nonzero.
	noisyTranspose := func(lambda []float64) ([]float64, error) {
		exact = nil
		noisy, err := s.linearisedAt(append([][]float64{iterate.Perturb(atLimit[0], 0)}, atLimit[1:]...))
		if err != nil {
			return nil, err
		}
		return noisy(lambda)
	}

	s.term.Start(g)
	s.sum.Start(g)
	s.termCount = 1
	for !s.sum.Exhausted() {
		term, err := transpose(s.term.Z)
		if err != nil {
			return false, err
		}
		s.termCount++
		kernel.Map(kernel.Add, s.nextSum, s.sum.Z, term, nil)
		if converged, err := s.sum.Push(s.nextSum, nil, nil); converged || err != nil {
			return false, err
		}
		if converged, err := s.term.Push(term, transpose, noisyTranspose); converged || err != nil {
			return !s.term.Vanished(), err
		}
		if !s.sum.Exhausted() {
			s.termCount += s.term.Deflate(s.sum)
		}
	}
	if err := s.sum.Verdict(); err != nil {
		return false, fmt.Errorf("its derivative %w", withAdvice(err, adjointAdvice))
	}
	return false, nil
}

// linearisedAt returns λ ↦ Jᵀλ for the given z and parameters. It is valid until the next call.
func (s *adjointSolver) linearisedAt(at [][]float64) (iterate.Step, error) {
	coefficients, err := s.linearise.Run(at...)
	return stepOf(s.transpose, coefficients), err
}

var adjointAdvice = map[iterate.Behaviour]string{
	iterate.Slow:        iterationAdvice[iterate.Slow],
	iterate.Oscillating: iterationAdvice[iterate.Oscillating],
	iterate.RunningAway: "the iterates rest on a fixed point that does not attract them, so the limit has no derivative: " +
		"start elsewhere, or rearrange the equation so that the step contracts there",
}
