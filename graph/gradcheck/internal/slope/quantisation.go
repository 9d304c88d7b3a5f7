package slope

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"
)

// A function that is rounded to float32, or that stops an iteration at a tolerance, is quantised:
// it is smooth or flat between small jumps. A stencil that fits between two jumps sees no noise, and
// gives with confidence a slope that is not the one meant. So the jumps are searched for, and half
// their height becomes a floor under every estimate of the noise.
//
// Both searches below bisect an interval. Only a jump keeps its height as the interval shrinks:
// the departure caused by a kink halves with each bisection, and that of a curve falls faster.

// nearbyLevels is how many levels coarser than the best stencil a jump may lie and still count as
// noise there. That is 400 times the step.
const nearbyLevels = 6

// findQuantum looks for jumps, if the estimate so far gives a reason to suspect them.
func (d *Estimator) findQuantum() {
	e := d.estimate()
	if e.Kink {
		// A kink that shows only at short steps may be the two sides of a jump close to the origin.
		for _, s := range []side{left, right} {
			if st, _ := d.best(s); st.level >= nearbyLevels {
				d.findNearestJump(st)
			}
		}
		return
	}
	// Jumps can mislead only if the function looks flat, or if short steps beat the first two.
	longStepsServe := e.stencil.level < 2 && e.stencil.secant > 0
	if !finite(e.Error) || longStepsServe {
		return
	}
	d.findNearestJump(e.stencil)
	if d.quantum != 0 {
		return
	}
	// Each level is compared with the next coarser one, so the search stops short of level 0.
	for level := e.stencil.level - 1; level > max(e.stencil.level-nearbyLevels, 0); level-- {
		if d.residualSuggestsJumps(level, e.Noise) {
			d.findSmallJump(level + 2) // the middle of that stencil
			return
		}
	}
}

// residualSuggestsJumps reports whether the central stencil of a level has a residual that neither
// the given noise nor truncation explains. Truncation error grows by a factor of about e⁷ ≈ 1,000
// from one level to the next, but the residual that jumps cause hardly grows at all.
func (d *Estimator) residualSuggestsJumps(level int, noise float64) bool {
	const (
		clearlyLarger = 10   // more than two samples of the same noise are likely to differ by
		smallEffect   = 0.01 // of the secant; a larger effect on the slope is the function's shape
	)
	st := d.fitted[central][level]
	coarser, ok := d.fitted[central][level-1]
	aboveNoise := st.residual > clearlyLarger*noise
	small := st.residual*st.amplification < smallEffect*st.secant
	levelsOff := ok && coarser.residual < clearlyLarger*st.residual
	return aboveNoise && small && levelsOff
}

// findNearestJump bisects the interval from the origin to where the function leaves the tangent of
// st, keeping the half that departs more from that tangent.
func (d *Estimator) findNearestJump(st stencil) {
	const (
		// Bisection goes on until the interval is far narrower than the stencil, within these counts.
		minBisections = 16
		maxBisections = 64
		narrowing     = 1e3

		// A departure that has shrunk by this factor, as a kink's does in six bisections, is no jump.
		vanished = 64

		// Over the last six heights a kink's would fall 32-fold, and a jump's must vary under 8-fold.
		lastHeights  = 6
		maxVariation = 8
	)
	departure := func(a, b sample) float64 { return math.Abs(b.change - a.change - st.slope*(b.t-a.t)) }
	near, far := sample{}, d.sharpestDeparture(st)
	wide := func() bool { return math.Abs(far.t-near.t) > st.step/narrowing }
	heights := []float64{departure(near, far)}
	for i := 0; i < minBisections || i < maxBisections && wide(); i++ {
		if !(heights[i] > heights[0]/vanished) {
			return
		}
		middle := d.sampleAt((near.t + far.t) / 2)
		if departure(near, middle) > departure(middle, far) {
			far = middle
		} else {
			near = middle
		}
		heights = append(heights, departure(near, far))
	}
	last, height := heights[len(heights)-lastHeights:], heights[len(heights)-1]
	steady := slices.Max(last) < maxVariation*slices.Min(last)
	bounded := height < 2*heights[0] // near a pole the height grows
	if steady && bounded {
		d.recordJump(height)
	}
}

