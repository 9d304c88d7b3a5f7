package bellman

import (
	"fmt"
	"math"

	"github.com/gradus-go/gradus/internal/kernel"
)

// tolerance is the relative residual that every solve must reach.
const tolerance = 1e-10

// ConvergenceError reports a solve that missed its tolerance.
type ConvergenceError struct {
	equation           string
	residual, discount float64
}

func (e *ConvergenceError) Error() string {
	return fmt.Sprintf("the %s did not converge: residual %.4g at discount %v; "+
		"lower the discount, and check that no row of the transitions sums to more than 1",
		e.equation, e.residual, e.discount)
}

// Residual returns the largest absolute residual at the last iterate.
func (e *ConvergenceError) Residual() float64 { return e.residual }

// Solver holds the scratch space for solving a Model on one goroutine. No call
// depends on an earlier one. A destination may be the same slice as an input.
// Input that admits no finite answer gives NaNs and no error.
type Solver struct {
	*Model
	discount float64
	linear   linear

	q, given, policy []float64 // by state and action
	value, total     []float64 // by state
	moves            []float64 // the entries of ΠP, then a zero
}

// NewSolver returns a solver for a discount γ in [0, 1).
func (m *Model) NewSolver(discount float64) *Solver {
	pairs := m.states * m.actions
	return &Solver{
		Model: m, discount: discount, linear: newLinear(m, discount),
		q: make([]float64, pairs), given: make([]float64, pairs), policy: make([]float64, pairs),
		value: make([]float64, m.states), total: make([]float64, m.states),
		moves: make([]float64, len(m.chain.Index)+1),
	}
}

// Solve sets q to the solution of the soft Bellman equation at a temperature
// τ > 0. A reward of −∞ forbids its action. The residual in V is at most
// 1e-10·max(1, ‖V‖∞), and as a rule near rounding.
//
// The method is soft policy iteration from V = 0, which is Newton's method on
// TV − V = 0 for the Bellman operator T. Its steps are solved roughly at first,
// but each at least twice as well as the last, so it converges as the exact
// method does: from any start.
func (s *Solver) Solve(q, reward []float64, temperature float64) error {
	s.gather(s.given, reward)
	clear(s.value)
	previous, accuracy := 0.0, math.Inf(1)
	for left, polish := steps(s.discount), 4; ; left-- {
		residual := s.improve(temperature)
		if math.IsNaN(residual) || math.IsInf(residual, 0) {
			return fillNaN(q)
		}
		size := kernel.MaxAbs(s.value)
		goal := 16 * epsilon * size
		met := residual <= tolerance*max(1, size)
		if residual <= 1024*epsilon*(size+temperature) {
			polish-- // rounding may keep the goal out of reach
		}
		if met && (residual <= goal || polish <= 0 || left <= 0) {
			s.scatter(q, s.q)
			return nil
		}
		if left <= 0 {
			s.scatter(q, s.q)
			return &ConvergenceError{"soft Bellman equation", residual, s.discount}
		}
		accuracy = max(goal/4, min(accuracy/2, residual*forcing(residual/previous)))
		previous = residual
		s.prepare(&s.forward)
		if _, ok := s.linear.solve(accuracy, accuracy); !ok {
			left = 0
			continue
		}
		kernel.Axpy(s.value, 1, s.linear.x)
	}
}

// forcing returns the relative accuracy worth asking of a Newton step, given
// how the last one shrank the residual (the rule of Eisenstat and Walker).
func forcing(ratio float64) float64 { return min(0.1, ratio*ratio) }

// improve computes Q and the softmax policy from V. It leaves TV − V as the
// right side of the linear system, and returns its norm.
func (s *Solver) improve(temperature float64) float64 {
	s.lookAhead(s.value)
	top, actions, cold := s.linear.b, s.actions, 1/temperature
	for i := range top {
		q := s.q[i*actions:][:actions]
		most := q[0]
		for _, v := range q[1:] {
			most = max(most, v)
		}
		policy := s.policy[i*actions:][:actions]
		for a, v := range q {
			policy[a] = (v - most) * cold
		}
		top[i] = most
	}
	kernel.Map(kernel.Exp, s.policy, s.policy, nil, nil)
	for i := range s.total {
		policy := s.policy[i*actions:][:actions]
		var total float64
		for _, v := range policy {
			total += v
		}
		share := 1 / total
		for a := range policy {
			policy[a] *= share
		}
		s.total[i] = total
	}
	kernel.Map(kernel.Log, s.total, s.total, nil, nil)
	kernel.Axpy(top, -1, s.value)
	kernel.Axpy(top, temperature, s.total)
	return kernel.MaxAbs(top)
}

// lookAhead sets s.q to s.given + γP·value.
func (s *Solver) lookAhead(value []float64) {
	kernel.Map(kernel.Mul, s.total, value, []float64{s.discount}, nil)
	s.p.MulVec(s.q, s.total)
	kernel.Axpy(s.q, 1, s.given)
}

// prepare makes the linear system I − γΠP, or its transpose, for s.policy.
func (s *Solver) prepare(p *pattern) {
	s.mix(s.moves, s.policy)
	s.linear.factorise(p, s.moves, s.discount)
}

func fillNaN(dst []float64) error {
	kernel.Map(kernel.Copy, dst, []float64{math.NaN()}, nil, nil)
	return nil
}
