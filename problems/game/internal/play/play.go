// Package play finds the equilibrium to which the agents of a network game move, from one at which
// they rest, when they are offered payments.
//
// The agents follow gradient play, ẋ = −R(x), on the augmented Lagrangian:
//
//	R(x) = F(x) − p + Σₖ μₖ∇cₖ(x),   μₖ = max(0, λₖ + γₖcₖ(x)),
//
// where F is the pseudo-gradient of their costs, p the payments and cₖ ≤ 0 the constraints. A step is one
// of the linearly implicit Euler method, d = −(∇R + σκ)⁻¹R, where κ is the scale of each agent's curvature.
// The shift σ is zero, which gives Newton's method, wherever ∇R has positive pivots. Elsewhere it is raised
// until the step leads away from the saddle, as play would. A step is cut short where F strays from
// its linear model, so that it does not leap into another basin. Whenever the agents are nearly at rest,
// λ becomes μ and the penalties γ grow. The result depends on the payments alone, and on no earlier call.
package play

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/sparse"
	"github.com/gradus-go/gradus/problems/game/model"
)

// A Field gives the pseudo-gradient F of the agents' costs, which are their negated payoffs.
type Field struct {
	Gradient func(dst, x []float64) error
	Jacobian func(dst *sparse.Matrix, x []float64) error
}

// A Point is an equilibrium.
type Point struct {
	X           []float64
	Multipliers []float64 // of the edges, and then of the agents' regions
}

// A Solver follows the equilibrium of one game. It serves one goroutine at a time.
type Solver struct {
	stage *model.Stage
	field Field
	lu    *sparse.LU

	origin      Point
	constraints []constraint
	reach       float64   // the radius or, if that is less, the size of the actions
	scales      []float64 // κ of each agent, at the origin
	stiffness   []float64 // κ of each constraint
	// firstPenalty is the γ/κ with which play begins: the least at which the origin is stable.
	firstPenalty float64
	// unstable says that play would leave the origin. Newton's method is then tried first, with no shift.
	unstable bool

	jacobian, newton *sparse.Matrix // ∇F, and ∇R + σκ
}

// Penalties, as multiples of κ. A soft one lets agents slide along a curved constraint in long steps, and
// each update of λ shrinks a violation by about the penalty's factor.
const (
	softPenalty = 1e2
	hardPenalty = 1e6
)

// New returns the solver for agents who rest at x with no payments, and whose edges have the given multipliers.
func New(ctx context.Context, stage *model.Stage, field Field, x, multipliers []float64) (*Solver, error) {
	lu, err := sparse.Analyze(ctx, stage)
	if err != nil {
		return nil, err
	}
	s := &Solver{
		stage: stage, field: field, lu: lu, constraints: constraintsOf(stage),
		jacobian: sparse.NewMatrix(stage), newton: sparse.NewMatrix(stage),
	}
	s.origin = Point{X: slices.Clone(x), Multipliers: make([]float64, len(s.constraints))}
	copy(s.origin.Multipliers, multipliers)
	s.reach = min(stage.Radius, s.length(x))
	if err := s.balanceRegions(); err != nil {
		return nil, err
	}
	if err := s.measureScales(); err != nil {
		return nil, err
	}
	for s.firstPenalty = softPenalty; s.firstPenalty <= hardPenalty; s.firstPenalty *= 10 {
		r := s.newRun(make([]float64, len(x)), nil)
		if err := r.evaluate(r.x); err != nil {
			return nil, err
		}
		if r.factor(leastShift) {
			return s, nil
		}
	}
	s.firstPenalty, s.unstable = softPenalty, true
	return s, nil
}

// balanceRegions gives the origin the multipliers of the regions: the forces that the edges leave over.
func (s *Solver) balanceRegions() error {
	x, rest := s.origin.X, make([]float64, len(s.origin.X))
	touching := 1e-7 * s.length(x) // the origin meets its conditions a hundred times better
	if err := s.field.Gradient(rest, x); err != nil {
		return err
	}
	for k := range s.constraints {
		c, lambda := &s.constraints[k], &s.origin.Multipliers[k]
		switch value := c.evaluate(s.stage, x); {
		case c.Edge != sparse.NoEdge:
			s.jacobian.AddScaled(rest, *lambda, c.Normal)
		case c.equality:
			*lambda = -s.jacobian.Dot(c.Normal, rest)
		case value >= -touching:
			*lambda = max(0, -s.jacobian.Dot(c.Normal, rest))
		}
	}
	return nil
}

// measureScales sets κ from the Jacobian of the Lagrangian at the origin.
func (s *Solver) measureScales() error {
	if err := s.field.Jacobian(s.jacobian, s.origin.X); err != nil {
		return err
	}
	s.newton.CopyFrom(s.jacobian)
	for k, c := range s.constraints {
		s.newton.AddConstraint(c.Normal, 0, s.origin.Multipliers[k]*c.curvature())
	}
	s.scales = s.newton.Scales()
	for _, c := range s.constraints {
		s.stiffness = append(s.stiffness, s.newton.ScaleOf(c.Normal, s.scales))
	}
	return nil
}

