package diagnose

// This file screens the candidates of a large graph in one random direction v, at the cost of their own nodes alone.
//
// If a mistake changes the cotangent that one node gives to its argument a by δ, it changes v·gradient by δ·ȧ, where ȧ
// is the derivative of a along v. That is known for all nodes at once, from the graph's values at x ± h·v. Taking v at
// right angles to the claim makes the test v·(gradient + effect) = 0, which holds whatever factor the claim is off by.

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	screenStep  = 1e-5 // h, relative to x: the differences are then good to about 1e-9
	screenError = 1e-4 // the relative error that they are allowed, which leaves room for inner solves
)

// A screen holds the values of a graph on either side of the claim's point.
type screen struct {
	here          *point
	ahead, behind *tape
	slope, slack  float64 // v·gradient, and how far from zero v·claim may be
}

// screened returns the candidates to try in full, the likeliest first. It leaves out those that the screen refutes.
func (s *search) screened() []*candidate {
	const (
		workOfNode = 300 // in elements: the overhead of one op in a pass
		littleWork = 5e7 // for all candidates. Below it screening saves nothing that a user would notice, and loses pairs
	)
	queue := slices.Clone(s.candidates)
	slices.SortStableFunc(queue, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(btoi(a.builds), btoi(b.builds)), cmp.Compare(kindRank(a.kind), kindRank(b.kind)))
	})
	if float64(len(queue))*(s.here.bytes/8+workOfNode*float64(len(s.top.nodes))) < littleWork {
		return queue
	}
	screen := s.newScreen()
	if screen == nil {
		return queue
	}
	var passed, untested []*candidate
	for _, c := range queue {
		switch passes, tested := screen.test(c); {
		case !tested || s.ctx.Err() != nil:
			untested = append(untested, c)
		case passes:
			passed = append(passed, c)
		}
	}
	return append(passed, untested...)
}

// newScreen returns nil if the differences cannot be had or trusted, as at a kink.
func (s *search) newScreen() *screen {
	p := s.here
	if len(p.x) < 2 {
		return nil
	}
	v, along := s.normals(len(p.x)), make([]float64, len(p.x))
	for i, x := range p.x {
		scale := screenStep * cmp.Or(math.Abs(x), 1)
		if math.IsInf(x, 0) {
			scale = 0
		}
		v[i], along[i] = scale*v[i], scale*scale*p.claimed[i]
	}
	floats.AddScaled(v, -floats.Dot(v, p.claimed)/floats.Dot(along, p.claimed), along)
	sc := &screen{here: p, slope: floats.Dot(v, p.gradient)}
	var err, other error
	sc.ahead, err = newTape(s.ctx, s.top, split(floats.AddTo(slices.Clone(v), p.x, v), s.problem.Vars), nil)
	sc.behind, other = newTape(s.ctx, s.top, split(floats.SubTo(slices.Clone(v), p.x, v), s.problem.Vars), nil)
	y := s.top.of[s.problem.Y]
	if err != nil || other != nil || y == nil || !(math.Abs(sc.dot(y, s.seed)-sc.slope) <= screenError*math.Abs(sc.slope)/10) {
		return nil
	}
	for i := range v {
		sc.slack = math.Hypot(sc.slack, v[i]*p.allowed[i])
	}
	const deviations = 6 // the errors of the entries add like a random walk, since v is random
	sc.slack *= deviations
	return sc
}

// dot returns the product of a cotangent of n with the change in n along v.
func (sc *screen) dot(n *node, cotangent []float64) (sum float64) {
	ahead, behind := sc.ahead.values[n.Expr], sc.behind.values[n.Expr]
	for i, c := range cotangent {
		if c != 0 {
			sum += c * (ahead[i] - behind[i]) / 2
		}
	}
	return sum
}

// test reports whether a candidate passes, and whether the screen applies to it at all. It does not apply where one changed
// node lies on the path of another, since their effects do not add. For a loop, or a candidate that builds much, it is as dear
// as a full trial.
func (sc *screen) test(c *candidate) (passes, tested bool) {
	if c.builds {
		return false, false
	}
	t, effect := sc.here.tape, 0.0
	err := guarded(func() error {
		var nodes []*node
		for e := range c.changes() {
			if nodes = append(nodes, t.of[e]); t.of[e] == nil || t.of[e].body != nil {
				return nil
			}
		}
		if len(nodes) > 1 {
			if first, _ := chainEnds(nodes); len(first) < len(nodes) {
				return nil
			}
		}
		t.mark(c.changes())
		for _, n := range nodes {
			if err := t.passBack(n, c.changes(), func(to *node, multiple float64, cotangent []float64) {
				effect += multiple * sc.dot(to, cotangent)
			}); err != nil {
				return err
			}
		}
		tested = true
		return nil
	})
	// The slack is in the claim's units. The ratio of the lengths bounds any factor that matters.
	units := max(1, floats.Norm(t.gradient, 2)/floats.Norm(sc.here.claimed, 2))
	passes = math.Abs(sc.slope+effect) <= screenError*math.Abs(sc.slope)+units*sc.slack
	return passes, tested && err == nil && !math.IsNaN(effect)
}
