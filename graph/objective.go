package graph

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gradus-go/gradus/internal/fuse"
	"github.com/gradus-go/gradus/internal/kernel"
)

// Objective compiles a loss of one element into the plain function that packages solvers and
// gradcheck take. Its x holds the variables one after another, each row-major. It returns the loss,
// and writes the gradient to grad unless that is nil. A NaN or infinite result is returned together
// with a *NonFiniteError. Calls from several goroutines take turns.
func Objective(loss *Expr, vars ...*Expr) (func(grad, x []float64) (float64, error), error) {
	if err := loss.Err(); err != nil {
		return nil, err
	}
	if len(vars) == 0 {
		return nil, fmt.Errorf("the objective needs a variable")
	}
	both, err := newEvaluator(vars, loss, Grad(loss, vars...))
	if err != nil {
		return nil, err
	}
	vars = slices.Clone(vars)
	valueAlone := sync.OnceValues(func() (*evaluator, error) { return newEvaluator(vars, loss, nil) })
	size := 0
	for _, v := range vars {
		size += v.Size()
	}
	var turn sync.Mutex
	return func(grad, x []float64) (value float64, err error) {
		turn.Lock()
		defer turn.Unlock()
		if err := checkLengths(grad, x, size); err != nil {
			return 0, err
		}
		e := both
		if grad == nil {
			if e, err = valueAlone(); err != nil {
				return 0, err
			}
		}
		return e.run(grad, x)
	}, nil
}

// An evaluator reads the caller's x and writes the caller's gradient in place. Its outputs are the loss,
// the gradients, and for each gradient Σ 0·g, which is NaN unless g is finite. The loops that write g
// compute that sum as they go, which saves a pass over memory.
type evaluator struct {
	*Program
	gradients int
	scalars   []float64 // the loss and those sums
}

func newEvaluator(vars []*Expr, loss *Expr, gradients []*Expr) (*evaluator, error) {
	outputs := append([]*Expr{loss}, gradients...)
	for _, g := range gradients {
		outputs = append(outputs, Apply(total{}, Apply(timesZero{}, g, Scalar(0))))
	}
	p, err := planned(vars, outputs)
	if err != nil {
		return nil, err
	}
	if p.order, err = sorted(outputs[:1+len(gradients)], nil); err != nil { // what a NaN is traced through
		return nil, err
	}
	e := &evaluator{p, len(gradients), make([]float64, 1+len(gradients))}
	p.plan.Outputs[0] = e.scalars[:1]
	for k := 1; k <= e.gradients; k++ {
		p.plan.Outputs[e.gradients+k] = e.scalars[k : k+1]
	}
	return e, nil
}

func (e *evaluator) run(grad, x []float64) (float64, error) {
	if kernel.Overlap(grad, x) {
		x = slices.Clone(x)
	}
	for i, v := range e.inputs {
		size := v.shape.Size()
		if e.plan.Inputs[i], x = x[:size], x[size:]; e.gradients > 0 {
			e.plan.Outputs[1+i], grad = grad[:size], grad[size:]
		}
	}
	if err := recovered(e.plan.Run); err != nil {
		return 0, err
	}
	if notFinite(e.scalars) {
		return e.scalars[0], e.nonFinite()
	}
	return e.scalars[0], nil
}

// timesZero multiplies by the constant 0, and total sums all elements. Neither is ever differentiated.
type (
	timesZero struct{ accumulate }
	total     struct{ accumulate }
)

func (timesZero) Form() fuse.Form { return fuse.Form{Kind: fuse.Map, Code: kernel.Mul} }
func (total) Form() fuse.Form     { return fuse.Form{Kind: fuse.Reduce, Code: kernel.Add} }

func (total) Shape(args []Shape) (Shape, error) { return slices.Repeat(Shape{1}, len(args[0])), nil }

func checkLengths(grad, x []float64, size int) error {
	switch {
	case len(x) != size:
		return fmt.Errorf("x has %d values, but the objective takes %d", len(x), size)
	case grad != nil && len(grad) != size:
		return fmt.Errorf("grad has room for %d values, but the objective takes %d", len(grad), size)
	}
	return nil
}
