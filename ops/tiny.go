package ops

import (
	"slices"

	"github.com/gradus-go/gradus/graph"
)

// Tiny matrices are factorised and solved element by element, with primitive ops. The compiler makes
// straight-line code of those, vectorises it over a batch, and fuses it with what surrounds it. Only
// the test of the pivots is a kernel of its own, since a primitive cannot fail.

// maxTinyOrder bounds the order of a tiny matrix, whose graph grows with the cube of it.
const maxTinyOrder = 4

func isTiny(a *graph.Expr) bool { return a.Size() > 0 && columnsOf(a.Shape()) <= maxTinyOrder }

// matrixRows cuts matrices into rows, which keep both axes.
func matrixRows(a *graph.Expr) []*graph.Expr {
	shape := a.Shape()
	rows := make([]*graph.Expr, shape[len(shape)-2])
	for i := range rows {
		rows[i] = Slice(a, -2, i, i+1)
	}
	return rows
}

// matrixElements cuts matrices into elements, which keep both axes.
func matrixElements(a *graph.Expr) (elements [][]*graph.Expr) {
	for _, row := range matrixRows(a) {
		cut := make([]*graph.Expr, columnsOf(a.Shape()))
		for j := range cut {
			cut[j] = Slice(row, -1, j, j+1)
		}
		elements = append(elements, cut)
	}
	return elements
}

func joinElements(elements [][]*graph.Expr) *graph.Expr {
	rows := make([]*graph.Expr, len(elements))
	for i, row := range elements {
		rows[i] = Concat(-1, row...)
	}
	return Concat(-2, rows...)
}

func exchangedIf(condition, x, y *graph.Expr) (_, _ *graph.Expr) {
	return Where(condition, y, x), Where(condition, x, y)
}

// tinyLU is Gaussian elimination with partial pivoting, which exchanges rows by selection.
func tinyLU(a *graph.Expr) *graph.Expr {
	m := matrixElements(a)
	n := len(m)
	exchanges := make([]*graph.Expr, n)
	for k := range n {
		pivot, most := Broadcast(graph.Scalar(float64(k)), m[k][k].Shape()...), Abs(m[k][k])
		for i := k + 1; i < n; i++ {
			size := Abs(m[i][k])
			pivot, most = Where(Greater(size, most), graph.Scalar(float64(i)), pivot), Maximum(size, most)
		}
		exchanges[k] = pivot
		for i := k + 1; i < n; i++ {
			chosen := Equal(pivot, graph.Scalar(float64(i)))
			for j := range n {
				m[k][j], m[i][j] = exchangedIf(chosen, m[k][j], m[i][j])
			}
		}
		for i := k + 1; i < n; i++ {
			m[i][k] = over(m[i][k], m[k][k]) // below a pivot of zero all are zero
			for j := k + 1; j < n; j++ {
				m[i][j] = Sub(m[i][j], Mul(m[i][k], m[k][j]))
			}
		}
	}
	return joinElements(append(m, exchanges))
}

// substituteTiny does what the kernel of s does.
func (s linearSystem) substituteTiny(factors, pivots, b *graph.Expr) *graph.Expr {
	m, diagonal, x := matrixElements(factors), matrixElements(pivots)[0], matrixRows(b)
	n := len(x)
	order := func(forward bool) []int {
		rows := make([]int, n)
		for i := range rows {
			rows[i] = i
		}
		if !forward {
			slices.Reverse(rows)
		}
		return rows
	}
	substitute := func(lower, unit bool) {
		rows := order(lower != s.transposed)
		for step, i := range rows {
			for _, j := range rows[:step] {
				coefficient := m[i][j]
				if s.transposed {
					coefficient = m[j][i]
				}
				x[i] = Sub(x[i], Mul(coefficient, x[j]))
			}
			if !unit {
				x[i] = Div(x[i], diagonal[i])
			}
		}
	}
	exchange := func() {
		for _, k := range order(!s.transposed) {
			for i := k + 1; i < n; i++ {
				x[k], x[i] = exchangedIf(Equal(m[n][k], graph.Scalar(float64(i))), x[k], x[i])
			}
		}
	}
	switch {
	case s.triangular:
		substitute(s.lower, false)
	case s.transposed:
		substitute(false, false)
		substitute(true, true)
		exchange()
	default:
		exchange()
		substitute(true, true)
		substitute(false, false)
	}
	return Concat(-2, x...)
}

// tinyCholesky leaves a zero on the diagonal where a pivot is not positive.
func tinyCholesky(a *graph.Expr) *graph.Expr {
	m := matrixElements(a)
	for i := range m {
		for j := range i + 1 {
			for k := range j {
				m[i][j] = Sub(m[i][j], Mul(m[i][k], m[j][k]))
			}
			if j < i {
				m[i][j], m[j][i] = Div(m[i][j], m[j][j]), zerosLike(m[i][j])
			}
		}
		m[i][i] = Sqrt(Maximum(m[i][i], graph.Scalar(0)))
	}
	return joinElements(m)
}

// tinyCofactors returns the signed determinants of the minors. Needing no inverse, they have all
// their derivatives at singular matrices too.
func tinyCofactors(a *graph.Expr) *graph.Expr {
	n, batch := columnsOf(a.Shape()), batchOf(a.Shape())
	if n == 1 {
		return Broadcast(graph.Scalar(1), a.Shape()...)
	}
	var positions []int
	signs := make([]float64, n*n)
	for struck := range signs {
		i, j := struck/n, struck%n
		signs[struck] = float64(1 - 2*((i+j)%2))
		for k := range n * n {
			if k/n != i && k%n != j {
				positions = append(positions, k)
			}
		}
	}
	minors := Gather(Reshape(a, append(batch, n*n)...), -1, positions)
	return Mul(graph.Const(signs, n, n), Det(Reshape(minors, append(batch, n, n, n-1, n-1)...)))
}
