package ops

import (
	"fmt"
	"math"
	"math/rand/v2"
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
	step        *graph.Program
	toVariables *graph.Program // from cotangents of the parameters and the variables, those of the variables
	iterates    *iterate.Sequence
}

func (s *adjointSolver) newPathSolver() (p *pathSolver, err error) {
	p = &pathSolver{adjointSolver: s, iterates: s.forward.newSequence()}
	if p.step, err = graph.CompileBody(s.forward.inputs, s.forward.outputs); err != nil {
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

const (
	// driftPerTolerance is the drift that counts as zero, as a multiple of the tolerance and relative
	// to the terms that cancel in it. The limit is known only to the tolerance, and so is the drift.
	driftPerTolerance = 100

	// minDrift keeps that bound above rounding errors when the tolerance is very tight.
	minDrift = 1e-10

	// driftProbes is how many random sums measure the terms. One alone may be small by chance.
	driftProbes = 3

	// probeOffset is how far, relatively, a probe moves z, since the terms may all vanish at the limit.
	probeOffset = 0.01
)

// checkDrift returns an error unless Bᵀλ∞ is zero. That has to be judged in the variables and not in
// the parameters: p ← pP drifts in P, but not in the variables of a P whose rows always sum to 1. The
// drift is then a sum of terms that cancel, and their size is that of the same sum with random weights.
func (p *pathSolver) checkDrift(lambda, z []float64, variables [][]float64) error {
	pull := func(lambda, z []float64, reweigh func(k int, cotangent []float64)) ([]float64, error) {
		in := make([][]float64, 1+len(p.forward.inputs)) // the parameters stay loaded
		in[0], in[1] = lambda, z
		pulled, err := p.pullback.Run(in...)
		if err != nil {
			return nil, err
		}
		var given [][]float64
		for k := 1; k < len(pulled); k++ {
			cotangent := slices.Clone(pulled[k])
			reweigh(k, cotangent)
			given = append(given, cotangent)
		}
		out, err := p.toVariables.Run(slices.Concat(given, variables)...)
		return slices.Concat(out...), err
	}
	drift, err := pull(lambda, z, func(int, []float64) {})
	if err != nil {
		return err
	}

	rng := rand.New(rand.NewPCG(1, 0))
	weight := func() float64 { return 2*rng.Float64() - 1 }
	terms := make([]float64, len(drift))
	for range driftProbes {
		weighted, moved := slices.Clone(lambda), slices.Clone(z)
		for i := range z {
			weighted[i] *= weight()
			moved[i] *= 1 + probeOffset*weight()
		}
		probe, err := pull(weighted, moved, func(k int, cotangent []float64) {
			for i, v := range cotangent { // a drift that is nothing beside the derivative is zero too
				cotangent[i] = weight() * (math.Abs(v) + math.Abs(p.parts[k][i]))
			}
		})
		if err != nil {
			return err
		}
		for i, v := range probe {
			if math.Abs(v) > terms[i] { // which passes over NaN, from a probe outside the step's domain
				terms[i] = math.Abs(v)
			}
		}
	}
	allowed := max(minDrift, driftPerTolerance*p.forward.settings.Tolerance)
	for i, d := range drift {
		if math.Abs(d) > min(allowed, probeOffset)*terms[i] {
			return fmt.Errorf("the limit has no derivative: the step conserves something here, but would not if a variable changed, "+
				"and the iterates would drift by %.3g a step for each unit of it; "+
				"make the step conserve it for all values, as p·P/sum(p·P) does for any matrix P", d)
		}
	}
	return nil
}

// withOuterVariables takes exprs in which the inputs of a loop's body have just been replaced by at.
// Each fixedPointAdjoint among them was to judge its drift in those inputs, and is rebuilt to judge it
// in the variables below at.
func withOuterVariables(exprs, at []*graph.Expr) []*graph.Expr {
	for _, e := range varyingBelow(exprs, at) {
		a, ok := e.Op().(*fixedPointAdjoint)
		if !ok {
			continue
		}
		args := e.Args()
		own, replaced := args[:len(args)-len(a.variables)], args[len(args)-len(a.variables):]
		if slices.ContainsFunc(replaced, func(e *graph.Expr) bool { return !isVariable(e) }) {
			outer := *a
			outer.params = graph.Substitute(a.params, a.variables, replaced)
			outer.variables = variablesOf(outer.params)
			rebuilt := graph.Apply(&outer, slices.Concat(own, outer.variables)...)
			return withOuterVariables(graph.Substitute(exprs, []*graph.Expr{e}, []*graph.Expr{rebuilt}), at)
		}
	}
	return exprs
}

// variablesOf returns the variables on which exprs depend.
func variablesOf(exprs []*graph.Expr) []*graph.Expr {
	return slices.DeleteFunc(varyingBelow(exprs, nil), func(e *graph.Expr) bool { return !isVariable(e) })
}

func isVariable(e *graph.Expr) bool { return e.Err() == nil && e.Op() == nil && !e.IsConst() }

// varyingBelow lists exprs and what they are built from, but for constants and what lies at or below stop.
func varyingBelow(exprs, stop []*graph.Expr) (found []*graph.Expr) {
	seen := map[*graph.Expr]bool{}
	for _, e := range stop {
		seen[e] = true
	}
	for pending := slices.Clone(exprs); len(pending) > 0; {
		e := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !seen[e] && !e.IsConst() {
			seen[e], found = true, append(found, e)
			pending = append(pending, e.Args()...)
		}
	}
	return found
}
