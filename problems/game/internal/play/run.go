package play

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/gradus-go/gradus/problems/game/internal/chunk"
	"github.com/gradus-go/gradus/problems/game/internal/sparse"
	"github.com/gradus-go/gradus/solvers"
)

const (
	// leastShift keeps a pivot from vanishing, and is too small to slow Newton's method.
	leastShift = 1e-9
	// firstShift is the first σ that is tried where a pivot is not positive.
	firstShift = 1e-3
	// atRest is the relative size of a full Newton step that leaves only rounding behind.
	atRest = 1e-11
	// rounding is the relative violation of a constraint that no step can remove. Any more would show in differences of x.
	rounding = 2e-16
	// unguardedStep is the longest step, as a share of the reach, that is taken with no line search.
	unguardedStep = 1e-2
	// runaway is the growth of the actions past which they are taken to have no bound.
	runaway = 1e12
)

// A run is one call of Follow.
type run struct {
	*Solver
	payments, widths []float64
	undamped         bool // steps are Newton's, even towards a saddle

	x, lambda, gamma []float64
	penalty, shift   float64 // γ as a multiple of its scale, and σ
	halvings         int     // of the last step

	// These are set by evaluate.
	gradient, residual []float64 // F and R
	mu, slopes         []float64 // μ and dμ/dw

	step, trial, before, predicted []float64 // d, x + td, F(x) and ∇F·d
}

func (s *Solver) newRun(payments, widths []float64) *run {
	vector := func() []float64 { return make([]float64, len(s.origin.X)) }
	if widths == nil {
		widths = make([]float64, len(s.constraints))
	}
	r := &run{
		Solver: s, payments: payments, widths: widths,
		x: slices.Clone(s.origin.X), lambda: slices.Clone(s.origin.Multipliers),
		gamma: make([]float64, len(widths)), mu: make([]float64, len(widths)), slopes: make([]float64, len(widths)),
		gradient: vector(), residual: vector(), step: vector(), trial: vector(), before: vector(), predicted: vector(),
	}
	r.stiffen(s.firstPenalty)
	return r
}

// settle takes steps until the agents and the multipliers are at rest.
func (r *run) settle(ctx context.Context) (Point, error) {
	nudges, lastChange := rand.New(rand.NewPCG(1, 1)), math.Inf(1)
	// This is ten times what coverage takes: tens of steps with 100 agents, and hundreds with 10,000.
	maxSteps := 500 + r.stage.Network.Agents()/2
	if err := r.evaluate(r.x); err != nil {
		return Point{}, err
	}
	for range maxSteps {
		if err := ctx.Err(); err != nil {
			return Point{}, err
		}
		if err := r.direction(); err != nil {
			return Point{}, err
		}
		length, size := r.length(r.x), floats.Norm(r.step, math.Inf(1))
		if !(size+length <= runaway*max(r.length(r.origin.X), r.stage.Radius)) {
			return Point{}, failure("the agents' actions grow without bound")
		}
		change := r.multiplierChange()
		switch resting := size <= atRest*length; {
		case resting && r.shift > leastShift: // on a saddle, which symmetry keeps play from leaving
			const nudge = 1e-6
			for i := range r.x {
				r.x[i] += nudge * length * nudges.NormFloat64()
			}
		case resting || size <= min(change, unguardedStep*r.reach):
			stagnant := r.penalty == hardPenalty && change > lastChange/2 && change <= atRest*length
			r.updateMultipliers()
			if lastChange = change; resting && (change <= rounding*length || stagnant) {
				return Point{r.x, r.lambda}, nil
			}
		default:
			if err := r.search(); err != nil {
				return Point{}, err
			}
			continue
		}
		if err := r.evaluate(r.x); err != nil {
			return Point{}, err
		}
	}
	return Point{}, failure(fmt.Sprintf("the agents are still moving after %d Newton steps", maxSteps))
}

func failure(cause string) error {
	return fmt.Errorf("%w: no equilibrium was found under these payments: %s", solvers.ErrNotConverged, cause)
}

// evaluate sets F, R and μ at x.
func (r *run) evaluate(x []float64) error {
	if err := r.field.Gradient(r.gradient, x); err != nil {
		return err
	}
	floats.SubTo(r.residual, r.gradient, r.payments)
	touching := 4 * rounding * r.length(x)
	for k := range r.constraints {
		c := &r.constraints[k]
		w := r.lambda[k] + r.gamma[k]*c.evaluate(r.stage, x)
		if r.mu[k], r.slopes[k] = force(w, r.widths[k], r.gamma[k]/r.stiffness[k]); c.equality {
			r.mu[k], r.slopes[k] = w, 1
		} else if r.widths[k] == 0 && w > -r.gamma[k]*touching {
			r.slopes[k] = 1 // or steps would stop short of the constraint for ever
		}
		if r.mu[k] != 0 {
			r.newton.AddScaled(r.residual, r.mu[k], c.Normal)
		}
	}
	return nil
}

// factor factors ∇R + σκ, and reports whether its pivots are positive.
func (r *run) factor(shift float64) bool {
	r.newton.CopyFrom(r.jacobian)
	r.newton.Shift(shift, r.scales)
	for k, slope := range r.slopes {
		if c := &r.constraints[k]; slope > 0 {
			r.newton.AddConstraint(c.Normal, slope*r.gamma[k], r.mu[k]*c.curvature())
		}
	}
	return r.lu.Factor(r.newton)
}

