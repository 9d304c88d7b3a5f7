package bellman

import "github.com/gradus-go/gradus/internal/kernel"

// Tangent solves dst = g + γPΠ·dst, where (Πu)(s) = Σₐ policy(s,a)·u(s,a).
// At the softmax policy, dst is the change in Q for a change g in R.
// The residual is at most 1e-10·‖g‖∞, or the rounding of dst if that is more.
func (s *Solver) Tangent(dst, policy, g []float64) error {
	if !s.load(policy, g) {
		return fillNaN(dst)
	}
	// u = Π·dst satisfies (I − γΠP)u = Πg.
	for i := range s.linear.b {
		s.linear.b[i] = kernel.Dot(s.row(s.policy, i), s.row(s.given, i))
	}
	err := s.respond(&s.forward, "tangent of the soft Bellman equation")
	s.lookAhead(s.linear.x)
	s.scatter(dst, s.q)
	return err
}

// Adjoint solves dst = g + γΠᵀPᵀ·dst, the transpose of Tangent's equation, to
// the same tolerance. At the softmax policy, dst is the gradient in R of a
// function whose gradient in Q is g.
func (s *Solver) Adjoint(dst, policy, g []float64) error {
	if !s.load(policy, g) {
		return fillNaN(dst)
	}
	// w = Pᵀ·dst satisfies (I − γΠP)ᵀw = Pᵀg.
	b, p := s.linear.b, &s.p
	clear(b)
	for row, weight := range s.given {
		if weight == 0 {
			continue
		}
		for k := p.Start[row]; k < p.Start[row+1]; k++ {
			b[p.Index[k]] += weight * p.Values[k]
		}
	}
	err := s.respond(&s.backward, "adjoint of the soft Bellman equation")
	for i, w := range s.linear.x {
		out, policy, g := s.row(dst, int(s.order[i])), s.row(s.policy, i), s.row(s.given, i)
		for a := range out {
			out[a] = g[a] + s.discount*w*policy[a]
		}
	}
	return err
}

// load takes in the policy and g, and reports whether they are finite.
func (s *Solver) load(policy, g []float64) bool {
	s.gather(s.policy, policy)
	s.gather(s.given, g)
	return kernel.Finite(policy) && kernel.Finite(g)
}

// respond solves the linear system on p. An error may be 1/(1−γ) times its
// residual, so it aims that much below the tolerance.
func (s *Solver) respond(p *pattern, equation string) error {
	s.prepare(p)
	enough := tolerance * kernel.MaxAbs(s.given)
	if residual, ok := s.linear.solve(enough*(1-s.discount), enough); !ok {
		return &ConvergenceError{equation, residual, s.discount}
	}
	return nil
}
