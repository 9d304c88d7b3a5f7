package gradcheck

import (
	"cmp"
	"math"
	"slices"
)

// A gradient with too many entries for the budget is checked by group testing. The entries are
// split into groups, and the claim is compared with the directional derivative along one random
// direction in each. A group that disagrees is bisected down to one entry, which is then judged alone.

const (
	// entryCost is the number of evaluations to expect for one entry or direction:
	// a smooth function needs five to ten step sizes, on two sides.
	entryCost = 14

	// The number of groups follows the budget within these bounds. More groups keep entries of
	// different sizes apart, and the least is taken however small the budget is.
	minGroups = 4
	maxGroups = 64

	// maxBisected is the number of doubtful groups that are traced to an entry. Each costs up to
	// 2·log₂(size) directions, and one wrong entry is enough to fail the check.
	maxBisected = 8

	// minBisected of them are traced even when the budget is spent.
	minBisected = 2

	// sampleSize is the number of further entries that are measured so that a failure can be
	// diagnosed, and minSample of them are measured even when the budget is spent.
	sampleSize = 24
	minSample  = 6
)

// tryAll tries the entries of a gradient one by one while the budget allows, and the rest in groups.
func (j *judge) tryAll() {
	var rest []int
	tooFewToGroup := len(j.x) <= minGroups
	affordable := entryCost*len(j.x) <= j.Budget
	if affordable && j.stopped == nil {
		j.stopped = reserve(len(j.x)-len(j.trials), bytesPerTrial+bytesPerEntry)
	}
	for i := range j.x {
		if j.stopped != nil {
			return
		}
		lower, upper := j.bounds(i)
		if lower == upper {
			continue // a fixed entry has no derivative to check
		}
		if tooFewToGroup || affordable && j.evaluations < j.Budget {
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
// a doubtful direction is bisected down to one.
func (j *judge) tryGroups(entries []int) {
	effect := func(i int) float64 { return math.Abs(j.claimed[i]) * max(math.Abs(j.x[i]), j.typical) }
	slices.SortStableFunc(entries, func(a, b int) int { return cmp.Compare(effect(a), effect(b)) })
	// Half of what is left of the budget is kept for bisection.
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
		if n == maxBisected || n >= minBisected && j.evaluations >= j.Budget {
			break
		}
		j.bisect(doubtful[k])
	}
	if j.confirmed > 0 || slices.ContainsFunc(doubts, func(t trial) bool { return !t.agrees() || t.Kink }) {
		j.trySample(entries)
	}
}

func (j *judge) tryDirection(d direction) trial {
	var allowed float64
	for k, i := range d.entries {
		allowed += math.Abs(d.weights[k]) * j.allowed(i)
	}
	t, _ := j.try(j.along(d), 0, d.dot(j.claimed), allowed)
	return t
}

// doubt ranks directions for bisection. It is above 1 if the claim disagrees, and above 0 if it
// would but for its own tolerance, within which a mistake in one entry of many could hide.
// Kinks and gaps in the domain come last.
func doubt(t trial) float64 {
	switch gap := math.Abs(t.claimed - t.Value); {
	case !finite(t.claimed):
		return math.Inf(1)
	case gap > t.Error:
		return gap / (t.allowed + t.Error)
	case t.Kink || !finite(t.Error):
		return math.SmallestNonzeroFloat64
	}
	return 0
}

// bisect halves d, keeping the more doubtful half, and tries the entry that is left.
// The second half is not measured if the first plainly disagrees.
func (j *judge) bisect(d direction) {
	for len(d.entries) > 1 {
		half := len(d.entries) / 2
		a, b := direction{d.entries[:half], d.weights[:half]}, direction{d.entries[half:], d.weights[half:]}
		first := doubt(j.tryDirection(a))
		d = a
		if first <= 1 && doubt(j.tryDirection(b)) >= first {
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
		if _, tried := j.trials[i]; !tried && (n < minSample || j.evaluations < j.Budget) {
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
