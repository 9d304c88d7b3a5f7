package solvers

import (
	"math"
	"slices"
)

// hugeMultiplier, times the objective's slope, suggests that the solution has no multipliers.
const hugeMultiplier = 1e8

// An optimalityTest applies the tests that [Minimize] documents to the iterates of the interior-point method.
// It takes the sensitivities from the exact derivatives. Its vectors are in the units of the standard form.
type optimalityTest struct {
	*standardForm
	tolerance float64
	scaling   *scaling  // which keeps the sizes of the variables
	steepest  []float64 // the largest magnitude that each entry of the Lagrangian's gradient has had

	// Of the point last observed:
	sizes                     []float64
	gradient                  []float64 // of the Lagrangian
	latest                    *Result
	passes                    bool
	feasible, farFromFeasible bool
	hugeMultipliers           bool

	closest *Result // the point with the lowest residual
}

func newOptimalityTest(s *standardForm, x []float64, tolerance float64) *optimalityTest {
	primal := s.n + s.slacks
	return &optimalityTest{
		standardForm: s, tolerance: tolerance, scaling: newScaling(s.box, x),
		steepest: make([]float64, s.n), sizes: make([]float64, primal), gradient: make([]float64, primal),
	}
}

// forget prepares the test for a search from another point.
func (t *optimalityTest) forget() { t.closest = nil }

func (t *optimalityTest) observe(p *primalDual, hessian []float64) {
	t.scaling.visit(p.x)
	t.apply(p, hessian, false)
	if t.closest == nil || t.latest.Residual <= t.closest.Residual {
		t.closest = t.latest
	}
}

// passesWhenStuck judges a point that no step can improve.
func (t *optimalityTest) passesWhenStuck(p *primalDual, hessian []float64) bool {
	t.apply(p, hessian, true)
	return t.passes
}

func (t *optimalityTest) apply(p *primalDual, hessian []float64, stuck bool) {
	for i, size := range t.scaling.updateSizes(p.x, stuck) {
		if t.units[i] > 0 {
			t.sizes[i] = size / t.units[i]
		}
	}
	t.latest = &Result{X: slices.Clone(p.x), Value: p.value / t.objectiveScale, Multipliers: slices.Grow([]float64(nil), t.m)}
	y, complementary := t.judgeConstraints(p)
	stationary := t.judgeGradient(p, y, hessian, stuck)
	// Beside huge multipliers the objective's slope is small in its own units at any point.
	trusted := !t.hugeMultipliers || t.latest.Residual <= t.tolerance
	t.passes = t.feasible && complementary && stationary && trusted
	// The curvature that the barrier's multipliers have added must not count as sensitivity.
	if t.passes && !slices.Equal(y, p.y) {
		own := make([]float64, len(hessian))
		t.passes = t.lagrangianHessian(own, p, 1, y) == nil && t.judgeGradient(p, y, own, stuck)
	}
}

// allowedChange is the change of the objective that is within the tolerance.
func (t *optimalityTest) allowedChange(p *primalDual) float64 {
	variation := 0.0
	for i, g := range p.grad {
		variation += math.Abs(g) * t.sizes[i]
	}
	return t.tolerance * max(1, variation)
}

// judgeConstraints returns the multipliers, with zero for each inequality that has room to spare. It reports
// whether closing the gaps of the others would leave the objective within the tolerance, which it does
// not where the multipliers are huge.
func (t *optimalityTest) judgeConstraints(p *primalDual) (y []float64, complementary bool) {
	variations, allowedChange := make([]float64, t.m), t.allowedChange(p)
	t.jacobian.addMagnitudes(variations, p.jacobian, t.sizes)
	y, complementary = slices.Clone(p.y), true
	t.feasible, t.farFromFeasible, t.hugeMultipliers = true, false, false
	huge := hugeMultiplier * size(p.grad)
	for j, g := range p.c {
		if j < t.slacks {
			g -= p.w[t.n+j]
		}
		// The tolerance holds as written and in the constraint's own units, as far as rounding lets it.
		rounding := roundoff * variations[j]
		allowed := max(t.tolerance*min(t.rowScale[j], variations[j]), rounding, leastSize)
		violation := math.Abs(t.constraints.positivePart(j, g))
		t.feasible = t.feasible && violation <= allowed
		t.farFromFeasible = t.farFromFeasible || violation > farOutside*max(allowed, t.tolerance*min(1, t.rowScale[j]))

		y[j] = t.constraints.positivePart(j, y[j])
		multiplier, residual := y[j]*t.rowScale[j]/t.objectiveScale, math.Abs(g)/t.rowScale[j]
		if j < t.slacks && g < -allowed {
			y[j], multiplier, residual = 0, 0, 0
		} else if j < t.slacks && g < 0 {
			residual = min(residual, multiplier)
		}
		if math.Abs(y[j]) > huge {
			t.hugeMultipliers, rounding = true, 0
		}
		complementary = complementary && math.Abs(y[j])*(math.Abs(g)-rounding) <= allowedChange
		t.latest.Multipliers, t.latest.Residual = append(t.latest.Multipliers, multiplier), max(t.latest.Residual, residual)
	}
	return y, complementary
}

