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
	minDamping     = 1e-15
	maxDamping     = 1e12
	trusted        = 0.5 // the largest mismatch of an accepted step
	maxCorrections = 2   // of one step, with the same Jacobian
	maxEscapes     = 3   // perturbations of unstable solutions
	maxPolish      = 12  // steps taken beyond the tolerance
)

// newton is the second-order search for an equilibrium. Each step solves the
// linearised inequality with a proximal term, whose operator is
//
//	T(w) + (J + μD)(w′ − w).
//
// With a large damping μ this is a short step of projected gradient play; as μ
// falls it becomes Newton's. The damping keeps singular and rotational
// problems solvable, and falls for as long as the linearisation proves right.
type newton struct {
	*kkt
	jacobian *mat.Dense // of T, in the units that make D the identity
	units    []float64  // √D
	constant []float64  // the linear model at the iterate, in those units
	damping  float64
	face     face

	// While wary, the damping stays above the rate at which gradient play leaves
	// the iterate, so that steps are repelled by saddles and maxima as play is.
	wary            bool
	escapes, polish int
}

func newNewton(d *driver, game Game, x []float64) (*newton, error) {
	size := len(x) + game.Constraints.count()
	what := fmt.Sprintf("solvers: Newton, unlike Extragradient, on %d variables and constraints", size)
	if err := limit.CheckMemory(what, 64*float64(size)*float64(size)); err != nil {
		return nil, err
	}
	k, err := newKKT(d, game, x)
	if err != nil {
		return nil, err
	}
	k.slopes, k.progress = make([]float64, k.m), newPatience(60)
	s := &newton{
		kkt: k, damping: 1, wary: true, jacobian: mat.NewDense(size, size, nil),
		units: make([]float64, size), constant: make([]float64, size),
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

func (s *newton) shouldEscape() bool { return s.wary && s.escapes < maxEscapes && !s.stable(0) }

func (s *newton) step() error {
	if s.solved() {
		if s.shouldEscape() {
			return s.escape()
		}
		return s.refine()
	}
	err := s.dampedStep()
	atRoundoff := s.distance < 16*epsilon || s.badlyScaled && s.largestError() < 16*epsilon
	if s.stuck = atRoundoff || err != nil; s.solved() {
		return nil // Rounding keeps the residual of a large-scale game above the tolerance.
	}
	s.stuck = false
	lost := err != nil || s.exhausted()
	switch {
	case s.wary && (lost || size(s.x()) > 1e6*s.startSize && !s.stable(0)):
		return s.settleForUnstable()
	case lost:
		s.stuck = true
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

// dampedStep raises the damping until a step can be trusted, and takes it.
func (s *newton) dampedStep() (failure error) {
	for ; s.damping < maxDamping && s.driver.ctx.Err() == nil; s.damping *= 4 {
		if s.wary && !s.stable(0.8*s.damping) {
			continue
		}
		var mismatch float64
		if mismatch, failure = s.tryStep(); failure == nil && mismatch <= trusted {
			s.damping = max(minDamping, s.damping*min(1, max(0.1, 3*mismatch)))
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
	before := max(s.scaledNorm(residual), 1e-300)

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
		if mismatch <= trusted || !(mismatch < previous/2) {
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
		if s.gauge.atRoundoff(i, residual[i]*s.weights[i]) {
			residual[i] = 0
		}
	}
	floats.Mul(residual, s.units)
	return norm2(residual)
}

// refine steps on from a solution with less damping, and stays there if that is no better.
func (s *newton) refine() error {
	s.polish++
	s.damping = max(minDamping, s.damping/30)
	if _, err := s.tryStep(); err == nil && s.distanceOf(s.trial, make([]float64, len(s.work))) < s.distance {
		return s.accept()
	}
	s.polish += maxPolish / 3
	return nil
}

// escape leaves an unstable solution, which is kept in case there is no other.
func (s *newton) escape() error {
	s.keep()
	s.escapes++
	s.damping, s.polish, s.progress = 1, 0, newPatience(60)
	if err := s.perturb(); err != nil {
		return err
	}
	return s.linearize()
}

// settleForUnstable gives up on gradient play, which cycles or runs
// away, and takes undamped steps from the closest point that it passed.
func (s *newton) settleForUnstable() error {
	s.wary, s.damping, s.progress = false, 1e-8, newPatience(60)
	copy(s.trial.w, s.closest.X)
	copy(s.trial.w[s.n:], s.closest.Multipliers)
	if err := s.evaluate(s.trial); err != nil {
		return err
	}
	return s.accept()
}
