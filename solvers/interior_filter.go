package solvers

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The filter line search, with the values of Wächter and Biegler.
const (
	violationMargin = 1e-5 // γθ: the share by which a step must lower the violation,
	valueMargin     = 1e-8 // γφ: or else the multiple of the violation by which it must lower the value
	armijoShare     = 1e-8 // of the predicted fall of the value, that a step near feasibility must achieve
	// A step is judged by its value alone if α·(−slope)^slopePower > violation^violationPower.
	slopePower, violationPower = 2.3, 1.1
	violationRange             = 1e4 // about the first violation, between "near feasibility" and "never allowed"

	maxSecondOrderCorrections = 4    // second-order corrections of one step,
	enoughCorrection          = 0.99 // each of which must lower the violation by this factor
	leastBoundaryShare        = 0.99 // of its gap, that a step may use up; it rises as 1 − μ
	multiplierDeviation       = 1e10 // the most by which z may differ from μ/gap
)

// A merit is the pair by which a filter ranks points.
type merit struct {
	violation float64 // ‖c‖₁
	value     float64 // of the barrier problem
	rounding  float64 // a bound on the error of the value
}

// A filter rejects a point that is no better, in either violation or value, than one of its entries.
type filter struct {
	entries               []merit
	small, greatest       float64 // violations
	consecutiveRejections int
}

func newFilter(violation float64) filter {
	return filter{small: max(1, violation) / violationRange, greatest: max(1, violation) * violationRange}
}

func (m merit) improvesOn(other merit) bool {
	return m.violation < (1-violationMargin)*other.violation || m.value <= other.value-valueMargin*other.violation+other.rounding
}

func (f *filter) add(m merit) { f.entries = append(f.entries, m) }

func (f *filter) admits(m merit) bool {
	return m.violation <= f.greatest && !slices.ContainsFunc(f.entries, func(entry merit) bool { return !m.improvesOn(entry) })
}

// accepts judges a step of length alpha, along which the value began with the given slope.
// If it is accepted for its lower violation, the point that it leaves joins the filter.
func (f *filter) accepts(from, to merit, alpha, slope float64) bool {
	// A filter that keeps blocking good steps holds entries from a part of the path that has been left.
	const patience = 5
	forValue := slope < 0 && alpha*math.Pow(-slope, slopePower) > math.Pow(from.violation, violationPower)
	armijo := to.value <= from.value+armijoShare*alpha*slope+from.rounding
	if forValue && from.violation <= f.small && !armijo || !to.improvesOn(from) {
		return false
	}
	if !f.admits(to) {
		if f.consecutiveRejections++; f.consecutiveRejections > patience*patience {
			f.entries, f.consecutiveRejections = nil, 0
			f.greatest = max(f.greatest/10, from.violation)
		}
		return false
	}
	if !forValue || !armijo {
		f.add(from)
	}
	return true
}

// shortestStep returns the length below which no step is likely to be accepted.
func (f *filter) shortestStep(from merit, slope float64) float64 {
	const safety = 0.05
	shortest := violationMargin
	if slope < 0 {
		shortest = min(shortest, valueMargin*from.violation/-slope)
		if from.violation <= f.small {
			shortest = min(shortest, math.Pow(from.violation, violationPower)/math.Pow(-slope, slopePower))
		}
	}
	return max(safety*shortest, epsilon)
}

// violation returns ‖c‖₁, less its rounding errors.
func (ip *interiorPoint) violation(p *primalDual) (sum float64) {
	for j, c := range p.c {
		sum += max(0, math.Abs(c)-fewUlps*ip.constraintTerms[j])
	}
	return sum
}

func (ip *interiorPoint) barrierTerm(p *primalDual, mu float64) (sum float64) {
	for at, b := range ip.bounds {
		if sum -= math.Log(p.gap[at]); b.oneSided {
			sum += damping * p.gap[at]
		}
	}
	return mu * sum
}

func (ip *interiorPoint) merit(p *primalDual) merit {
	barrier := ip.barrierTerm(p, ip.mu)
	if r := ip.restoration; r != nil {
		value := floats.Dot(p.c, p.c) / (2 * r.rho)
		return merit{value: value + barrier, rounding: roundoff * (value + math.Abs(barrier))}
	}
	terms := math.Abs(p.value) + math.Abs(barrier)
	for i, g := range p.grad {
		terms += math.Abs(g * p.w[i])
	}
	return merit{violation: ip.violation(p), value: p.value + barrier, rounding: roundoff * terms}
}

