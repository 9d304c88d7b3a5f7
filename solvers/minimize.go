package solvers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gradus-go/gradus/internal/limit"
)

// The defaults of [Settings].
const (
	defaultTolerance  = 1e-9 // leaves seven digits for the rounding errors of a gradient
	defaultIterations = 10_000
	sampledTolerance  = 1e-3           // beyond the sampling error, which is seldom smaller
	sampledIterations = 16 * firstTest // room for five tests, each on twice the iterates of the last
)

// An Objective returns the value at x and, unless grad is nil, writes the
// gradient there. It must neither change nor keep x.
type Objective = func(grad, x []float64) (float64, error)

// A Point is a position with the objective's value and gradient there.
type Point struct {
	X, Grad []float64
	Value   float64
}

// A Method takes the steps of [Minimize], which does all the rest.
type Method interface {
	// Begin prepares a run on n variables. The set is never nil, and f
	// returns an error wherever its value or gradient is not finite.
	Begin(f Objective, set Set, n int) (Step, error)
}

// A Step moves p to another point of the set and evaluates the objective there.
// If it finds none, it leaves p as it was and may return the reason.
type Step func(p *Point) error

// checkMethod validates the arguments of Begin and the method's one parameter.
func checkMethod(parameter string, value float64, set Set, n int) error {
	if value < 0 || !isFinite(value) {
		return fmt.Errorf("solvers: %s %g: it must be positive and finite, or 0 for the default", parameter, value)
	}
	if n < 1 {
		return fmt.Errorf("solvers: a method needs at least one variable, not %d", n)
	}
	// Every method holds about this many: a few points with their gradients, a direction and its moments.
	const vectors = 10
	if err := limit.CheckMemory(fmt.Sprintf("solvers: minimising in %d variables", n), 8*vectors*float64(n)); err != nil {
		return err
	}
	return shapeOf(set).check(n)
}

func newPoint(n int) *Point { return &Point{X: make([]float64, n), Grad: make([]float64, n)} }

func (p *Point) copyFrom(q *Point) {
	copy(p.X, q.X)
	copy(p.Grad, q.Grad)
	p.Value = q.Value
}

func (p *Point) evaluate(f Objective) (err error) {
	p.Value, err = f(p.Grad, p.X)
	return err
}

// Minimize finds a local minimum of f from start, which it does not change.
// An error, NaN or infinity from f is an error at the start; elsewhere the
// method backs away from it.
//
// Convergence is judged entry by entry. With P the projection onto the set, every entry
// of r = x − P(x − ∇f) must be within Tolerance, both as written and in its own units:
//
//	|r_i| ≤ Tolerance   and   |r_i| ≤ Tolerance·Σ_j |∂²f/∂x_i∂x_j|·s_j.
//
// The size s_j is |x_j|, but no less than the largest |x_j| of the run, up to 1, and the sum
// is estimated by differences. So neither scaling f down nor a huge variable fakes
// convergence. Where rounding stops all progress the second test is enough, and
// an entry that passes the first may miss the second by a factor of a thousand.
// With constraints, f is the Lagrangian, and each of |min(λ, −g)| and |h| is within tolerance too.
//
// LBFGS, NewtonCG, and GradientDescent with no Step, rescale the variables of a badly scaled problem.
//
// With Derivatives, it runs a primal-dual interior-point method. That method, and any other with
// TestCurvature, also tests the curvature at the end, leaves saddles and maxima, and reports
// an objective that falls for ever towards a limit as [Diverged].
//
// A sampled solve averages the latter half of its iterates, and has converged when
// no coordinate of their mean projected gradient differs from zero at the 1% level.
// It is tested at MaxIterations and at its halves, down to 300 iterations.
func Minimize(ctx context.Context, f Objective, start []float64, settings *Settings) (*Result, error) {
	s, err := settings.checked(start)
	if err != nil {
		return nil, err
	}
	if f == nil {
		return nil, errors.New("solvers: the objective is nil")
	}
	if err := s.completeForMinimum(len(start)); err != nil {
		return nil, err
	}
	d := &driver{ctx: ctx, Settings: s}
	f = d.guard(f)
	return d.multistart(s.Set, start, false, func(x []float64) (search, error) {
		if s.Sampled {
			return newAveraging(f, x, s)
		}
		exact, err := newExactSearch(f, x, s)
		if err != nil || !s.TestCurvature {
			return exact, err
		}
		return newSaddleEscape(exact, f, s), nil
	})
}

