package gradcheck

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// minDraws is the fewest draws that give a usable standard error.
	minDraws = 10

	// tailWeight is the mean of the draws beyond the largest seen, relative to that largest,
	// for a Pareto tail of index 1.5, which has no variance.
	tailWeight = 3

	// redraws is the size of the second round, relative to the first. It halves the standard error.
	redraws = 4
)

// CheckBias tests whether the mean of a sampled estimator is exact. Each call of estimate stores
// one independent estimate in grad, drawn with the given seed.
//
// Each of the n entries is tested, and so are three sums of them that gather a bias spread thinly
// over many. With α = FalseAlarm/(n+3), a mean of N draws fails if it is off by more than
//
//	t·(standard error) + 3·(largest deviation drawn)·ln(2/α)/N
//
// where t is Student's two-sided quantile at α. The second term, as in Bernstein's inequality, is
// what events too rare to have been drawn could add; an entry that seldom moves is given the widest
// range of any. A mean that needs more of that term than the skew of its draws accounts for is
// inconclusive. No test can allow for unseen events far larger than all that were drawn; short of
// those, the false-alarm rate holds.
// If the first round does not pass, a fresh one, four times as large, decides.
func CheckBias(estimate func(grad []float64, seed uint64) error, exact []float64, settings *Settings) *Report {
	s := settings.withDefaults(claimTolerance)
	if estimate == nil {
		return aborted(BadInput, errNilFunction)
	}
	if err := s.validate(len(exact)); err != nil {
		return aborted(BadInput, err)
	}
	if i := slices.IndexFunc(exact, func(v float64) bool { return !finite(v) }); i >= 0 {
		return aborted(BadInput, fmt.Errorf("entry %d of the exact gradient is %g", i, exact[i]))
	}
	if err := reserve(len(exact), bytesPerMean+bytesPerEntry); err != nil {
		return aborted(Stopped, err)
	}
	b := biasTest{Settings: s, estimate: estimate, exact: exact, rng: s.random()}
	r := b.round(s.Draws, make([]float64, len(exact)))
	if r.Verdict != Pass && r.Err == nil {
		suspected := make([]float64, len(exact))
		for i, e := range r.Entries {
			suspected[i] = e.Claimed - e.Reference
		}
		r = b.round(redraws*s.Draws, suspected)
	}
	r.Evaluations = b.evaluations
	return r
}

type biasTest struct {
	Settings
	estimate    func(grad []float64, seed uint64) error
	exact       []float64
	rng         *rand.Rand
	evaluations int
}

// moments summarises the draws of one number. The mean and the sum of squared deviations are
// updated by Welford's method.
type moments struct {
	n, moves            float64 // moves counts the draws that differ from the one before
	mean, squares       float64
	least, most, latest float64
}

func (m *moments) add(v float64) {
	if m.n++; m.n == 1 {
		m.least, m.most = v, v
	} else if v != m.latest {
		m.moves++
	}
	delta := v - m.mean
	m.mean += delta / m.n
	m.squares += delta * (v - m.mean)
	m.least, m.most, m.latest = min(m.least, v), max(m.most, v), v
}

// draw returns the moments of the error in each entry, then in each weighted sum of the entries.
// Errors are in the given unit, so that their squares stay in range.
func (b *biasTest) draw(draws int, unit float64, sums [][]float64) ([]moments, error) {
	errs := make([]moments, len(b.exact)+len(sums))
	grad := make([]float64, len(b.exact))
	for range draws {
		if err := b.interrupted(b.evaluations); err != nil {
			return nil, err
		}
		b.evaluations++
		clear(grad)
		if err := b.estimate(grad, b.rng.Uint64()); err != nil {
			return nil, err
		}
		for i := range grad {
			grad[i] = (grad[i] - b.exact[i]) / unit
			errs[i].add(grad[i])
		}
		for k, weights := range sums {
			errs[len(grad)+k].add(floats.Dot(weights, grad))
		}
	}
	return errs, nil
}