// direction sets the step, with nearly the least shift that makes it one of descent.
func (r *run) direction() error {
	if err := r.field.Jacobian(r.jacobian, r.x); err != nil {
		return err
	}
	const growth = 4
	if r.shift /= growth; r.shift < firstShift {
		r.shift = leastShift
	}
	for ; r.shift < runaway; r.shift = max(firstShift, growth*r.shift) {
		if positive := r.factor(r.shift); !positive && !r.undamped {
			continue
		}
		floats.ScaleTo(r.step, -1, r.residual)
		r.lu.Solve(r.step, false)
		return nil
	}
	return failure("the Jacobian of the pseudo-gradient is not finite")
}

// multiplierChange returns the largest violation that a full step would leave: (μ − λ)/γ, to first order.
func (r *run) multiplierChange() (largest float64) {
	for k := range r.constraints {
		largest = max(largest, math.Abs(r.nextMultiplier(k)-r.lambda[k])/(r.gamma[k]))
	}
	return largest
}

// nextMultiplier returns μ after a full step, to first order. Unlike μ itself, it is free of the
// rounding in c that the penalty magnifies.
func (r *run) nextMultiplier(k int) float64 {
	c := &r.constraints[k]
	if r.slopes[k] == 0 {
		return 0
	}
	mu := r.mu[k] + r.slopes[k]*r.gamma[k]*r.newton.Dot(c.Normal, r.step)
	if c.equality {
		return mu
	}
	return max(0, mu)
}

// updateMultipliers takes a full step, moves λ to μ, and stiffens the penalty.
func (r *run) updateMultipliers() {
	for k := range r.lambda {
		r.lambda[k] = r.nextMultiplier(k)
	}
	floats.Add(r.x, r.step)
	r.stiffen(min(hardPenalty, 10*r.penalty))
}

// stiffen sets each γ to a multiple of the constraint's κ or, if that is more, of the stiffness that
// holds its multiplier and its agents' payments within the reach.
func (r *run) stiffen(penalty float64) {
	r.penalty = penalty
	for k := range r.constraints {
		c := &r.constraints[k]
		load := max(math.Abs(r.lambda[k]), floats.Norm(chunk.Row(r.payments, c.Agent, r.stage.Dim), math.Inf(1)))
		if c.Edge != sparse.NoEdge {
			load = max(load, floats.Norm(chunk.Row(r.payments, r.stage.Network.Edges()[c.Edge][1], r.stage.Dim), math.Inf(1)))
		}
		r.gamma[k] = penalty * max(r.stiffness[k], load/r.reach)
	}
}

// search moves along the step by the longest t of 1, ½, ¼, …, up to twice the last, at which F is near its linear
// model and R has not turned sharply against the step. With a potential, the second keeps t near the line's minimum.
func (r *run) search() error {
	const (
		maxHalvings = 60
		overshoot   = 0.5 // the share of the first slope −R·d that R·d may reach
	)
	copy(r.before, r.gradient)
	r.jacobian.Mul(r.predicted, r.step, false)
	slope := floats.Dot(r.residual, r.step)
	descends := slope < 0 && !r.undamped
	var err error
	overshot := false
	for r.halvings = max(0, r.halvings-1); r.halvings < maxHalvings; r.halvings++ {
		t := math.Ldexp(1, -r.halvings)
		floats.AddScaledTo(r.trial, r.x, t, r.step)
		if err = r.evaluate(r.trial); err != nil || !r.nearlyLinear(t) {
			continue
		}
		if descends && floats.Dot(r.residual, r.step) > -overshoot*slope {
			overshot = true
			continue
		}
		if overshot {
			if err := r.reachWall(t, -overshoot*slope); err != nil {
				return err
			}
		}
		copy(r.x, r.trial)
		return nil
	}
	if err != nil {
		return failure("the agents reach a point beyond which " + err.Error())
	}
	return failure("no step brings the agents nearer to rest")
}

// reachWall bisects from t, which has been evaluated, towards 2t, where R·d is above the bound, until
// |R·d| is within it. The constraint that stopped the step is then active, and the next step knows of it.
func (r *run) reachWall(t, bound float64) error {
	const maxBisections = 40
	short, long := t, 2*t
	for bisections := 0; ; bisections++ {
		slope := floats.Dot(r.residual, r.step)
		if math.Abs(slope) <= bound || bisections > maxBisections {
			return nil
		}
		if slope < 0 {
			short = t
		} else {
			long = t
		}
		t = (short + long) / 2
		floats.AddScaledTo(r.trial, r.x, t, r.step)
		if err := r.evaluate(r.trial); err != nil {
			return failure(err.Error())
		}
	}
}

// nearlyLinear reports whether F, as last evaluated at x + td, is near F(x) + t∇F·d.
func (r *run) nearlyLinear(t float64) bool {
	const share = 0.1 // of the change in F that the step and the agent's curvature allow
	moved := share*t*floats.Norm(r.step, math.Inf(1)) + atRest*r.length(r.x)
	for i, before := range r.before {
		allowed := max(moved*r.scales[i/r.stage.Dim], share*t*math.Abs(r.predicted[i]))
		if math.Abs(r.gradient[i]-before-t*r.predicted[i]) > allowed {
			return false
		}
	}
	return true
}
