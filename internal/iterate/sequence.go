// Package iterate follows a fixed-point iteration z ← step(z), and judges entry by entry whether it
// has converged. No entry is compared with another, so an answer does not depend on the units of its
// entries, nor on a huge entry beside it.
//
// The test is Cauchy's. The steps are cut into windows, each an eighth as long as all those before.
// An entry's movement is how far it went during the last window, and ρ is the ratio of its speed in
// that window to its speed in the one before. If it goes on slowing at that rate, the distance that
// remains is movement·ρ/(1−ρ). An entry has converged when one of these holds:
//
//   - the distance that remains is a small fraction of the entry;
//   - it has decayed to nothing, compared with the largest value that it ever had, and zero attracts it;
//   - it moves no further than rounding errors in the entries that feed it would move it.
package iterate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

const (
	// minWindow and windowShare set a window's length. A longer one sees slow drift sooner, and
	// overshoots the step at which the iteration could have stopped.
	minWindow   = 4
	windowShare = 8

	// refinement is the factor by which the iteration tries to beat its tolerance while it has steps
	// left, since finite differences of the result magnify its error.
	refinement = 1e-3

	// errorPerResidual is how many times the tolerance an entry may still have to go when the steps
	// run out. It lets a residual within the tolerance stand up to a contraction rate of 0.999.
	errorPerResidual = 1e3

	// vanished is the fraction of its peak below which an entry counts as zero. It is the square of
	// the machine epsilon, so that a limit 1e-16 times the start still gets all its digits.
	vanished = 0x1p-104

	// roundoff is the relative error that one step is taken to make: 64 units in the last place.
	roundoff = 0x1p-46

	// noiseSteps is how many steps a perturbation is followed, to reach entries that depend on the
	// perturbed ones only through others.
	noiseSteps = 8

	// escapeSteps is how long iterates that start next to an unstable point get to leave it, before their
	// first small moves may be put down to rounding.
	escapeSteps = 32
)

// A Step maps one iterate to the next. Its result is valid until its next call.
type Step func(z []float64) ([]float64, error)

// A Sequence holds the latest iterate, and what is needed to judge it. It can be restarted.
type Sequence struct {
	Tolerance float64 // on the residual |step(z) − z| of each entry, relative to that entry
	MaxSteps  int

	// Curved, if set, lets Solve extrapolate. It returns the values at z of the step's nonlinear parts,
	// each of which must be convex or concave in arguments that are affine in z and in the others.
	Curved Step

	Z     []float64 // the latest iterate
	Steps int       // how many led to it

	previous  []float64 // the iterate before Z
	entries   []entry
	scratch   []float64
	from, due int  // the steps at which the window began, and ends
	spreading bool // the last step made an entry infinite or NaN
	diverged  bool
}

// An entry is the history of one element of the iterates, as of the end of the last window.
type entry struct {
	value     float64
	movement  float64 // over the window, or over its last step if that is more
	speed     float64 // movement for each step
	remaining float64 // the estimated distance to the limit
	peak      float64 // the largest finite magnitude seen
	noise     float64 // the movement that rounding explains, where that was measured
}

// Start begins a sequence at a copy of z.
func (s *Sequence) Start(z []float64) {
	s.Z, s.previous = append(s.Z[:0], z...), append(s.previous[:0], z...)
	s.entries = slices.Grow(s.entries[:0], len(z))[:len(z)]
	for i, v := range z {
		s.entries[i] = entry{value: v, peak: finiteSize(v)}
	}
	s.Steps, s.from, s.due = 0, 0, 1
	s.spreading, s.diverged = true, false
}

// Restart goes on from another point, with the steps that remain.
func (s *Sequence) Restart(z []float64) {
	copy(s.Z, z)
	copy(s.previous, z)
	for i, v := range z {
		s.entries[i] = entry{value: v, peak: max(s.entries[i].peak, finiteSize(v))}
	}
	s.from, s.due = s.Steps, s.Steps+minWindow
}

// atWindowEnd reports whether the latest step closed a window.
func (s *Sequence) atWindowEnd() bool { return s.Steps > 1 && s.Steps == s.from }

// Solve iterates from start, and leaves the limit in s.Z.
func (s *Sequence) Solve(step Step, start []float64) error {
	for s.Start(start); ; {
		next, err := step(s.Z)
		if err != nil {
			return err
		}
		if s.Curved != nil && s.atWindowEnd() {
			if next = s.extrapolate(next, step); next == nil {
				continue
			}
		}
		if converged, err := s.Push(next, step, step); err != nil || converged && s.settleZeros(step) {
			return err
		}
		if s.Exhausted() {
			return s.Verdict()
		}
	}
}

// Push records the next iterate, and reports whether the sequence has converged. To measure rounding
// errors it may call step, and noisyStep, which is step with any inexact data of its own perturbed. Nil
// steps make no allowance for rounding beyond an entry's last places.
func (s *Sequence) Push(next []float64, step, noisyStep Step) (converged bool, err error) {
	s.Z, s.previous = s.previous, s.Z
	copy(s.Z, next)
	s.Steps++
	if slices.Equal(s.Z, s.previous) {
		return true, nil
	}
	s.watchForOverflow()
	if s.Steps < s.due && !s.Exhausted() {
		return false, nil
	}
	s.closeWindow()
	if s.diverged {
		return false, nil
	}
	converged, stalled := s.converged()
	if stalled && step != nil && s.Steps >= escapeSteps {
		if err := s.measureNoise(step, noisyStep); err != nil {
			return false, err
		}
		converged, _ = s.converged()
	}
	return converged, nil
}

