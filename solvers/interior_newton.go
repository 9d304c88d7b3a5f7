package solvers

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/ldl"
)

// The inertia correction, with the values of Wächter and Biegler.
const (
	firstShift       = 1e-4
	leastShift       = 1e-40
	greatestShift    = 1e40
	firstShiftGrowth = 100 // while nothing is known of the shift that is needed
	shiftGrowth      = 8
	shiftDecay       = 3 // from one iteration to the next

	// dependentShift, times μ^¼, regularises constraints that are found to be linearly dependent.
	dependentShift = 1e-8
	// roundingShift, over the size of the multipliers, keeps them finite where rounding hides such a dependence.
	roundingShift = 1e-15
)

var errNoNewtonStep = errors.New("no shift of the Hessian gives a Newton step")

// A newtonSystem is the matrix of the primal-dual Newton equations, with z eliminated:
//
//	⎡ H + Σ + δw·I     Jᵀ   ⎤
//	⎣      J         −δc·I  ⎦,   Σ = diag(z/gap).
//
// It has as many negative eigenvalues as there are constraints, and no zero ones, just if H + Σ + δw·I is
// positive definite along the constraints. The step then leads down, and not to a saddle or a maximum.
type newtonSystem struct {
	form     *standardForm
	factors  *ldl.Factorization
	values   []float64 // H and then J
	hessian  []float64 // the first part of values
	diagonal []float64

	lastShift float64 // the last δw that was needed
}

func newNewtonSystem(s *standardForm) *newtonSystem {
	primal := s.n + s.slacks
	rows := slices.Clone(s.hessian.rows)
	for _, j := range s.jacobian.rows {
		rows = append(rows, primal+j)
	}
	values := make([]float64, len(rows))
	return &newtonSystem{
		form: s, factors: ldl.Analyze(primal+s.m, rows, slices.Concat(s.hessian.cols, s.jacobian.cols)),
		values: values, hessian: values[:len(s.hessian.rows)], diagonal: make([]float64, primal+s.m),
	}
}

// setDiagonal sets the diagonal to Σ + δw and −δc, and J to that of p.
func (k *newtonSystem) setDiagonal(p *primalDual, primalShift, dualShift float64) {
	copy(k.values[len(k.hessian):], p.jacobian)
	fill(k.diagonal[:len(p.w)], primalShift)
	fill(k.diagonal[len(p.w):], -dualShift)
	for at, b := range k.form.bounds {
		k.diagonal[b.variable] += p.z[at] / p.gap[at]
	}
}

// factor factors the matrix, and reports whether it has the inertia of a minimum, and if not whether it may be singular.
func (k *newtonSystem) factor() (convex, singular bool, err error) {
	inertia, err := k.factors.Factor(k.values, k.diagonal)
	return inertia.Zero == 0 && inertia.Negative == k.form.m, inertia.Zero > 0 || inertia.Negative < k.form.m, err
}

// factorConvexified factors the matrix at p, with shifts raised from the given ones until its inertia is that of a minimum.
func (k *newtonSystem) factorConvexified(p *primalDual, mu, primalShift, dualShift float64) error {
	regularised := max(dualShift, dependentShift*math.Pow(max(mu, epsilon), 0.25)/size(p.y))
	for shift := 0.0; shift <= greatestShift; {
		k.setDiagonal(p, primalShift, dualShift)
		// The slacks have no curvature to correct. A shift on them would enter the multipliers of the inequalities and
		// could turn those negative, so that convex constraints would call for a yet larger shift at the next step.
		floats.AddConst(shift, k.diagonal[:k.form.n])
		convex, singular, err := k.factor()
		switch {
		case err != nil:
			return err
		case convex:
			if shift > 0 {
				k.lastShift = shift
			}
			return nil
		case singular && k.form.m > 0 && dualShift < regularised:
			dualShift = regularised
		case shift == 0 && k.lastShift == 0:
			shift = firstShift
		case shift == 0:
			shift = max(leastShift, k.lastShift/shiftDecay)
		case k.lastShift == 0:
			shift *= firstShiftGrowth
		default:
			shift *= shiftGrowth
		}
	}
	return errNoNewtonStep
}

// solve sets step to (Δw, Δy), which removes the given residuals of stationarity and of the constraints.
func (k *newtonSystem) solve(step, stationarity, c []float64) {
	for i, r := range stationarity {
		step[i] = -r
	}
	for j, r := range c {
		step[len(stationarity)+j] = -r
	}
	k.factors.Solve(step, step)
}

// estimateMultipliers sets y to minimise the gradient of the Lagrangian, or to zero if that makes it implausibly large.
func (k *newtonSystem) estimateMultipliers(p *primalDual) {
	const plausible = 1e3 // times the length of the objective's gradient, which the multipliers must balance
	if clear(p.y); len(p.y) == 0 {
		return
	}
	clear(k.hessian)
	k.setDiagonal(p, 0, roundingShift)
	fill(k.diagonal[:len(p.w)], 1)
	if convex, _, err := k.factor(); !convex || err != nil {
		return
	}
	gradient, step := slices.Clone(p.grad), make([]float64, len(k.diagonal))
	for at, b := range k.form.bounds {
		gradient[b.variable] -= b.sign * p.z[at]
	}
	if k.solve(step, gradient, nil); normInf(step[len(p.w):]) <= plausible*max(1, norm2(p.grad)) {
		copy(p.y, step[len(p.w):])
	}
}
