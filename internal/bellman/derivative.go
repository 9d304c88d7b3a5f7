package bellman

import (
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// Tangent solves dst = g + γPΠ·dst, where (Πu)(s) = Σₐ policy(s,a)·u(s,a).
// At the softmax policy, dst is the change in Q for a change g in R.
// Each state's equation is solved to 1e-10 of its own terms; see solveEntrywise.
func (s *Solver) Tangent(dst, policy, g []float64) error {
	if !s.load(policy, g) {
		return fillNaN(dst)
	}
	// u = Π·dst satisfies (I − γΠP)u = Πg.
	for i := range s.rightSide {
		s.rightSide[i] = kernel.Dot(s.row(s.policy, i), s.row(s.given, i))
	}
	err := s.solveEntrywise(&s.forward, "tangent of the soft Bellman equation")
	s.lookAhead(s.x)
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
	b, p := s.rightSide, &s.p
	clear(b)
	for row, weight := range s.given {
		if weight == 0 {
			continue
		}
		for k := p.Start[row]; k < p.Start[row+1]; k++ {
			b[p.Index[k]] += weight * p.Values[k]
		}
	}
	err := s.solveEntrywise(&s.backward, "adjoint of the soft Bellman equation")
	for i, w := range s.x {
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

// solveEntrywise sets s.x to the solution of Ax = s.rightSide, where A = I − γC
// and C has the pattern p, by iterative refinement.
//
// The linear solver works in one norm, so it resolves only the largest entries.
// Each round therefore drops the residuals that pass their own test and solves
// for the rest, which reaches the entries of the next smaller scale.
func (s *Solver) solveEntrywise(p *pattern, equation string) error {
	// A round gains about ten digits, and float64 spans some six hundred.
	const maxRounds = 100

	s.prepare(p)
	clear(s.x)
	copy(s.linear.b, s.rightSide)
	enough := tolerance * kernel.MaxAbs(s.rightSide)
	goal := enough * (1 - s.discount) // an error may be 1/(1−γ) times its residual
	for range maxRounds {
		if residual, ok := s.linear.solve(goal, enough); !ok {
			return &ConvergenceError{equation, residual, s.discount}
		}
		kernel.Axpy(s.x, 1, s.linear.x)
		if !kernel.Finite(s.x) {
			return nil // the answer overflows, and shows it
		}
		allowed := s.dropSolved()
		if math.IsInf(allowed, 1) {
			return nil
		}
		enough = max(allowed/4, tolerance*kernel.MaxAbs(s.linear.b))
		goal = enough
	}
	return &ConvergenceError{equation, kernel.MaxAbs(s.linear.b), s.discount}
}

// dropSolved sets the linear solver's right side to the residual b − Ax, with
// zero for each entry that is well within the componentwise test of Oettli and Prager,
//
//	|b − Ax| ≤ tolerance·(1−γ)·(|b| + |A||x|).
//
// It asks for no less than rounding. Nor does it ask more of any state than of
// the smallest one with b ≠ 0, so that a solution which decays with distance
// need not be followed to the last state.
// It returns the least allowance that an entry missed, or +Inf if none did.
func (s *Solver) dropSolved() (leastMissed float64) {
	residuals, magnitude := s.linear.b, s.total
	s.linear.residual(residuals, s.rightSide, s.x)
	kernel.Map(kernel.Abs, magnitude, s.x, nil, nil)
	s.linear.absProduct(s.size, magnitude)
	relative := max(tolerance*(1-s.discount), s.linear.roundoff())
	unit := math.Inf(1)
	for i, b := range s.rightSide {
		if b != 0 {
			s.size[i] += math.Abs(b)
			unit = min(unit, s.size[i])
		}
	}
	allowances := s.size
	kernel.Map(kernel.Mul, allowances, s.size, []float64{relative}, nil)
	kernel.Map(kernel.Max, allowances, allowances, []float64{max(relative*unit, leastNormal)}, nil)
	leastMissed = math.Inf(1)
	for i, r := range residuals {
		allowed := allowances[i]
		switch r = math.Abs(r); {
		case r <= allowed/2: // with room for the next round to disturb it
			residuals[i] = 0
		case r > allowed:
			leastMissed = min(leastMissed, allowed)
		}
	}
	return leastMissed
}
