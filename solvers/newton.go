package solvers

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/gradus-go/gradus/internal/limit"
)

const (
	// The damping μ is relative to a Jacobian whose entries are scaled to about 1.
	minDamping    = 1e-15 // any less is lost in rounding beside the Jacobian
	maxDamping    = 1e12  // any more leaves steps too short to make progress
	slightDamping = 1e-8  // about √epsilon: just enough for a singular Jacobian
	dampingGrowth = 4     // after a step that is rejected

	trusted         = 0.5 // the largest mismatch of an accepted step; a proximal step needs less than 1
	maxCorrections  = 2   // of one step, with the same Jacobian
	maxEscapes      = 3   // perturbations of unstable solutions
	maxPolish       = 12  // steps taken beyond the tolerance
	newtonIdleSteps = 60  // without progress, before the search gives up

	// newtonRoundoff is the relative residual that rounding in one linear solve may leave.
	newtonRoundoff = 16 * epsilon
)

// newton is the second-order search for an equilibrium: Josephy's Newton method for variational
// inequalities, with a proximal term. The step from w to w′ solves the inequality whose operator is
//
//	T(w) + (J + μD)(w′ − w),
//
// where J is the Jacobian of T (see jacobian.go) and D a diagonal metric; semismooth.go solves it. With a
// large damping μ this is a short step of projected gradient play, in which each player follows its own
// gradient. As μ falls it becomes Newton's. The damping keeps singular and rotational problems solvable.
//
// The mismatch of a step is the relative residual at w′ of the same inequality with T itself in place
// of its linearisation. Each safeguard is switched on by a test of its own.
//
//   - Damping: while the mismatch exceeds trusted, the step is corrected with the same Jacobian, and then
//     tried again with four times the damping. After a step with a small mismatch, μ falls.
//   - Stability: μ is also raised until it exceeds the rate at which gradient play leaves the iterate (see
//     stability.go), so that saddles and maxima repel the steps as they repel play.
//   - Escape: a solution that is unstable under gradient play is perturbed, up to maxEscapes times.
//   - Fallback: if the search stalls, or runs away while unstable, it returns to its best point and goes
//     on without the last two safeguards.
//   - Polishing: a solution gets up to maxPolish more steps, each kept only if it lowers the residual.
type newton struct {
	*kkt
	jacobian *mat.Dense // of T, in the units that make D the identity
	units    []float64  // √D
	constant []float64  // the linear model at the iterate, in those units
	damping  float64
	face     face

	avoidUnstable   bool // whether the safeguards of stability and escape are on
	escapes, polish int
}

func newNewton(d *driver, game Game, x []float64) (*newton, error) {
	size := len(x) + game.Constraints.count()
	what := fmt.Sprintf("solvers: Newton, unlike Extragradient, on %d variables and constraints", size)
	const matrices = 8 // the Jacobian, its copies and their factorisations
	if err := limit.CheckMemory(what, 8*matrices*float64(size)*float64(size)); err != nil {
		return nil, err
	}
	k, err := newKKT(d, game, x)
	if err != nil {
		return nil, err
	}
	k.slopes, k.progress = make([]float64, k.m), newStallDetector(newtonIdleSteps)
	s := &newton{
		kkt: k, damping: 1, avoidUnstable: true, jacobian: mat.NewDense(size, size, nil),
		units: make([]float64, size), constant: make([]float64, size),
	}
	if d.GameMethod == LocalNewton {
		s.avoidUnstable, s.damping = false, slightDamping
	}
	if err := s.linearize(); err != nil {
		return nil, startError(err)
	}
	return s, nil
}

func (s *newton) verdict(last bool) Status {
	if !last && s.solved() && (s.unpolished() || s.shouldEscape()) {
		return running
	}
	return s.kkt.verdict(last)
}

// unpolished reports whether a solution may yet improve: when a game is
// ill-conditioned, a residual within the tolerance leaves x far from exact.
func (s *newton) unpolished() bool { return s.polish < maxPolish && s.distance > 0 }

func (s *newton) shouldEscape() bool {
	return s.avoidUnstable && s.escapes < maxEscapes && !s.stable(0)
}