// newExactSearch begins the search that suits a problem with exact gradients.
func newExactSearch(f Objective, x []float64, s *Settings) (curvedSearch, error) {
	switch {
	case s.Derivatives != nil:
		return newInteriorPoint(f, x, s)
	case s.Constraints.count() > 0:
		return newLagrangian(f, x, s)
	}
	return newDescent(f, x, s, newScaling(shapeOf(s.Set), x))
}

func (s *Settings) completeForInteriorPoint(n int) error {
	if err := shapeOf(s.Set).check(n); err != nil {
		return fmt.Errorf("solvers: %w", err)
	}
	if s.Constraints != nil { // The Jacobian stands in for their Gradient.
		c := *s.Constraints
		c.Gradient = func(_, _, _ []float64) error { return errors.ErrUnsupported }
		if err := c.check(); err != nil {
			return err
		}
	}
	switch {
	case s.Method != nil || s.Sampled:
		return errors.New("solvers: Derivatives select the interior-point method: give no Method with them, and exact values")
	case !onlyBounds(s.Set, n):
		return errors.New("solvers: the interior-point method takes only bounds as its Set: state the rest as Constraints")
	}
	s.TestCurvature = true
	s.complete(nil, defaultTolerance, interiorIterations)
	return s.Derivatives.check(n, s.Constraints.count())
}

func (s *Settings) completeForMinimum(n int) error {
	if s.Set == nil {
		s.Set = Box{}
	}
	if s.Derivatives != nil {
		return s.completeForInteriorPoint(n)
	}
	if err := s.Constraints.check(); err != nil {
		return err
	}
	if m, ok := s.Method.(interface{ searchesLine() bool }); ok && s.Sampled && m.searchesLine() {
		return errors.New("solvers: a line search cannot compare sampled values: use Adam, or GradientDescent with a Step")
	}
	switch s.Method.(type) {
	case Adam, *Adam:
		s.Sampled = true
	case NewtonCG, *NewtonCG:
		if s.Constraints.count() > 0 {
			return errors.New("solvers: NewtonCG takes no Constraints: use LBFGS or the interior-point method")
		}
	}
	if !s.Sampled {
		s.complete(LBFGS{}, defaultTolerance, defaultIterations)
		return nil
	}
	if s.Constraints.count() > 0 {
		return errors.New("solvers: Constraints need exact gradients: state them as a Set, or freeze the sample and use LBFGS")
	}
	s.complete(Adam{}, sampledTolerance, sampledIterations)
	return nil
}

func (s *Settings) complete(method Method, tolerance float64, iterations int) {
	if s.Method == nil {
		s.Method = method
	}
	s.Tolerance = cmp.Or(s.Tolerance, tolerance)
	s.MaxIterations = cmp.Or(s.MaxIterations, iterations)
}

// begin evaluates f at x and prepares the method's steps from there.
func begin(f Objective, x []float64, s *Settings) (*Point, Step, error) {
	step, err := s.Method.Begin(f, s.Set, len(x))
	if err != nil {
		return nil, nil, err
	}
	p := &Point{X: slices.Clone(x), Grad: make([]float64, len(x))}
	if err := p.evaluate(f); err != nil {
		return nil, nil, startError(err)
	}
	return p, step, nil
}

func startError(err error) error {
	return fmt.Errorf("solvers: cannot evaluate at the start; choose another: %w", err)
}
