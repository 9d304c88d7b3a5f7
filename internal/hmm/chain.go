package hmm

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// chain is one type's parameters, laid out for products with padded rows.
type chain struct {
	transition
	model              *model
	width              int
	direct, transposed []float64 // T and Tᵀ, for each step
	emissions          []float64 // [symbol][width], and a last row of ones
	initial            []float64
}

func (m *model) newChains() []chain {
	t, chains, width := m.layout, make([]chain, m.Types), m.width()
	for i := range chains {
		chains[i] = chain{
			transition: t, model: m, width: width,
			direct: make([]float64, m.steps()*t.size()), transposed: make([]float64, m.steps()*t.size()),
			emissions: make([]float64, (m.Symbols+1)*width), initial: make([]float64, width),
		}
		copy(chains[i].ones(), slices.Repeat([]float64{1}, len(m.state)))
	}
	return chains
}

// chainBytes bounds the memory of one chain, or of two of its gradients.
func (m *model) chainBytes() float64 {
	return 16 * (float64(m.steps())*float64(m.layout.size()) + float64(m.Symbols+2)*float64(m.width()))
}

func (c *chain) ones() []float64 { return c.emissions[len(c.emissions)-c.width:] }

// load lays out one type's parameters.
func (c *chain) load(m *model, p Params) {
	for step := range m.steps() {
		given, forward, backward := m.after(p.Transitions, step), c.matrix(c.direct, step), c.matrix(c.transposed, step)
		for k, e := range m.edges {
			direct, transposed := c.slot(k)
			forward[direct], backward[transposed] = given[e.entry], given[e.entry]
		}
	}
	for row, state := range m.state {
		c.initial[row] = p.Initial[state]
		for symbol, v := range p.Emissions[int(state)*m.Symbols:][:m.Symbols] {
			c.emissions[symbol*c.width+row] = v
		}
	}
}

// matrix returns one step's part of direct, of transposed or of a gradient.
func (c *chain) matrix(all []float64, step int) []float64 { return all[step*c.size():][:c.size()] }

// stepAt returns the step whose matrix leads to a level of one side's trie. Where there are several,
// only sequences of the model's whole length may have an ending.
func (c *chain) stepAt(side, depth int) int {
	if side == ending {
		return c.model.stepAfter(c.model.length - 1 - depth)
	}
	return c.model.stepAfter(depth - 1)
}

// advance sets dst to src·T, or to src·Tᵀ, with the T of a step.
func (c *chain) advance(dst, src []float64, step int, transposed bool) {
	matrix := c.direct
	if transposed {
		matrix = c.transposed
	}
	c.multiply(dst, src, c.matrix(matrix, step), transposed)
}

// partial is a part of the gradient for one type, laid out as its chain is.
// The fields that are not wanted are empty.
type partial Params

// reset zeroes the fields that grad asks for.
func (g *partial) reset(c *chain, grad Params) {
	like := func(s, wanted, layout []float64) []float64 {
		if len(wanted) == 0 {
			return s[:0]
		}
		return zeroed(s, len(layout))
	}
	g.Transitions = like(g.Transitions, grad.Transitions, c.direct)
	g.Emissions = like(g.Emissions, grad.Emissions, c.emissions)
	g.Initial = like(g.Initial, grad.Initial, c.initial)
}

// store sets one type's gradient to the sum of its parts, of which it overwrites the first.
func (c *chain) store(m *model, grad Params, parts []partial) {
	sum := parts[0]
	for _, part := range parts[1:] {
		kernel.Axpy(sum.Transitions, 1, part.Transitions)
		kernel.Axpy(sum.Emissions, 1, part.Emissions)
		kernel.Axpy(sum.Initial, 1, part.Initial)
	}
	grad.fill(0)
	for step := 0; len(sum.Transitions) > 0 && step < m.steps(); step++ {
		dst, src := m.after(grad.Transitions, step), c.matrix(sum.Transitions, step)
		for k, e := range m.edges {
			direct, _ := c.slot(k)
			dst[e.entry] = src[direct]
		}
	}
	for row, state := range m.state {
		if len(sum.Initial) > 0 {
			grad.Initial[state] = sum.Initial[row]
		}
		if len(sum.Emissions) > 0 {
			for symbol := range m.Symbols {
				grad.Emissions[int(state)*m.Symbols+symbol] = sum.Emissions[symbol*c.width+row]
			}
		}
	}
}
