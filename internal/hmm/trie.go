package hmm

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
	"github.com/gradus-go/gradus/internal/kernel/lanes"
)

// Sequences are cut at a pivot symbol into two sides. Arrays of two are indexed by these.
const (
	beginning = iota // the symbols before the pivot
	ending           // the symbols after it, last first
)

// trie holds one side of many sequences, level by level. Node 0 is the root.
type trie struct {
	parent, symbol []int32
	level          []int32 // the nodes of depth d are level[d] ≤ n < level[d+1]
}

func (t *trie) reset() {
	t.parent, t.symbol, t.level = append(t.parent[:0], 0), append(t.symbol[:0], 0), append(t.level[:0], 0, 1)
}

// add appends a node to the level being built.
func (t *trie) add(parent, symbol int32) int32 {
	t.parent, t.symbol = append(t.parent, parent), append(t.symbol, symbol)
	return int32(len(t.parent) - 1)
}

func (t *trie) endLevel() { t.level = append(t.level, int32(len(t.parent))) }

func (t *trie) depth() int { return len(t.level) - 2 }

func (t *trie) nodes(depth int) (first, last int) { return int(t.level[depth]), int(t.level[depth+1]) }

// messages holds a row for each node of a trie, for one type. Both sides follow one recursion,
//
//	row[n] = scale[n] · (row[parent] ⊙ E[:,symbol]) · M,
//
// a beginning from μ with M = T, and an ending from ones with M = Tᵀ.
type messages struct {
	rows     []float64
	scale    []float64
	exponent []int64 // the true row is row·2^exponent
}

// findNearUnderflow reports for each node, in dst, whether its row or an ancestor's has an element
// near underflow.
func (m *messages) findNearUnderflow(dst []bool, t *trie, w underflowCheck) []bool {
	dst = zeroed(dst, len(t.parent))
	width := len(m.rows) / len(dst)
	for depth := range t.depth() + 1 {
		for n, last := t.nodes(depth); n < last; n++ {
			inherited, checked := dst[t.parent[n]], depth%w.every == 0
			dst[n] = inherited || checked && slices.ContainsFunc(m.rows[n*width:][:width], w.nearUnderflow)
		}
	}
	return dst
}

// sweep runs the recursion and its reverse. It holds one worker's scratch.
type sweep struct {
	in, sums []float64
	adjoint  []float64 // the cotangent of messages.rows
	identity []int32
}

// inputs returns the rows row[parent] ⊙ E[:,symbol] for a range of nodes, and sets s.sums.
func (s *sweep) inputs(m *messages, t *trie, c *chain, first, last int) []float64 {
	s.in, s.sums = resize(s.in, (last-first)*c.width), resize(s.sums, last-first)
	lanes.Products(s.in, s.sums, pick(m.rows, t.parent[first:last]), pick(c.emissions, t.symbol[first:last]), c.width)
	return s.in
}

// forward fills m. Unless rescale is set, every scale is 1.
func (s *sweep) forward(m *messages, t *trie, c *chain, side int, rescale bool) {
	n, w := len(t.parent), c.width
	m.rows, m.scale, m.exponent = resize(m.rows, n*w), resize(m.scale, n), resize(m.exponent, n)
	if side == beginning {
		copy(m.rows, c.initial)
	} else {
		copy(m.rows, c.ones())
	}
	m.exponent[0] = 0
	for depth := 1; depth <= t.depth(); depth++ {
		first, last := t.nodes(depth)
		in := s.inputs(m, t, c, first, last)
		for k, sum := range s.sums {
			factor, e := 1.0, 0
			if rescale && !inRange(sum) {
				factor, e = rescaling(sum)
				scaleRow(in[k*w:][:w], factor)
			}
			m.scale[first+k], m.exponent[first+k] = factor, m.exponent[t.parent[first+k]]+int64(e)
		}
		c.advance(m.rows[first*w:last*w], in, c.stepAt(side, depth), side == ending)
	}
}

// backward carries s.adjoint to the root and adds the derivatives that it meets to grad.
func (s *sweep) backward(grad *partial, m *messages, t *trie, c *chain, side int) {
	w := c.width
	for depth := t.depth(); depth > 0; depth-- {
		first, last := t.nodes(depth)
		out, scale, step := s.adjoint[first*w:last*w], m.scale[first:last], c.stepAt(side, depth)
		if len(grad.Transitions) > 0 {
			in := s.inputs(m, t, c, first, last)
			for k, factor := range scale {
				if factor != 1 {
					scaleRow(in[k*w:][:w], factor)
				}
			}
			if side == beginning {
				c.addOuter(c.matrix(grad.Transitions, step), in, out)
			} else {
				c.addOuter(c.matrix(grad.Transitions, step), out, in)
			}
		}
		s.in = resize(s.in, len(out))
		c.advance(s.in, out, step, side == beginning)
		in, parents, symbols := pick(s.in, s.upTo(len(scale))), t.parent[first:last], t.symbol[first:last]
		lanes.Accumulate(pick(s.adjoint, parents), scale, in, pick(c.emissions, symbols), w)
		if len(grad.Emissions) > 0 {
			lanes.Accumulate(pick(grad.Emissions, symbols), scale, in, pick(m.rows, parents), w)
		}
	}
	if side == beginning && len(grad.Initial) > 0 {
		kernel.Axpy(grad.Initial, 1, s.adjoint[:w])
	}
}

// upTo returns 0, 1, …, n−1.
func (s *sweep) upTo(n int) []int32 {
	for len(s.identity) < n {
		s.identity = append(s.identity, int32(len(s.identity)))
	}
	return s.identity[:n]
}

func pick(data []float64, index []int32) lanes.Rows { return lanes.Rows{Data: data, Index: index} }

func scaleRow(row []float64, factor float64) {
	for i := range row {
		row[i] *= factor
	}
}
