package stock

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/floats"

	builtin "github.com/gradus-go/gradus/internal/stock"
)

var errNotFinite = errors.New("a value or gradient by gorgonia's ops is NaN or infinite: scale the rewards down, or raise the temperatures")

// A Quantity is a list of numbers that depend on the payments. An error on the way to it is returned
// by its methods.
type Quantity struct {
	x     *builtin.Value
	parts []*builtin.Value // laid end to end
}

func (p *Point) quantity(parts ...*builtin.Value) Quantity { return Quantity{p.x, parts} }

func (p *Point) failure(err error) Quantity { return p.quantity(&builtin.Value{Err: err}) }

// Values returns the numbers.
func (q Quantity) Values() (values []float64, err error) {
	for _, part := range q.parts {
		if part.Err != nil {
			return nil, part.Err
		}
		values = append(values, part.Data...)
	}
	if !builtin.Finite(values) {
		return nil, errNotFinite
	}
	return values, nil
}

// Gradient returns the gradient of Σ weights·values in the payments.
func (q Quantity) Gradient(weights []float64) ([]float64, error) {
	values, err := q.Values()
	if err != nil {
		return nil, err
	}
	if len(weights) != len(values) {
		return nil, fmt.Errorf("%d weights for %d values", len(weights), len(values))
	}
	sum := make([]float64, len(q.x.Data))
	for _, part := range q.parts {
		gradient, err := builtin.Gradient(part, weights[:len(part.Data)], q.x)
		if err != nil {
			return nil, err
		}
		floats.Add(sum, gradient)
		weights = weights[len(part.Data):]
	}
	if !builtin.Finite(sum) {
		return nil, errNotFinite
	}
	return sum, nil
}

// Scalar returns a quantity that is one number. Unless grad is nil, it receives the gradient.
func (q Quantity) Scalar(grad []float64) (float64, error) {
	values, err := q.Values()
	switch {
	case err != nil:
		return 0, err
	case len(values) != 1:
		return 0, fmt.Errorf("the quantity has %d values, not one", len(values))
	case grad == nil:
		return values[0], nil
	case len(grad) != len(q.x.Data):
		return 0, fmt.Errorf("room for %d derivatives of %d payments", len(grad), len(q.x.Data))
	}
	gradient, err := q.Gradient([]float64{1})
	copy(grad, gradient)
	return values[0], err
}