// round tests a fresh sample. suspected is a bias seen in an earlier one.
func (b *biasTest) round(draws int, suspected []float64) *Report {
	n, unit := len(b.exact), maxNorm(b.exact)
	if unit == 0 {
		unit = 1
	}
	// The three sums gather a bias in scale, a common offset, and the bias that is suspected.
	sums := [][]float64{unitSum(b.exact), unitSum(slices.Repeat([]float64{1}, n)), unitSum(suspected)}
	errs, err := b.draw(draws, unit, sums)
	if err != nil {
		return aborted(Stopped, err)
	}
	// Bonferroni's correction shares the false-alarm rate among all the tests.
	alpha := b.FalseAlarm / float64(len(errs))
	t := -distuv.StudentsT{Sigma: 1, Nu: float64(draws - 1)}.Quantile(alpha / 2)
	var widest float64
	for _, m := range errs[:n] {
		widest = max(widest, maxNorm([]float64{m.most - m.least}))
	}
	all := make([]Entry, len(errs))
	for i, m := range errs {
		e := Entry{Index: i, Error: unit * t * math.Sqrt(m.squares/(m.n-1)/m.n)}
		if i < n {
			e.Reference = b.exact[i]
		} else {
			e.Reference = floats.Dot(sums[i-n], b.exact)
		}
		e.Claimed = e.Reference + unit*m.mean
		// How far the draws reach toward the exact value, and away from it.
		toward, away := m.most-m.mean, m.mean-m.least
		if m.mean > 0 {
			toward, away = away, toward
		}
		reach, skew := max(toward, away), max(toward-away, 0)
		if seldomMoves := m.moves < m.n/2; seldomMoves {
			reach = max(reach, widest)
		}
		// An event with a probability below ln(2/α)/N may well be missed by all N draws.
		rarity := unit * tailWeight * math.Log(2/alpha) / m.n
		e.Error += rarity * skew
		all[i] = b.judgeMean(e, rarity*(reach-skew), unit)
	}
	return b.report(all[:n], all[n:], draws)
}

// judgeMean gives the verdict on a mean, to which rare events could add unseen.
func (b *biasTest) judgeMean(e Entry, unseen, unit float64) Entry {
	allowed := e.Error + b.Tolerance*math.Abs(e.Reference) + routeTolerance*unit + b.Absolute
	switch gap := e.gap(); {
	case !finite(gap) || gap > allowed+unseen:
		e.Verdict = Fail
	case gap > allowed:
		e.Verdict, e.Reason = Inconclusive, Sampling
	default:
		e.Verdict = Pass
	}
	return e
}

func (b *biasTest) report(entries, sums []Entry, draws int) *Report {
	r := newReport(entries, b.layout())
	failedEntry := r.Verdict == Fail
	for _, e := range sums {
		r.include(e.Verdict, e.Reason)
	}
	along := sums[0]
	if along.Reference > 0 && along.Error > along.Reference {
		r.include(Inconclusive, Sampling) // an estimator of zero would pass too
	}
	means := make([]float64, len(entries))
	for i, e := range entries {
		means[i] = e.Claimed
	}
	if failedEntry {
		r.Diagnosis = diagnose(entries, means, &b.Settings, nil)
	} else if r.Verdict == Fail {
		r.Diagnosis = Diagnosis{Unexplained, "no single entry stands out, but together they are off"}
	}
	if r.Verdict == Fail {
		r.Diagnosis.Text = "the estimator is biased: " + r.Diagnosis.Text
	}
	r.note("%d draws, at a false-alarm rate of %g", draws, b.FalseAlarm)
	if r.Verdict == Pass && along.Reference > 0 {
		r.note("a bias in scale below %.2g%% would go unseen", 100*along.Error/along.Reference)
	}
	return r
}

// unitSum returns the weights scaled so that their magnitudes sum to one, or zeros if they cannot be.
func unitSum(weights []float64) []float64 {
	scaled := make([]float64, len(weights))
	if sum := floats.Norm(weights, 1); sum > 0 && finite(sum) {
		for i, w := range weights {
			scaled[i] = w / sum
		}
	}
	return scaled
}
