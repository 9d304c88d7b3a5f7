package ops

import (
	"slices"
	"sync"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// curvedProgram returns the function that iterate.Sequence needs in order to extrapolate: from z and the
// parameters, the values of the step's nonlinear ops. It returns nil unless each of those is convex or
// concave along any line, as those of a Bellman operator are. The program is compiled at its first use.
func (f *fixedPoint) curvedProgram() func(z []float64, params [][]float64) ([]float64, error) {
	parts := []*graph.Expr{graph.Zeros(0)}
	seen := map[*graph.Expr]bool{}
	for pending := slices.Clone(f.outputs); len(pending) > 0; {
		e := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; seen[e] || e.IsConst() || e.Op() == nil {
			continue
		}
		seen[e] = true
		args := e.Args()
		if _, ok := e.Op().(composite); ok { // the first is only a formula for the value
			args = args[1:]
		}
		switch f.curvatureOf(e) {
		case wavy:
			return nil
		case oneSided:
			parts = append(parts, Reshape(e, e.Size()))
		}
		pending = append(pending, args...)
	}
	compile := sync.OnceValues(func() (*graph.Program, error) { return graph.CompileBody(f.inputs, []*graph.Expr{Concat(0, parts...)}) })
	return func(z []float64, params [][]float64) ([]float64, error) {
		program, err := compile()
		if err != nil {
			return nil, err
		}
		return stepOf(program, params)(z)
	}
}

// curvature is how an op bends while its arguments move along a line.
type curvature int

const (
	affine   curvature = iota
	oneSided           // convex or concave
	wavy               // or not known
)

// curvatureOf takes an op of the body, all of whose arguments are parameters, constants or functions of z.
func (f *fixedPoint) curvatureOf(e *graph.Expr) curvature {
	moves := func(i int) bool {
		a := e.Args()[i]
		return a == f.inputs[0] || a.Op() != nil && !a.IsConst()
	}
	switch op := e.Op().(type) {
	case sparseMul:
		return affine
	case norm:
		return oneSided
	case composite:
		if known, ok := map[string]curvature{"Mean": affine, "LogSumExp": oneSided, "LogSoftmax": oneSided}[op.name]; ok {
			return known
		}
		return wavy
	}
	switch form := formOf(e); {
	case form.Kind == 0:
		return wavy
	case form.Kind == fuse.MatMul || form.Code == kernel.Mul || form.Code == kernel.MulZero:
		if moves(0) && moves(1) { // a quadratic
			return oneSided
		}
		return affine
	case form.Code == kernel.Div && !moves(1), form.Code == kernel.Where && !moves(0):
		return affine
	case slices.Contains([]kernel.Code{kernel.Copy, kernel.Neg, kernel.Add, kernel.Sub}, form.Code):
		return affine // as is whatever only moves elements, whose code is Copy
	case slices.Contains(oneSidedCodes, form.Code):
		return oneSided
	}
	return wavy
}

var oneSidedCodes = []kernel.Code{
	kernel.Abs, kernel.Square, kernel.Sqrt, kernel.Exp, kernel.Log, kernel.Log1p, kernel.Softplus, kernel.Max, kernel.Min,
}
