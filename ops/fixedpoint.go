package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/iterate"
)

// FixedPointSettings bound the iteration of FixedPoint, and that of its derivative.
type FixedPointSettings struct {
	// Tolerance bounds the residual |step(z) − z| of each entry, relative to that entry. While it has
	// steps left, the iteration goes on until its estimated error is a thousand times smaller.
	// Zero means 1e-10.
	Tolerance float64

	// MaxSteps is the number of steps allowed. Zero means 100,000.
	MaxSteps int
}

// FixedPoint returns the limit of the iteration z ← step(z) from start. The step is called once, on a
// symbolic argument, and may use any other expression. Nil settings mean the defaults. Each entry
// converges in its own units, whatever the size of the others.
//
// The derivative is that of this limit. Where the step contracts, it is implicit: the cotangent u
// solves u = g + (∂step/∂z)ᵀu, and no iterate is stored. Where the step conserves something, as p ← pP
// conserves Σp, the limit also depends on the start and on the way there, and the derivative includes
// both. If a variable would break the conservation, there is no derivative and running the program
// gives an error. If an iteration misses the tolerance, the error has a method Residual() float64.
func FixedPoint(step func(z *graph.Expr) *graph.Expr, start *graph.Expr, settings *FixedPointSettings) *graph.Expr {
	s := *cmp.Or(settings, &FixedPointSettings{})
	if step == nil || !(s.Tolerance >= 0) || s.MaxSteps < 0 {
		return graph.Errorf("FixedPoint needs a step, and a tolerance and a number of steps that are not negative")
	}
	f := &fixedPoint{settings: FixedPointSettings{cmp.Or(s.Tolerance, 1e-10), cmp.Or(s.MaxSteps, 100_000)}}
	z := graph.Var("z", start.Shape()...)
	next := step(z)
	if bad := failed(start, next); bad != nil {
		return bad
	}
	if !slices.Equal(next.Shape(), z.Shape()) {
		return graph.Errorf("FixedPoint: the step turns shape %v into %v", z.Shape(), next.Shape())
	}
	var captured []*graph.Expr
	f.body, captured = closeOver([]*graph.Expr{z}, []*graph.Expr{next})
	if bad := failed(f.outputs...); bad != nil {
		return bad
	}
	return graph.Apply(f, append([]*graph.Expr{start}, captured...)...)
}

// fixedPoint takes the start and the parameters. Its body takes z and the parameters.
type fixedPoint struct {
	body
	settings FixedPointSettings
}

func (f *fixedPoint) String() string { return "FixedPoint" }

func (f *fixedPoint) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (f *fixedPoint) newSequence() *iterate.Sequence {
	return &iterate.Sequence{Tolerance: f.settings.Tolerance, MaxSteps: f.settings.MaxSteps}
}

func (f *fixedPoint) Kernel([]graph.Shape) graph.Kernel {
	program, err := graph.CompileBody(f.inputs, f.outputs)
	if err != nil {
		return failing(err)
	}
	z := f.newSequence()
	curved := f.curvedProgram()
	return func(dst []float64, args [][]float64) error {
		if curved != nil {
			z.Curved = func(at []float64) ([]float64, error) { return curved(at, args[1:]) }
		}
		if err := z.Solve(stepOf(program, args[1:]), args[0]); err != nil {
			return withAdvice(err, iterationAdvice)
		}
		copy(dst, z.Z)
		return nil
	}
}

// stepOf returns a program's first output as a function of its first input. The other inputs are
// the parameters, which are loaded once.
func stepOf(program *graph.Program, params [][]float64) iterate.Step {
	in := append([][]float64{nil}, params...)
	return func(z []float64) ([]float64, error) {
		in[0] = z
		out, err := program.Run(in...)
		if err != nil {
			return nil, err
		}
		clear(in)
		return out[0], nil
	}
}

var iterationAdvice = map[iterate.Behaviour]string{
	iterate.Slow:        "allow more steps",
	iterate.Oscillating: "the step does not contract: damp it, as in 0.9·z + 0.1·step(z), or allow more steps if it is slow to settle",
	iterate.RunningAway: "the step does not contract: start closer to a fixed point, or rearrange the equation so that it does",
}

// withAdvice adds the remedy to an error of this iteration. That of a loop inside the step has its own.
func withAdvice(err error, advice map[iterate.Behaviour]string) error {
	var own *iterate.Error
	if errors.Unwrap(err) == nil && errors.As(err, &own) {
		return fmt.Errorf("%w; %s", err, advice[own.Behaviour])
	}
	return err
}