// length returns the size against which a change in x is small.
func (s *Solver) length(x []float64) float64 {
	var largest float64
	for i, v := range x {
		largest = max(largest, math.Abs(v), math.Abs(s.stage.Homes[i]))
	}
	if largest == 0 {
		return min(1, s.stage.Radius)
	}
	return largest
}

// Follow returns the equilibrium that play reaches from the origin under the payments, which have a row for
// each agent. widths is nil or, from Widths, smooths the constraints. A failure wraps solvers.ErrNotConverged
// or the context's error.
func (s *Solver) Follow(ctx context.Context, payments, widths []float64) (Point, error) {
	if s.unstable {
		r := s.newRun(payments, widths)
		r.undamped = true
		if at, err := r.settle(ctx); err == nil {
			return at, nil
		}
	}
	return s.newRun(payments, widths).settle(ctx)
}

// Forces returns, for each agent, the payment that would move it by about the radius or, if that is
// larger than the actions, by their size.
func (s *Solver) Forces() []float64 {
	forces := slices.Clone(s.scales)
	floats.Scale(s.reach, forces)
	return forces
}

// Unconstrained returns about the largest entry that Pullback would give if no constraint were active.
func (s *Solver) Unconstrained(cotangent []float64) (largest float64) {
	for i, v := range cotangent {
		largest = max(largest, math.Abs(v)/s.scales[i/s.stage.Dim])
	}
	return largest
}

// Widths returns, for each constraint, the force below which smoothing softens it. At a factor of 1, that
// is twice its multiplier at the origin and a little more, so every active constraint yields to any payment.
func (s *Solver) Widths(factor float64) []float64 {
	const share = 0.05 // of the reach: a constraint with more slack than this is never felt, if it was slack at the origin
	widths, slack := make([]float64, len(s.constraints)), share*s.reach
	for k, lambda := range s.origin.Multipliers {
		widths[k] = factor * (slack*s.stiffness[k] + 2*math.Abs(lambda))
	}
	return widths
}

// Pullback returns the gradient of cotangent·x in the payments, at an equilibrium that was found under the
// widths, and whether those smooth any constraint there. Its error is [sparse.ErrSingular] if the equilibrium
// is not locally unique.
func (s *Solver) Pullback(at Point, widths, cotangent []float64) (gradient []float64, smoothed bool, err error) {
	if err := s.field.Jacobian(s.newton, at.X); err != nil {
		return nil, false, err
	}
	var active []sparse.Active
	for k, lambda := range at.Multipliers {
		c := &s.constraints[k]
		if lambda <= 0 && !c.equality {
			continue
		}
		c.evaluate(s.stage, at.X)
		s.newton.AddConstraint(c.Normal, 0, lambda*c.curvature())
		a := sparse.Active{Normal: c.Normal}
		if widths != nil && lambda < widths[k] && !c.equality {
			a.Compliance, smoothed = (math.Sqrt(widths[k]/lambda)-1)/s.stiffness[k], true // dc/dλ; see force
		}
		active = append(active, a)
	}
	gradient, err = s.lu.SolveTransposed(s.newton, active, cotangent)
	return gradient, smoothed, err
}

// Kinks names the constraints that are only just active at an equilibrium: both their slack and the
// movement that their multiplier holds back are below tolerance, relative to the size of the actions.
// It leaves out one that the other active constraints hold still, as the last edge of a taut cycle may be.
func (s *Solver) Kinks(at Point, tolerance float64) (names []string, err error) {
	var weak []*constraint
	firm, small := Point{at.X, slices.Clone(at.Multipliers)}, tolerance*s.length(at.X)
	for k, lambda := range at.Multipliers {
		c := &s.constraints[k]
		if !c.equality && c.evaluate(s.stage, at.X) >= -small && lambda <= small*s.stiffness[k] {
			weak, firm.Multipliers[k] = append(weak, c), 0
		}
	}
	if len(weak) == 0 {
		return nil, nil
	}
	// A random force moves the agents by about 1 in every direction that the firm constraints leave free.
	push, rng := make([]float64, len(at.X)), rand.New(rand.NewPCG(1, 1))
	for i := range push {
		push[i] = s.scales[i/s.stage.Dim] * rng.NormFloat64()
	}
	moved, _, err := s.Pullback(firm, nil, push)
	if err != nil && !errors.Is(err, sparse.ErrSingular) {
		return nil, err
	}
	for _, c := range weak {
		if moved == nil || math.Abs(s.newton.Dot(c.Normal, moved)) > tolerance {
			names = append(names, c.describe(s.stage))
		}
	}
	return names, nil
}
