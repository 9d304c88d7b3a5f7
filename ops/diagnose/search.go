package diagnose

// This file tries the candidates: each alone, then with a constant factor, then in pairs, and last with a free factor
// at one place. It stops at the first of these stages in which the evidence supports a match.

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/graph"
	"github.com/gradus-go/gradus/graph/gradcheck"
)

// A search holds the state of one call of Explain.
type search struct {
	gradcheck.Settings
	problem Problem
	claim   Claim
	simple  gradcheck.Diagnosis // the one that was made without the graph
	ctx     context.Context
	rng     *rand.Rand

	top        *scope
	seed       []float64 // the cotangent of Y: 1, or random weights for the rows of a Jacobian
	candidates []*candidate
	rewritten  map[*candidate]*rewritten

	here      *point
	elsewhere []*point // nil until they are first needed

	tried, pairs int
	matches      []match
	tooWeak      bool // something matched, but might have by chance
}

// A rewritten is the graph of a candidate that has one of its own.
type rewritten struct {
	*scope
	became map[*graph.Expr]*graph.Expr
}

// A trial is one or two candidates with their joint effect at the claim's own point.
type trial struct {
	candidates []*candidate
	effect     []float64
}

func (s *search) run() (err error) {
	if err := s.problem.validate(s.claim); err != nil {
		return err
	}
	s.top, s.rewritten, s.seed = newScope(s.problem.Vars, []*graph.Expr{s.problem.Y}), map[*candidate]*rewritten{}, []float64{1}
	if rows := s.problem.Y.Size(); rows > 1 {
		s.seed = s.normals(rows)
	}
	if s.here, err = s.newPoint(s.claim.At, s.claim.Values, s.claim.Rounding); err != nil {
		return err
	}
	if err := guarded(s.list); err != nil {
		return err
	}
	singles, err := s.trySingles()
	for _, stage := range []func([]trial) error{s.tryFactors, s.tryPairs, s.tryLocalFactors} {
		// The mistakes that were tried before time ran out may still fit with a factor.
		if len(s.matches) == 0 && !s.tooWeak && !s.claim.Sampled && (err == nil || s.Context == nil || s.Context.Err() == nil) {
			err = cmp.Or(err, stage(singles))
		}
	}
	return err
}

func (s *search) list() error {
	s.candidates = candidatesOf(s.top)
	for _, a := range s.problem.Alternatives {
		s.candidates = append(s.candidates, &candidate{kind: a.Kind, place: &a.Place, text: a.Text, merit: 2, builds: true,
			rewrite: func() (*graph.Expr, map[*graph.Expr]*graph.Expr) { return a.Build(), nil }})
	}
	return context.Cause(s.ctx)
}

func (s *search) normals(n int) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = s.rng.NormFloat64()
	}
	return v
}

// trySingles tries each candidate alone, and returns those that have an effect.
func (s *search) trySingles() (singles []trial, err error) {
	queue := s.screened()
	s.tried = len(s.candidates) - len(queue)
	for _, c := range queue {
		effect := s.effect(s.here, c)
		if err := context.Cause(s.ctx); err != nil {
			return singles, err
		}
		if s.tried++; effect != nil {
			singles = append(singles, trial{[]*candidate{c}, effect})
			s.consider(singles[len(singles)-1], exact)
		}
		if !s.here.isSmall() {
			delete(s.here.others, c)
			delete(s.rewritten, c)
		}
	}
	return singles, nil
}

func (s *search) tryFactors(singles []trial) error {
	// A claim that is a multiple of the gradient is a multiple of much else.
	if len(s.claim.At) == 1 && s.claim.Func != nil || !s.isMultiple() {
		for _, t := range singles {
			s.consider(t, withFactor)
		}
	}
	return nil
}

func (s *search) isMultiple() bool {
	return s.simple.Kind == gradcheck.Factor || s.simple.Kind == gradcheck.FlippedSign
}

// tryLocalFactors lets what flows along one path be off by any factor.
func (s *search) tryLocalFactors(singles []trial) error {
	for _, t := range singles {
		if s.simple.Kind == gradcheck.Unexplained && t.candidates[0].path != "" {
			s.consider(t, withLocalFactor)
		}
	}
	return nil
}

