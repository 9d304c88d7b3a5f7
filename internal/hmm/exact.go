package hmm

import "github.com/gradus-go/gradus/internal/kernel"

// Exact scores every sequence of a Language. The probabilities of a block are the matrix product
// of two panels: the messages of its beginnings, times the pivot's emissions, and those of its
// endings. Panels keep only the rows of the model that can emit the pivot.
type Exact struct {
	*model
	language *Language
	chains   []chain
	rows     [][]int32 // by pivot
	offsets  [2][]int  // by block: where its panel begins, and last their total size
	sides    [][2]exactSide
	parts    []partial // [type][side]
	workers  []*sweep

	// These belong to the call in progress.
	table        []float64 // the probabilities or their cotangent
	params, grad Params

	loadTask, spreadTask, joinTask, splitTask, collectTask, storeTask func(worker, task int)
}

// exactSide holds one side of all blocks for one type. A panel is [row][leaf].
type exactSide struct {
	messages
	panels, adjoint []float64
}

// pivotRows returns the rows that can emit the symbol after so many transitions.
func (m *model) pivotRows(symbol, transitions int) []int32 {
	var rows []int32
	for row, state := range m.state {
		if int(m.depth[row]) <= transitions && m.emits(state, symbol) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// exactBytes returns the memory of an Exact with so many nodes and elements of panels.
func exactBytes(m *model, nodes, panels float64) float64 {
	types := float64(m.Types)
	return types*(2*m.chainBytes()+16*panels) + (types+2)*nodes*float64(8*m.width()+16)
}

// NewExact returns a scorer for the language, with buffers of its own.
func (l *Language) NewExact() (*Exact, error) {
	m := l.model
	e := &Exact{model: m, language: l, rows: make([][]int32, m.Symbols)}
	for symbol := range e.rows {
		e.rows[symbol] = m.pivotRows(symbol, l.tries[beginning].depth())
	}
	var nodes, panels int
	for side := range e.offsets {
		size := 0
		for _, b := range l.blocks {
			e.offsets[side] = append(e.offsets[side], size)
			size += len(e.rows[b.pivot]) * len(b.leaves[side])
		}
		e.offsets[side] = append(e.offsets[side], size)
		nodes, panels = nodes+len(l.tries[side].parent), panels+size
	}
	if err := checkExact(l.size, exactBytes(m, float64(nodes), float64(panels))); err != nil {
		return nil, err
	}
	e.chains, e.sides, e.parts = m.newChains(), make([][2]exactSide, m.Types), make([]partial, 2*m.Types)
	for i := range e.sides {
		for side, offsets := range e.offsets {
			size := offsets[len(l.blocks)]
			e.sides[i][side] = exactSide{panels: make([]float64, size), adjoint: make([]float64, size)}
		}
	}
	e.loadTask = func(_, i int) { e.chains[i].load(m, m.ofType(e.params, i)) }
	e.spreadTask, e.joinTask, e.splitTask, e.collectTask = e.spread, e.join, e.split, e.collect
	e.storeTask = func(_, i int) { e.chains[i].store(m, m.ofType(e.grad, i), e.parts[2*i:][:2]) }
	return e, nil
}

// Forward sets prob, laid out [type][Len], to the probabilities of the language's sequences.
// The fields of p that are fixed are not read.
func (e *Exact) Forward(prob []float64, p Params) {
	e.table, e.params, e.workers = prob, e.resolve(p), forWorkers(e.workers)
	kernel.Parallel(e.Types, e.loadTask)
	kernel.Parallel(2*e.Types, e.spreadTask)
	kernel.Parallel(len(e.language.blocks)*e.Types, e.joinTask)
	e.table, e.params = nil, Params{}
}

// Backward sets grad to the gradient of Σ cotangent·prob. It follows Forward, any number of
// times, and does not read the parameters again. The fields of grad that are fixed must be nil,
// and others may be.
func (e *Exact) Backward(grad, _ Params, cotangent []float64) {
	e.table, e.grad, e.workers = cotangent, grad, forWorkers(e.workers)
	kernel.Parallel(len(e.language.blocks)*e.Types, e.splitTask)
	kernel.Parallel(2*e.Types, e.collectTask)
	kernel.Parallel(e.Types, e.storeTask)
	e.table, e.grad = nil, Params{}
}

// panel views block k's part of one side's panels, or of their adjoint.
func (e *Exact) panel(all []float64, side, k int) kernel.Matrix {
	b := &e.language.blocks[k]
	return kernel.RowMajor(all[e.offsets[side][k]:e.offsets[side][k+1]], len(e.rows[b.pivot]), len(b.leaves[side]))
}

// cells views block k's part of the table for type i.
func (e *Exact) cells(i, k int) kernel.Matrix {
	b := &e.language.blocks[k]
	rows, cols := len(b.leaves[beginning]), len(b.leaves[ending])
	return kernel.RowMajor(e.table[i*e.language.size+b.first:][:rows*cols], rows, cols)
}

// factors returns what one side's messages are multiplied by as they enter a block's panel.
func (c *chain) factors(b *block, side int) []float64 {
	if side == ending {
		return c.ones()
	}
	return c.emissions[int(b.pivot)*c.width:]
}

// spread computes the messages of one side for one type and copies them into its panels.
func (e *Exact) spread(worker, task int) {
	i, side := task%e.Types, task/e.Types
	s, c := &e.sides[i][side], &e.chains[i]
	e.workers[worker].forward(&s.messages, &e.language.tries[side], c, side, false)
	for k := range e.language.blocks {
		b := &e.language.blocks[k]
		panel, leaves, factors := e.panel(s.panels, side, k).Data, b.leaves[side], c.factors(b, side)
		for r, row := range e.rows[b.pivot] {
			dst, src, factor := panel[r*len(leaves):][:len(leaves)], s.rows[row:], factors[row]
			for j, leaf := range leaves {
				dst[j] = factor * src[int(leaf)*c.width]
			}
		}
	}
}

func (e *Exact) join(_, task int) {
	i, k := task%e.Types, task/e.Types
	s := &e.sides[i]
	kernel.Gemm(e.cells(i, k), e.panel(s[beginning].panels, beginning, k).T(), e.panel(s[ending].panels, ending, k), false)
}

// split is the reverse of join.
func (e *Exact) split(_, task int) {
	i, k := task%e.Types, task/e.Types
	s, cells := &e.sides[i], e.cells(i, k)
	kernel.Gemm(e.panel(s[ending].adjoint, ending, k), e.panel(s[beginning].panels, beginning, k), cells, false)
	kernel.Gemm(e.panel(s[beginning].adjoint, beginning, k), e.panel(s[ending].panels, ending, k), cells.T(), false)
}

// collect is the reverse of spread.
func (e *Exact) collect(worker, task int) {
	i, side := task%e.Types, task/e.Types
	s, c, w, grad := &e.sides[i][side], &e.chains[i], e.workers[worker], &e.parts[2*i+side]
	grad.reset(c, e.grad)
	w.adjoint = zeroed(w.adjoint, len(s.rows))
	for k := range e.language.blocks {
		b := &e.language.blocks[k]
		panel, leaves, factors := e.panel(s.adjoint, side, k).Data, b.leaves[side], c.factors(b, side)
		for r, row := range e.rows[b.pivot] {
			src, dst, factor := panel[r*len(leaves):][:len(leaves)], w.adjoint[row:], factors[row]
			for j, leaf := range leaves {
				dst[int(leaf)*c.width] += factor * src[j]
			}
			if side == beginning && len(grad.Emissions) > 0 {
				for j, leaf := range leaves {
					grad.Emissions[int(b.pivot)*c.width+int(row)] += src[j] * s.rows[int(leaf)*c.width+int(row)]
				}
			}
		}
	}
	w.backward(grad, &s.messages, &e.language.tries[side], c, side)
}
