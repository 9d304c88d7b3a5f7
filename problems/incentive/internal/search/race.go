package search

import (
	"cmp"
	"math"
	"slices"
)

// The sizes of the samples on which candidates are ranked. Each round has four times the last.
const (
	firstSample   = 32
	rankingSample = 16 * firstSample
)

// A candidate is a point that may be worth a descent.
type candidate struct {
	line
	size  float64
	other []float64 // the point, if it is on no line but only compared with the base

	value float64 // on the latest sample
	// beyondRidge says that J is plainly higher somewhere between the base and the candidate.
	beyondRidge bool
	// harmful says that the candidate is plainly worse than its base, to which descent would most likely return.
	harmful bool
}

func (c *candidate) point() []float64 {
	if c.other != nil {
		return c.other
	}
	x := slices.Clone(c.base.x)
	x[c.payment] = c.size
	return x
}

// resizes reports whether the candidate gives one of its base's payments quite another size, which may lie
// in a basin of its own.
func (c *candidate) resizes() bool {
	const leastChange = 0.06
	return c.other == nil && c.base.x[c.payment] > 0 && math.Abs(c.size/c.base.x[c.payment]-1) > leastChange
}

// race ranks candidates, which have been scored on a first sample, and returns the best, best first.
// Their values are then those on the search's ranking sample.
func (s *Search) race(field []*candidate, first Sample) []*candidate {
	const fewest, allowance = 3, Second / 4 // for each round
	field = s.rank(field, first)
	for _, round := range []struct {
		sample Sample
		most   int
	}{{s.fresh(4 * firstSample), 48}, {s.ranking, 16}} {
		field = entrants(field, afford(allowance, s.Work.value(round.sample.Size), fewest, round.most))
		for _, c := range field {
			c.value = math.Inf(1)
		}
		s.each(len(field), func(e Evaluator, k int) { field[k].value = valueOrInf(e, field[k].point(), round.sample) })
		field = s.rank(field, round.sample)
	}
	return field
}

// entrants returns the best of a ranked field, up to a number. Harmful candidates are many and alike, so they
// get at most a quarter of the places.
func entrants(field []*candidate, places int) []*candidate {
	room := max(fewestDescents, places/4)
	field = slices.DeleteFunc(field, func(c *candidate) bool {
		if c.harmful {
			room--
		}
		return c.harmful && room < 0
	})
	return field[:min(len(field), places)]
}

// rank sorts candidates that were scored on a sample. It drops those that
// failed, and keeps the field diverse.
func (s *Search) rank(field []*candidate, sample Sample) []*candidate {
	const (
		perLine  = 3    // the most that are kept of one line
		sameness = 1e-9 // payments that have the same effect, as in a sink, give values that agree to this
	)
	var bases []*base
	for _, c := range field {
		if !slices.Contains(bases, c.base) {
			bases = append(bases, c.base)
		}
	}
	s.each(len(bases), func(e Evaluator, k int) { bases[k].value = valueOrInf(e, bases[k].x, sample) })
	noise := s.noise(sample)
	for _, c := range field {
		c.harmful = !c.resizes() && !c.beyondRidge && c.value > c.base.value+noise
	}
	// Harm counts twice, or the field would fill with the best base and a payment that does nothing for it.
	handicap := func(c *candidate) float64 {
		if c.harmful {
			return c.value + (c.value - c.base.value - noise)
		}
		return c.value
	}
	slices.SortStableFunc(field, func(a, b *candidate) int { return cmp.Compare(handicap(a), handicap(b)) })
	field = slices.CompactFunc(field, func(a, b *candidate) bool { return math.Abs(a.value-b.value) <= sameness*math.Abs(a.value) })
	kept := map[line]int{}
	return slices.DeleteFunc(field, func(c *candidate) bool {
		kept[c.line]++
		return kept[c.line] > perLine || math.IsInf(c.value, 1)
	})
}

// noise returns about the standard error of the difference between two points on a sample.
func (s *Search) noise(sample Sample) float64 {
	const deviation = 0.4 // of one sequence's difference, in spans
	return deviation * s.span() / math.Sqrt(float64(sample.Size))
}

// valueOrInf returns J, or +Inf where it cannot be had.
func valueOrInf(e Evaluator, x []float64, sample Sample) float64 {
	value, err := e.Value(nil, x, sample)
	if err != nil {
		return math.Inf(1)
	}
	return value
}
