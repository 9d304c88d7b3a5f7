package hmm

// tracer finds the support of a sequence: at each position, the states on some path that can
// produce the whole of it. No other state adds to the likelihood or to its derivative.
type tracer struct {
	*model
	along, against spreader
	starts         stateSet
	emitters       []stateSet // by symbol
}

func newTracer(m *model) *tracer {
	t := &tracer{model: m, along: newSpreader(m, false), against: newSpreader(m, true)}
	t.starts = m.newSet(func(state int32) bool { return m.live(m.Fixed.Initial, int(state)) })
	for symbol := range m.Symbols {
		t.emitters = append(t.emitters, m.newSet(func(state int32) bool { return m.emits(state, symbol) }))
	}
	return t
}

// newSets returns scratch for trace: a set for each position and one to spare.
func (t *tracer) newSets() []stateSet {
	sets, words := make([]stateSet, t.length+1), make([]uint64, (t.length+1)*t.words())
	for at := range sets {
		sets[at].words = words[at*t.words():][:t.words()]
	}
	return sets
}

// trace sets the first len(sequence) of sets to the support, which may be empty throughout.
func (t *tracer) trace(sets []stateSet, sequence []int32) {
	for at, symbol := range sequence {
		set := &sets[at]
		if at == 0 {
			set.first, set.last = t.starts.first, t.starts.last
			copy(set.words[set.first:set.last], t.starts.words[set.first:])
		} else {
			t.along.spread(set, &sets[at-1])
		}
		set.intersect(&t.emitters[symbol])
	}
	spare := &sets[len(sequence)]
	for at := len(sequence) - 2; at >= 0; at-- {
		t.against.spread(spare, &sets[at+1])
		sets[at].intersect(spare)
	}
}

// supports lists the rows of a run of positions, which may span many sequences.
type supports struct {
	rows   []int32
	bounds []int // position n has rows[bounds[n]:bounds[n+1]]
}

// truncate keeps the first n positions.
func (s *supports) truncate(n int) {
	if s.bounds == nil {
		s.bounds = []int{0}
	}
	s.rows, s.bounds = s.rows[:s.bounds[n]], s.bounds[:n+1]
}

func (s *supports) positions() int { return len(s.bounds) - 1 }

func (s *supports) add(set *stateSet, row []int32) {
	s.rows = set.appendRows(s.rows, row)
	s.bounds = append(s.bounds, len(s.rows))
}

// view returns the n positions from first on, which share the rows of s.
func (s *supports) view(first, n int) supports { return supports{s.rows, s.bounds[first:][:n+1]} }

func (s *supports) at(n int) []int32 { return s.rows[s.bounds[n]:s.bounds[n+1]] }

// offset returns the number of rows before position n.
func (s *supports) offset(n int) int { return s.bounds[n] - s.bounds[0] }
