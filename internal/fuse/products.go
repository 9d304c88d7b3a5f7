package fuse

import (
	"slices"

	"github.com/gradus-go/gradus/internal/kernel"
)

// A matrix product enters the graph as what it is: a sum over an elementwise product of broadcast
// factors. Small and thin ones stay so, and fuse with their neighbours. The pass chooseProducts hands
// the others to kernel.Gemm, however they were written.

// matrices names the axes of a product's domain that Gemm covers. It is run once for each index of the others.
type matrices struct {
	rows, cols, depth int
	skipsZeros        [2]bool
}

func (b *Builder) matMul(f Form, shape []int, left, right Value) Value {
	batch := len(shape) - 2
	rows, cols, depth := batch, batch+1, batch+2
	domain := append(slices.Clone(shape), 0)
	factors := [2]Value{left, right}
	for i, last := range [2][2]int{{rows, depth}, {depth, cols}} {
		if f.Transposed[i] {
			last[0], last[1] = last[1], last[0]
		}
		v := factors[i]
		own := len(v.shape) - 2
		moved := append(identity(batch)[batch-own:], index{axis: last[0]}, index{axis: last[1]})
		domain[last[0]], domain[last[1]] = v.shape[own], v.shape[own+1]
		factors[i] = Value{v.through(moved), domain}
	}
	if domain[depth] == 0 {
		return b.filled(0, shape)
	}
	x, y := factors[0], factors[1]
	var terms Value
	switch f.SkipsZeros {
	case [2]bool{false, false}:
		terms = b.applyMap(kernel.Mul, domain, x, y)
	case [2]bool{true, false}:
		terms = b.applyMap(kernel.MulZero, domain, x, y)
	case [2]bool{false, true}:
		terms = b.applyMap(kernel.MulZero, domain, y, x)
	default:
		terms = b.applyMap(kernel.Where, domain, y, b.applyMap(kernel.MulZero, domain, x, y), b.filled(0, nil))
	}
	return Value{b.reduce(kernel.Add, append(slices.Clone(shape), 1), terms).operand, shape}
}

// factors returns the two operands whose product o is, and which of them skip their zeros.
func (o operand) factors() (factors [2]operand, skipsZeros [2]bool, ok bool) {
	switch n := o.node; {
	case n.role != elementwise:
	case n.code == kernel.Mul || n.code == kernel.MulZero:
		return [2]operand{n.args[0].through(o.at), n.args[1].through(o.at)}, [2]bool{n.code == kernel.MulZero}, true
	case n.code == kernel.Where:
		factors, skipsZeros, ok = n.args[1].through(o.at).factors()
		condition := n.args[0].through(o.at)
		otherwise, known := n.args[2].number()
		guardsSecond := condition.node == factors[1].node && slices.Equal(condition.at, factors[1].at)
		return factors, [2]bool{skipsZeros[0], true}, ok && guardsSecond && known && otherwise == 0
	}
	return factors, skipsZeros, false
}

// termsOfBatch prepares x for a sum down to a shape. If x is a batch of products and the sum is over the
// batch, as in the cotangent of a shared factor, it returns their terms, with the products' own reduced
// axes last. The two sums then become one product, and the batch is never formed.
func termsOfBatch(x Value, shape []int) Value {
	n := x.node
	if n.role != reduction || n.code != kernel.Add {
		return x
	}
	domain, at := slices.Clone(x.shape), make([]index, len(n.domain))
	for axis, length := range n.domain {
		if k := n.resultAxis(axis); k != none {
			at[axis] = x.at[k]
		} else {
			at[axis].axis, domain = len(domain), append(domain, length)
		}
	}
	terms := Value{n.args[0].through(at), domain}
	factors, _, ok := terms.factors()
	for _, axis := range varyingAxes(x) {
		summed := shape[axis] == 1
		ok = ok && (!summed || factors[0].follows(axis) && factors[1].follows(axis))
	}
	if !ok {
		return x
	}
	return terms
}

