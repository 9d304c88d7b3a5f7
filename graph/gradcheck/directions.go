package gradcheck

import (
	"cmp"
	"math"
	"slices"
)

const (
	entryCost   = 14 // evaluations to expect for one entry or direction
	minGroups   = 4
	maxGroups   = 64
	maxNarrowed = 8  // doubts traced to entries
	sampleSize  = 24 // further entries measured so that a failure can be diagnosed
)

// tryAll tries the entries of a gradient one by one while the budget allows, and the rest in groups.
func (j *judge) tryAll() {
	var rest []int
	affordable := entryCost*len(j.x) <= j.Budget || len(j.x) <= minGroups
	for i := range j.x {
		if j.stopped != nil {
			return
		}
		lower, upper := j.bounds(i)
		if lower == upper {
			continue // a fixed entry has no derivative to check
		}
		if affordable && j.evaluations < j.Budget || len(j.x) <= minGroups {
			j.tryEntry(j.axis(i), 0)
		} else {
			rest = append(rest, i)
		}
	}
	if len(rest) > 0 {
		j.tryGroups(rest)
	}
}

// tryGroups gives one random direction to each group of entries. Entries of like effect share a
// group, so that large ones do not drown a mistake in a small one. Only an entry can fail:
// a doubtful direction is narrowed down to one.
func (j *judge) tryGroups(entries []int) {
	effect := func(i int) float64 { return math.Abs(j.claimed[i]) * max(math.Abs(j.x[i]), j.typical) }
	slices.SortStableFunc(entries, func(a, b int) int { return cmp.Compare(effect(a), effect(b)) })
	groups := min(max((j.Budget-j.evaluations)/(2*entryCost), minGroups), maxGroups)
	var doubtful []direction
	var doubts []trial
	for group := range slices.Chunk(entries, (len(entries)+groups-1)/groups) {
		d := j.randomDirection(group)
		t := j.tryDirection(d)
		j.directions = append(j.directions, t)
		if doubt(t) > 0 {
			doubtful, doubts = append(doubtful, d), append(doubts, t)
		}
	}
	order := j.rng.Perm(len(doubts))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(doubt(doubts[b]), doubt(doubts[a])) })
	for n, k := range order {
		if n == maxNarrowed || n > 1 && j.evaluations >= j.Budget {
			break
		}
		j.narrow(doubtful[k])
	}
	if j.confirmed > 0 || slices.ContainsFunc(doubts, func(t trial) bool { return !t.agrees() || t.Kink }) {
		j.trySample(entries)
	}
}

func (j *judge) tryDirection(d direction) trial {
	var slack float64
	for k, i := range d.entries {
		slack += math.Abs(d.weights[k]) * j.slack(i)
	}
	t, _ := j.try(j.along(d), 0, d.dot(j.claimed), slack)
	return t
}

// doubt ranks directions for narrowing. It ignores the claim's slack, within which
// a mistake in one entry of many would hide. Kinks and gaps in the domain come last.
func doubt(t trial) float64 {
	switch gap := math.Abs(t.claimed - t.Value); {
	case !finite(t.claimed):
		return math.Inf(1)
	case gap > t.Error:
		return gap / (t.slack + t.Error)
	case t.Kink || !finite(t.Error):
		return math.SmallestNonzeroFloat64
	}
	return 0
}

// narrow halves d, keeping the more doubtful half, and tries the entry that is left.
func (j *judge) narrow(d direction) {
	for len(d.entries) > 1 {
		half := len(d.entries) / 2
		a, b := direction{d.entries[:half], d.weights[:half]}, direction{d.entries[half:], d.weights[half:]}
		first := doubt(j.tryDirection(a))
		if d = a; first <= 1 && doubt(j.tryDirection(b)) >= first {
			d = b
		}
	}
	j.tryEntry(j.axis(d.entries[0]), 0)
}

// trySample tries the neighbours of a wrong entry, then entries at random, to reveal a pattern.
func (j *judge) trySample(entries []int) {
	j.rng.Shuffle(len(entries), func(a, b int) { entries[a], entries[b] = entries[b], entries[a] })
	var sample []int
	if k := slices.IndexFunc(entries, func(i int) bool { t, ok := j.trials[i]; return ok && j.fails(t) }); k >= 0 {
		sample = []int{max(entries[k]-1, 0), min(entries[k]+1, len(j.x)-1)}
	}
	for n, i := range append(sample, entries[:min(sampleSize, len(entries))]...) {
		if _, tried := j.trials[i]; !tried && (n < sampleSize/4 || j.evaluations < j.Budget) {
			j.tryEntry(j.axis(i), 0)
		}
	}
}

// includeDirections adds the evidence of the random directions to r.
func (j *judge) includeDirections(r *Report) {
	if r.Directions = len(j.directions); r.Directions == 0 {
		return
	}
	var largest, worst float64
	for _, t := range j.directions {
		verdict, reason := j.verdict(t)
		if verdict == Fail { // but no entry of it did, or the report has failed already
			verdict, reason = Inconclusive, Noise
		}
		if r.include(verdict, reason); verdict == Pass {
			largest, worst = max(largest, t.Secant), max(worst, math.Abs(t.claimed-t.Value))
		}
	}
	if largest > 0 {
		r.Worst = max(r.Worst, worst/largest)
	}
	r.note("%d entries are too many for %d evaluations: they were checked in %d random directions, and %d singly",
		len(j.x), j.Budget, r.Directions, len(r.Entries))
}
