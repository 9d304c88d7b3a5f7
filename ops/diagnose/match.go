package diagnose

// This file decides whether a trial reproduces the claim, and whether that could be chance.

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// A point is a place at which the claim is known.
type point struct {
	*tape
	x       []float64
	claimed []float64
	allowed []float64            // the error of each entry of claimed
	others  map[*candidate]*tape // of the candidates that have graphs of their own
}

func (s *search) newPoint(x, claimed, rounding []float64) (p *point, err error) {
	// An entry may be what larger terms leave over, so it is allowed the error of one this far below the largest.
	const smallEntry = 0.01

	p = &point{x: x, claimed: make([]float64, len(x)), allowed: make([]float64, len(x)), others: map[*candidate]*tape{}}
	if rounding == nil {
		rounding = gradcheck.ApparentRounding(claimed)
	}
	floor := smallEntry * floats.Norm(claimed, math.Inf(1))
	for k, v := range claimed {
		allowed := s.Tolerance*max(math.Abs(v), floor) + s.Absolute
		if rounding != nil {
			allowed += rounding[k]
		}
		weight, i := s.seed[k/len(x)], k%len(x)
		p.claimed[i] += weight * v
		p.allowed[i] += math.Abs(weight) * allowed
	}
	if p.tape, err = newTape(s.ctx, s.top, split(x, s.problem.Vars), nil); err != nil {
		return nil, err
	}
	if err = p.backward(s.seed); p.isSmall() {
		p.cached = map[cachedRule]*linearMap{}
	}
	return p, err
}

// A small graph can keep what it builds for each candidate, to use again in pairs.
const (
	smallNodes = 2000
	smallBytes = 1 << 20
)

func (p *point) isSmall() bool {
	return len(p.nodes) <= smallNodes && (p.cached != nil || p.bytes <= smallBytes)
}

// otherPoints returns seeded points near the claim's own, if the claim is a function and is defined there.
func (s *search) otherPoints() []*point {
	const (
		reach      = 0.2 // of an entry's size
		attempts   = 4   // each nearer than the last, in case the domain is narrow
		fewEntries = 4   // with fewer, it takes two points
	)
	if s.elsewhere != nil || s.claim.Func == nil {
		return s.elsewhere
	}
	s.elsewhere = []*point{}
	wanted := 1 + btoi(len(s.claim.At) < fewEntries)
	for k := 0; k < attempts && len(s.elsewhere) < wanted; k++ {
		x, claimed := s.near(reach/math.Pow(5, float64(k-len(s.elsewhere)))), make([]float64, len(s.claim.Values))
		if s.claim.Func(claimed, slices.Clone(x)) != nil || !allFinite(claimed) || allZero(claimed) {
			continue
		}
		if p, err := s.newPoint(x, claimed, nil); err == nil && allFinite(p.gradient) {
			s.elsewhere = append(s.elsewhere, p)
		}
	}
	return s.elsewhere
}

// near returns a random point within the bounds, each of whose entries keeps its sign.
func (s *search) near(reach float64) []float64 {
	x := slices.Clone(s.claim.At)
	bound := func(bounds []float64, i int, none float64) float64 {
		if len(bounds) == 0 {
			return none
		}
		return bounds[i%len(bounds)]
	}
	for i, v := range x {
		step := reach * v * (2*s.rng.Float64() - 1)
		if v == 0 {
			step = reach * s.rng.Float64()
		}
		for _, moved := range []float64{v - step, v + step} {
			if !math.IsInf(v, 0) && bound(s.Lower, i, math.Inf(-1)) <= moved && moved <= bound(s.Upper, i, math.Inf(1)) {
				x[i] = moved
			}
		}
	}
	return x
}

// byEffect groups the trials whose effects are equal, each group with its likeliest first.
func (p *point) byEffect(trials []trial) (classes [][]trial) {
	const equal = 1e-9
	trials = slices.SortedStableFunc(slices.Values(trials), func(a, b trial) int { return likelier(a.candidates[0], b.candidates[0]) })
	for _, t := range trials {
		size := floats.Norm(t.effect, 2)
		k := slices.IndexFunc(classes, func(class []trial) bool { return floats.Distance(class[0].effect, t.effect, 2) <= equal*size })
		if k < 0 {
			k, classes = len(classes), append(classes, nil)
		}
		classes[k] = append(classes[k], t)
	}
	return classes
}

// angleTo returns the squared sine of the angle between the claim and the gradient with an effect.
func (p *point) angleTo(effect []float64) float64 {
	var product, square float64
	for i, g := range p.gradient {
		product, square = product+(g+effect[i])*p.claimed[i], square+(g+effect[i])*(g+effect[i])
	}
	if square == 0 {
		return 1
	}
	return 1 - product*product/(square*floats.Dot(p.claimed, p.claimed))
}

// A model relates the claim to the gradient g and a trial's effect e.
type model int

const (
	exact           model = iota // g + e
	withFactor                   // α·(g + e)
	withLocalFactor              // g + (1 − α)·e, where e cuts a path, which is so scaled by α
)

