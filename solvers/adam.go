package solvers

import (
	"cmp"
	"math"
)

// Adam is the method of Kingma and Ba, for gradients that are sampled anew at
// each call. Step k moves each variable by up to about Step/√(1 + k/50), whatever
// the scale of f. Variables that a ball, simplex or budget ties together share one
// second moment, since unequal scaling would move the projection's fixed point.
type Adam struct {
	// Step is the initial step, in the units of x. The default is 0.1.
	Step float64
}

// Begin implements [Method].
func (m Adam) Begin(f Objective, set Set, n int) (Step, error) {
	if err := checkMethod("Adam has Step", m.Step, set, n); err != nil {
		return nil, err
	}
	const beta1, beta2 = 0.9, 0.99
	mean, square, direction := make([]float64, n), make([]float64, n), make([]float64, n)
	trial, region, k := newPoint(n), shapeOf(set), 0.0
	return func(p *Point) error {
		k++
		for i, g := range p.Grad {
			mean[i] += (1 - beta1) * (g - mean[i])
			square[i] += (1 - beta2) * (g*g - square[i])
		}
		levelWeights(square, region)
		rate := cmp.Or(m.Step, 0.1) / math.Sqrt(1+k/50)
		rate *= math.Sqrt(1-math.Pow(beta2, k)) / (1 - math.Pow(beta1, k))
		for i := range direction {
			direction[i] = -rate * mean[i] / max(math.Sqrt(square[i]), 1e-150)
		}
		return backOff(p, trial, f, region, direction)
	}, nil
}
