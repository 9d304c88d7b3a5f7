package solvers

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A kkt is a game as one variational inequality in w = (x, λ) on Set × {λ ≥ 0},
// with the operator T(w) = (F + Jgᵀλ, −g), which is monotone if F is and g is
// convex. Its solutions are the Karush–Kuhn–Tucker points of the game. It holds what
// Newton and Extragradient have in common: the iterate and the tests that end a search.
type kkt struct {
	driver *driver
	game   Game
	n, m   int
	set    shape // of x
	joint  shape // of w
	rng    *rand.Rand

	at, trial *state
	// weights is a diagonal metric D in which T/D is a step of a natural length.
	weights      []float64
	slopes       []float64 // ‖∇g‖
	jacobianNorm float64   // the scale of ∂F/∂x

	scaling     *scaling
	variations  []float64 // of each constraint, when every variable moves by its size
	badlyScaled bool

	residual   float64
	distance   float64 // the residual in the units of x, over the size of x
	violation  float64 // the least violation of the constraints so far, in the same units
	leastError float64 // the least that largestError has been
	closest    *Result
	start      *state
	progress   stallDetector
	stuck      bool
	work       []float64
}

// A state is a point w with T(w) and F(x).
type state struct{ w, t, f []float64 }

func newState(n, m int) *state {
	return &state{make([]float64, n+m), make([]float64, n+m), make([]float64, n)}
}

func newKKT(d *driver, game Game, x []float64) (*kkt, error) {
	n, m := len(x), game.Constraints.count()
	k := &kkt{
		driver: d, game: game, n: n, m: m, set: shapeOf(game.Set), joint: shapeOf(game.Set), rng: newRand(d.Seed),
		at: newState(n, m), trial: newState(n, m), weights: make([]float64, n+m), work: make([]float64, n+m),
		violation: math.Inf(1), leastError: math.Inf(1),
		scaling: newScaling(shapeOf(game.Set), x), variations: make([]float64, m),
	}
	if m > 0 {
		k.joint = Product{{n, game.Set}, {m, game.Constraints.multiplierSet()}}
	}
	copy(k.at.w, x)
	if err := k.evaluate(k.at); err != nil && k.perturb() != nil {
		return nil, startError(err)
	}
	k.start = &state{w: slices.Clone(k.x()), t: slices.Clone(k.at.t[:n])}
	return k, nil
}

func (k *kkt) x() []float64 { return k.at.w[:k.n] }

func (k *kkt) pseudoGradient(dst, x []float64) error {
	if err := k.driver.admit(x); err != nil {
		return err
	}
	clear(dst)
	return finiteOr(k.game.Gradient(dst, x), dst)
}

// evaluate completes s from s.w.
func (k *kkt) evaluate(s *state) error {
	if err := k.evaluatePrimal(s); err != nil {
		return err
	}
	return k.setLagrangianGradient(s, s.w[k.n:])
}

// evaluatePrimal sets the parts of s that do not depend on the multipliers.
func (k *kkt) evaluatePrimal(s *state) error {
	if err := k.pseudoGradient(s.f, s.w[:k.n]); err != nil {
		return err
	}
	err := k.game.Constraints.values(s.t[k.n:], s.w[:k.n])
	floats.Scale(-1, s.t[k.n:])
	return err
}

// setLagrangianGradient sets the first part of T to F + Jgᵀλ.
func (k *kkt) setLagrangianGradient(s *state, lambda []float64) error {
	err := k.game.Constraints.gradient(s.t[:k.n], s.w[:k.n], lambda)
	floats.Add(s.t[:k.n], s.f)
	return err
}

// perturb moves x a little in a random direction, to where the game is defined.
func (k *kkt) perturb() (err error) {
	copy(k.trial.w, k.at.w)
	const attempts = 12 // each costs one evaluation
	for attempt := range attempts {
		direction := randomDirection(k.rng, k.n)
		if attempt%2 == 1 {
			// Functions most often fail where some variable is zero.
			for i, v := range direction {
				direction[i] = math.Abs(v)
			}
		}
		for i, v := range k.x() {
			direction[i] *= max(math.Abs(v), k.unit(i))
		}
		advance(k.trial.w[:k.n], k.set, k.x(), probeLength, direction)
		if err = k.evaluate(k.trial); err == nil {
			k.at, k.trial = k.trial, k.at
			break
		}
	}
	return err
}

// unit returns the length by which to move variable i where it is near zero.
func (k *kkt) unit(i int) float64 {
	if extent := k.scaling.extent[i]; k.badlyScaled && extent > 0 {
		return min(1, extent)
	}
	return 1
}

// scaledMap returns w − P(w − T/D), in scratch space.
func (k *kkt) scaledMap(s *state, step []float64) []float64 {
	return gradientMap(k.work, k.joint, s.w, 1, floats.DivTo(step, s.t, k.weights))
}

// distanceOf returns the residual of s in the units of x, over the size of x.
func (k *kkt) distanceOf(s *state, scratch []float64) float64 {
	r := k.scaledMap(s, scratch)
	for j, slope := range k.slopes {
		r[k.n+j] *= k.weights[k.n+j] / slope
	}
	return normInf(r) / size(s.w[:k.n])
}

