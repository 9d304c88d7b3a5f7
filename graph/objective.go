package graph

import (
	"fmt"
	"slices"
	"sync"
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
	both, err := Compile(vars, append([]*Expr{loss}, Grad(loss, vars...)...))
	if err != nil {
		return nil, err
	}
	vars = slices.Clone(vars)
	valueAlone := sync.OnceValues(func() (*Program, error) { return Compile(vars, []*Expr{loss}) })
	size, inputs := 0, make([][]float64, len(vars))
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
		p := both
		if grad == nil {
			if p, err = valueAlone(); err != nil {
				return 0, err
			}
		}
		for i, in := range p.plan.Inputs {
			inputs[i], x = x[:len(in)], x[len(in):]
		}
		out, err := p.Run(inputs...)
		if out == nil {
			return 0, err
		}
		for _, part := range out[1:] {
			grad = grad[copy(grad, part):]
		}
		return out[0][0], err
	}, nil
}

func checkLengths(grad, x []float64, size int) error {
	switch {
	case len(x) != size:
		return fmt.Errorf("x has %d values, but the objective takes %d", len(x), size)
	case grad != nil && len(grad) != size:
		return fmt.Errorf("grad has room for %d values, but the objective takes %d", len(grad), size)
	}
	return nil
}
