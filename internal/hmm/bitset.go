package hmm

import (
	"math/bits"
	"slices"
)

// stateSet is a set of states. Only the words first ≤ w < last count; others hold anything.
type stateSet struct {
	words       []uint64
	first, last int32
}

// intersect drops the states that other lacks.
func (s *stateSet) intersect(other *stateSet) {
	first, last := max(s.first, other.first), min(s.last, other.last)
	for w := first; w < last; w++ {
		s.words[w] &= other.words[w]
	}
	for first < last && s.words[first] == 0 {
		first++
	}
	for first < last && s.words[last-1] == 0 {
		last--
	}
	s.first, s.last = first, max(first, last)
}

// appendRows appends row[state] for each state in the set.
func (s *stateSet) appendRows(dst, row []int32) []int32 {
	for w := s.first; w < s.last; w++ {
		word, rows := s.words[w], row[64*w:]
		n := len(dst)
		dst = slices.Grow(dst, 64)[:n+bits.OnesCount64(word)]
		for ; n < len(dst); n++ {
			dst[n] = rows[bits.TrailingZeros64(word)]
			word &= word - 1
		}
	}
	return dst
}

func (m *model) words() int { return (m.States + 63) / 64 }

// newSet returns the set of the model's states that pass the test.
func (m *model) newSet(test func(state int32) bool) stateSet {
	s := stateSet{words: make([]uint64, m.words()), last: int32(m.words())}
	for _, state := range m.state {
		if test(state) {
			s.words[state/64] |= 1 << (state % 64)
		}
	}
	s.intersect(&s) // This trims the empty words at both ends.
	return s
}

// spreader maps a set of states to their successors. Edges that join the same two words at the
// same offset move together, so a word of a grid or a banded matrix takes a handful of rotations.
type spreader []wordMoves

type wordMoves struct {
	links       []link
	first, last int32 // the range of the words that they enter
}

// A link holds the moves into one word, so that they can be gathered in a register.
type link struct {
	word  int32
	moves []move
}

type move struct {
	mask     uint64
	rotation int
}

// newSpreader follows the model's edges, or goes against them.
func newSpreader(m *model, against bool) spreader {
	s := make(spreader, m.words())
	place := map[[2]int32]int{}
	for _, e := range m.edges {
		from, to := m.state[e.from], m.state[e.to]
		if against {
			from, to = to, from
		}
		w, key := &s[from/64], [2]int32{from / 64, to / 64}
		if w.links == nil {
			w.first = to / 64
		}
		k, ok := place[key]
		if !ok {
			k = len(w.links)
			place[key], w.links = k, append(w.links, link{word: to / 64})
		}
		w.links[k].add(from, to)
		w.first, w.last = min(w.first, to/64), max(w.last, to/64+1)
	}
	return s
}

// add adds the edge between two states.
func (l *link) add(from, to int32) {
	rotation := int(to-from) & 63
	k := slices.IndexFunc(l.moves, func(m move) bool { return m.rotation == rotation })
	if k < 0 {
		k, l.moves = len(l.moves), append(l.moves, move{rotation: rotation})
	}
	l.moves[k].mask |= 1 << (from % 64)
}

func (s spreader) spread(dst, src *stateSet) {
	first, last := int32(len(s)), int32(0)
	for w := src.first; w < src.last; w++ {
		if s[w].links != nil {
			first, last = min(first, s[w].first), max(last, s[w].last)
		}
	}
	dst.first, dst.last = min(first, last), last
	words := dst.words
	clear(words[dst.first:last])
	for w := src.first; w < src.last; w++ {
		word := src.words[w]
		if word == 0 {
			continue
		}
		for _, l := range s[w].links {
			var reached uint64
			for _, m := range l.moves {
				reached |= bits.RotateLeft64(word&m.mask, m.rotation)
			}
			words[l.word] |= reached
		}
	}
}
