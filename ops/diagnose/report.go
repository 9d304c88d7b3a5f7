package diagnose

// This file puts the outcome of a search into a report.

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph/gradcheck"
)

// ranked returns the matches that the evidence cannot tell apart, the likeliest first, and one for each kind and line.
func (s *search) ranked() (best []match) {
	const (
		muchWorse = 1000 // a fit with this many times the error of the best is told apart from it
		solverFit = 1e-3 // a misfit that the tolerance of an inner solve explains
	)
	least := slices.MinFunc(s.matches, func(a, b match) int { return cmp.Compare(a.misfit, b.misfit) }).misfit
	slices.SortStableFunc(s.matches, func(a, b match) int { return slices.CompareFunc(a.candidates, b.candidates, likelier) })
	if s.claim.Sampled { // the matches are then different gradients
		slices.SortStableFunc(s.matches, func(a, b match) int { return cmp.Compare(float32(a.misfit), float32(b.misfit)) })
	}
	for _, m := range s.matches {
		repeats := func(earlier match) bool {
			return slices.EqualFunc(earlier.candidates, m.candidates, func(a, b *candidate) bool { return a.kind == b.kind && lineOf(a.place) == lineOf(b.place) })
		}
		if m.misfit <= max(muchWorse*least, solverFit) && !slices.ContainsFunc(best, repeats) {
			best = append(best, m)
		}
	}
	return best
}

// factorError is the relative error of a match's factor.
func (s *search) factorError(m match) float64 {
	largest := floats.Norm(s.here.claimed, math.Inf(1))
	return 4 * max(m.misfit, leastMisfit) * slices.Max(s.here.allowed) / largest
}

func (s *search) mistakesOf(m match) (mistakes []gradcheck.Mistake) {
	for _, c := range m.candidates {
		if m.model == withLocalFactor {
			c = &candidate{kind: gradcheck.LocalRule, place: c.place, text: fmt.Sprintf("has %.6g times the right derivative through %s", m.factor, c.path)}
		}
		mistakes = append(mistakes, c.mistake())
	}
	return mistakes
}

func (s *search) writeTo(r *gradcheck.Report) {
	if len(s.matches) == 0 {
		return
	}
	matches := s.ranked()
	first := matches[0]
	e := &gradcheck.Explanation{Factor: 1, Missing: slices.Clone(first.effect), Points: first.points}
	for _, m := range matches {
		// Negating all but one path is negating that path and the whole, so only equal factors tell one story.
		if first.model != withFactor || math.Abs(m.factor-first.factor) <= s.Tolerance*math.Abs(first.factor)+s.factorError(m) {
			e.Candidates = append(e.Candidates, s.mistakesOf(m))
		}
	}
	text := gradcheck.Describe(e.Candidates[0])
	switch floats.Scale(-1, e.Missing); first.model {
	case withFactor:
		factor, _ := s.DescribeFactor(first.factor, s.factorError(first), len(s.claim.At))
		e.Factor, text = first.factor, text+"; apart from that, the claim "+factor
	case withLocalFactor:
		floats.Scale(1-first.factor, e.Missing)
	}
	if len(s.seed) > 1 {
		e.Missing = missingRows(r, len(s.claim.Values), e.Factor)
	}
	kind := e.Candidates[0][0].Kind
	if s.keepsSimpleKind(first, r.Entries) {
		if s.simple.Kind == gradcheck.WrongTerm && len(s.Terms) > 0 {
			return // the term's own name says where
		}
		kind, text = s.simple.Kind, s.simple.Text
	} else if slices.Contains([]gradcheck.Kind{gradcheck.OneEntry, gradcheck.OneRow, gradcheck.OneColumn, gradcheck.OneBlock, gradcheck.WrongTerm}, s.simple.Kind) {
		text += "; " + s.simple.Text
	}
	r.Explanation, r.Diagnosis = e, gradcheck.Diagnosis{Kind: kind, Text: text}
	switch {
	case s.claim.Sampled:
		r.AddNote("the faulty step reproduces the claim only as nearly as sampling error lets one tell")
	case e.Points > 1:
		r.AddNote("the faulty step reproduces the claim at %d points", e.Points)
	default:
		r.AddNote("the faulty step reproduces the claim at this one point")
	}
}