// tryPairs tries two candidates at once. Those on separate paths add their effects, so the pairs whose sum comes nearest
// to the claim go first. The others follow if the graph is small, since one mistake may lie on the path of the other.
func (s *search) tryPairs(singles []trial) error {
	const (
		mostSingles = 600     // whose pairs can be ranked in a moment
		mostEntries = 1 << 26 // of all pairs together, likewise
		promising   = 50      // the pairs that are tried in any case
		timeForRest = 1500 * time.Millisecond
	)
	n := float64(len(singles))
	if s.isMultiple() || s.simple.Kind == gradcheck.WrongTerm || s.simple.Kind == gradcheck.Transposed || n > mostSingles || n*n*float64(len(s.claim.At)) > mostEntries {
		return nil
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	type pair struct {
		a, b  []trial
		apart float64
	}
	var pairs []pair
	classes, sum := s.here.byEffect(singles), make([]float64, len(s.claim.At))
	classes = slices.DeleteFunc(classes, func(class []trial) bool { // one that only scales the gradient has been tried, as a factor
		_, parallel := ratio(class[0].effect, s.here.gradient)
		return parallel && s.claim.Func == nil
	})
	for i, a := range classes {
		for _, b := range classes[:i+1] {
			floats.AddTo(sum, a[0].effect, b[0].effect)
			pairs = append(pairs, pair{a, b, s.here.angleTo(sum)})
		}
	}
	slices.SortStableFunc(pairs, func(p, q pair) int { return cmp.Compare(p.apart, q.apart) })
	began, found := time.Now(), 0
	var loose []trial
	for k, p := range pairs {
		if k >= promising && (time.Since(began) > timeForRest || len(s.matches) > 0 && k > found+promising) {
			break
		}
		t := s.pairOf(p.a[0], p.b[len(p.b)-1])
		if err := context.Cause(s.ctx); err != nil {
			return err
		}
		if s.pairs++; t.effect == nil {
			continue
		}
		if loose = append(loose, t); s.consider(t, exact) {
			found = k
			s.considerEquals(p.a, p.b)
		}
	}
	if len(s.matches) == 0 {
		return s.tryFactors(loose)
	}
	return nil
}

func (s *search) pairOf(a, b trial) trial {
	t := trial{candidates: slices.Concat(a.candidates, b.candidates)}
	if t.candidates[0] != t.candidates[1] {
		slices.SortStableFunc(t.candidates, likelier)
		t.effect = s.effect(s.here, t.candidates...)
	}
	return t
}

// considerEquals tries the other ways to tell a pair that has matched: with each candidate of equal effect in one's place.
func (s *search) considerEquals(a, b []trial) {
	for _, p := range a {
		for _, q := range b {
			if t := s.pairOf(p, q); t.effect != nil && (&p.effect[0] == &a[0].effect[0] || &q.effect[0] == &b[0].effect[0]) {
				s.consider(t, exact)
			}
		}
	}
}

// effect returns what some candidates together add to the gradient at a point. It is nil if they add nothing, or
// if their gradient cannot be had, as when a wrong adjoint iteration does not converge.
func (s *search) effect(p *point, candidates ...*candidate) (effect []float64) {
	err := guarded(func() (err error) {
		effect, err = s.effectOrError(p, candidates)
		return err
	})
	const rounding = 1e-11 // of a difference between two backward passes, relative to the gradient
	if err != nil || !allFinite(effect) || floats.Norm(effect, math.Inf(1)) <= rounding*floats.Norm(p.gradient, math.Inf(1)) {
		return nil
	}
	return effect
}

func (s *search) effectOrError(p *point, candidates []*candidate) ([]float64, error) {
	var rewriter *candidate
	all := changes{}
	for _, c := range candidates {
		switch {
		case c.rewrite != nil && rewriter != nil:
			return nil, nil
		case c.rewrite != nil:
			rewriter = c
		case len(candidates) == 1:
			all = c.changes()
		default:
			if all = all.with(c.changes()); all == nil {
				return nil, nil
			}
		}
	}
	if rewriter == nil {
		if len(all) == 0 {
			return nil, nil
		}
		return p.effect(all)
	}
	t, err := s.rewrittenTape(p, rewriter)
	if err != nil {
		return nil, err
	}
	effect, moved := make([]float64, len(p.gradient)), changes{}
	for e, c := range all {
		moved[cmp.Or(s.rewritten[rewriter].became[e], e)] = c
	}
	if len(moved) > 0 {
		if effect, err = t.effect(moved); err != nil {
			return nil, err
		}
	}
	floats.Add(effect, t.gradient)
	floats.Sub(effect, p.gradient)
	return effect, nil
}

// rewrittenTape returns the tape of a candidate's own graph at a point.
func (s *search) rewrittenTape(p *point, c *candidate) (t *tape, err error) {
	if t := p.others[c]; t != nil {
		return t, nil
	}
	if s.rewritten[c] == nil {
		y, became := c.rewrite()
		if err := y.Err(); err != nil {
			return nil, err
		}
		if y.Size() != len(s.seed) {
			return nil, fmt.Errorf("an alternative has shape %v, not %v", y.Shape(), s.problem.Y.Shape())
		}
		s.rewritten[c] = &rewritten{newScope(s.problem.Vars, []*graph.Expr{y}), became}
		s.rewritten[c].withBodies(loopBodies{})
	}
	if t, err = newTape(s.ctx, s.rewritten[c].scope, split(p.x, s.problem.Vars), p.tape); err != nil {
		return nil, err
	}
	if err = t.backward(s.seed); err == nil {
		p.others[c] = t
	}
	return t, err
}
