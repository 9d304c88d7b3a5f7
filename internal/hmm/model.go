package hmm

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/limit"
)

// Structure is what stays the same from call to call. Only its zeros are ever skipped, so the
// derivative for a varying parameter is right even where that parameter is zero.
type Structure struct {
	Types, States, Symbols int
	Pattern                *kernel.CSR // the transitions that exist; nil for all of them
	Fixed                  Params      // the constants, which override Params; nil where they vary

	// Steps, if above 1, is the number of transition matrices that each type has, all of one pattern.
	// Matrix t follows the symbol at position t. They cannot be fixed.
	Steps int
}

// steps returns the number of transition matrices of one type.
func (s *Structure) steps() int { return max(1, s.Steps) }

// stepAfter returns the matrix that follows a position.
func (s *Structure) stepAfter(position int) int { return min(position, s.steps()-1) }

// after returns the matrix that follows a position, from one type's transitions or their gradient.
func (s *Structure) after(transitions []float64, position int) []float64 {
	return transitions[s.stepAfter(position)*s.entries():][:s.entries()]
}

// entries returns the number of entries of one transition matrix.
func (s *Structure) entries() int {
	if s.Pattern == nil {
		return s.States * s.States
	}
	return len(s.Pattern.Index)
}

// successors yields the entries that leave a state, each with the state that it enters.
func (s *Structure) successors(from int32) iter.Seq2[int32, int32] {
	return func(yield func(entry, to int32) bool) {
		first, last := from*int32(s.States), (from+1)*int32(s.States)
		if s.Pattern != nil {
			first, last = s.Pattern.Start[from], s.Pattern.Start[from+1]
		}
		for entry := first; entry < last; entry++ {
			to := entry - first
			if s.Pattern != nil {
				to = s.Pattern.Index[entry]
			}
			if !yield(entry, to) {
				return
			}
		}
	}
}

func (s *Structure) check() error {
	if min(s.Types, s.States, s.Symbols) < 1 {
		return fmt.Errorf("a model needs at least one type, state and symbol, but has %d, %d and %d",
			s.Types, s.States, s.Symbols)
	}
	states := float64(s.States)
	entries := states * states
	if p := s.Pattern; p != nil {
		if p.Rows != s.States || p.Cols != s.States {
			return fmt.Errorf("the pattern of transitions is %d×%d, but there are %d states", p.Rows, p.Cols, s.States)
		}
		entries = float64(len(p.Index))
	}
	size := float64(s.steps())*entries + states*float64(s.Symbols)
	if size > math.MaxInt32 {
		return fmt.Errorf("a type has %.3g parameters, past the limit of %d", size, math.MaxInt32)
	}
	if err := limit.CheckMemory("the hidden Markov model", size*(12+8*float64(s.Types))); err != nil {
		return err
	}
	return s.checkSizes(s.Fixed, true)
}

// checkSizes returns an error if a field of p has the wrong length.
func (s *Structure) checkSizes(p Params, allowNil bool) error {
	for _, f := range [...]struct {
		name   string
		values []float64
		each   int
	}{
		{"transitions", p.Transitions, s.steps() * s.entries()},
		{"emissions", p.Emissions, s.States * s.Symbols},
		{"initial distributions", p.Initial, s.States},
	} {
		if len(f.values) != s.Types*f.each && (f.values != nil || !allowNil) {
			return fmt.Errorf("the %s hold %d numbers, but %d types need %d", f.name, len(f.values), s.Types, s.Types*f.each)
		}
	}
	return nil
}

// resolve returns p with the constants put in.
func (s *Structure) resolve(p Params) Params {
	if s.Fixed.Transitions != nil {
		p.Transitions = s.Fixed.Transitions
	}
	if s.Fixed.Emissions != nil {
		p.Emissions = s.Fixed.Emissions
	}
	if s.Fixed.Initial != nil {
		p.Initial = s.Fixed.Initial
	}
	return p
}

// ofType returns the part of p that belongs to type i.
func (s *Structure) ofType(p Params, i int) Params {
	part := func(x []float64) []float64 {
		n := len(x) / s.Types
		return x[i*n : (i+1)*n]
	}
	return Params{part(p.Transitions), part(p.Emissions), part(p.Initial)}
}

// live reports whether element k of a parameter can be nonzero for some type.
// fixed is that parameter's field of Fixed.
func (s *Structure) live(fixed []float64, k int) bool {
	for ; k < len(fixed); k += len(fixed) / s.Types {
		if fixed[k] != 0 {
			return true
		}
	}
	return fixed == nil
}

// emits reports whether some type can emit the symbol from the state.
func (s *Structure) emits(state int32, symbol int) bool {
	return s.live(s.Fixed.Emissions, int(state)*s.Symbols+symbol)
}

// model is a Structure cut down to what sequences of a given length can reach.
// The states that remain, in their first order, are its rows.
type model struct {
	Structure
	length int
	state  []int32 // by row
	depth  []int32 // by row: the fewest transitions from a start
	row    []int32 // by state; meaningful for those that remain
	edges  []edge  // in order of from
	layout transition
}

// edge is a transition between rows.
type edge struct{ from, to, entry int32 }

func newModel(s Structure, length int) (*model, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if s.Steps > 1 && (length-1 > s.Steps || s.Fixed.Transitions != nil) {
		return nil, fmt.Errorf("%d steps of transitions must vary, and serve at most %d symbols", s.Steps, s.Steps+1)
	}
	depth := s.depths(length - 1)
	m := &model{Structure: s, length: length, row: make([]int32, s.States)}
	for state, d := range depth {
		if d >= 0 {
			m.row[state] = int32(len(m.state))
			m.state, m.depth = append(m.state, int32(state)), append(m.depth, d)
		}
	}
	for from, state := range m.state {
		for entry, to := range s.successors(state) {
			if int(depth[state]) < length-1 && s.live(s.Fixed.Transitions, int(entry)) {
				m.edges = append(m.edges, edge{int32(from), m.row[to], entry})
			}
		}
	}
	m.layout = slices.MinFunc(m.layouts(), func(a, b transition) int { return cmp.Compare(a.cost(), b.cost()) })
	return m, nil
}

// depths returns each state's distance from a start, or −1 where that exceeds steps.
func (s *Structure) depths(steps int) []int32 {
	depth := slices.Repeat([]int32{-1}, s.States)
	var queue []int32
	for state := range depth {
		if s.live(s.Fixed.Initial, state) {
			depth[state], queue = 0, append(queue, int32(state))
		}
	}
	if queue == nil {
		depth[0] = 0 // A model that cannot start still keeps a row, so that no matrix is empty.
	}
	for ; len(queue) > 0 && int(depth[queue[0]]) < steps; queue = queue[1:] {
		for entry, to := range s.successors(queue[0]) {
			if depth[to] < 0 && s.live(s.Fixed.Transitions, int(entry)) {
				depth[to], queue = depth[queue[0]]+1, append(queue, to)
			}
		}
	}
	return depth
}