// findSmallJump bisects the interval that the step of a level spans about the origin, keeping the
// half with the larger eighth difference. That difference vanishes on polynomials of degree seven,
// so it reveals jumps that are much smaller than the function's curvature.
func (d *Estimator) findSmallJump(level int) {
	const (
		order = 8

		// A jump enters the difference with a weight C(7, k), from 1 to 35, that depends on where it
		// lies. So its heights vary by less than maxVariation, and the largest of a few is about
		// typicalWeight times the jump.
		maxVariation  = 40
		typicalWeight = 20

		// The first and last few of this many final heights are compared.
		// A kink's would fall 512-fold between them.
		bisections = 12
		few        = 3

		// The weights of the difference have a norm of 113, so noise alone gives about this multiple.
		noiseGain = 100
	)
	start, spacing := -d.step(level), d.step(level)/order
	changes := map[float64]float64{} // by step, since a half shares points with the whole
	difference := func(from float64) (sum float64) {
		for k := range order + 1 {
			t := (d.origin + (from + float64(k)*spacing)) - d.origin
			if _, ok := changes[t]; !ok {
				changes[t] = d.sampleAt(t).change
			}
			sum = float64(combin.Binomial(order, k))*changes[t] - sum // the signs alternate
		}
		return math.Abs(sum)
	}
	st := d.estimate().stencil
	// Two more bisections for each level down to the stencil's make the search end far below its step.
	heights := make([]float64, bisections+2*max(st.level-level, 0))
	for i := range heights {
		height, upperHalf := difference(start), difference(start+order*spacing)
		if upperHalf > height || !finite(height) {
			height, start = upperHalf, start+order*spacing
		}
		if !(height > noiseGain*max(st.noise, d.quantum)) {
			return
		}
		heights[i] = height
		spacing /= 2
	}
	heights = heights[len(heights)-bisections:]
	first, last := slices.Max(heights[:few]), slices.Max(heights[bisections-few:])
	if first/maxVariation < last && last < maxVariation*first {
		d.recordJump(last / typicalWeight)
	}
}

// recordJump takes a jump for quantisation, unless it is large beside both the function's changes
// and its value. Such a jump is a discontinuity that the function is meant to have.
func (d *Estimator) recordJump(height float64) {
	const (
		ofChange = 0.2  // the samples span at least five such jumps
		ofValue  = 1e-4 // the value is right to four digits in spite of it
	)
	var largestChange float64
	for _, p := range d.pairs {
		for _, q := range []sample{p.left, p.right} {
			if finite(q.change) {
				largestChange = max(largestChange, math.Abs(q.change))
			}
		}
	}
	if height < ofChange*largestChange || height < ofValue*math.Abs(d.value) {
		d.quantum = max(d.quantum, height)
	}
}

// sharpestDeparture returns the sample that needs the greatest curvature to explain its distance
// from the tangent of st, beyond the errors. That is usually the first sample past a jump.
func (d *Estimator) sharpestDeparture(st stencil) (sharpest sample) {
	var greatest float64
	for level := d.coarsest; level <= d.finest(); level++ {
		p := d.pairs[level]
		for _, q := range []sample{p.left, p.right} {
			if q.t == 0 || !finite(q.change) { // not sampled, or outside the domain
				continue
			}
			excess := math.Abs(q.change-st.slope*q.t) - safetyFactor*st.noise - st.err*math.Abs(q.t)
			if curvature := excess / q.t / q.t; curvature > greatest {
				sharpest, greatest = q, curvature
			}
		}
	}
	return sharpest
}
