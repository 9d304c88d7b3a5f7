package solvers

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
)

// LBFGS is a limited-memory quasi-Newton method for any convex set. A gradient
// step picks the face of the set on which to move, and the quasi-Newton step
// is taken along that face, with the face's own curvature included.
type LBFGS struct {
	// Memory is the number of past steps that model the curvature.
	// The default is 150, falling to 10 as the variables grow to 10,000.
	Memory int
}

func (LBFGS) searchesLine() bool { return true }

// Begin implements [Method].
func (m LBFGS) Begin(f Objective, set Set, n int) (Step, error) { return m.begin(f, set, n, 0) }

func (m LBFGS) begin(f Objective, set Set, n int, length float64) (Step, error) {
	if err := checkMethod("LBFGS has Memory", float64(m.Memory), set, n); err != nil {
		return nil, err
	}
	memory := cmp.Or(m.Memory, min(max(100_000/n, 10), 150))
	if err := limit.CheckMemory("solvers: LBFGS", 16*(float64(memory)+5)*float64(n)); err != nil {
		return nil, err
	}
	q := &quasiNewton{line: newLineSearch(f, set, n), memory: memory, length: length, direction: make([]float64, n)}
	return q.step, nil
}

// A secant is a step s with the change y that it made in the gradient.
type secant struct {
	s, y  []float64
	sy    float64
	alpha float64 // scratch for the two-loop recursion
}

// measure computes sᵀy, and reports whether the curvature is safely positive.
func (p *secant) measure() bool {
	p.sy = floats.Dot(p.s, p.y)
	return p.sy > 1e-12*norm2(p.s)*norm2(p.y)
}

type quasiNewton struct {
	line      *lineSearch
	memory    int
	history   []*secant // oldest first
	newest    *secant   // the last step, not yet in the history
	spare     *secant
	length    float64 // the inverse of the curvature last seen
	direction []float64
}

func (q *quasiNewton) step(p *Point) error {
	q.length = cmp.Or(q.length, firstLength(p))
	q.line.aim(p, q.length)
	q.updateHistory()
	pair := q.spare
	if q.spare = nil; pair == nil {
		pair = &secant{s: make([]float64, len(p.X)), y: make([]float64, len(p.X))}
	}
	copy(pair.s, p.X)
	copy(pair.y, p.Grad)

	if !q.modelStep(p) {
		q.history = q.history[:0]
		var err error
		if q.length, err = q.line.gradientStep(p, q.direction, q.length); q.length == 0 {
			return err
		}
	}
	floats.SubTo(pair.s, p.X, pair.s)
	floats.SubTo(pair.y, p.Grad, pair.y)
	q.newest = pair
	return nil
}

// updateHistory carries the past steps onto the present face and adds the newest.
func (q *quasiNewton) updateHistory() {
	face := &q.line.face
	carry := func(p *secant) {
		face.restrict(p.s)
		face.restrict(p.y)
	}
	if !face.whole() {
		q.history = slices.DeleteFunc(q.history, func(p *secant) bool {
			carry(p)
			return !p.measure()
		})
	}
	p := q.newest
	if q.newest = nil; p == nil {
		return
	}
	carry(p)
	face.addBend(p.y, 1/q.line.t, p.s)
	if !p.measure() {
		q.spare = p
		return
	}
	ny := norm2(p.y)
	q.length = p.sy / ny / ny
	if q.history = append(q.history, p); len(q.history) > q.memory {
		q.spare = q.history[0]
		q.history = slices.Delete(q.history, 0, 1)
	}
}

// modelStep tries the quasi-Newton direction, and reports whether p moved.
func (q *quasiNewton) modelStep(p *Point) bool {
	if len(q.history) == 0 {
		return false
	}
	d := floats.ScaleTo(q.direction, -1, q.line.reduced)
	for _, h := range slices.Backward(q.history) {
		h.alpha = floats.Dot(h.s, d) / h.sy
		floats.AddScaled(d, -h.alpha, h.y)
	}
	floats.Scale(q.length, d)
	for _, h := range q.history {
		floats.AddScaled(d, h.alpha-floats.Dot(h.y, d)/h.sy, h.s)
	}
	if face := &q.line.face; !face.whole() {
		// Across the face, follow the gradient step onto it: d ← Πd + (I − Π)(target − x).
		across := floats.SubTo(q.line.work, q.line.target, p.X)
		floats.Sub(d, across)
		face.restrict(d)
		floats.Add(d, across)
	}
	alpha, err := q.line.search(p, d)
	return err == nil && alpha > 0
}
