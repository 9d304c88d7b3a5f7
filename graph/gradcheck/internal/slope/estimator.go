package slope

import (
	"maps"
	"math"
	"slices"
)

const (
	// firstStep is the step of level 0, relative to max(|origin|, 1). It is long because
	// extrapolation removes the truncation error, and long steps amplify noise least.
	firstStep = 0.1

	// maxLevel and minLevel bound the search, at about 1e-28 and 1e14 times the first step.
	// Only a step in proportion to a tiny origin may be shorter.
	maxLevel = 64
	minLevel = -32

	// distantLevel, at about 3,000 times the first step, is as far as the search goes
	// for a function that has shown no slope.
	distantLevel = -8

	// underflowLevel is the last level whose step, about 1e-296, is safely a normal float64.
	underflowLevel = 680

	// minStep is the shortest step relative to |origin|. It spans at least eight floats,
	// so that consecutive steps stay distinct when they are rounded.
	minStep = 16 * unitRoundoff

	// noiseFreeRatio is the largest ratio of residual to roundoff that roundoff alone explains,
	// given that a function rounds several times on the way to its value.
	noiseFreeRatio = 4
)

// An Estimator samples one function near one point. It keeps the samples, so that
// [Estimator.Refine] builds on the work of [Estimator.Measure].
type Estimator struct {
	at            func(t float64) float64
	origin, value float64

	pairs    map[int]pair       // by level
	fitted   [3]map[int]stencil // by side and level
	coarsest int                // the level of the longest step in any stencil
	quantum  float64            // the height of the function's jumps, or zero if none were found
}

// New returns an estimator for the function whose value at origin+t is at(t).
// at(0) is value. Outside the function's domain, at returns NaN.
func New(at func(t float64) float64, origin, value float64) *Estimator {
	return &Estimator{
		at: at, origin: origin, value: value,
		pairs:  map[int]pair{},
		fitted: [3]map[int]stencil{{}, {}, {}},
	}
}

// FirstStep returns the step at which the search about origin begins.
func FirstStep(origin float64) float64 { return firstStep * max(math.Abs(origin), 1) }

func (d *Estimator) step(level int) float64 { return FirstStep(d.origin) * math.Exp(-float64(level)) }

// levelOf returns the highest level whose step is at least h.
func (d *Estimator) levelOf(h float64) int {
	return int(min(math.Log(FirstStep(d.origin))-math.Log(h), underflowLevel))
}

// finest returns the highest level that is worth sampling.
func (d *Estimator) finest() int {
	return min(d.levelOf(minStep*math.Abs(d.origin)), maxLevel)
}

// sampleAt evaluates the function at the step nearest t for which origin+t is a float64,
// so that the step recorded is the step taken.
func (d *Estimator) sampleAt(t float64) sample {
	t = (d.origin + t) - d.origin
	return sample{t, d.at(t) - d.value}
}

// pairAt returns the samples of a level, and evaluates them if they are new.
func (d *Estimator) pairAt(level int) pair {
	p, ok := d.pairs[level]
	if !ok {
		p = pair{d.sampleAt(-d.step(level)), d.sampleAt(d.step(level))}
		d.pairs[level] = p
	}
	return p
}

// sampleLevels samples the levels from first to last, and fits the stencils that they complete.
func (d *Estimator) sampleLevels(first, last int) {
	d.coarsest = min(d.coarsest, first)
	for level := first; level <= last; level++ {
		d.pairAt(level)
	}
	for s := central; s <= right; s++ {
		for level := first - s.levels() + 1; level <= last; level++ {
			d.fitStencil(s, level)
		}
	}
}

// fitStencil records the stencil that begins at level, if it is complete and does not overflow.
func (d *Estimator) fitStencil(s side, level int) {
	if _, done := d.fitted[s][level]; done {
		return
	}
	samples := d.samples(s, level)
	if samples == nil {
		return
	}
	if st := fit(samples, s, d.origin, d.value); finite(st.slope + st.amplification + st.roundoff + st.residual) {
		st.level = level
		d.fitted[s][level] = st
	}
}

// samples returns the samples of a stencil, or nil if any is missing or outside the domain.
func (d *Estimator) samples(s side, level int) []sample {
	samples := make([]sample, 0, 2*central.levels())
	for k := level; k < level+s.levels(); k++ {
		p, ok := d.pairs[k]
		if !ok {
			return nil
		}
		if s != right {
			samples = append(samples, p.left)
		}
		if s != left {
			samples = append(samples, p.right)
		}
	}
	if slices.ContainsFunc(samples, func(p sample) bool { return !finite(p.change) }) {
		return nil
	}
	return samples
}

// stencils returns the stencils of a side, shortest step first, with the error bounds
//
//	err = safetyFactor · noise · amplification + minRelativeError · secant.
//
// The noise of a stencil is the largest residual at its own or any shorter step, and is at least
// its roundoff and half the quantum. The stencil with the shortest step contributes its residual
// but is not returned, since nothing confirms that its residual is not small by chance.
func (d *Estimator) stencils(s side) []stencil {
	all := slices.SortedFunc(maps.Values(d.fitted[s]), func(a, b stencil) int { return b.level - a.level })
	var residual float64
	for i := range all {
		st := &all[i]
		unavoidable := max(st.roundoff, d.quantum/2)
		residual = max(residual, st.residual)
		st.noise = max(residual, unavoidable)
		st.noiseFree = residual <= noiseFreeRatio*unavoidable
		st.err = safetyFactor*st.noise*st.amplification + minRelativeError*st.secant
	}
	return all[min(1, len(all)):]
}

// best returns the best stencil of a side among those that no smooth stencil with a shorter step
// contradicts. Of two that are equally good it takes the longer step.
func (d *Estimator) best(s side) (best stencil, found bool) {
	var shorter []stencil // the smooth stencils accepted so far
	for _, st := range d.stencils(s) {
		// Any bounded function has a slope near zero over a long enough step,
		// so a step beyond the first counts only if it resolves a change.
		tooLong := st.level < 0 && !st.resolved()
		if tooLong || slices.ContainsFunc(shorter, st.contradicts) {
			continue
		}
		if st.smooth() {
			shorter = append(shorter, st)
		}
		if !found || !best.betterThan(st) {
			best, found = st, true
		}
	}
	return best, found
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
