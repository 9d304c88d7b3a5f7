package solvers

import (
	"cmp"

	"gonum.org/v1/gonum/floats"
)

// GradientDescent is projected gradient descent. With P the projection onto the set, a step is
//
//	x ← P(x − t∇f).
type GradientDescent struct {
	// Step is the fixed length t, shortened only where f cannot be evaluated.
	// If it is zero, t is found by a line search that starts from its last value.
	Step float64
}

func (m GradientDescent) searchesLine() bool { return m.Step == 0 }

// Begin implements [Method].
func (m GradientDescent) Begin(f Objective, set Set, n int) (Step, error) {
	return m.begin(f, set, n, 0)
}

func (m GradientDescent) begin(f Objective, set Set, n int, length float64) (Step, error) {
	if err := checkMethod("GradientDescent has Step", m.Step, set, n); err != nil {
		return nil, err
	}
	direction := make([]float64, n)
	if m.Step > 0 {
		trial := newPoint(n)
		return func(p *Point) error {
			return backOff(p, trial, f, shapeOf(set), floats.ScaleTo(direction, -m.Step, p.Grad))
		}, nil
	}
	const growth = 1.25 // each search first tries a longer step than the last, so that t can recover
	line, t := newLineSearch(f, set, n), length
	return func(p *Point) (err error) {
		t, err = line.gradientStep(p, direction, cmp.Or(growth*t, firstLength(p)))
		return err
	}, nil
}
