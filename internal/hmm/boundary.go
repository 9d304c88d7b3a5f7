package hmm

import (
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A function f of the log-likelihood L = log P may have a finite one-sided
// slope where P = 0, as exp L has, or a mixture of likelihoods. The chain rule
// cannot find it, because ∂f/∂L · ∂P/∂θ / P is then 0/0. The slope is
//
//	∂f/∂θ = w · ∂P/∂θ,  w = lim (∂f/∂L)/P as P → 0.
//
// ∂P/∂θ comes from the backward algorithm. For w, ∂f/∂L is evaluated at ever
// smaller P until the quotient stops changing. Where f is smooth in P, the
// quotient differs from w by O(P), which is below rounding from the first probe.

const (
	// Each probe is probeStep nats below the last, and e⁻⁴⁰ is below rounding.
	// They start from the size of ∂P/∂θ, so the last stands for a move of θ that
	// is smaller than any float64: a quotient that still grows there is infinite.
	probeStep = 40
	maxProbes = 20

	sameQuotient = 1e-9   // two that differ by less, beyond the rounding of L, agree
	vanishedNats = 18     // a quotient that falls this far below its first tends to 0
	underflowing = 1e-250 // a cotangent below this may reach 0 by underflow alone
)

// Boundary is what AddBoundarySlopes needs to know of the caller.
type Boundary struct {
	// Pinned marks the elements of the transitions, emissions and initial
	// distribution that are zero at any value of the caller's variables.
	// A nil field has none.
	Pinned [3][]bool

	// CotangentAt returns ∂f/∂L at other log-likelihoods.
	CotangentAt func(logLik []float64) ([]float64, error)
}

// AddBoundarySlopes follows Backward, and takes its arguments and the
// parameters of Forward. It adds to grad the one-sided slopes that come through
// impossible sequences whose cotangent is zero. A slope that is infinite is
// added as ±Inf, and one that first derivatives do not determine as NaN.
func (b *Batch) AddBoundarySlopes(grad, p Params, cotangent []float64, boundary Boundary) error {
	if b.hasMissing() {
		return b.extended.addBoundarySlopes(grad, p, cotangent, boundary)
	}
	if kernel.Finite(b.scores.logLik) {
		return nil
	}
	p = b.model.resolve(p)
	opened, anyFree := openZeros(p, grad, boundary.Pinned)
	if !anyFree {
		return nil
	}
	limits := b.findImpossible(p, opened, cotangent)
	if err := takeLimits(limits, b.scores.logLik, boundary.CotangentAt); err != nil {
		return err
	}
	for _, l := range limits {
		if l.quotient.m == 0 {
			continue
		}
		i := l.at / b.corpus.count
		out := b.model.ofType(grad, i).fields()
		b.eachFreeSlope(p, opened, l.at, func(field, k int, slope wide) {
			out[field][k] += slope.times(l.quotient).float()
		})
		if l.flat && math.IsInf(l.quotient.m, 0) { // 0·∞, as in the square root of P = θ²
			b.model.ofType(grad, i).poisonDifferences(b.model.ofType(p, i), b.model.ofType(opened, i))
		}
	}
	return nil
}

// openZeros returns p with 1 for each free zero: one that is wanted in grad and is not pinned.
func openZeros(p, grad Params, pinned [3][]bool) (opened Params, anyFree bool) {
	fields := p.fields()
	for field, wanted := range grad.fields() {
		if len(wanted) == 0 {
			continue
		}
		fields[field] = slices.Clone(fields[field])
		for k, v := range fields[field] {
			if v == 0 && (pinned[field] == nil || !pinned[field][k]) {
				fields[field][k], anyFree = 1, true
			}
		}
	}
	return Params{fields[transitionsField], fields[emissionsField], fields[initialField]}, anyFree
}

// poisonDifferences sets p to NaN wherever a and b differ.
func (p Params) poisonDifferences(a, b Params) {
	for field, out := range p.fields() {
		for k := range out {
			if a.fields()[field][k] != b.fields()[field][k] {
				out[k] = math.NaN()
			}
		}
	}
}

// findImpossible returns the impossible sequences that have a cotangent of
// zero, and that the free zeros could make possible.
func (b *Batch) findImpossible(p, opened Params, cotangent []float64) (found []quotientLimit) {
	for at, logLik := range b.scores.logLik {
		if !math.IsInf(logLik, -1) || cotangent[at] != 0 {
			continue
		}
		i, sequence := at/b.corpus.count, b.corpus.sequence(at%b.corpus.count)
		ifOpened := b.workers[0].forward(b.model, b.model.ofType(opened, i), sequence)
		if ifOpened.m == 0 {
			continue
		}
		var total wide
		b.eachFreeSlope(p, opened, at, func(_, _ int, slope wide) { total = total.plus(slope) })
		l := quotientLimit{at: at, flat: total.m == 0}
		if l.flat {
			total = ifOpened
		}
		l.logScale = total.log()
		found = append(found, l)
	}
	return found
}

// eachFreeSlope visits the nonzero terms of ∂P/∂θ for the free zeros θ, where P
// is the likelihood of one type and sequence.
func (b *Batch) eachFreeSlope(p, opened Params, at int, visit func(field, k int, slope wide)) {
	c, i := b.workers[0], at/b.corpus.count
	own, open := b.model.ofType(p, i).fields(), b.model.ofType(opened, i).fields()
	c.forward(b.model, b.model.ofType(p, i), b.corpus.sequence(at%b.corpus.count))
	c.eachTerm(widen(1), func(field, k int, slope wide) {
		if slope.m != 0 && own[field][k] != open[field][k] {
			visit(field, k, slope)
		}
	})
}

// quotientLimit follows (∂f/∂L)/P for one impossible sequence as P → 0.
type quotientLimit struct {
	at       int     // the type and sequence
	flat     bool    // whether ∂P/∂θ = 0, so that P is of second order in θ
	logScale float64 // the logarithm of the size of ∂P/∂θ, or of P's leading coefficient

	first, quotient wide    // at the first and the latest probe; in the end, quotient is the limit
	cotangent       float64 // at the latest probe
	settled         bool
}

// takeLimits settles every limit. All are probed at once.
func takeLimits(limits []quotientLimit, logLik []float64, cotangentAt func([]float64) ([]float64, error)) error {
	probed := slices.Clone(logLik)
	unsettled := func(l quotientLimit) bool { return !l.settled }
	for probe := 1; slices.ContainsFunc(limits, unsettled); probe++ {
		for n, l := range limits {
			// The likelihoods fall in varying ratios, so that a limit which
			// depends on their ratio, as for √(P₁P₂), does not seem to exist.
			_, shift := math.Modf(float64(n*probe) * math.Phi)
			probed[l.at] = l.logScale - float64(probe*probeStep) - shift
		}
		cotangent, err := cotangentAt(probed)
		if err != nil {
			return err
		}
		for n := range limits {
			if l := &limits[n]; !l.settled {
				l.observe(probe, cotangent[l.at], probed[l.at])
			}
		}
	}
	return nil
}

// observe takes in the cotangent at one more probe.
func (l *quotientLimit) observe(probe int, cotangent, logLik float64) {
	quotient := widen(cotangent).over(wideExp(logLik))
	tolerance := sameQuotient + 4*0x1p-52*math.Abs(logLik)
	switch {
	case math.IsNaN(cotangent):
		l.quotient, l.settled = quotient, true
	case cotangent == 0 && probe > 1 && math.Abs(l.cotangent) < underflowing:
		l.extrapolate()
	case cotangent == 0: // f does not depend on so small a likelihood
		l.quotient, l.settled = wide{}, true
	case probe > 1 && math.Abs(quotient.over(l.quotient).float()-1) <= tolerance:
		l.settled = true
	default:
		if l.quotient, l.cotangent = quotient, cotangent; probe == 1 {
			l.first = quotient
		}
		if probe == maxProbes {
			l.extrapolate()
		}
	}
}

// extrapolate settles a quotient that never stopped changing: it tends to zero or has no finite limit.
func (l *quotientLimit) extrapolate() {
	l.settled = true
	fell := math.Abs(l.quotient.over(l.first).float()) < math.Exp(-vanishedNats)
	negligible := math.Abs(l.first.times(wideExp(l.logScale)).float()) < underflowing
	if fell || negligible {
		l.quotient = wide{}
		return
	}
	l.quotient = wide{m: math.Copysign(math.Inf(1), l.quotient.m)}
}
