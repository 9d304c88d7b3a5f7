package search

import (
	"cmp"
	"math"
	"slices"
)

// A line is the points that differ from a base in one payment.
type line struct {
	base    *base
	payment int
}

// scanAllowance is the work of one start's scans. The first gets firstScanFactor times as much, since
// all the others build on what it finds.
const (
	scanAllowance   = 0.8 * Second
	firstScanFactor = 4
)

// affordableLines returns how many lines an allowance has room for.
func (s *Search) affordableLines(allowance float64) int {
	const fewest = 4
	perLine := 8*s.Work.Response + 6*s.Work.score(firstSample) // typical of a line that changes behaviour
	return afford(allowance, perLine, fewest, math.MaxInt32)
}

// firstLines returns the lines of the first scan, which is from zero.
func (s *Search) firstLines() []line {
	allowance := firstScanFactor * scanAllowance
	if len(s.payments) > s.affordableLines(allowance) {
		s.probe(allowance)
		allowance = scanAllowance
	}
	s.zero.fullyScanned = true
	return linesFrom(s.zero, s.payments[:min(len(s.payments), s.affordableLines(allowance))])
}

// laterLines returns the lines of any other scan. One base gets every payment, or as many as the allowance has
// room for. Several more get the shortlist, since two payments that are good alone are often better together,
// each at a size that neither would have alone.
func (s *Search) laterLines() []line {
	const (
		shortlisted = 8 // payments
		moreBases   = 3
		wholeScans  = 3 // later ones seldom find a new payment, and try half of them unless their base is a new best
	)
	scans, affordable := len(s.Steps)-1, s.affordableLines(scanAllowance)
	b := s.nextBase(func(b *base) bool { return b.fullyScanned })
	if scans >= wholeScans && scans%2 == 1 {
		b = s.bases[0] // again, since a small gain is easily lost in the noise of one race
	} else if b == nil {
		b = &base{point: point{x: s.randomPoint(s.zero.x)}}
	}
	payments, shortlist := s.payments, s.shortlist(shortlisted)
	isNewBest := b == s.bases[0] && !b.fullyScanned
	if scans >= wholeScans && !isNewBest || len(payments) > affordable {
		payments = s.somePayments(min(len(payments), affordable)/2, shortlist)
	}
	b.fullyScanned = true
	lines := linesFrom(b, payments)

	add := func(more []line) {
		if len(lines)+len(more) <= affordable {
			lines = append(lines, more...)
		}
	}
	taken := func(b *base) bool { return slices.ContainsFunc(lines, func(l line) bool { return l.base == b }) }
	for k := 0; k < moreBases && len(lines)+len(shortlist) <= affordable; k++ {
		if b := s.nextBase(taken); b != nil {
			add(linesFrom(b, shortlist))
		}
	}
	if scans == 1 && !taken(s.zero) {
		add(s.singleLines())
	}
	add(s.rivalLines())
	return lines
}

// singleLines returns the lines of the best single payments again. The first scan knew no best point and so
// cut coarsely, and it may have stepped over the best size of one.
func (s *Search) singleLines() (lines []line) {
	const most = 16
	for _, single := range s.singles[:min(len(s.singles), most)] {
		lines = append(lines, single.line)
	}
	return lines
}

// rivalLines returns lines of the best single payments, from random parts of each other. Two payments that
// compete for the followers part the types only where they are nearly level, which may be at sizes that no
// optimum has.
func (s *Search) rivalLines() (lines []line) {
	const rivals, partsEach, leastPart = 4, 2, 0.5
	best := s.singles[:min(len(s.singles), rivals)]
	for _, single := range best {
		for part := range partsEach {
			b := &base{point: point{x: single.point()}}
			b.x[single.payment] *= leastPart + (1-leastPart)*(float64(part)+s.rng.Float64())/partsEach
			for _, rival := range best {
				if rival != single {
					lines = append(lines, line{b, rival.payment})
				}
			}
		}
	}
	return lines
}

// somePayments returns about n payments: the given ones, then those that are best alone up to two thirds
// of n, and then any.
func (s *Search) somePayments(n int, payments []int) []int {
	payments = slices.Clone(payments)
	add := func(k, most int) {
		if len(payments) < most && !slices.Contains(payments, k) {
			payments = append(payments, k)
		}
	}
	for _, c := range s.singles {
		add(c.payment, 2*n/3)
	}
	for _, i := range s.rng.Perm(len(s.payments)) {
		add(s.payments[i], n)
	}
	return payments
}

func linesFrom(b *base, payments []int) (lines []line) {
	b.scans++
	for _, k := range payments {
		lines = append(lines, line{b, k})
	}
	return lines
}

// probe serves where there are too many payments to scan. It tries the most promising, each alone and at
// one size, and sorts the search's payments by what it found.
func (s *Search) probe(allowance float64) {
	const shareOfReach = 0.25 // at which a payment costs a small part of what it might gain
	sample := s.fresh(firstSample)
	probes := make([]*candidate, afford(allowance, s.Work.value(sample.Size), 1, len(s.payments)))
	s.each(1, func(e Evaluator, _ int) { s.zero.plan(e, s.Types) })
	s.each(len(probes), func(e Evaluator, i int) {
		if s.zero.plans == nil {
			return
		}
		sc := s.newScan(e, line{s.zero, s.payments[i]}, sample)
		if k, ok := sc.knotAt(shareOfReach*s.Reach(s.zero.x, sc.payment, s.unpaid), &knot{plans: s.zero.plans}, nil); ok {
			probes[i] = &candidate{line: sc.line, size: k.size, value: sc.valueAt(k)}
		}
	})
	s.keepSingles(slices.DeleteFunc(probes, func(c *candidate) bool { return c == nil }))
	order := map[int]int{}
	for k, c := range s.singles {
		order[c.payment] = k - len(s.singles)
	}
	slices.SortStableFunc(s.payments, func(j, k int) int { return cmp.Compare(order[j], order[k]) })
}

// keepSingles keeps the best candidate of each payment as the search's singles. All must be on lines from zero.
func (s *Search) keepSingles(candidates []*candidate) {
	seen := map[int]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(candidates), func(a, b *candidate) int { return cmp.Compare(a.value, b.value) }) {
		if !seen[c.payment] && c.value < inf {
			seen[c.payment], s.singles = true, append(s.singles, c)
		}
	}
}

// randomPoint returns x with a few payments, or many, drawn anew. It finds what a scan cannot: payments
// that change nothing one at a time, as under tight caps, and an objective that is not one of behaviour.
func (s *Search) randomPoint(x []float64) []float64 {
	const most = 64
	x = slices.Clone(x)
	count := int(math.Pow(float64(min(len(x), most)+1), s.rng.Float64())) // even in its logarithm
	level := s.rng.Float64()
	for _, k := range s.rng.Perm(len(x))[:min(count, len(x))] {
		// Sizes are even up to the knee, and even in their logarithm beyond it.
		if reach := s.Reach(x, k, s.attained()); reach > 0 {
			knee := min(reach, s.Saturation/40)
			x[k] = min(reach, knee*math.Expm1(level*math.Log1p(reach/knee))*(0.5+s.rng.Float64()))
		}
	}
	return x
}
