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
	pairs        []pair // by ascending row
	widest       int    // the most entries in a row
}

// triangle lists entries column by column, in the order of substitution. One
// flat loop then solves it, with no branch that depends on the pattern.
type triangle struct {
	cells []cell
	place []int32
}

type cell struct{ row, col uint32 }

// pair is an entry below the diagonal whose mirror image is present too.
type pair struct {
	cell
	below, above int32
}

// split returns the patterns of chain and of its transpose.
func split(chain kernel.CSR) (forward, backward pattern) {
	transpose, source := chain.Transpose()
	identity := make([]int32, len(source))
	for k := range identity {
		identity[k] = int32(k)
	}
	return newPattern(chain, transpose, identity, source), newPattern(transpose, chain, source, identity)
}

// newPattern takes a matrix by rows and by columns, with the places of the entries of each.
func newPattern(rows, cols kernel.CSR, rowPlace, colPlace []int32) pattern {
	p := pattern{diagonal: slices.Repeat([]int32{int32(len(rowPlace))}, rows.Rows)}
	for j := range int32(cols.Rows) {
		row := rows.Index[rows.Start[j]:rows.Start[j+1]]
		p.widest = max(p.widest, len(row))
		for k := cols.Start[j]; k < cols.Start[j+1]; k++ {
			switch i := cols.Index[k]; {
			case i == j:
				p.diagonal[j] = colPlace[k]
			case i > j:
				p.lower.add(i, j, colPlace[k])
			default:
				p.upper.add(i, j, colPlace[k])
				if at, ok := slices.BinarySearch(row, i); ok {
					p.pairs = append(p.pairs, pair{cell{uint32(j), uint32(i)}, rowPlace[int(rows.Start[j])+at], colPlace[k]})
				}
			}
		}
	}
	slices.Reverse(p.upper.cells)
	slices.Reverse(p.upper.place)
	return p
}

func (t *triangle) add(row, col, place int32) {
	t.cells, t.place = append(t.cells, cell{uint32(row), uint32(col)}), append(t.place, place)
}

// factor is a triangle with values, T.
type factor struct {
	cells  []cell
	values []float64
}

// fill returns t with row i of the chain scaled by discount·inverse[i].
func (t *triangle) fill(values, chain, inverse []float64, discount float64) factor {
	values, place := values[:len(t.cells)], t.place[:len(t.cells)]
	for k, c := range t.cells {
		values[k] = discount * inverse[c.row] * chain[place[k]]
	}
	return factor{t.cells, values}
}

// addProduct adds Tx to dst. If dst is x, that overwrites x with (I − T)⁻¹x.
//
//go:noinline
func (f *factor) addProduct(dst, x []float64) {
	values, x := f.values[:len(f.cells)], x[:len(dst)]
	for k, c := range f.cells {
		dst[c.row] += values[k] * x[c.col]
	}
}

// solve overwrites x with (I − T)⁻¹x.
func (f *factor) solve(x []float64) { f.addProduct(x, x) }

// system is the matrix A = I − γC of a chain C, written as
//
//	A = D(2I + E − L − U) ≈ D(I − L)(I − U)
//
// with D and E diagonal and L and U strictly triangular. The right side is the
// incomplete factorisation (D-ILU) that matches A on the diagonal. A is an
// M-matrix, so D is positive and iterating with these factors always converges.
type system struct {
	lower, upper factor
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

// factorise sets a to I − γC, where C has the given pattern and values.
func (a *system) factorise(p *pattern, chain []float64, discount float64) {
	pivot := a.scratch
	for i, place := range p.diagonal {
		pivot[i] = 1 - discount*chain[place]
	}
	copy(a.excess, pivot)
	for _, e := range p.pairs {
		pivot[e.row] -= discount * discount * chain[e.below] * chain[e.above] / pivot[e.col]
	}
	kernel.Map(kernel.Div, a.inverse, []float64{1}, pivot, nil)
	kernel.Map(kernel.Mul, a.excess, a.excess, a.inverse, nil)
	kernel.Map(kernel.Sub, a.excess, a.excess, []float64{2}, nil)
	a.lower = p.lower.fill(a.storage, chain, a.inverse, discount)
	a.upper = p.upper.fill(a.storage[len(a.lower.values):], chain, a.inverse, discount)
	a.widest = p.widest
}

// apply sets dst to Âx, where Â = (I − L)⁻¹D⁻¹A(I − U)⁻¹ is the preconditioned
// matrix. With t = (I − U)⁻¹x it equals t + (I − L)⁻¹(x + Et), which needs no
// product with A (Eisenstat's trick).
func (a *system) apply(dst, x []float64) {
	t := a.scratch
	kernel.Map(kernel.Copy, t, x, nil, nil)
	a.upper.solve(t)
	kernel.Map(kernel.Mul, dst, a.excess, t, nil)
	kernel.Axpy(dst, 1, x)
	a.lower.solve(dst)
	kernel.Axpy(dst, 1, t)
}

// residual sets dst to b − Ax.
func (a *system) residual(dst, b, x []float64) {
	kernel.Map(kernel.Mul, dst, x, []float64{-2}, nil)
	kernel.MulAdd(dst, -1, a.excess, x)
	a.lower.addProduct(dst, x)
	a.upper.addProduct(dst, x)
	kernel.Map(kernel.Div, dst, dst, a.inverse, nil)
	kernel.Axpy(dst, 1, b)
}

// absProduct sets dst to D(2I + L + U)x. For x ≥ 0 that is the size of the
// terms that residual adds up, which is |A|x but for a small factor.
func (a *system) absProduct(dst, x []float64) {
	kernel.Map(kernel.Mul, dst, x, []float64{2}, nil)
	a.lower.addProduct(dst, x)
	a.upper.addProduct(dst, x)
	kernel.Map(kernel.Div, dst, dst, a.inverse, nil)
}

// roundoff bounds the relative rounding error of residual in the longest row.
func (a *system) roundoff() float64 { return roundoff + float64(a.widest)*epsilon }
