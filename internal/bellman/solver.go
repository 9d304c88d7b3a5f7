package bellman

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A residual is judged against the size of the terms in its own equation.
const (
	tolerance = 1e-10 // what every solve must reach

	// A sum of a few terms is good to roundoff, so a smaller residual means
	// nothing. A sum of thousands may be no better than worstRoundoff.
	roundoff      = 16 * epsilon
	worstRoundoff = 1024 * epsilon

	// A state with less than solvedResidual has room for the next step to round it again.
	solvedResidual = roundoff / 2

	// polishSteps is how often Newton's method tries to get from worstRoundoff to roundoff.
	polishSteps = 3
)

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
	size             []float64 // by state: the size of the terms in its equation
	rightSide, x     []float64 // by state: those of a derivative's linear system
	moves            []float64 // the entries of ΠP, then a zero

	warner
}

// NewSolver returns a solver for a discount γ in [0, 1), or of 1 if every
// policy ends.
func (m *Model) NewSolver(discount float64) *Solver {
	pairs := m.states * m.actions
	return &Solver{
		Model: m, discount: discount, linear: newLinear(m, discount),
		q: make([]float64, pairs), given: make([]float64, pairs), policy: make([]float64, pairs),
		value: make([]float64, m.states), total: make([]float64, m.states),
		size: make([]float64, m.states), rightSide: make([]float64, m.states), x: make([]float64, m.states),
		moves: make([]float64, len(m.chain.Index)+1),
	}
}

// Solve sets q to the solution of the soft Bellman equation at a temperature
// τ > 0. A reward of −∞ forbids its action. Each state's residual is at most
// 1e-10 of the terms in its own equation, and as a rule near their rounding.
//
// The method is soft policy iteration from V = 0, which is Newton's method on
// TV − V = 0 for the Bellman operator T. Its steps are solved roughly at first,
// but each at least twice as well as the last, so it converges as the exact
// method does: from any start.
func (s *Solver) Solve(q, reward []float64, temperature float64) error {
	clear(s.value)
	return s.iterate(q, reward, temperature, 0)
}

// Approximate is Solve from a guess at V, which it overwrites with the result. It stops once V is
// within about slack of the solution. The guess is zero, or what an earlier call left: its states are
// in the solver's own order.
func (s *Solver) Approximate(q, guess, reward []float64, temperature, slack float64) error {
	copy(s.value, guess)
	err := s.iterate(q, reward, temperature, slack*(1-s.discount))
	copy(guess, s.value)
	return err
}

// iterate improves s.value until its residual is at rounding, or is at most enough.
func (s *Solver) iterate(q, reward []float64, temperature, enough float64) error {
	s.gather(s.given, reward)
	previous, accuracy, polished := 0.0, math.Inf(1), 0
	for left := steps(s.discount); ; left-- {
		residual := s.improve(temperature)
		if math.IsNaN(residual) || math.IsInf(residual, 0) {
			return fillNaN(q)
		}
		if residual < enough {
			s.scatter(q, s.q)
			return nil
		}
		// A state that fails by the size of the largest fails by its own, so
		// the states need to be judged one by one only near the end.
		size := kernel.MaxAbs(s.value)
		relative := residual / (size + temperature)
		if relative <= tolerance {
			relative, size = s.judgeStates(temperature)
			residual = kernel.MaxAbs(s.linear.b)
		}
		if relative <= worstRoundoff {
			polished++
		}
		atRoundoff := relative <= roundoff || relative <= worstRoundoff && polished > polishSteps
		if atRoundoff || left <= 0 {
			s.scatter(q, s.q)
			if relative > tolerance {
				return &ConvergenceError{"soft Bellman equation", residual, s.discount}
			}
			return nil
		}
		finest := max(roundoff/4*size, enough/2) // leaves room for the rounding of the step itself
		accuracy = max(finest, min(accuracy/2, residual*forcing(residual/previous)))
		previous = residual
		s.prepare(&s.forward)
		if _, ok := s.linear.solve(accuracy, accuracy); !ok {
			left = 0
			continue
		}
		kernel.Axpy(s.value, 1, s.linear.x)
	}
}

