package ops

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/kernel"
)

// FixedPointSettings bound the iteration of FixedPoint, and that of its derivative.
type FixedPointSettings struct {
	// Tolerance bounds the residual max|step(z) − z|, relative to max|z| once that exceeds 1.
	// Zero means 1e-10.
	Tolerance float64

	// MaxSteps is the number of steps allowed. Zero means 100,000.
	MaxSteps int
}

// FixedPoint returns the z with z = step(z), found by iterating from start. The step must contract
// near z. It is called once, on a symbolic argument, and may use any other expression. Nil settings
// mean the defaults.
//
// The derivative is implicit: the cotangent u solves u = g + (∂step/∂z)ᵀu, another fixed point, so
// no iterate is stored. If either misses the tolerance, running the program gives an error with a
// method Residual() float64.
func FixedPoint(step func(z *graph.Expr) *graph.Expr, start *graph.Expr, settings *FixedPointSettings) *graph.Expr {
	s := *cmp.Or(settings, &FixedPointSettings{})
	if step == nil || !(s.Tolerance >= 0) || s.MaxSteps < 0 {
		return graph.Errorf("FixedPoint needs a step, and a tolerance and a number of steps that are not negative")
	}
	return fixedPoint{tolerance: cmp.Or(s.Tolerance, 1e-10), maxSteps: cmp.Or(s.MaxSteps, 100_000)}.solve(step, start)
}

// fixedPoint takes the start and the parameters. Its body takes z and the parameters.
type fixedPoint struct {
	body
	tolerance float64
	maxSteps  int
	adjoint   bool // the equation is linear in a cotangent, so its tolerance is purely relative
}

func (f fixedPoint) solve(step func(*graph.Expr) *graph.Expr, start *graph.Expr) *graph.Expr {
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
	return graph.Apply(&f, append([]*graph.Expr{start}, captured...)...)
}

func (f *fixedPoint) String() string { return "FixedPoint" }

func (f *fixedPoint) Shape(args []graph.Shape) (graph.Shape, error) { return args[0], nil }

func (f *fixedPoint) VJP(g, z *graph.Expr, args []*graph.Expr, wanted []bool) []*graph.Expr {
	at, onlyZ := append([]*graph.Expr{z}, args[1:]...), make([]bool, len(args))
	onlyZ[0], wanted[0] = true, false
	u := fixedPoint{tolerance: f.tolerance, maxSteps: f.maxSteps, adjoint: true}.solve(func(u *graph.Expr) *graph.Expr {
		return Add(g, f.pullBack(at, []*graph.Expr{u}, onlyZ)[0])
	}, g)
	out := f.pullBack(at, []*graph.Expr{u}, wanted)
	out[0] = zerosLike(z)
	return out
}

// Kernel goes on past the tolerance while that gains digits: until it holds relative to the largest
// iterate, and then for half as many steps again. The error is the residual over 1 − rate, and finite
// differences would magnify it further.
func (f *fixedPoint) Kernel([]graph.Shape) graph.Kernel {
	step, err := graph.CompileBody(f.inputs, f.outputs)
	if err != nil {
		return failing(err)
	}
	in := make([][]float64, len(f.inputs))
	return func(z []float64, args [][]float64) error {
		copy(in, args)
		copy(z, args[0])
		last, met, previous := f.maxSteps, false, math.Inf(1)
		peak, setbacks := 0.0, 0
		beganFinite := true // if not, NaN is no sign of divergence: it spreads, and the rest converges
		for steps := 0; ; steps++ {
			out, err := step.Run(in...)
			if err != nil {
				return err
			}
			if steps == 0 {
				beganFinite = kernel.Finite(z) && kernel.Finite(out[0])
			}
			residual, size := distance(out[0], z)
			diverged := math.IsNaN(residual) && beganFinite || math.IsInf(residual, 0) && previous < residual
			copy(z, out[0])
			clear(in[1:]) // the parameters stay loaded
			in[0] = z
			allowed := f.tolerance * max(1, size)
			if f.adjoint {
				allowed = f.tolerance * size
			}
			peak = max(peak, size)
			within := residual <= allowed
			if within && residual >= previous {
				setbacks++
			}
			switch {
			case within && (steps >= last || met && residual >= previous || setbacks > 32 || residual <= 0x1p-52*size):
				return nil
			case within && !met && residual <= f.tolerance*peak:
				met, last = true, min(last, steps+steps/2+32)
			case !within && (steps >= f.maxSteps || diverged):
				return &convergenceError{residual, previous, allowed, steps}
			}
			previous = residual
		}
	}
}

// distance returns max|a − b| and the largest finite |a|. Equal infinities are no distance apart, nor
// are two NaNs.
func distance(a, b []float64) (apart, size float64) {
	for i, v := range a {
		if cmp.Compare(v, b[i]) != 0 {
			apart = max(apart, math.Abs(v-b[i]))
		}
		if m := math.Abs(v); m > size && m <= math.MaxFloat64 {
			size = m
		}
	}
	return apart, size
}

type convergenceError struct {
	residual, previous, allowed float64
	steps                       int
}

func (e *convergenceError) Residual() float64 { return e.residual }

func (e *convergenceError) Error() string {
	remedy := "allow more steps"
	if !(e.residual < e.previous) {
		remedy = "the step does not contract: damp it, or start closer"
	}
	return fmt.Sprintf("did not converge: the residual is %.6g after %d steps, above %.3g; %s",
		e.residual, e.steps, e.allowed, remedy)
}