// A match is a trial that reproduces the claim.
type match struct {
	trial
	model  model
	factor float64 // α
	misfit float64 // the largest error, as a share of what its entry is allowed
	points int
}

// evidence holds, for the entries of one or more points, all that a fit needs.
type evidence struct{ claimed, allowed, gradient, effect []float64 }

func (ev *evidence) add(p *point, effect []float64) {
	ev.claimed, ev.allowed = append(ev.claimed, p.claimed...), append(ev.allowed, p.allowed...)
	ev.gradient, ev.effect = append(ev.gradient, p.gradient...), append(ev.effect, effect...)
}

// fit finds α by weighted least squares, and returns it with the misfit.
func (ev *evidence) fit(m model) (factor, misfit float64) {
	line := func(i int) (offset, slope float64) { // the claim is offset + α·slope
		if m == withLocalFactor {
			return ev.gradient[i] + ev.effect[i], -ev.effect[i]
		}
		return 0, ev.gradient[i] + ev.effect[i]
	}
	if factor = 1; m != exact {
		var product, square float64
		for i, allowed := range ev.allowed {
			offset, slope := line(i)
			product, square = product+(ev.claimed[i]-offset)/allowed*slope/allowed, square+slope/allowed*slope/allowed
		}
		factor = product / square
	}
	for i, allowed := range ev.allowed {
		offset, slope := line(i)
		misfit = max(misfit, math.Abs(offset+factor*slope-ev.claimed[i])/allowed)
	}
	if m != exact { // α has an error of its own, about as large as that of the entries
		misfit /= 2
	}
	return factor, misfit
}

// leastMisfit is the rounding of float64, as a share of the default tolerance.
const leastMisfit = 1e-9

// bits returns −log₂ of the chance that a claim which is as wrong as this one, but for another cause, would fit as well.
// An entry counts by the ratio of the mistake's size to the fit's error, and for no more than its digits. Entries that
// repeat count once, and a free factor uses up one.
func (ev *evidence) bits(m match) (total float64) {
	var each []float64
	counted, factorIsFixed := map[float32]bool{}, m.model == exact
	for i, effect := range ev.effect {
		size := math.Abs(effect * m.factor)
		if m.model == withLocalFactor {
			size = math.Abs(effect * (1 - m.factor))
		}
		size = min(size, math.Abs(ev.claimed[i]-ev.gradient[i]))
		bits := min(math.Log2(size/(ev.allowed[i]*max(m.misfit, leastMisfit))), math.Log2(10)*digitsOf(ev.claimed[i]))
		switch {
		case bits > 0 && !counted[float32(size)]:
			each, counted[float32(size)] = append(each, bits), true
		case bits <= 0 && m.model == withFactor && math.Abs(ev.claimed[i]) > ev.allowed[i]/defaultTolerance/100:
			factorIsFixed = true // by an entry that the mistake leaves alone
		}
	}
	if total = floats.Sum(each); !factorIsFixed && len(each) > 0 {
		total -= slices.Max(each)
	}
	return total
}

// digitsOf returns the number of significant digits that write v exactly.
func digitsOf(v float64) float64 {
	mantissa, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(v), 'e', -1, 64), "e")
	return float64(max(1, len(mantissa)-1))
}

// falseStory bounds the chance that any of the trials matches by accident. The true chance is far lower, since the
// bound takes each of them to be wrong in just the entries where the claim is.
const falseStory = 0.01

// consider records a trial as a match if it reproduces the claim at every point, too well for chance.
func (s *search) consider(t trial, m model) bool {
	ev := &evidence{slices.Clip(s.here.claimed), slices.Clip(s.here.allowed), slices.Clip(s.here.gradient), slices.Clip(t.effect)}
	found := match{trial: t, model: m, points: 1}
	if found.factor, found.misfit = ev.fit(m); !(found.misfit <= 1) {
		return false
	}
	for _, p := range s.otherPoints() {
		effect := s.effect(p, t.candidates...)
		if effect == nil {
			effect = make([]float64, len(p.x))
		}
		ev.add(p, effect)
		found.points++
	}
	if found.factor, found.misfit = ev.fit(m); !(found.misfit <= 1) || s.claim.Func != nil && s.ctx.Err() != nil {
		return false
	}
	if ev.bits(found) < math.Log2(float64(len(s.candidates)+s.pairs)/falseStory) {
		s.tooWeak = true
		return false
	}
	s.matches = append(s.matches, found)
	return true
}

// kindRank orders the kinds for candidates that fit equally well. The more telling name goes first: to hold the
// state of a fixed point constant is to differentiate it as one step.
func kindRank(kind gradcheck.Kind) int {
	return slices.Index([]gradcheck.Kind{
		gradcheck.NotImplicit, gradcheck.Transposed, gradcheck.HeldConstant, gradcheck.Overwritten, gradcheck.Horizon, gradcheck.LocalRule,
	}, kind)
}

func likelier(a, b *candidate) int {
	return cmp.Or(cmp.Compare(kindRank(a.kind), kindRank(b.kind)), cmp.Compare(b.merit, a.merit), cmp.Compare(b.order, a.order))
}
