package slope

import "math"

// extrapolateAtEdge improves an estimate at the edge of the domain, where a function often behaves
// as a + b·t + c·tᵖ with 1 < p < 2. Its secants b + c·tᵖ⁻¹ then approach the slope too slowly for a
// polynomial to follow. But over geometric steps they converge geometrically, so Aitken's Δ² process
// finds their limit. Only the shortest steps that stand clear of roundoff are used, since a function
// may look like a power from afar and be smooth close up.
func (d *Estimator) extrapolateAtEdge(e Estimate) Estimate {
	// The process divides by second differences of the secants, which magnifies their roundoff,
	// so their first differences must have about seven correct digits.
	const clearOfRoundoff = 1e7

	if len(d.fitted[central]) > 0 { // the domain reaches to both sides
		return e
	}
	for level := d.finest(); level >= 0; level-- {
		samples := d.samples(right, level)
		if samples == nil {
			samples = d.samples(left, level)
		}
		if samples == nil {
			continue
		}
		secants := make([]float64, len(samples))
		for i, p := range samples {
			secants[i] = p.change / p.t
		}
		last := len(samples) - 1
		t := samples[last].t
		// The shortest secant has the most roundoff: from the value, the division and the argument.
		roundoff := unitRoundoff * (math.Abs(d.value/t) + math.Abs(secants[last])*(1+math.Abs(d.origin/t)))
		if math.Abs(secants[last]-secants[last-1]) <= clearOfRoundoff*roundoff {
			continue
		}
		if limit, err, ok := aitken(secants, roundoff); ok {
			e.Value, e.Error, e.RefutableBelow = limit, err, math.Inf(1)
			e.Secant = max(e.Secant, math.Abs(secants[0]))
		}
		break
	}
	return e
}

// aitken returns the limit of a sequence s whose differences Δᵢ = sᵢ − sᵢ₋₁ shrink by a steady ratio r,
//
//	limit = sᵢ + Δᵢ·r/(1 − r),
//
// with a bound on its error. It reports false if the ratio is not that of a fractional power.
func aitken(secants []float64, roundoff float64) (limit, err float64, ok bool) {
	const (
		// The power tᵖ gives r = exp(1 − p), so these admit p from 1.01 to 1.8. They exclude
		// a smooth function, whose ratio is 1/e ≈ 0.37, and an infinite slope, whose ratio is 1 or more.
		minRatio = 0.45
		maxRatio = 0.99

		// A single power has a constant ratio. One that drifts by more than this is something else.
		maxDrift = 0.01
	)
	var previousRatio float64
	for i := 2; i < len(secants); i++ {
		delta := secants[i] - secants[i-1]
		ratio := delta / (secants[i-1] - secants[i-2])
		if !(minRatio < ratio && ratio < maxRatio) {
			return 0, 0, false
		}
		next := secants[i] + delta*ratio/(1-ratio)
		if i > 2 {
			if math.Abs(ratio-previousRatio) > maxDrift {
				return 0, 0, false
			}
			// Assume that the limits converge no faster than the secants, and sum that series.
			err = max(err, safetyFactor*(math.Abs(next-limit)+roundoff/(1-ratio))/(1-ratio))
		}
		limit, previousRatio = next, ratio
	}
	return limit, err, true
}
