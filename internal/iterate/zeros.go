package iterate

import (
	"cmp"
	"math"
	"slices"
)

const (
	// probeShrink takes the decayed entries far closer to zero, to see what the step does there.
	probeShrink = 0x1p-200

	// probeGrowth is how much they may then grow, as one of them feeds another, if zero attracts them.
	probeGrowth = 0x1p30
)

// settleZeros decides, for a sequence that has converged, whether the entries that decayed to nothing
// really tend to zero. If so it sets them to zero, unless the step is undefined there, as z·log z is. If
// they have a tiny limit of their own, it forgets their peaks and returns false, and the iteration goes on.
func (s *Sequence) settleZeros(step Step) (settled bool) {
	var decayed []int
	for i, v := range s.Z {
		if v != 0 && math.Abs(v) <= s.entries[i].nothing() && v != s.previous[i] {
			decayed = append(decayed, i)
		}
	}
	if decayed == nil {
		return true
	}
	if s.attractedByZero(step, decayed) {
		zeroed := s.scaled(decayed, 0)
		next, err := step(zeroed)
		if err != nil || newlyNonFinite(next, s.Z) {
			return true
		}
		if !slices.ContainsFunc(decayed, func(i int) bool { return next[i] != 0 }) {
			copy(s.Z, zeroed)
			return true
		}
	}
	for _, i := range decayed {
		s.entries[i].peak = math.Abs(s.Z[i])
	}
	return false
}

// scaled returns a copy of the latest iterate with some entries multiplied by a factor.
func (s *Sequence) scaled(entries []int, factor float64) []float64 {
	z := slices.Clone(s.Z)
	for _, i := range entries {
		z[i] = z[i]*factor + 0 // and not −0
	}
	return z
}

// attractedByZero reports whether the decayed entries stay near zero when they are put far closer to it.
// Their size is the largest among them, each relative to its peak.
func (s *Sequence) attractedByZero(step Step, decayed []int) bool {
	size := func(z []float64) (most float64) {
		for _, i := range decayed {
			most = max(most, math.Abs(z[i])/s.entries[i].peak)
		}
		return most
	}
	z := s.scaled(decayed, probeShrink)
	bound := probeGrowth * size(z)
	for range noiseSteps {
		next, err := step(z)
		if err != nil || newlyNonFinite(next, z) { // they reached zero, where the step is undefined
			return true
		}
		if copy(z, next); size(z) > bound {
			return false
		}
	}
	return true
}

// newlyNonFinite reports whether an entry of next is infinite or NaN where that of z was not the same.
func newlyNonFinite(next, z []float64) bool {
	for i, v := range next {
		if math.IsNaN(v-v) && cmp.Compare(v, z[i]) != 0 {
			return true
		}
	}
	return false
}
