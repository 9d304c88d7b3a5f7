package solvers

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// flat is the scaled curvature that cannot be told from zero, given that the Jacobian may come from differences.
const flat = 1e-6

// stable reports whether gradient play, along the face and the active
// constraints, leaves the iterate no faster than the given rate: whether
// no eigenvalue of its Jacobian has a real part below −rate.
func (s *newton) stable(rate float64) bool {
	k := s.playJacobian()
	for i := range s.n {
		k.Set(i, i, k.At(i, i)+max(rate, flat))
	}
	var sum mat.Dense
	sum.Add(k, k.T())
	if new(mat.Cholesky).Factorize(mat.NewSymDense(s.n, sum.RawMatrix().Data)) {
		return true
	}
	// A definite symmetric part is sufficient, but necessary only where there is a potential.
	if sum.Sub(k, k.T()); normInf(sum.RawMatrix().Data) < flat {
		return false
	}
	var eigen mat.Eigen
	return !eigen.Factorize(k, mat.EigenNone) ||
		!slices.ContainsFunc(eigen.Values(nil), func(v complex128) bool { return real(v) < 0 })
}

// playJacobian returns the Jacobian in x along the face, with a steep quadratic penalty for each active constraint.
func (s *newton) playJacobian() *mat.Dense {
	n := s.n
	z := s.gradientTarget(1)
	p := slices.Clone(z[:n])
	s.set.project(p)
	var f face
	f.locate(s.set, z[:n], p)

	k := mat.DenseCopyOf(s.jacobian.Slice(0, n, 0, n))
	for j := n; j < len(z); j++ {
		normal := s.jacobian.RawRowView(j)[:n]
		for i, v := range normal {
			if active := z[j] > 0 || s.game.Constraints.isEquality(j-n); active && v != 0 {
				floats.AddScaled(k.RawRowView(i), v/flat, normal)
			}
		}
	}
	for _, c := range f.active {
		for i := c.from; i < c.to; i++ {
			k.Set(i, i, k.At(i, i)+c.curvature)
		}
	}
	for range 2 { // ΠKΠ, one side at a time
		for i := range n {
			f.restrict(k.RawRowView(i))
		}
		k = mat.DenseCopyOf(k.T())
	}
	return k
}
