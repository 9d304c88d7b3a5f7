package solvers

import (
	"cmp"
	"math"
)

// Adam is the method of Kingma and Ba ("Adam: A Method for Stochastic Optimization", 2015), for
// gradients g that are sampled anew at each call. With P the projection onto the set, step k is
//
//	m ← β₁m + (1 − β₁)g,   v ← β₂v + (1 − β₂)g²,
//	x ← P(x − t·m̂/√v̂),     t = Step/√(1 + k/50),
//
// where m̂ = m/(1 − β₁ᵏ) and v̂ = v/(1 − β₂ᵏ). Each variable moves by up to about t, whatever the
// scale of f. The step is halved for as long as f cannot be evaluated at its end.
//
// Variables that a ball, simplex or budget ties together share one second moment v, since unequal
// scaling would move the projection's fixed point.
type Adam struct {
	// Step is the initial step, in the units of x. The default is 0.1.
	Step float64
}

// Begin implements [Method].
func (m Adam) Begin(f Objective, set Set, n int) (Step, error) {
	if err := checkMethod("Adam has Step", m.Step, set, n); err != nil {
		return nil, err
	}
	const (
		beta1       = 0.9    // the mean remembers about 10 gradients
		beta2       = 0.99   // the second moment remembers about 100, so that it keeps up in a short run
		defaultStep = 0.1    // suits variables near 1
		decaySteps  = 50     // the step stays near its first length for this long, and then falls as 1/√k
		leastRoot   = 1e-150 // avoids 0/0 for a variable whose gradient has always been zero
	)
	mean, square, direction := make([]float64, n), make([]float64, n), make([]float64, n)
	trial, region, k := newPoint(n), shapeOf(set), 0.0
	return func(p *Point) error {
		k++
		for i, g := range p.Grad {
			mean[i] += (1 - beta1) * (g - mean[i])
			square[i] += (1 - beta2) * (g*g - square[i])
		}
		equalizeWithinFactors(square, region)
		rate := cmp.Or(m.Step, defaultStep) / math.Sqrt(1+k/decaySteps)
		rate *= math.Sqrt(1-math.Pow(beta2, k)) / (1 - math.Pow(beta1, k))
		for i := range direction {
			direction[i] = -rate * mean[i] / max(math.Sqrt(square[i]), leastRoot)
		}
		return backOff(p, trial, f, region, direction)
	}, nil
}