// newtonStep finds the Newton step of the barrier problem, and leaves an acceptable point along it in trial.
func (ip *interiorPoint) newtonStep() error {
	p := ip.at
	// In the restoration phase, eliminating Δy leaves the Hessian JᵀJ/ρ + H, with a Levenberg–Marquardt term.
	primalShift, dualShift, c := 0.0, roundingShift/size(p.y), p.c
	if ip.restoration != nil {
		primalShift, dualShift, c = min(1, ip.mu), ip.restoration.rho, nil
	}
	if err := ip.system.factorConvexified(p, ip.mu, primalShift, dualShift); err != nil {
		return err
	}
	ip.lagrangianGradient(ip.stationarity, p)
	for at, b := range ip.bounds {
		if ip.stationarity[b.variable] -= b.sign * ip.mu / p.gap[at]; b.oneSided {
			ip.stationarity[b.variable] += b.sign * damping * ip.mu
		}
	}
	clear(ip.newton)
	if ip.system.solve(ip.newton, ip.stationarity, c); !allFinite(ip.newton) {
		return errNoNewtonStep
	}
	slope := floats.Dot(ip.stationarity, ip.newton[:len(p.w)])
	if ip.restoration != nil {
		unconstrained := newFilter(0)
		return ip.searchLine(&unconstrained, slope)
	}
	change := make([]float64, ip.m)
	ip.jacobian.addProduct(change, p.jacobian, ip.newton)
	return ip.searchLine(&ip.filter, slope-floats.Dot(p.y, change))
}

// searchLine halves the Newton step until the filter accepts it.
func (ip *interiorPoint) searchLine(f *filter, slope float64) error {
	from, longest := ip.merit(ip.at), ip.longestStep(ip.newton)
	var undefined error
	for alpha := longest; alpha == longest || alpha >= f.shortestStep(from, slope); alpha /= 2 {
		if undefined = ip.moveTrial(ip.newton, alpha); undefined != nil {
			continue
		}
		to := ip.merit(ip.trial)
		accepted := f.accepts(from, to, alpha, slope)
		if curved := to.violation >= from.violation && to.violation > 0; !accepted && alpha == longest && curved {
			accepted = ip.correct(from, alpha, slope)
		}
		if accepted {
			if undefined = ip.differentiate(ip.trial); undefined == nil {
				return nil
			}
		}
		if lostInRounding := alpha == longest && from.violation <= f.small && math.Abs(slope) < from.rounding/math.Sqrt(epsilon); lostInRounding && ip.lowersError(longest) {
			return nil
		}
	}
	if ip.lowersError(longest) {
		return nil
	}
	return cmp.Or(undefined, errNoProgress)
}

// correct tries second-order corrections, which bend a step that was refused back to curved constraints.
func (ip *interiorPoint) correct(from merit, alpha, slope float64) bool {
	c, length, violation := slices.Clone(ip.at.c), alpha, ip.violation(ip.trial)
	for range maxSecondOrderCorrections {
		floats.AddScaledTo(c, ip.trial.c, length, c)
		ip.system.solve(ip.correction, ip.stationarity, c)
		length = ip.longestStep(ip.correction)
		if ip.moveTrial(ip.correction, length) != nil {
			return false
		}
		to := ip.merit(ip.trial)
		if ip.filter.accepts(from, to, alpha, slope) {
			return true
		}
		if to.violation >= enoughCorrection*violation {
			return false
		}
		violation = to.violation
	}
	return false
}

// lowersError reports whether a Newton step halves the error of the optimality conditions,
// which can tell good from bad where the values cannot.
func (ip *interiorPoint) lowersError(alpha float64) bool {
	if ip.restoration != nil || ip.moveTrial(ip.newton, alpha) != nil || ip.differentiate(ip.trial) != nil {
		return false
	}
	return ip.barrierError(ip.trial) < ip.barrierError(ip.at)/2
}

// boundaryShare is the share of a gap or a multiplier that one step may use up.
func (ip *interiorPoint) boundaryShare() float64 {
	return max(leastBoundaryShare, 1-max(ip.mu, roundoff))
}

// longestStep returns the length, up to 1, at which a step keeps inside the bounds.
func (ip *interiorPoint) longestStep(step []float64) float64 {
	alpha, share := 1.0, ip.boundaryShare()
	for at, b := range ip.bounds {
		if change := b.sign * step[b.variable]; change < 0 {
			alpha = min(alpha, share*ip.at.gap[at]/-change)
		}
	}
	return alpha
}

// moveTrial sets trial to the iterate plus alpha·step, and evaluates it. The multipliers
// of the bounds take their own Newton step, as far as it keeps them positive.
func (ip *interiorPoint) moveTrial(step []float64, alpha float64) error {
	p, q := ip.at, ip.trial
	floats.AddScaledTo(q.w, p.w, alpha, step[:len(p.w)])
	floats.AddScaledTo(q.y, p.y, alpha, step[len(p.w):])
	dualAlpha, share := 1.0, ip.boundaryShare()
	for at, b := range ip.bounds {
		change := b.sign * step[b.variable]
		q.gap[at] = p.gap[at] + alpha*change
		// Of w and the gap, the one that is nearer to zero is the more accurate.
		if q.gap[at] < math.Abs(q.w[b.variable]) {
			q.w[b.variable] = b.at + b.sign*q.gap[at]
		}
		if q.z[at] = (ip.mu-p.z[at]*change)/p.gap[at] - p.z[at]; q.z[at] < 0 {
			dualAlpha = min(dualAlpha, share*p.z[at]/-q.z[at])
		}
	}
	for at, gap := range q.gap {
		central := ip.mu / gap
		q.z[at] = min(max(p.z[at]+dualAlpha*q.z[at], central/multiplierDeviation), central*multiplierDeviation)
	}
	return ip.evaluate(q)
}