// measure updates the residuals, and the best point so far, for a new iterate.
func (k *kkt) measure() {
	k.scaling.visit(k.x())
	k.distance = k.distanceOf(k.at, k.trial.t)
	k.residual = normInf(gradientMap(k.work, k.joint, k.at.w, 1, k.at.t))
	violation := 0.0
	for j, slope := range k.slopes {
		violation = max(violation, math.Abs(k.game.Constraints.positivePart(j, -k.at.t[k.n+j]))/slope)
	}
	k.violation = min(k.violation, violation/size(k.x()))
	if k.closest == nil || k.residual < k.closest.Residual {
		k.keep()
	}
}

// keep makes the iterate the point to return.
func (k *kkt) keep() {
	if k.closest == nil {
		k.closest = &Result{}
	}
	k.closest.X = append(k.closest.X[:0], k.x()...)
	k.closest.Multipliers = append(k.closest.Multipliers[:0], k.at.w[k.n:]...)
	k.closest.Residual = k.residual
}

// solved applies the tests that Equilibrium documents.
func (k *kkt) solved() bool {
	tolerance := k.driver.Tolerance
	if k.residual <= tolerance && k.distance <= tolerance {
		return k.largestError() <= tolerance
	}
	if !k.stuck {
		return false
	}
	// The test as written is waived, so one of the two relative tests must pass with a wide margin.
	const margin = 1000
	largest := k.largestError()
	if largest > tolerance || min(largest, k.distance) > tolerance/margin {
		return false
	}
	// Multipliers that grow without bound shrink the distance, but leave F + Jgᵀλ far from zero.
	stationarity := normInf(gradientMap(k.work[:k.n], k.set, k.x(), 1, k.at.t[:k.n]))
	return stationarity <= tolerance*max(normInf(k.at.f), k.jacobianNorm*size(k.x()))
}

// largestError judges each variable and each constraint in its own units, and returns the worst.
// A constraint must hold, and unless it is tight the other entries must pass without its multiplier.
func (k *kkt) largestError() float64 {
	x, constraints := k.x(), k.game.Constraints
	k.scaling.updateSizes(x, k.stuck)
	largest, lagrangianGradient := 0.0, k.at.t[:k.n]
	var slackMultipliers []float64
	for j, variation := range k.variations {
		g, multiplier := -k.at.t[k.n+j], k.at.w[k.n+j]
		variation = max(variation, leastSize)
		largest = max(largest, math.Abs(constraints.positivePart(j, g))/variation)
		if slack := -g > k.driver.Tolerance*variation; slack && multiplier > 0 {
			if slackMultipliers == nil {
				slackMultipliers = make([]float64, k.m)
			}
			slackMultipliers[j] = multiplier
		}
	}
	if slackMultipliers != nil {
		constraintTerm := make([]float64, k.n)
		if constraints.gradient(constraintTerm, x, slackMultipliers) != nil {
			return math.Inf(1)
		}
		lagrangianGradient = floats.SubTo(constraintTerm, lagrangianGradient, constraintTerm)
	}
	return max(largest, k.scaling.backwardError(x, lagrangianGradient))
}

// raiseSensitivitiesToF makes each sensitivity at least |F_i|. Where Jgᵀλ cancels F, their sum is
// accurate only relative to F.
func (k *kkt) raiseSensitivitiesToF() {
	for i, f := range k.at.f {
		k.scaling.sensitivity[i] = max(k.scaling.sensitivity[i], math.Abs(f))
	}
}

// stalled records a step, and reports whether the search has stopped making progress. The
// distance is that of the largest variables, so once it is small the others are watched too.
func (k *kkt) stalled() bool {
	better := false
	if k.distance <= k.driver.Tolerance {
		largest := k.largestError()
		if better = largest < enoughProgress*k.leastError; better {
			k.leastError = largest
		}
	}
	return k.progress.stalled(k.distance, better)
}

func (k *kkt) current() Progress { return Progress{X: k.x(), Residual: k.residual} }

func (k *kkt) verdict(bool) Status {
	const clearViolation = 1e-6 // relative to x; a search may stall nearer than this to a feasible point
	switch solved := k.solved(); {
	case solved && !k.outranResidual():
		k.keep()
		return Converged
	case solved || size(k.x()) > farAway*size(k.start.w):
		return Diverged
	case k.stuck && k.violation > clearViolation && k.multipliersDiverged():
		return Infeasible
	}
	return running
}

// outranResidual reports whether some variable has grown so far that the residual with which it began is
// now lost in rounding. A game with no equilibrium passes for solved at such a point.
func (k *kkt) outranResidual() bool {
	const growth = 1e12
	for i, x := range k.x() {
		began := k.start.t[i]
		if math.Abs(x) > growth*max(1, math.Abs(k.start.w[i])) && began != 0 && k.scaling.atRoundoff(i, began) {
			return true
		}
	}
	return false
}

// multipliersDiverged reports whether some λ_j·‖∇g_j‖ is far larger than F. At a solution the two
// balance, whereas the multipliers of constraints that cannot hold grow without bound.
func (k *kkt) multipliersDiverged() bool {
	const farLarger = 10
	constraintTerm := floats.MulTo(k.work[:k.m], k.at.w[k.n:], k.slopes)
	return normInf(constraintTerm) > farLarger*normInf(k.at.f)
}

func (k *kkt) best() *Result {
	return &Result{X: slices.Clone(k.closest.X), Multipliers: slices.Clone(k.closest.Multipliers), Residual: k.closest.Residual}
}
