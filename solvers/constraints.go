package solvers

import (
	"errors"
	"fmt"
	"math"

	"github.com/gradus-go/gradus/internal/limit"
)

// Constraints are smooth inequalities g(x) ≤ 0. Each function writes to dst,
// which it receives zeroed. Matrices are flat and row-major.
type Constraints struct {
	Count int
	// Values writes g(x).
	Values func(dst, x []float64) error
	// Gradient writes Jgᵀλ, the gradient of λᵀg(x).
	Gradient func(dst, x, lambda []float64) error
	// Jacobian, which is optional, writes the Count×n matrix Jg for Newton.
	Jacobian func(dst, x []float64) error
	// Hessian, which is optional, writes the n×n Hessian of λᵀg(x) for Newton.
	Hessian func(dst, x, lambda []float64) error
}

func (c *Constraints) count() int {
	if c == nil {
		return 0
	}
	return c.Count
}

func (c *Constraints) check() error {
	switch {
	case c == nil:
		return nil
	case c.Count < 0 || c.Count == 0 && c.Values != nil:
		return fmt.Errorf("solvers: Constraints.Count is %d: give the number of constraints, or nil Constraints for none", c.Count)
	case c.Count > 0 && (c.Values == nil || c.Gradient == nil):
		return errors.New("solvers: Constraints need both Values and Gradient")
	}
	return limit.CheckMemory(fmt.Sprintf("solvers: keeping %d constraints", c.Count), 64*float64(c.Count))
}

func (c *Constraints) values(dst, x []float64) error {
	if len(dst) == 0 {
		return nil
	}
	clear(dst)
	return constraintError(c.Values(dst, x), dst)
}

func (c *Constraints) gradient(dst, x, lambda []float64) error {
	clear(dst)
	if normInf(lambda) == 0 {
		return nil
	}
	return constraintError(c.Gradient(dst, x, lambda), dst)
}

func constraintError(err error, result []float64) error {
	if err = finiteOr(err, result); err != nil {
		return fmt.Errorf("constraints: %w", err)
	}
	return nil
}

// slopes estimates each ‖∇g_j‖ around x, where the values are g, from a few
// random differences. Its cost does not grow with the number of constraints.
func (c *Constraints) slopes(set shape, x, g []float64) []float64 {
	const probes = 8
	rng, length := newRand(0), size(x)
	h := 1e-4 * length
	slopes, nearG, near := make([]float64, len(g)), make([]float64, len(g)), make([]float64, len(x))
	for range min(probes, probes*len(g)) {
		advance(near, set, x, h, randomDirection(rng, len(x)))
		if c.values(nearG, near) != nil {
			continue
		}
		for j := range slopes {
			slopes[j] = math.Hypot(slopes[j], (nearG[j]-g[j])/h/math.Sqrt(probes))
		}
	}
	for j := range slopes {
		slopes[j] = usableSlope(slopes[j], g[j], length)
	}
	return slopes
}

// usableSlope keeps the scale of a constraint positive where its gradient vanishes.
func usableSlope(slope, value, length float64) float64 {
	if slope = max(slope, math.Abs(value)/length); slope < 1e-100 {
		return 1
	}
	return slope
}
