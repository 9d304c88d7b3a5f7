package solvers

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// leastWeight bounds the weight of a variable from below, as a share of |F_i|/‖x‖. Where the Jacobian
// vanishes, a step of T/D then moves x by at most a thousand times its size.
const leastWeight = 1e-3

// A vectorFunc writes a function of x to dst.
type vectorFunc = func(dst, x []float64) error

// differentiate sets dst to the Jacobian of f at x: the given one, or else an estimate.
func (s *newton) differentiate(dst *mat.Dense, given, f vectorFunc) error {
	x := s.x()
	dst.Zero()
	if data := dst.RawMatrix().Data; given != nil && finiteOr(given(data, x), data) == nil {
		return nil
	}
	return differences(dst, f, s.set, x, s.unit)
}

// differences estimates the Jacobian of f without leaving the set. Column j of
// dst first holds f(P(x + he_j)) − f(P(x − he_j)), and is then related to the
// displacement between those two points.
func differences(dst *mat.Dense, f vectorFunc, set shape, x []float64, unit func(j int) float64) error {
	const (
		step       = 1e-6 // relative to x_j: near ∛epsilon, which is best for central differences
		leastShare = 1e-2 // of its unit, that a variable near zero counts as
	)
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
		h := step * max(math.Abs(x[j]), leastShare*unit(j))
		move := sample(ahead, j, h)
		floats.Sub(move, sample(behind, j, -h))
		floats.Sub(ahead, behind)
		moves.SetRow(j, floats.ScaleTo(move, 1/h, move))
		dst.SetCol(j, floats.ScaleTo(ahead, 1/h, ahead))
	}
	eachFactor(set, 0, n, func(s factor, from, to int) {
		width := to - from
		if isBox(s) {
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
	const blocked = 1e-6 // the share of a move below which the set is taken to forbid its direction
	var svd mat.SVD
	if !svd.Factorize(moves, mat.SVDThin) || svd.Values(nil)[0] < blocked {
		changes.Zero()
		return
	}
	var transposed mat.Dense
	svd.SolveTo(&transposed, changes.T(), svd.Rank(blocked))
	changes.Copy(transposed.T())
}

// linearize sets the Jacobian of T at the iterate, and the metric that goes with it:
//
//	⎡ ∂F/∂x + ∇²(λᵀg)   Jgᵀ ⎤
//	⎣ −Jg                0  ⎦
func (s *newton) linearize() error {
	n, m, x := s.n, s.m, s.x()
	block := mat.NewDense(n, n, nil)
	if err := s.differentiate(block, s.game.Jacobian, s.pseudoGradient); err != nil {
		return err
	}
	primal := s.jacobian.Slice(0, n, 0, n).(*mat.Dense)
	primal.Copy(block)
	s.jacobianNorm = normInf(block.RawMatrix().Data)
	if m > 0 {
		jg, err := s.game.Constraints.jacobian(x)
		if err != nil {
			return err
		}
		if err := s.constraintHessian(block); err != nil {
			return err
		}
		primal.Add(primal, block)
		s.jacobian.Slice(0, n, n, n+m).(*mat.Dense).Copy(jg.T())
		s.jacobian.Slice(n, n+m, 0, n).(*mat.Dense).Scale(-1, jg)
	}
	s.measureSensitivities()
	s.equilibrate()
	s.measure()
	return nil
}

// measureSensitivities sets the sensitivity Σ_j |J_ij|·s_j for each variable and constraint i.
func (s *newton) measureSensitivities() {
	s.scaling.visit(s.x())
	sizes := s.scaling.updateSizes(s.x(), s.distance < roundoff && s.progress.steps > 0)
	for i := range s.n + s.m {
		sum := 0.0
		for j, size := range sizes {
			sum += math.Abs(s.jacobian.At(i, j)) * size
		}
		if i < s.n {
			s.scaling.sensitivity[i] = sum
		} else {
			s.variations[i-s.n] = sum
		}
	}
	s.raiseSensitivitiesToF()
}

// weighByDiagonal replaces the weights of a badly scaled game. The norm of a row depends on the
// units of the other variables, whereas J_ii and J_ij·J_ji/J_jj depend only on those of variable i.
func (s *newton) weighByDiagonal(weights []float64) {
	diagonal := make([]float64, s.n)
	for i := range diagonal {
		diagonal[i] = math.Abs(s.jacobian.At(i, i))
	}
	if s.badlyScaled = ratio(diagonal) > badScaling || sizesFarApart(s.x()); !s.badlyScaled {
		return
	}
	for i, weight := range diagonal {
		for j, other := range diagonal {
			if other > 0 {
				weight = max(weight, min(weights[i], math.Abs(s.jacobian.At(i, j)*s.jacobian.At(j, i))/other))
			}
		}
		// Where the diagonal all but vanishes, a step must still be of a finite length.
		if weight > 0 {
			weights[i] = max(weight, leastWeight*math.Abs(s.at.f[i])/max(size(s.x()), 1/roundoff))
		}
	}
}

// equilibrate chooses the metric D, and rescales the Jacobian to D^(−1/2) J D^(−1/2).
// A variable weighs as much as its row, and a multiplier as its Schur complement.
func (s *newton) equilibrate() {
	const (
		zeroWeight = 1e-200 // if every weight is less, the game is constant and has no scale
		negligible = 1e-30  // relative to the heaviest: a variable that does not enter the game
	)
	n, length := s.n, size(s.x())
	primal := s.weights[:n]
	for i := range primal {
		primal[i] = max(normInf(s.jacobian.RawRowView(i)[:n]), leastWeight*math.Abs(s.at.f[i])/length)
	}
	heaviest := slices.Max(primal)
	if heaviest < zeroWeight {
		heaviest = 1
	}
	for i, w := range primal {
		if w < negligible*heaviest {
			primal[i] = heaviest
		}
	}
	s.weighByDiagonal(primal)
	heaviest = slices.Max(primal)
	equalizeWithinFactors(primal, s.set)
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

// constraintHessian sets dst to the Hessian of λᵀg.
func (s *newton) constraintHessian(dst *mat.Dense) error {
	c, lambda := s.game.Constraints, s.at.w[s.n:]
	if normInf(lambda) == 0 {
		dst.Zero()
		return nil
	}
	var given vectorFunc
	if c.Hessian != nil {
		given = func(dst, x []float64) error { return c.Hessian(dst, x, lambda) }
	}
	return s.differentiate(dst, given, func(dst, x []float64) error { return c.gradient(dst, x, lambda) })
}