// missingRows returns the missing part of a Jacobian, whose rows the search has only seen mixed.
func missingRows(r *gradcheck.Report, size int, factor float64) []float64 {
	missing := make([]float64, size)
	for _, e := range r.Entries {
		if e.Index < size && (e.Verdict == gradcheck.Fail || factor != 1) {
			missing[e.Index] = e.Reference - e.Claimed/factor
		}
	}
	return missing
}

// keepsSimpleKind reports whether the diagnosis that needed no graph is the better name for a match. That is so
// where the match only says at which line a whole term, a constant factor, or the value of some entries was lost.
func (s *search) keepsSimpleKind(m match, entries []gradcheck.Entry) bool {
	if s.simple.Kind == gradcheck.Transposed { // the layout of the whole
		return true
	}
	if kind := m.candidates[0].kind; kind != gradcheck.HeldConstant && kind != gradcheck.LocalRule {
		return false
	}
	switch s.simple.Kind {
	case gradcheck.FlippedSign:
		return true
	case gradcheck.Factor:
		return s.isConstantMultiple(m, []func(*point) []float64{func(p *point) []float64 { return p.gradient }})
	case gradcheck.WrongTerm:
		lostNormaliser := slices.ContainsFunc(s.matches, func(m match) bool { return m.candidates[0].normaliser })
		return len(s.Terms) > 0 || !lostNormaliser && s.isConstantMultiple(m, s.summands())
	case gradcheck.OneEntry, gradcheck.OneRow, gradcheck.OneColumn, gradcheck.OneBlock:
		return !slices.ContainsFunc(entries, func(e gradcheck.Entry) bool {
			zeroOrNegated := e.Claimed == 0 || math.Abs(e.Claimed+e.Reference) <= s.Tolerance*math.Abs(e.Claimed)+e.Error
			return e.Verdict == gradcheck.Fail && !zeroOrNegated
		})
	}
	return false
}

// summands returns, for each term of an objective written as a + b − c, a function that gives its gradient, negated.
func (s *search) summands() (all []func(*point) []float64) {
	const most = 24 // a longer sum comes from a loop
	for n := s.top.of[s.problem.Y]; n != nil && len(all) < most && (n.op == "Add" || n.op == "Sub"); n = n.args[0] {
		for _, e := range n.edges() {
			all = append(all, func(p *point) []float64 {
				effect, _ := p.effect(scaled([]edge{e}, 0)) // after an error it is parallel to nothing
				return effect
			})
		}
	}
	return all
}

// isConstantMultiple reports whether the effect of a match is a multiple of one of some parts of the gradient, and the
// same multiple at another point. That of leaving out the derivative of a logarithm of the whole, say, is not.
func (s *search) isConstantMultiple(m match, parts []func(*point) []float64) bool {
	const reach = 0.1
	there, err := s.newPoint(s.near(reach), s.claim.Values, nil)
	if err != nil {
		return true
	}
	effect := s.effect(there, m.candidates...)
	return effect == nil || slices.ContainsFunc(parts, func(part func(*point) []float64) bool {
		multiple, parallel := ratio(m.effect, part(s.here))
		again, _ := ratio(effect, part(there))
		return parallel && math.Abs(again-multiple) <= sameRatio*math.Abs(multiple)
	})
}

// sameRatio is the relative error allowed in a ratio of two gradients. It is above that of an inner solve.
const sameRatio = 1e-7

// ratio returns the multiple of b that is nearest to a, and whether that is a.
func ratio(a, b []float64) (multiple float64, parallel bool) {
	multiple = floats.Dot(a, b) / floats.Dot(b, b)
	rest := floats.AddScaledTo(make([]float64, len(a)), a, -multiple, b)
	return multiple, floats.Norm(rest, 2) <= sameRatio*floats.Norm(a, 2)
}

// noteFailure says why a search that has finished names no step.
func (s *search) noteFailure(r *gradcheck.Report) {
	switch {
	case len(s.matches) > 0:
	case s.tooWeak && (!s.isMultiple() || len(s.claim.Values) == 1):
		r.AddNote("the claim has too few entries or digits to single out a faulty step: give more digits, or the gradient as a function")
	case s.simple.Kind == gradcheck.Unexplained || len(s.claim.Values) == 1:
		r.AddNote("none of %d mistakes at single steps, or of %d pairs of them, reproduces the claim", len(s.candidates), s.pairs)
	}
}
