package hmm

import "math"

// wideScorer runs the forward and backward algorithms for one type and one sequence with an
// exponent for every state. It is slow, and serves where one scale for a whole belief does not.
// It holds one worker's scratch.
type wideScorer struct {
	*model
	params   Params // of the one type
	sequence []int32

	// The beliefs are those before each emission. Only every stride-th is kept, in marks;
	// those from one mark to the next are computed again in run.
	stride        int
	marks, run    []wide
	after, before []wide // the cotangents of two neighbouring beliefs
}

func (c *wideScorer) belief(all []wide, k int) []wide { return all[k*len(c.state):][:len(c.state)] }

// emission returns the index in params.Emissions for a row at a position.
func (c *wideScorer) emission(row, at int) int {
	return int(c.state[row])*c.Symbols + int(c.sequence[at])
}

// emit returns x times a row's emission at a position.
func (c *wideScorer) emit(x wide, row, at int) wide {
	if x.m == 0 {
		return wide{}
	}
	return x.times(widen(c.params.Emissions[c.emission(row, at)]))
}

// replay fills run from mark k, and returns the number of positions that it covers.
// It leaves the next mark after them, unless the sequence ends first.
func (c *wideScorer) replay(k int) int {
	first := k * c.stride
	n := min(c.stride, len(c.sequence)-first)
	copy(c.run, c.belief(c.marks, k))
	for j := range min(n, len(c.sequence)-1-first) {
		src, dst := c.belief(c.run, j), c.belief(c.run, j+1)
		transitions := c.model.after(c.params.Transitions, first+j)
		clear(dst)
		for _, e := range c.edges {
			if src[e.from].m != 0 {
				x := c.emit(src[e.from], int(e.from), first+j)
				dst[e.to] = dst[e.to].plus(x.times(widen(transitions[e.entry])))
			}
		}
	}
	return n
}

// forward returns the likelihood of a sequence.
func (c *wideScorer) forward(m *model, p Params, sequence []int32) (likelihood wide) {
	c.model, c.params, c.sequence, c.stride = m, p, sequence, int(math.Sqrt(float64(len(sequence))))
	if len(sequence) == 0 {
		for _, state := range m.state {
			likelihood = likelihood.plus(widen(p.Initial[state]))
		}
		return likelihood
	}
	last := (len(sequence) - 1) / c.stride
	c.marks, c.run = resize(c.marks, (last+1)*len(m.state)), resize(c.run, (c.stride+1)*len(m.state))
	for row, state := range m.state {
		c.marks[row] = widen(p.Initial[state])
	}
	for k := range last {
		copy(c.belief(c.marks, k+1), c.belief(c.run, c.replay(k)))
	}
	for row, x := range c.belief(c.run, c.replay(last)-1) {
		likelihood = likelihood.plus(c.emit(x, row, len(sequence)-1))
	}
	return likelihood
}

// backward follows forward. Given the cotangent of the likelihood, it adds to one type's gradient.
func (c *wideScorer) backward(grad Params, cotangent wide) {
	fields := grad.fields()
	c.eachTerm(cotangent, func(field, k int, term wide) {
		if len(fields[field]) > 0 {
			fields[field][k] += term.float()
		}
	})
}

// eachTerm follows forward, and runs the backward algorithm. It visits the terms whose sum is the
// cotangent times the derivative of the likelihood in element k of a field of the parameters.
func (c *wideScorer) eachTerm(cotangent wide, visit func(field, k int, term wide)) {
	c.after, c.before = resize(c.after, len(c.state)), resize(c.before, len(c.state))
	for row := range c.before {
		c.before[row], c.after[row] = cotangent, cotangent
	}
	marks := 0
	if len(c.sequence) > 0 {
		marks = 1 + (len(c.sequence)-1)/c.stride
	}
	for k := marks - 1; k >= 0; k-- {
		for j := c.replay(k) - 1; j >= 0; j-- {
			at, belief := k*c.stride+j, c.belief(c.run, j)
			if at < len(c.sequence)-1 {
				c.undoTransition(belief, at, visit)
			}
			for row, x := range c.before {
				if c.Fixed.Emissions == nil {
					visit(emissionsField, c.emission(row, at), x.times(belief[row]))
				}
				c.after[row] = c.emit(x, row, at)
			}
		}
	}
	for row, state := range c.state {
		visit(initialField, int(state), c.after[row])
	}
}

// undoTransition carries the cotangent in after back over the transition that follows a position.
func (c *wideScorer) undoTransition(belief []wide, at int, visit func(field, k int, term wide)) {
	clear(c.before)
	first := c.stepAfter(at) * c.entries()
	for _, e := range c.edges {
		x := c.after[e.to]
		if x.m == 0 {
			continue
		}
		c.before[e.from] = c.before[e.from].plus(x.times(widen(c.params.Transitions[first+int(e.entry)])))
		if c.Fixed.Transitions == nil && belief[e.from].m != 0 {
			visit(transitionsField, first+int(e.entry), x.times(c.emit(belief[e.from], int(e.from), at)))
		}
	}
}