// judgeGradient reports whether each entry of the Lagrangian's gradient is zero, or presses its variable against a bound.
func (t *optimalityTest) judgeGradient(p *primalDual, y, hessian []float64, stuck bool) bool {
	copy(t.gradient, p.grad)
	t.jacobian.transposed().addProduct(t.gradient, p.jacobian, y)
	sensitivity := magnitudes(p.grad)
	t.hessian.addSymmetricMagnitudes(sensitivity, hessian, t.sizes)
	t.jacobian.transposed().addMagnitudes(sensitivity, p.jacobian, t.multiplierSizes(p, y, sensitivity))
	terms := t.gradientTerms(p, y, hessian)

	stationary, allowedChange := true, t.allowedChange(p)
	for i, unit := range t.units {
		if unit == 0 {
			continue
		}
		slope, room := math.Abs(t.gradient[i]), p.x[i]-t.box.Lower[i]
		if t.gradient[i] < 0 {
			room = t.box.Upper[i] - p.x[i]
		}
		asWritten := slope / (t.objectiveScale * unit)
		t.latest.Residual = max(t.latest.Residual, min(asWritten, room))
		t.steepest[i] = max(t.steepest[i], min(slope, t.objectiveScale*unit))

		small := asWritten <= t.tolerance
		smallInOwnUnits := slope <= t.tolerance*sensitivity[i]
		atRoundoff := slope <= fewUlps*terms[i]
		hasVanished := slope <= vanished*min(1, t.steepest[i])
		flat := small && smallInOwnUnits || atRoundoff || hasVanished
		if stuck {
			withinAllowance := slope <= t.tolerance*max(stuckAllowance*sensitivity[i], min(1, t.steepest[i]))
			flat = flat || smallInOwnUnits || small && withinAllowance
		}
		blocked := room <= t.nearBound(i) && slope*room/unit <= allowedChange
		stationary = stationary && (flat || blocked)
	}
	return stationary
}

// gradientTerms returns |∇φ| + |J|ᵀ|y| + |H||w|, to which the rounding errors of the Lagrangian's gradient are proportional.
func (s *standardForm) gradientTerms(p *primalDual, y, hessian []float64) []float64 {
	terms := magnitudes(p.grad)
	s.jacobian.transposed().addMagnitudes(terms, p.jacobian, y)
	s.hessian.addSymmetricMagnitudes(terms, hessian, p.w)
	return terms
}

// multiplierSizes returns a size for each multiplier. So that zero can be a solution, it is no less than
// the smallest value at which the multiplier would match the sensitivity of an entry of the gradient.
func (t *optimalityTest) multiplierSizes(p *primalDual, y, sensitivity []float64) []float64 {
	sizes := slices.Repeat([]float64{math.Inf(1)}, t.m)
	for k, j := range t.jacobian.rows {
		if size := sensitivity[t.jacobian.cols[k]] / math.Abs(p.jacobian[k]); size > 0 {
			sizes[j] = min(sizes[j], size)
		}
	}
	for j, size := range sizes {
		if sizes[j] = math.Abs(y[j]); y[j] != 0 && isFinite(size) {
			sizes[j] = max(sizes[j], size)
		}
	}
	return sizes
}

// nearBound is the distance, in the units of x, within which variable i is on a bound.
func (t *optimalityTest) nearBound(i int) float64 {
	size := t.sizes[i] * t.units[i]
	return max(t.tolerance*min(1, size), fewUlps*size)
}

// isActive reports whether a variable, with the given gap, is on a bound.
func (t *optimalityTest) isActive(b bound, gap float64) bool {
	unit := t.units[b.variable]
	return unit > 0 && gap*unit <= t.nearBound(b.variable)
}
