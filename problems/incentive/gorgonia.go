package incentive

import (
	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/incentive/internal/stock"
)

// byGorgonia is the route Gorgonia.
func (m *model) byGorgonia() (keyed, error) {
	written, err := m.stock()
	if err != nil {
		return nil, err
	}
	return func(grad, x, key []float64) (float64, error) {
		point, err := written.At(x)
		if err != nil {
			return 0, err
		}
		value, err := point.Total(m.stockLoss(point, key)).Scalar(grad)
		if err != nil {
			return 0, err
		}
		return value, finite(value + floats.Sum(grad))
	}, nil
}

// stock returns the problem as package stock writes it, unless it is too large for that.
func (m *model) stock() (*stock.Model, error) {
	return stock.New(stock.Problem{
		Followers: m.Followers, Horizon: m.Horizon, Observations: m.Observations, Samples: m.Samples, Payments: m.paidPairs(),
		L1: m.Cost.L1, L2: m.Cost.L2, Expected: m.Cost.Expected,
	})
}

// stockLoss sums the objective, which must be a Measure, over all sequences or over those that the
// key draws from the point's own policies.
func (m *model) stockLoss(point *stock.Point, key []float64) stock.Quantity {
	var sequences [][]int
	if m.Samples > 0 {
		sequences = m.drawFrom(point.TransitionAt, key)
	}
	return point.Loss(stock.Measure(m.Objective.(Measure)), sequences)
}
