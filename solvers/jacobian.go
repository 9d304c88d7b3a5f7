package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A vectorFunc writes a function of x to dst.
type vectorFunc = func(dst, x []float64) error

// differentiate sets dst to the Jacobian of f at x: the given one, or else an estimate.
func differentiate(dst *mat.Dense, given, f vectorFunc, set shape, x []float64) error {
	dst.Zero()
	if data := dst.RawMatrix().Data; given != nil && finiteOr(given(data, x), data) == nil {
		return nil
	}
	return differences(dst, f, set, x)
}

// differences estimates the Jacobian of f without leaving the set. Column j of
// dst first holds f(P(x + he_j)) − f(P(x − he_j)), and is then related to the
// displacement between those two points.
func differences(dst *mat.Dense, f vectorFunc, set shape, x []float64) error {
	rows, n := dst.Dims()
	here, ahead, behind := make([]float64, rows), make([]float64, rows), make([]float64, rows)
	if err := f(here, x); err != nil {
		return err
	}
	sample := func(value []float64, j int, h float64) []float64 {
		near := slices.Clone(x)
		near[j] += h
		if set.project(near); f(value, near) != nil {
			copy(value, here)
			copy(near, x)
		}
		return near
	}
	moves := mat.NewDense(n, n, nil)
	for j := range n {
		h := 1e-6 * max(math.Abs(x[j]), 1e-2)
		move := sample(ahead, j, h)
		floats.Sub(move, sample(behind, j, -h))
		floats.Sub(ahead, behind)
		moves.SetRow(j, floats.ScaleTo(move, 1/h, move))
		dst.SetCol(j, floats.ScaleTo(ahead, 1/h, ahead))
	}
	eachFactor(set, 0, n, func(s factor, from, to int) {
		width := to - from
		if _, isBox := s.(Box); isBox {
			width = 1
		}
		for j := from; j < to; j += width {
			divideByMoves(dst.Slice(0, rows, j, j+width).(*mat.Dense), moves.Slice(j, j+width, j, j+width))
		}
	})
	return finiteOr(nil, dst.RawMatrix().Data)
}

// divideByMoves replaces changes with the least J for which J·movesᵀ = changes.
func divideByMoves(changes *mat.Dense, moves mat.Matrix) {
	var svd mat.SVD
	if !svd.Factorize(moves, mat.SVDThin) || svd.Values(nil)[0] < 1e-6 {
		changes.Zero()
		return
	}
	var transposed mat.Dense
	svd.SolveTo(&transposed, changes.T(), svd.Rank(1e-6))
	changes.Copy(transposed.T())
}

// linearize sets the Jacobian of T at the iterate, and the metric that goes with it:
//
//	⎡ ∂F/∂x + ∇²(λᵀg)   Jgᵀ ⎤
//	⎣ −Jg                0  ⎦
func (s *newton) linearize() error {
	n, m, x := s.n, s.m, s.x()
	block := mat.NewDense(n, n, nil)
	if err := differentiate(block, s.game.Jacobian, s.pseudoGradient, s.set, x); err != nil {
		return err
	}
	primal := s.jacobian.Slice(0, n, 0, n).(*mat.Dense)
	primal.Copy(block)
	s.stiffness = normInf(block.RawMatrix().Data)
	if m > 0 {
		jg, err := s.game.Constraints.jacobian(x)
		if err != nil {
			return err
		}
		if err := s.game.Constraints.hessian(block, s.set, x, s.at.w[n:]); err != nil {
			return err
		}
		primal.Add(primal, block)
		s.jacobian.Slice(0, n, n, n+m).(*mat.Dense).Copy(jg.T())
		s.jacobian.Slice(n, n+m, 0, n).(*mat.Dense).Scale(-1, jg)
	}
	s.equilibrate()
	s.measure()
	return nil
}

// equilibrate chooses the metric D, and rescales the Jacobian to D^(−1/2) J D^(−1/2).
// A variable weighs as much as its row, and a multiplier as its Schur complement.
func (s *newton) equilibrate() {
	n, length := s.n, size(s.x())
	primal := s.weights[:n]
	for i := range primal {
		primal[i] = max(normInf(s.jacobian.RawRowView(i)[:n]), 1e-3*math.Abs(s.at.f[i])/length)
	}
	heaviest := slices.Max(primal)
	if heaviest < 1e-200 {
		heaviest = 1
	}
	for i, w := range primal {
		if w < 1e-30*heaviest {
			primal[i] = heaviest
		}
	}
	levelWeights(primal, s.set)
	for j := range s.slopes {
		row := s.jacobian.RawRowView(n + j)[:n]
		s.slopes[j] = usableSlope(norm2(row), s.at.t[n+j], length)
		s.weights[n+j] = max(floats.Dot(row, floats.DivTo(s.work[:n], row, primal)), s.slopes[j]*s.slopes[j]/heaviest)
	}
	for i, w := range s.weights {
		s.units[i] = math.Sqrt(w)
	}
	for i, unit := range s.units {
		row := s.jacobian.RawRowView(i)
		floats.Div(row, s.units)
		floats.Scale(1/unit, row)
	}
}

// jacobian returns Jg, from the gradients of the constraints one by one if need be.
func (c *Constraints) jacobian(x []float64) (*mat.Dense, error) {
	jg := mat.NewDense(c.Count, len(x), nil)
	if data := jg.RawMatrix().Data; c.Jacobian != nil && finiteOr(c.Jacobian(data, x), data) == nil {
		return jg, nil
	}
	pick := make([]float64, c.Count)
	for j := range pick {
		pick[j] = 1
		if err := c.gradient(jg.RawRowView(j), x, pick); err != nil {
			return nil, err
		}
		pick[j] = 0
	}
	return jg, nil
}

// hessian sets dst to the Hessian of λᵀg.
func (c *Constraints) hessian(dst *mat.Dense, set shape, x, lambda []float64) error {
	if normInf(lambda) == 0 {
		dst.Zero()
		return nil
	}
	var given vectorFunc
	if c.Hessian != nil {
		given = func(dst, x []float64) error { return c.Hessian(dst, x, lambda) }
	}
	return differentiate(dst, given, func(dst, x []float64) error { return c.gradient(dst, x, lambda) }, set, x)
}