// Exhausted reports whether the sequence has diverged or used up its steps.
func (s *Sequence) Exhausted() bool { return s.diverged || s.Steps > s.MaxSteps }

// Vanished reports whether every entry of a converged sequence has decayed to zero or is not finite.
func (s *Sequence) Vanished() bool {
	for i, v := range s.Z {
		if finiteSize(v) > s.entries[i].nothing() {
			return false
		}
	}
	return true
}

// watchForOverflow tells divergence from a deliberate −∞ that forbids an entry. An infinity
// or NaN that the first step makes may spread to other entries in the steps that follow, and the rest
// still converge. One that arises later, from a step that was quiet, is an overflow.
func (s *Sequence) watchForOverflow() {
	arose := !kernel.Finite(s.Z) && newlyNonFinite(s.Z, s.previous)
	s.diverged = arose && !s.spreading
	s.spreading = arose
}

func (s *Sequence) closeWindow() {
	length := float64(s.Steps - s.from)
	for i, v := range s.Z {
		e := &s.entries[i]
		before, lastStep := e.movement, distance(v, s.previous[i])
		e.movement = max(distance(v, e.value), lastStep)
		speed := e.movement / length
		switch ratio := speed / e.speed; {
		case e.movement == 0:
			e.remaining = 0
		case ratio < 1:
			e.remaining = e.movement * max(1, ratio/(1-ratio))
		default:
			e.remaining = math.Inf(1)
		}
		// Rounding in terms that do not depend on z, and that cancel, can trap an entry in a short cycle.
		cycles := e.movement == before && e.movement <= 2*lastStep && length >= minWindow
		switch {
		case cycles && e.movement <= max(s.Tolerance*finiteSize(v), roundoff*min(e.peak, 1)):
			e.noise = max(e.noise, 2*e.movement)
		case e.movement < before: // noise that was measured on larger iterates must not excuse smaller ones
			e.noise *= e.movement / before
		}
		e.value, e.speed, e.peak = v, speed, max(e.peak, finiteSize(v))
	}
	s.from, s.due = s.Steps, s.Steps+max(minWindow, s.Steps/windowShare)
}

// converged reports whether every entry has converged, and if not, whether one has stopped slowing
// while all of them move so little that rounding may be the cause.
func (s *Sequence) converged() (converged, stalled bool) {
	if s.Steps == 1 && !s.Exhausted() {
		return false, false // one step shows no drift
	}
	converged = true
	var movement, size float64
	for i := range s.entries {
		e := &s.entries[i]
		size = max(size, finiteSize(e.value))
		if !e.converged(s.Tolerance * refinement) {
			converged, movement = false, max(movement, e.movement)
			stalled = stalled || e.remaining > e.movement
		}
	}
	return converged, stalled && movement <= s.Tolerance*size
}

// nothing returns the size below which the entry may have decayed to zero. A huge start does not raise it.
func (e *entry) nothing() float64 { return vanished * min(e.peak, 1) }

func (e *entry) converged(tolerance float64) bool {
	size := finiteSize(e.value)
	nearLimit := e.remaining <= tolerance*size
	decayed := max(size, e.movement) <= e.nothing()
	atRoundoff := e.movement <= max(roundoff*size, e.noise)
	return nearLimit || decayed || atRoundoff
}

// measureNoise finds how far rounding errors move each entry, which for a difference of large entries
// is far more than its own last place. It runs two copies of the iteration, one of them perturbed by
// roundoff in every entry, and keeps the largest gap between them.
func (s *Sequence) measureNoise(step, noisyStep Step) error {
	advance := func(step Step, z []float64) error {
		next, err := step(z)
		copy(z, next)
		return err
	}
	exact, perturbed := slices.Clone(s.Z), Perturb(s.Z, uint64(s.Steps))
	for range noiseSteps {
		if err := cmp.Or(advance(step, exact), advance(noisyStep, perturbed)); err != nil {
			return err
		}
		for i := range s.entries {
			s.entries[i].noise = max(s.entries[i].noise, finiteSize(exact[i]-perturbed[i]))
		}
	}
	return nil
}

// Perturb returns a copy of z with a random relative error, of the size of a step's, in every entry.
func Perturb(z []float64, seed uint64) []float64 {
	rng, out := rand.New(rand.NewPCG(seed, 0)), slices.Clone(z)
	for i := range out {
		out[i] *= 1 + roundoff*(2*rng.Float64()-1)
	}
	return out
}

// distance returns |a − b|. Equal infinities are no distance apart, nor are two NaNs.
func distance(a, b float64) float64 {
	switch apart := math.Abs(a - b); {
	case !math.IsNaN(apart):
		return apart
	case cmp.Compare(a, b) == 0:
		return 0
	}
	return math.Inf(1)
}

// finiteSize returns |v|, or 0 if v is not finite.
func finiteSize(v float64) float64 {
	if size := math.Abs(v); size <= math.MaxFloat64 {
		return size
	}
	return 0
}