// judgeStates follows improve. It returns the largest ratio of a state's
// residual to the size of its terms, and the least size among unsolved states.
//
// It also zeroes the residuals that are mere rounding. That of a huge value
// would otherwise be all that the next Newton step attends to.
func (s *Solver) judgeStates(temperature float64) (worst, leastSize float64) {
	s.measureTerms(temperature)
	residuals := s.linear.b
	for i, r := range residuals {
		if math.Abs(r) > worst*s.size[i] {
			worst = math.Abs(r) / s.size[i]
		}
	}
	solved := solvedResidual
	if worst > worstRoundoff {
		solved = worstRoundoff
	}
	leastSize = math.Inf(1)
	for i, r := range residuals {
		if math.Abs(r) <= solved*s.size[i] {
			residuals[i] = 0
		} else {
			leastSize = min(leastSize, s.size[i])
		}
	}
	return worst, leastSize
}

// measureTerms follows improve. It sets each state's size to the largest of
// |V|, ΠP|V| and τ. An action that is never taken adds nothing to it.
//
// Where one action has all the probability, τ is no term of the equation. The
// smallest reward then stands in if it is less, so that V = 0 still has a unit.
func (s *Solver) measureTerms(temperature float64) {
	greedyUnit := temperature
	if slices.Contains(s.total, 0) {
		greedyUnit = min(temperature, leastNonzero(s.given))
	}
	kernel.Map(kernel.Abs, s.size, s.value, nil, nil)
	kernel.Map(kernel.Max, s.size, s.size, []float64{greedyUnit}, nil)
	for i, r := range s.linear.b {
		if math.Abs(r) <= solvedResidual*s.size[i] {
			continue // larger terms could not change the verdict
		}
		s.size[i] = max(s.size[i], s.sizeAhead(i))
		if greedy := s.total[i] == 0; !greedy {
			s.size[i] = max(s.size[i], temperature)
		}
	}
}

// sizeAhead returns ΠP|V| for one state.
func (s *Solver) sizeAhead(state int) (size float64) {
	for row := state * s.actions; row < (state+1)*s.actions; row++ {
		for k := s.p.Start[row]; k < s.p.Start[row+1]; k++ {
			size += s.policy[row] * s.p.Values[k] * math.Abs(s.value[s.p.Index[k]])
		}
	}
	return size
}

// leastNonzero returns the least magnitude in x other than zero, or +Inf. It
// counts a subnormal number as the least normal one, which has all its digits.
func leastNonzero(x []float64) float64 {
	least := math.Inf(1)
	for _, v := range x {
		if v = math.Abs(v); v < least && v > 0 {
			least = v
		}
	}
	return max(least, leastNormal)
}

// forcing returns the relative accuracy worth asking of a Newton step, given
// how the last one shrank the residual (the rule of Eisenstat and Walker).
func forcing(ratio float64) float64 { return min(0.1, ratio*ratio) }

// improve computes Q and the softmax policy from V. It leaves TV − V as the
// right side of the linear system, and returns its norm. It leaves in s.total
// the logarithm of Σₐ exp((Q − max Q)/τ).
func (s *Solver) improve(temperature float64) float64 {
	s.lookAhead(s.value)
	top := s.linear.b
	softmax(s.policy, top, s.total, s.q, s.actions, temperature)
	kernel.Axpy(top, -1, s.value)
	kernel.Axpy(top, temperature, s.total)
	return kernel.MaxAbs(top)
}

// softmax sets policies to softmax(Q/τ) for the action values Q. For each state it sets top to max Q
// and logTotal to log Σₐ exp((Q − max Q)/τ), so that V = top + τ·logTotal.
func softmax(policies, top, logTotal, values []float64, actions int, temperature float64) {
	cold := 1 / temperature
	for i := range top {
		q := values[i*actions:][:actions]
		most := q[0]
		for _, v := range q[1:] {
			most = max(most, v)
		}
		policy := policies[i*actions:][:actions]
		for a, v := range q {
			policy[a] = (v - most) * cold
		}
		top[i] = most
	}
	kernel.Map(kernel.Exp, policies, policies, nil, nil)
	for i := range logTotal {
		policy := policies[i*actions:][:actions]
		var total float64
		for _, v := range policy {
			total += v
		}
		share := 1 / total
		for a := range policy {
			policy[a] *= share
		}
		logTotal[i] = total
	}
	kernel.Map(kernel.Log, logTotal, logTotal, nil, nil)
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
