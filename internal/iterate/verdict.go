package iterate

import (
	"fmt"
	"math"
)

// Verdict judges an exhausted sequence by its tolerance as given, with no refinement. It returns nil,
// or an *Error about the entry that is furthest from passing.
func (s *Sequence) Verdict() error {
	var worst *Error
	worstExcess := 0.0
	for i := range s.entries {
		e := &s.entries[i]
		residual := distance(s.Z[i], s.previous[i])
		size := finiteSize(e.value)
		if headsForZero := size <= 2*e.remaining && size < e.peak; headsForZero {
			// Its own size is no measure of it. Its peak is, but a huge start must not excuse it.
			size = max(size, min(e.peak, 1))
		}
		allowed := s.Tolerance * size
		// Over a single step there is no rate to go by, and only the residual can be judged.
		closeEnough := e.remaining <= errorPerResidual*allowed || s.Steps <= 2
		if e.converged(s.Tolerance) || residual <= allowed && closeEnough {
			continue
		}
		if excess := residual / allowed; worst == nil || excess > worstExcess {
			worstExcess = excess
			worst = &Error{Entry: i, Behaviour: s.behaviour(i), entries: len(s.Z), steps: s.Steps - 1, residual: residual, value: e.value}
		}
	}
	if worst == nil {
		return nil
	}
	return worst
}

// Behaviour is how an entry fails to converge.
type Behaviour int

// The behaviours.
const (
	Slow        Behaviour = iota // it is slowing down, and needs more steps
	Oscillating                  // it goes back and forth, or grows while it changes direction
	RunningAway                  // it goes one way without slowing down
)

func (s *Sequence) behaviour(i int) Behaviour {
	e := &s.entries[i]
	lastStep := distance(s.Z[i], s.previous[i])
	switch {
	case s.diverged && math.Signbit(s.Z[i]) != math.Signbit(s.previous[i]):
		return Oscillating
	case s.diverged:
		return RunningAway
	case !math.IsInf(e.remaining, 1) && e.speed >= lastStep/2:
		return Slow
	case e.speed < lastStep/2: // most of its steps cancelled
		return Oscillating
	}
	return RunningAway
}

// An Error reports an iteration that did not converge.
type Error struct {
	Entry     int // the position of the entry that is furthest from converging
	Behaviour Behaviour

	entries, steps  int
	residual, value float64
}

// Residual returns how far the entry moved in the last step.
func (e *Error) Residual() float64 { return e.residual }

func (e *Error) Error() string {
	where := ""
	if e.entries > 1 {
		where = fmt.Sprintf(" in entry %d", e.Entry)
	}
	return fmt.Sprintf("did not converge: the residual is %.6g after %d steps%s, at a value of %.6g",
		e.residual, e.steps, where, e.value)
}
