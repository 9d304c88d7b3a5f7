package solvers

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/internal/limit"
)

// LBFGS is the limited-memory BFGS method (Nocedal and Wright, "Numerical Optimization", chapter 7),
// extended to any convex set. With P the projection onto the set, a step is
//
//	x ← P(x − α·H∇f),
//
// where H estimates the inverse Hessian from the last steps s and the changes y that they made in the
// gradient, and a line search finds α. A projected gradient step first picks the face of the set on
// which to move. H acts along that face, with the face's own curvature included.
//
// A pair (s, y) is left out unless sᵀy is safely positive. If the line search finds no better point,
// all pairs are dropped and the step follows the gradient.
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
	memory := cmp.Or(m.Memory, defaultMemory(n))
	// There is a pair for each step remembered and one for the step being taken, and there is the direction.
	vectors := 2*(float64(memory)+1) + 1 + lineSearchVectors + descentVectors
	if err := limit.CheckMemory("solvers: LBFGS", 8*vectors*float64(n)); err != nil {
		return nil, err
	}
	q := &quasiNewton{line: newLineSearch(f, set, n), memory: memory, length: length, direction: make([]float64, n)}
	return q.step, nil
}

// defaultMemory returns the number of pairs to keep for n variables. A long memory saves steps on
// ill-conditioned problems, but each step costs memory·n operations.
func defaultMemory(n int) int {
	const work, least, most = 100_000, 10, 150
	return min(max(work/n, least), most)
}

// A secant is a step s with the change y that it made in the gradient.
type secant struct {
	s, y  []float64
	sy    float64
	alpha float64 // scratch for the two-loop recursion
}

// measure computes sᵀy, and reports whether the curvature is safely positive.
func (p *secant) measure() bool {
	const leastCosine = 1e-12 // between s and y; below it, rounding may decide the sign
	p.sy = floats.Dot(p.s, p.y)
	return p.sy > leastCosine*norm2(p.s)*norm2(p.y)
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
	q.line.findFace(p, q.length)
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

// updateHistory projects the past pairs onto the present face and adds the newest.
func (q *quasiNewton) updateHistory() {
	face := &q.line.face
	restrict := func(p *secant) {
		face.restrict(p.s)
		face.restrict(p.y)
	}
	if !face.whole() {
		q.history = slices.DeleteFunc(q.history, func(p *secant) bool {
			restrict(p)
			return !p.measure()
		})
	}
	p := q.newest
	if q.newest = nil; p == nil {
		return
	}
	restrict(p)
	// The face's curvature over t is the multiplier times the constraint's, so y becomes the Lagrangian's.
	face.addCurvature(p.y, 1/q.line.t, p.s)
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

// modelStep tries the direction −H∇f of the two-loop recursion, and reports whether p moved.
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
