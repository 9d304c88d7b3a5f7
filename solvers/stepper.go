package solvers

import (
	"cmp"
	"fmt"
	"slices"
)

// An Inequality is a game as one variational inequality in w = (x, λ). Its solutions have w = P(w − T(w)).
type Inequality struct {
	// Variables is the length of x.
	Variables int
	// Operator writes T(w) = (F + Jgᵀλ, −g). Call it only at points that Project leaves as they are.
	Operator func(dst, w []float64) error
	// Project replaces w with P(w), the nearest point with x in the game's set and valid multipliers.
	Project func(w []float64)
}

// A GameStepper is a method for [Equilibrium]. It only takes steps: the limits,
// the restarts and the tests of convergence are those of the built-in methods.
type GameStepper interface {
	// Begin is called for each start. It returns the function that moves w, in place, to the
	// next iterate, which is then projected. An error from that function ends the run.
	Begin(problem Inequality) (step func(w []float64) error)
}

// stepperSearch runs a GameStepper. It measures scales as the extragradient method does, without derivatives.
type stepperSearch struct {
	*extragradient
	move func(w []float64) error
}

func newStepperSearch(d *driver, game Game, x []float64) (*stepperSearch, error) {
	e, err := newExtragradient(d, game, x)
	if err != nil {
		return nil, err
	}
	clear(e.at.w[e.n:])
	if err := e.evaluate(e.at); err != nil {
		return nil, startError(err)
	}
	e.measure()
	scratch := newState(e.n, e.m)
	operator := func(dst, w []float64) error {
		if len(dst) != len(scratch.w) || len(w) != len(scratch.w) {
			return fmt.Errorf("the operator takes and gives %d numbers, not %d and %d", len(scratch.w), len(w), len(dst))
		}
		copy(scratch.w, w)
		err := e.evaluate(scratch)
		copy(dst, scratch.t)
		return err
	}
	return &stepperSearch{e, d.GameStepper.Begin(Inequality{e.n, operator, e.joint.project})}, nil
}

func (s *stepperSearch) step() error {
	w := slices.Clone(s.at.w)
	if err := finiteOr(s.move(w), w); err != nil {
		return err
	}
	s.joint.project(w)
	err := s.visit(w)
	if s.steps++; err == nil && (isPowerOfTwo(s.steps) || s.solved()) {
		// Measuring the scales moves the multipliers, which are the stepper's to move.
		copy(s.point, w)
		err = cmp.Or(s.rescale(), s.visit(w))
	}
	if s.stuck = err != nil || s.stalled(); s.stuck {
		return cmp.Or(err, errNoProgress)
	}
	return nil
}

// visit makes w the iterate, if the game is defined there.
func (s *stepperSearch) visit(w []float64) error {
	copy(s.trial.w, w)
	if err := s.evaluate(s.trial); err != nil {
		return err
	}
	s.at, s.trial = s.trial, s.at
	s.measure()
	return nil
}
