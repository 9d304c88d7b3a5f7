package graph

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/gradus-go/gradus/internal/kernel"
)

// FromGorgonia wraps a float64 graph of gorgonia's own ops as an objective like that of [Objective].
// Inputs other than vars must already have values, and the graph must not have been differentiated:
// gorgonia caches derivatives in it.
//
// The gradient is gorgonia's, faults included, so check it with package gradcheck.
func FromGorgonia(loss *gorgonia.Node, vars ...*gorgonia.Node) (func(grad, x []float64) (float64, error), error) {
	w := &wrapped{vars: slices.Clone(vars)}
	if err := recovered(func() error { return w.compile(loss) }); err != nil {
		return nil, err
	}
	return func(grad, x []float64) (value float64, err error) {
		if err := checkLengths(grad, x, w.size); err != nil {
			return 0, err
		}
		err = recovered(func() (err error) {
			value, err = w.run(grad, x)
			return err
		})
		return value, err
	}, nil
}

type wrapped struct {
	turn    sync.Mutex
	vars    gorgonia.Nodes
	size    int
	machine gorgonia.VM
	results []gorgonia.Value // the loss, then the gradients
}

func (w *wrapped) compile(loss *gorgonia.Node) error {
	if loss == nil || len(w.vars) == 0 || loss.Dtype() != tensor.Float64 {
		return errors.New("a float64 loss and a variable are needed")
	}
	for i, v := range w.vars {
		if first := slices.Index(w.vars, v); first < i {
			return fmt.Errorf("variables %d and %d are one node: gorgonia merges inputs of one shape unless their names differ", first+1, i+1)
		}
		if v.Deriv() != nil {
			return errors.New("the graph has been differentiated before, and a second gradient would be wrong")
		}
		w.size += Shape(v.Shape()).Size()
	}
	grads, err := gorgonia.Grad(loss, w.vars...)
	if err != nil {
		return err
	}
	w.results = make([]gorgonia.Value, 1+len(grads))
	for i, n := range append(gorgonia.Nodes{loss}, grads...) {
		gorgonia.Read(n, &w.results[i])
	}
	w.machine = gorgonia.NewTapeMachine(loss.Graph())
	return nil
}

func (w *wrapped) run(grad, x []float64) (float64, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	for _, v := range w.vars {
		shape := Shape(v.Shape())
		var value any = x[0]
		if len(shape) > 0 {
			value, _ = shape.Tensor(x[:shape.Size()]) // the sizes agree
		}
		if err := gorgonia.Let(v, value); err != nil {
			return 0, err
		}
		x = x[shape.Size():]
	}
	w.machine.Reset()
	if err := w.machine.RunAll(); err != nil {
		return 0, err
	}
	loss, rest := elements(w.results[0]), grad
	for _, result := range w.results[1:] {
		rest = rest[copy(rest, elements(result)):]
	}
	if !kernel.Finite(loss) || !kernel.Finite(grad) {
		return loss[0], &NonFiniteError{}
	}
	return loss[0], nil
}

func elements(v gorgonia.Value) []float64 {
	if t, ok := v.(*tensor.Dense); ok {
		return FromTensor(t).data
	}
	return []float64{v.Data().(float64)}
}
