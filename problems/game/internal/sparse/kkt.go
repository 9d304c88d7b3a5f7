package sparse

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// ErrSingular is the error for a system whose solution is not unique.
var ErrSingular = errors.New("the equilibrium is not locally unique: the Jacobian of its conditions is singular along the active constraints")

// An Active constraint of a system requires a·y = Compliance·ν of the solution y and of its multiplier ν.
// A hard constraint has no compliance.
type Active struct {
	Normal
	Compliance float64
}

// The matrix that is factored differs from the system's by these multiples of each agent's scale.
const (
	penalty = 1e6  // stands in for a hard constraint, and costs six digits that refinement wins back
	shift   = 1e-9 // keeps a pivot from vanishing; an eigenvalue that is not well above it counts as zero
)

// SolveTransposed returns the y for which, with A the normals and C the compliances of the constraints,
//
//	Hᵀy + Aᵀν = b,   Ay = Cν.
//
// It factors H + AᵀWA with W = (C + 1/penalty)⁻¹, which has the pattern of the network, and removes
// the error of that by iterative refinement. This is the method of multipliers, so the constraints may be
// dependent. Its error wraps ErrSingular unless y is unique.
func (f *LU) SolveTransposed(h *Matrix, active []Active, b []float64) ([]float64, error) {
	s := system{LU: f, h: h, active: active, scales: h.Scales(), weights: make([]float64, len(active))}
	m := *h
	m.Own, m.Cross = slices.Clone(h.Own), slices.Clone(h.Cross)
	m.Shift(shift, s.scales)
	for k, a := range active {
		s.weights[k] = 1 / (a.Compliance + 1/(penalty*h.ScaleOf(a.Normal, s.scales)))
		m.AddConstraint(a.Normal, s.weights[k], 0)
	}
	f.Factor(&m)

	// A singular system can be solved for some right-hand sides, but not for a random one.
	probe, rng := make([]float64, len(b)), rand.New(rand.NewPCG(1, 1))
	for i := range probe {
		probe[i] = s.scales[i/h.Dim] * rng.NormFloat64()
	}
	const rough, fine = 1e-6, 1e-13
	if _, err := s.refine(probe, rough); err != nil {
		return nil, err
	}
	return s.refine(b, fine)
}

// A system is that of SolveTransposed, once it has been factored.
type system struct {
	*LU
	h               *Matrix
	active          []Active
	scales, weights []float64
}

// refine corrects y until the correction is below the tolerance, relative to y, or is all rounding.
func (s system) refine(b []float64, tolerance float64) ([]float64, error) {
	const (
		maxCorrections = 200
		rounding       = 1e-8 // the largest relative correction that may be blamed on it
	)
	y, step := make([]float64, len(b)), make([]float64, len(b))
	nu, unmet := make([]float64, len(s.active)), make([]float64, len(s.active))
	var floor float64 // the size that y would have with no constraints, which may hold it at zero
	for i, v := range b {
		floor = max(floor, math.Abs(v)/s.scales[i/s.dim])
	}
	previous := math.Inf(1)
	for range maxCorrections {
		s.h.Mul(step, y, true)
		floats.SubTo(step, b, step)
		for k, a := range s.active {
			unmet[k] = a.Compliance*nu[k] - s.h.Dot(a.Normal, y)
			s.h.AddScaled(step, s.weights[k]*unmet[k]-nu[k], a.Normal)
		}
		s.Solve(step, true)
		if floats.HasNaN(step) {
			return nil, ErrSingular
		}
		floats.Add(y, step)
		for k, a := range s.active {
			nu[k] += s.weights[k] * (s.h.Dot(a.Normal, step) - unmet[k])
		}
		change, size := floats.Norm(step, math.Inf(1)), max(floor, floats.Norm(y, math.Inf(1)))
		if stagnant := change >= previous && change <= rounding*size; stagnant || change <= tolerance*size {
			if heldStill := floats.Norm(y, math.Inf(1)) <= tolerance*floor; heldStill {
				clear(y)
			}
			return y, nil
		}
		previous = change
	}
	// The corrections have settled on a null vector.
	floats.Mul(step, step)
	return nil, fmt.Errorf("%w, so that agent %d can move without upsetting it", ErrSingular, floats.MaxIdx(step)/s.dim)
}
