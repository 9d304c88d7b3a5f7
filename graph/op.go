package graph

import (
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Op is a pure function of tensors, with its derivative. Equal Op values applied to the same
// arguments are computed once. Package optest checks an Op's derivative.
type Op interface {
	// String names the op in messages.
	String() string

	// Shape returns the shape of the result, or says why the arguments do not fit.
	Shape(args []Shape) (Shape, error)

	// Kernel returns the function that computes the result. It is called once for each use of the
	// op in a program, so the function may keep scratch space.
	Kernel(args []Shape) Kernel

	// VJP returns, for each argument, the cotangent gᵀ·∂result/∂arg in that argument's shape.
	// Entries that are not wanted may be nil. A wanted entry that is nil is an error: where the
	// derivative is zero, say so with Zeros.
	VJP(g, result *Expr, args []*Expr, wanted []bool) []*Expr
}

// A StatefulOp is an Op whose kernel keeps state that is not a tensor, such as another library's
// factorisation, for the kernels that take its result as an argument. Its VJP applies a second
// StatefulOp to the result, and that one reads the state.
type StatefulOp interface {
	Op

	// StatefulKernel is called in place of Kernel. It returns a kernel and its state, most often a
	// pointer to what the kernel fills in at each run. Those who receive a state must not change it.
	//
	// It is given the state of each argument's kernel. That is nil for an argument that has none, and for
	// one that was computed elsewhere, such as outside a loop: the kernel must then do the work again.
	StatefulKernel(args []Shape, states []any) (k Kernel, state any)
}

// Kernel writes every element of dst. It neither changes args nor keeps them.
type Kernel = func(dst []float64, args [][]float64) error

// Apply returns the expression op(args...).
func Apply(op Op, args ...*Expr) *Expr {
	if bad := failed(args...); bad != nil {
		return bad
	}
	if op == nil || len(args) == 0 {
		return Errorf("Apply needs an op and at least one argument")
	}
	var shape Shape
	err := recovered(func() (err error) {
		shape, err = op.Shape(shapesOf(args))
		return err
	})
	if err == nil {
		err = shape.check()
	}
	if err != nil {
		return Errorf("%v: %w", op, err)
	}
	varies := slices.ContainsFunc(args, func(a *Expr) bool { return a.varies })
	return &Expr{op: op, args: slices.Clone(args), shape: slices.Clone(shape), varies: varies, origin: here()}
}

func shapesOf(exprs []*Expr) []Shape {
	shapes := make([]Shape, len(exprs))
	for i, e := range exprs {
		shapes[i] = e.Shape()
	}
	return shapes
}

// A looper is one of the loops of package ops. It runs the plans of its body on memory of its own
// choosing, where a Program would copy each input and output at every step.
type looper interface {
	LoopKernel(plan func(inputs, outputs []*Expr) (*fuse.Plan, error)) Kernel
}

func planBody(inputs, outputs []*Expr) (*fuse.Plan, error) {
	p, err := planned(inputs, outputs)
	if err != nil {
		return nil, err
	}
	return p.plan, nil
}

// kernel returns the kernel of e's op, with failures and panics turned into errors that name it.
func (e *Expr) kernel(states []any) (k Kernel, state any) {
	var inner Kernel
	broken := e.guard(func() error {
		switch op := e.op.(type) {
		case fuse.Sharer:
			inner, state = op.SharedKernel(states)
		case StatefulOp:
			inner, state = op.StatefulKernel(shapesOf(e.args), states)
		case looper:
			inner = op.LoopKernel(planBody)
		default:
			inner = e.op.Kernel(shapesOf(e.args))
		}
		return nil
	})
	return func(dst []float64, args [][]float64) error {
		if broken != nil {
			return broken
		}
		return e.guard(func() error { return inner(dst, args) })
	}, state
}

func (e *Expr) guard(do func() error) error {
	if err := recovered(do); err != nil {
		return fmt.Errorf("%s: %v: %w", e.where(), e.op, err)
	}
	return nil
}

// recovered turns a panic in a user's op, or in gorgonia, into an error.
func recovered(do func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return do()
}

// accumulate adds the cotangents that meet where an expression is used more than once.
type accumulate struct{}

func (accumulate) String() string                    { return "Add" }
func (accumulate) Form() fuse.Form                   { return fuse.Form{Kind: fuse.Map, Code: kernel.Add} }
func (accumulate) Shape(args []Shape) (Shape, error) { return args[0], nil }

func (accumulate) Kernel([]Shape) Kernel {
	return func(dst []float64, args [][]float64) error {
		clear(dst)
		for _, a := range args {
			kernel.Axpy(dst, 1, a)
		}
		return nil
	}
}

func (accumulate) VJP(g, _ *Expr, args []*Expr, _ []bool) []*Expr { return repeat(g, len(args)) }

// sum adds any number of terms of one shape.
func sum(terms []*Expr, shape Shape) *Expr {
	switch terms = slices.DeleteFunc(slices.Clone(terms), (*Expr).isZero); len(terms) {
	case 0:
		return Zeros(shape...)
	case 1:
		return terms[0]
	}
	return Apply(accumulate{}, terms...)
}

// zeros broadcasts the constant 0.
type zeros struct{ shape Shape }

func (zeros) String() string                 { return "Zeros" }
func (zeros) Form() fuse.Form                { return fuse.Form{Kind: fuse.Map, Code: kernel.Copy} }
func (z zeros) Shape([]Shape) (Shape, error) { return z.shape, nil }
func (z zeros) Kernel(args []Shape) Kernel   { return fuse.Plain(z.Form(), z.shape, args) }

func (zeros) VJP(_, _ *Expr, _ []*Expr, _ []bool) []*Expr { return []*Expr{Zeros()} }

func (e *Expr) isZero() bool {
	_, ok := e.op.(zeros)
	return ok
}
