package hmm

import "slices"

// extendedBatch scores sequences that have missing symbols. Its model has one more symbol, which
// every state emits with probability 1, so the engines need know nothing of them.
type extendedBatch struct {
	*Batch
	symbols int // in the caller's model

	sequences, emissions, emissionsGrad []float64
}

// hasMissing reports whether the latest sequences have a missing symbol.
func (b *Batch) hasMissing() bool { return slices.Contains(b.corpus.missing, true) }

// forwardExtended finishes Forward, once the sequences have been read.
func (b *Batch) forwardExtended(logLik []float64, p Params) error {
	c := b.corpus
	if b.extended == nil {
		s := b.model.Structure
		s.Fixed.Emissions = addColumn(nil, s.Fixed.Emissions, s.Symbols, 1)
		s.Symbols++
		batch, err := NewBatch(s, c.count, c.length)
		if err != nil {
			return err
		}
		b.extended = &extendedBatch{Batch: batch, symbols: c.alphabet, sequences: make([]float64, len(c.symbols))}
	}
	e := b.extended
	for at, symbol := range c.symbols {
		e.sequences[at] = float64(symbol)
		if padding := at%c.length >= int(c.lengths[at/c.length]); padding {
			e.sequences[at] = -1
		}
	}
	return e.Forward(logLik, e.extend(p), e.sequences)
}

func (e *extendedBatch) backward(grad Params, cotangent []float64) {
	extended := e.extendGradient(grad)
	e.Backward(extended, Params{}, nil, cotangent)
	dropColumn(grad.Emissions, extended.Emissions, e.symbols)
}

func (e *extendedBatch) addBoundarySlopes(grad, p Params, cotangent []float64, boundary Boundary) error {
	boundary.Pinned[emissionsField] = addColumn(nil, boundary.Pinned[emissionsField], e.symbols, false)
	extended := e.extendGradient(grad)
	err := e.AddBoundarySlopes(extended, e.extend(p), cotangent, boundary)
	dropColumn(grad.Emissions, extended.Emissions, e.symbols)
	return err
}

func (e *extendedBatch) extend(p Params) Params {
	e.emissions = addColumn(e.emissions[:0], p.Emissions, e.symbols, 1)
	return Params{p.Transitions, e.emissions, p.Initial}
}

func (e *extendedBatch) extendGradient(grad Params) Params {
	if len(grad.Emissions) > 0 {
		e.emissionsGrad = addColumn(e.emissionsGrad[:0], grad.Emissions, e.symbols, 0)
		grad.Emissions = e.emissionsGrad
	}
	return grad
}

// addColumn appends to dst the rows of a table of the given width, each followed by v.
func addColumn[T any](dst, table []T, width int, v T) []T {
	for row := range slices.Chunk(table, width) {
		dst = append(append(dst, row...), v)
	}
	return dst
}

// dropColumn fills a table of the given width from one that has a further column.
func dropColumn(table, wider []float64, width int) {
	for row := range len(table) / width {
		copy(table[row*width:][:width], wider[row*(width+1):])
	}
}