// chooseProducts turns each sum of products that is worth it into matrix products.
func chooseProducts(nodes []*node) {
	for _, n := range nodes {
		if n.role != reduction || n.code != kernel.Add || len(n.kept) < 2 {
			continue
		}
		factors, skipsZeros, ok := n.args[0].factors()
		if !ok {
			continue
		}
		// Gemm writes contiguous rows, so the columns are the result's last axis.
		m := matrices{rows: none, cols: n.kept[len(n.kept)-1], depth: none, skipsZeros: skipsZeros}
		if factors[0].follows(m.cols) {
			slices.Reverse(factors[:])
			slices.Reverse(m.skipsZeros[:])
		}
		keepLongest := func(best *int, axis int) {
			if *best == none || n.domain[axis] > n.domain[*best] {
				*best = axis
			}
		}
		for axis := range n.domain {
			inFirst, inSecond, reduced := factors[0].follows(axis), factors[1].follows(axis), n.resultAxis(axis) == none
			if reduced && inFirst && inSecond {
				keepLongest(&m.depth, axis)
			} else if !reduced && !inSecond {
				keepLongest(&m.rows, axis)
			}
		}
		if m.rows != none && m.depth != none && !factors[0].follows(m.cols) && n.worthGemm(m) {
			n.role, n.args, n.matrices = product, factors[:], m
		}
	}
}

// worthGemm reports whether Gemm beats a loop nest, which wins when it can unroll two of the three axes
// or has only a few terms to add.
func (n *node) worthGemm(m matrices) bool {
	const fewTerms, fewResults = 3, 16
	rows, cols, depth := n.domain[m.rows], n.domain[m.cols], n.domain[m.depth]
	narrow := min(rows, cols)
	unrolls := max(narrow, depth) <= maxUnrolledLength && narrow*depth <= n.maxCopies
	return !unrolls && depth > fewTerms && rows*cols > fewResults
}

// multiplication returns the action that computes a product's rows.
func (n *node) multiplication(dst *buffer) action {
	m := n.matrices
	w := newWalk(n, [3]view{
		dst.view(n.writtenAt(), len(n.domain)), n.args[0].view(len(n.domain)), n.args[1].view(len(n.domain)),
	}, m.rows, m.cols, m.depth)
	accumulates := n.accumulates()
	return action{do: func(slots [][]float64, tile span) {
		w.each(slots, tile, func(data [3][]float64, lengths [3]int) {
			matrix := func(i, down, across int) kernel.Matrix {
				strides := w.views[i].strides
				return kernel.Matrix{
					Data: data[i], Rows: lengths[down], Cols: lengths[across],
					RowStride: strides[w.inner[down]], ColStride: strides[w.inner[across]],
				}
			}
			const rows, cols, depth = 0, 1, 2
			multiply(matrix(0, rows, cols), matrix(1, rows, depth), matrix(2, depth, cols), accumulates, m.skipsZeros)
		})
	}}
}

// multiply is kernel.Gemm, without the terms in which a factor that skips its zeros is zero. They
// matter only where the other factor is not finite.
func multiply(dst, a, b kernel.Matrix, accumulate bool, skipsZeros [2]bool) {
	if (!skipsZeros[0] || finite(b)) && (!skipsZeros[1] || finite(a)) {
		kernel.Gemm(dst, a, b, accumulate)
		return
	}
	for i := range dst.Rows {
		row := dst.Data[i*dst.RowStride:][:dst.Cols]
		if !accumulate {
			clear(row)
		}
		for k := range a.Cols {
			left := a.Data[i*a.RowStride+k*a.ColStride]
			for j := 0; j < len(row) && (left != 0 || !skipsZeros[0]); j++ {
				if right := b.Data[k*b.RowStride+j*b.ColStride]; right != 0 || !skipsZeros[1] {
					row[j] += left * right
				}
			}
		}
	}
}

func finite(m kernel.Matrix) bool {
	if m.Rows == 0 || m.Cols == 0 {
		return true
	}
	if m.ColStride > m.RowStride {
		m = m.T()
	}
	if m.ColStride == 1 && m.RowStride == m.Cols {
		return kernel.Finite(m.Data[:m.Rows*m.Cols])
	}
	run := 1
	if m.ColStride == 1 {
		run = m.Cols
	}
	for i := range m.Rows {
		for j := 0; j < m.Cols; j += run {
			if !kernel.Finite(m.Data[i*m.RowStride+j*m.ColStride:][:run]) {
				return false
			}
		}
	}
	return true
}
