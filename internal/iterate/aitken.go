package iterate

import (
	"math"
	"slices"
)

// Once all modes of an iteration but the slowest have died out, each step is ρ times the one before, and
// the limit is z + step/(1−ρ). That is Aitken's extrapolation. Value iteration gets there in a few steps
// if its chain mixes fast, with ρ its discount, and would otherwise need 30/(1−ρ) more.

const (
	// stepError is the relative error allowed in one step's change of an entry: 16 units in the last place.
	stepError = 0x1p-48

	// minRatio is the rate below which plain steps are as good.
	minRatio = 0.7

	// minGain is how much an extrapolation must shrink every entry's step, and how well 1 − ρ must be known.
	minGain = 30
)

// commonRatio returns ρ if each entry of after is ρ times that of before, but for the given share of
// (1−ρ)²·size and for rounding errors in numbers of that size. That share of size then bounds the error
// of an extrapolation.
func commonRatio(before, after, size []float64, share float64) (ratio float64, ok bool) {
	clearest, most := -1, 0.0
	for i, d := range before {
		if relative := math.Abs(d) / size[i]; relative > most {
			clearest, most = i, relative
		}
	}
	if clearest < 0 {
		return 0, false
	}
	ratio = after[clearest] / before[clearest]
	gap := 1 - math.Abs(ratio)
	if !(math.Abs(ratio) > minRatio && minGain*stepError < most*gap) {
		return 0, false
	}
	for i, d := range before {
		if !(math.Abs(after[i]-ratio*d) <= (share*gap*gap+stepError)*size[i]) {
			return 0, false
		}
	}
	return ratio, true
}

// change returns a − b, which is 0 for equal infinities.
func change(a, b float64) float64 { return math.Copysign(distance(a, b), a-b) }

// extrapolate jumps to the limit of s.previous, s.Z and next if they are geometric to within the
// tolerance, the step is affine all the way there, and one more step confirms it. Otherwise it returns next, for Push.
func (s *Sequence) extrapolate(next []float64, step Step) (unused []float64) {
	before, after, size := s.buffers()
	for i, z := range s.Z {
		before[i], after[i] = change(z, s.previous[i]), change(next[i], z)
		size[i] = max(finiteSize(z), finiteSize(s.previous[i]))
	}
	ratio, ok := commonRatio(before, after, size, s.Tolerance*refinement)
	if !ok {
		return next
	}
	unused, limit := slices.Clone(next), before
	for i, z := range s.Z {
		limit[i] = z + after[i]/(1-ratio)
	}
	farthest := limit
	if ratio < 0 { // the iterates go back and forth across the limit
		farthest = unused
	}
	if !s.affineUpTo(farthest) {
		return unused
	}
	moved, err := step(limit)
	if err != nil { // the jump left the step's domain
		return unused
	}
	for i, z := range limit {
		if !(distance(moved[i], z) <= math.Abs(after[i])/minGain+stepError*max(size[i], finiteSize(z))) {
			return unused
		}
	}
	s.Restart(limit)
	return nil
}

// affineUpTo reports whether the step is affine on the segment from s.Z to end. If it is not, the iterates
// might come to rest on the way, however geometric they have been so far. A convex or concave function
// whose value at the midpoint is the mean of those at the ends is affine between them.
func (s *Sequence) affineUpTo(end []float64) bool {
	middle := slices.Clone(s.Z)
	for i, z := range s.Z {
		middle[i] += change(end[i], z) / 2
	}
	var values [3][]float64
	for k, z := range [][]float64{s.Z, middle, end} {
		curved, err := s.Curved(z)
		if err != nil {
			return false
		}
		values[k] = slices.Clone(curved)
	}
	for i, atMiddle := range values[1] {
		first, last := values[0][i], values[2][i]
		if !(distance(atMiddle, (first+last)/2) <= roundoff*max(finiteSize(first), finiteSize(last))) {
			return false
		}
	}
	return true
}

func (s *Sequence) buffers() (a, b, c []float64) {
	n := len(s.Z)
	s.scratch = slices.Grow(s.scratch[:0], 3*n)[:3*n]
	return s.scratch[:n], s.scratch[n : 2*n], s.scratch[2*n:]
}

// Deflate speeds up the series Σλₖ of a linear iteration λ ← Jλ, whose latest terms are in s and whose
// partial sums are in sum. For any ρ ≠ 1, Σₖ Jᵏλ = (λ + Σₖ Jᵏ(Jλ − ρλ))/(1−ρ), so taking out a slow mode
// changes nothing but how fast the rest converges. Deflate does so if that shrinks every term, and returns
// how many more times than before the sum then holds a part of λ that never decays.
func (s *Sequence) Deflate(sum *Sequence) (extraTerms float64) {
	if !s.atWindowEnd() {
		return 0
	}
	rest, total, size := s.buffers()
	for i, term := range s.previous {
		size[i] = math.Abs(term)
	}
	ratio, ok := commonRatio(s.previous, s.Z, size, 1.0/minGain)
	if !ok {
		return 0
	}
	for i, term := range s.previous {
		rest[i] = (s.Z[i] - ratio*term) / (1 - ratio)
		total[i] = (sum.Z[i] - s.Z[i] - term) + term/(1-ratio) + rest[i]
	}
	s.Restart(rest)
	sum.Restart(total)
	return 1/(1-ratio) - 1
}
