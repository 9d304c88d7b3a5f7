package ops

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/iterate"
	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// A pathSolver adds what a step that conserves something contributes to the derivative of its
// limit. The terms are those of fixedpoint_adjoint.go.
type pathSolver struct {
	*adjointSolver
	step          *graph.Program
	toVariables   *graph.Program // from cotangents of the parameters and the variables, those of the variables
	fromVariables *graph.Program // from the variables, the wanted parameters
	iterates      *iterate.Sequence
}

func (s *adjointSolver) newPathSolver() (p *pathSolver, err error) {
	p = &pathSolver{adjointSolver: s, iterates: s.forward.newSequence()}
	if p.step, err = graph.CompileBody(s.forward.inputs, s.forward.outputs); err != nil {
		return nil, err
	}
	if p.fromVariables, err = graph.CompileBody(s.variables, s.params); err != nil {
		return nil, err
	}
	given := make([]*graph.Expr, len(s.params))
	for k, param := range s.params {
		given[k] = graph.Var("cotangent", param.Shape()...)
	}
	// A variable in which the parameters have no derivative is not one that is being differentiated.
	pulled := slices.DeleteFunc(graph.VJP(s.params, given, s.variables), func(e *graph.Expr) bool { return e.Err() != nil })
	p.toVariables, err = graph.CompileBody(slices.Concat(given, s.variables), pulled)
	return p, err
}

// pullBack takes λ∞ back through the n steps that reach the limit, and adds to the result what it
// gives the parameters and the start. It keeps every √n-th iterate and computes the others again.
func (p *pathSolver) pullBack(lambda, start []float64, params [][]float64) error {
	step := stepOf(p.step, params)
	if err := p.iterates.Solve(step, start); err != nil {
		return err
	}
	steps := p.iterates.Steps
	stride := int(math.Sqrt(float64(steps))) + 1
	if err := limit.CheckMemory("the way to the fixed point", 16*float64(stride)*float64(len(start))); err != nil {
		return err
	}
	checkpoints, err := trajectory(step, start, steps, stride)
	if err != nil {
		return err
	}
	copy(p.parts[0], lambda)
	in := make([][]float64, 2+len(params)) // the parameters stay loaded
	for c, checkpoint := range slices.Backward(checkpoints) {
		segment, err := trajectory(step, checkpoint, min(stride, steps-c*stride), 1)
		if err != nil {
			return err
		}
		for _, z := range slices.Backward(segment) {
			in[0], in[1] = p.parts[0], z
			pulled, err := p.pullback.Run(in...)
			if err != nil {
				return err
			}
			copy(p.parts[0], pulled[0])
			for k := 1; k < len(pulled); k++ {
				kernel.Axpy(p.parts[k], 1, pulled[k])
			}
		}
	}
	return nil
}

// trajectory returns every stride-th of the first count iterates, beginning with z itself.
func trajectory(step iterate.Step, z []float64, count, stride int) (kept [][]float64, err error) {
	for k := 0; k < count && err == nil; k++ {
		if k%stride == 0 {
			kept = append(kept, slices.Clone(z))
		}
		z, err = step(z)
	}
	return kept, err
}
