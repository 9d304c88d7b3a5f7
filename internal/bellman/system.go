package bellman

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// pattern lays out a square matrix by its parts. Each entry is named by its
// place among the chain's values; the place after the last stands for zero.
type pattern struct {
	lower, upper triangle
	diagonal     []int32
	mirror       []int32 // for entry (i, j) of lower, the place of (j, i)
	widest       int     // the most entries in a row
}

type triangle struct{ start, index, place []int32 }

// split returns the patterns of chain and of its transpose.
func split(chain kernel.CSR) (forward, backward pattern) {
	transpose, source := chain.Transpose()
	identity := make([]int32, len(source))
	for k := range identity {
		identity[k] = int32(k)
	}
	return newPattern(chain, identity), newPattern(transpose, source)
}

func newPattern(m kernel.CSR, place []int32) pattern {
	find := func(i, j int32) int32 {
		if k, ok := slices.BinarySearch(m.Index[m.Start[i]:m.Start[i+1]], j); ok {
			return place[int(m.Start[i])+k]
		}
		return int32(len(place))
	}
	p := pattern{lower: triangle{start: []int32{0}}, upper: triangle{start: []int32{0}}}
	for i := range int32(m.Rows) {
		for k := m.Start[i]; k < m.Start[i+1]; k++ {
			switch j := m.Index[k]; {
			case j < i:
				p.lower.index, p.lower.place = append(p.lower.index, j), append(p.lower.place, place[k])
				p.mirror = append(p.mirror, find(j, i))
			case j > i:
				p.upper.index, p.upper.place = append(p.upper.index, j), append(p.upper.place, place[k])
			}
		}
		p.widest = max(p.widest, int(m.Start[i+1]-m.Start[i]))
		p.diagonal = append(p.diagonal, find(i, i))
		p.lower.start = append(p.lower.start, int32(len(p.lower.index)))
		p.upper.start = append(p.upper.start, int32(len(p.upper.index)))
	}
	return p
}

// system is the matrix A = I − γC of a chain C, written as
//
//	A = D(2I + E − L − U) ≈ D(I − L)(I − U)
//
// with D and E diagonal and L and U strictly triangular. The right side is the
// incomplete factorisation (D-ILU) that matches A on the diagonal. A is an
// M-matrix, so D is positive and iterating with these factors always converges
// (Meijerink and van der Vorst, 1977).
type system struct {
	lower, upper kernel.CSR
	widest       int
	inverse      []float64 // D⁻¹
	excess       []float64 // E
	storage      []float64 // for the values of L and U
	scratch      []float64
}

func newSystem(states, entries int) system {
	return system{
		inverse: make([]float64, states), excess: make([]float64, states),
		storage: make([]float64, entries), scratch: make([]float64, states),
	}
}

// factor sets a to I − γC, where C has the given pattern and values.
func (a *system) factor(p *pattern, chain []float64, discount float64) {
	n, inverse := len(a.inverse), a.inverse
	lower, upper := a.storage[:len(p.mirror)], a.storage[len(p.mirror):][:len(p.upper.index)]
	a.lower = kernel.CSR{Rows: n, Cols: n, Start: p.lower.start, Index: p.lower.index, Values: lower}
	a.upper = kernel.CSR{Rows: n, Cols: n, Start: p.upper.start, Index: p.upper.index, Values: upper}
	a.widest = p.widest
	for i, place := range p.diagonal {
		var fill float64
		from, to := int(p.lower.start[i]), int(p.lower.start[i+1])
		for k := from; k < to; k++ {
			lower[k] = chain[p.lower.place[k]]
			fill += lower[k] * chain[p.mirror[k]] * inverse[p.lower.index[k]]
		}
		diagonal := 1 - discount*chain[place]
		inverse[i] = 1 / (diagonal - discount*discount*fill)
		a.excess[i] = diagonal*inverse[i] - 2
		scale := discount * inverse[i]
		for k := from; k < to; k++ {
			lower[k] *= scale
		}
		for k, end := int(p.upper.start[i]), int(p.upper.start[i+1]); k < end; k++ {
			upper[k] = scale * chain[p.upper.place[k]]
		}
	}
}

// solveLower overwrites x with (I − L)⁻¹x.
func (a *system) solveLower(x []float64) {
	index := a.lower.Index
	values, k := a.lower.Values[:len(index)], 0
	for i, end := range a.lower.Start[1:][:len(x)] {
		sum := x[i]
		for ; k < int(end); k++ {
			sum += values[k] * x[index[k]]
		}
		x[i] = sum
	}
}

// solveUpper overwrites x with (I − U)⁻¹x.
func (a *system) solveUpper(x []float64) {
	index, start := a.upper.Index, a.upper.Start[:len(x)]
	values, k := a.upper.Values[:len(index)], len(index)-1
	for i := len(x) - 1; i >= 0; i-- {
		sum := x[i]
		for first := int(start[i]); k >= first; k-- {
			sum += values[k] * x[index[k]]
		}
		x[i] = sum
	}
}

// apply sets dst to Âx, where Â = (I − L)⁻¹D⁻¹A(I − U)⁻¹ is the preconditioned
// matrix. With t = (I − U)⁻¹x it equals t + (I − L)⁻¹(x + Et), which needs no
// product with A (Eisenstat, 1981).
func (a *system) apply(dst, x []float64) {
	t := a.scratch
	copy(t, x)
	copy(dst, x)
	a.solveUpper(t)
	kernel.MulAdd(dst, 1, a.excess, t)
	a.solveLower(dst)
	kernel.Axpy(dst, 1, t)
}

// residual sets dst to b − Ax.
func (a *system) residual(dst, b, x []float64) {
	a.lower.MulVec(dst, x)
	a.upper.MulVec(a.scratch, x)
	kernel.Axpy(dst, 1, a.scratch)
	kernel.Axpy(dst, -2, x)
	kernel.MulAdd(dst, -1, a.excess, x)
	kernel.Map(kernel.Div, dst, dst, a.inverse, nil)
	kernel.Axpy(dst, 1, b)
}
