package hmm

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// chain is one type's parameters, laid out for products with padded rows.
type chain struct {
	transition
	width              int
	direct, transposed []float64 // T and Tᵀ
	emissions          []float64 // [symbol][width], and a last row of ones
	initial            []float64
}

func (m *model) newChains() []chain {
	t, chains, width := m.layout, make([]chain, m.Types), m.width()
	for i := range chains {
		chains[i] = chain{
			transition: t, width: width,
			direct: make([]float64, t.size()), transposed: make([]float64, t.size()),
			emissions: make([]float64, (m.Symbols+1)*width), initial: make([]float64, width),
		}
		copy(chains[i].ones(), slices.Repeat([]float64{1}, len(m.state)))
	}
	return chains
}

// chainBytes bounds the memory of one chain, or of two of its gradients.
func (m *model) chainBytes() float64 {
	return 16 * (float64(m.layout.size()) + float64(m.Symbols+2)*float64(m.width()))
}

func (c *chain) ones() []float64 { return c.emissions[len(c.emissions)-c.width:] }

// load lays out one type's parameters.
func (c *chain) load(m *model, p Params) {
	for k, e := range m.edges {
		direct, transposed := c.slot(k)
		v := p.Transitions[e.entry]
		c.direct[direct], c.transposed[transposed] = v, v
	}
	for row, state := range m.state {
		c.initial[row] = p.Initial[state]
		for symbol, v := range p.Emissions[int(state)*m.Symbols:][:m.Symbols] {
			c.emissions[symbol*c.width+row] = v
		}
	}
}

// advance sets dst to src·T, or to src·Tᵀ.
func (c *chain) advance(dst, src []float64, transposed bool) {
	matrix := c.direct
	if transposed {
		matrix = c.transposed
	}
	c.multiply(dst, src, matrix, transposed)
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
	if len(sum.Transitions) > 0 {
		for k, e := range m.edges {
			direct, _ := c.slot(k)
			grad.Transitions[e.entry] = sum.Transitions[direct]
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