func (s *newton) step() error {
	if s.solved() {
		if s.shouldEscape() {
			return s.escape()
		}
		return s.refine()
	}
	err := s.dampedStep()
	atRoundoff := s.distance < newtonRoundoff
	if !atRoundoff && s.badlyScaled {
		atRoundoff = s.largestError() < newtonRoundoff
	}
	if s.stuck = atRoundoff || err != nil; s.solved() {
		return nil // Rounding keeps the residual of a large-scale game above the tolerance.
	}
	s.stuck = false
	failed := err != nil || s.stalled()
	switch {
	case s.avoidUnstable && (failed || s.runningAway()):
		return s.settleForUnstable()
	case failed:
		s.stuck = true
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

// runningAway reports whether gradient play has carried the iterate far off, and would carry it further.
func (s *newton) runningAway() bool {
	const far = 1e6 // times the size of the start: well short of divergence, so that there is time to turn back
	return size(s.x()) > far*size(s.start.w) && !s.stable(0)
}

// dampedStep raises the damping until a step can be trusted, and takes it.
func (s *newton) dampedStep() (failure error) {
	const (
		stabilityMargin = 0.8 // the share of μ that instability may use up, so that J + μD stays well conditioned
		// After an accepted step, μ is scaled in proportion to the mismatch. It never rises, and falls
		// at most tenfold.
		perMismatch, fastestFall = 3, 0.1
	)
	for ; s.damping < maxDamping && s.driver.ctx.Err() == nil; s.damping *= dampingGrowth {
		if s.avoidUnstable && !s.stable(stabilityMargin*s.damping) {
			continue
		}
		var mismatch float64
		if mismatch, failure = s.tryStep(); failure == nil && mismatch <= trusted {
			s.damping = max(minDamping, s.damping*min(1, max(fastestFall, perMismatch*mismatch)))
			return s.accept()
		}
	}
	return cmp.Or(failure, errNoProgress)
}

func (s *newton) accept() error {
	s.at, s.trial = s.trial, s.at
	return s.linearize()
}

// tryStep sets the trial state by a step at the present damping. It returns by how much that
// misses the nonlinear proximal equation, relative to the proximal term or the residual.
func (s *newton) tryStep() (mismatch float64, err error) {
	residual := s.scaledMap(s.at, s.trial.t)
	before := max(s.scaledNorm(residual), tiny)

	floats.DivTo(s.constant, s.at.t, s.units)
	z := s.gradientTarget(1 / (1 + s.damping))
	mismatch = math.Inf(1)
	for range 1 + maxCorrections {
		model := s.solveModel(z)
		copy(s.trial.w, model.w)
		if err := s.evaluate(s.trial); err != nil {
			return 0, err
		}
		previous := mismatch
		mismatch = s.proximalResidual() / max(s.damping*norm2(model.move), before)
		if halved := mismatch < previous/2; mismatch <= trusted || !halved {
			break
		}
		// Shift the model to agree with T at the trial point, so that steps can follow a curved valley.
		floats.Sub(floats.DivTo(s.constant, s.trial.t, s.units), model.change)
		z = model.z
	}
	return mismatch, nil
}

// proximalResidual returns the scaled residual of T(w′) + μD(w′ − w) at the trial point w′.
func (s *newton) proximalResidual() float64 {
	field := make([]float64, len(s.weights))
	for i, w := range s.trial.w {
		field[i] = s.trial.t[i]/s.weights[i] + s.damping*(w-s.at.w[i])
	}
	residual := gradientMap(s.work, s.joint, s.trial.w, 1/(1+s.damping), field)
	return (1 + s.damping) * s.scaledNorm(residual)
}

// scaledNorm returns the norm of a residual in the metric D, and overwrites it. In a badly scaled
// game it leaves out entries at rounding level, since those of a huge player would hide all others.
func (s *newton) scaledNorm(residual []float64) float64 {
	for i := 0; i < s.n && s.badlyScaled; i++ {
		if s.scaling.atRoundoff(i, residual[i]*s.weights[i]) {
			residual[i] = 0
		}
	}
	floats.Mul(residual, s.units)
	return norm2(residual)
}

// refine steps on from a solution with less damping, and stays there if that is no better.
func (s *newton) refine() error {
	const (
		dampingFall     = 30 // the linearisation is all but exact here, so μ may fall fast
		allowedFailures = 3
	)
	s.polish++
	s.damping = max(minDamping, s.damping/dampingFall)
	if _, err := s.tryStep(); err == nil && s.distanceOf(s.trial, make([]float64, len(s.work))) < s.distance {
		return s.accept()
	}
	s.polish += maxPolish / allowedFailures
	return nil
}

// escape leaves an unstable solution, which is kept in case there is no other.
func (s *newton) escape() error {
	s.keep()
	s.escapes++
	s.damping, s.polish, s.progress = 1, 0, newStallDetector(newtonIdleSteps)
	if err := s.perturb(); err != nil {
		return err
	}
	return s.linearize()
}

// settleForUnstable gives up on gradient play, which cycles or runs
// away, and takes undamped steps from the closest point that it passed.
func (s *newton) settleForUnstable() error {
	s.avoidUnstable, s.damping, s.progress = false, slightDamping, newStallDetector(newtonIdleSteps)
	copy(s.trial.w, s.closest.X)
	copy(s.trial.w[s.n:], s.closest.Multipliers)
	if err := s.evaluate(s.trial); err != nil {
		return err
	}
	return s.accept()
}
