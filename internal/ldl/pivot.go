package ldl

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// cancellation is the share of the terms of an entry below which their sum is rounding error.
const cancellation = 8 * epsilon

// factors holds L by columns and D⁻¹ by blocks, in the order in which the pivots were taken.
type factors struct {
	columns []column
	row     []int
	value   []float64
	inertia Inertia
}

// A column is one of L with its row of D⁻¹.
type column struct {
	variable int
	from, to int     // its entries below the pivot block
	diagonal float64 // of D⁻¹
	coupling float64 // the entry of D⁻¹ between it and the next column, in a block of order 2
}

func (l *factors) reset() {
	*l = factors{columns: l.columns[:0], row: l.row[:0], value: l.value[:0]}
}

// add appends a column with the given rows, and returns its values to be filled in.
func (l *factors) add(c column, rows []int) []float64 {
	c.from, c.to = len(l.row), len(l.row)+len(rows)
	l.columns, l.row = append(l.columns, c), append(l.row, rows...)
	l.value = append(l.value, make([]float64, len(rows))...)
	return l.value[c.from:]
}

// count records an eigenvalue of D, which has the inertia of the matrix by Sylvester's law.
func (l *factors) count(eigenvalue float64) {
	if eigenvalue > 0 {
		l.inertia.Positive++
	} else {
		l.inertia.Negative++
	}
}

// solve replaces x with (L·D·Lᵀ)⁻¹·x.
func (l *factors) solve(x []float64) {
	for _, c := range l.columns {
		pivot := x[c.variable]
		for p := c.from; p < c.to; p++ {
			x[l.row[p]] -= l.value[p] * pivot
		}
	}
	for k := 0; k < len(l.columns); k++ {
		c := &l.columns[k]
		if c.coupling == 0 {
			x[c.variable] *= c.diagonal
			continue
		}
		k++
		d := &l.columns[k]
		u, v := x[c.variable], x[d.variable]
		x[c.variable], x[d.variable] = c.diagonal*u+c.coupling*v, c.coupling*u+d.diagonal*v
	}
	for k := len(l.columns) - 1; k >= 0; k-- {
		c := &l.columns[k]
		sum := x[c.variable]
		for p := c.from; p < c.to; p++ {
			sum -= l.value[p] * x[l.row[p]]
		}
		x[c.variable] = sum
	}
}

// pivotFront eliminates as many fully summed variables as make stable pivots, and returns their number.
// It tries the candidates in a circle, until all have failed since the last success.
func (f *Factorization) pivotFront() (done int) {
	w := &f.work
	for candidate, failures := 0, 0; failures < w.fullySummed-done; candidate++ {
		if candidate < done || candidate >= w.fullySummed {
			candidate = done
		}
		failures++
		if taken := f.tryPivot(done, candidate); taken > 0 {
			done, failures = done+taken, 0
		}
	}
	return done
}

// tryPivot tries row i as a pivot, then the fully summed row to which it is most strongly coupled,
// and then the two together. It returns the number of variables eliminated.
func (f *Factorization) tryPivot(done, i int) int {
	w := &f.work
	if w.vanishes(done, i) {
		w.swap(done, done, i)
		f.factors.add(column{variable: w.variables[done]}, nil)
		f.factors.inertia.Zero++
		return 1
	}
	largest, j := w.largestInRow(done, i, none)
	if f.trySingle(done, i, largest) {
		return 1
	}
	if j == none {
		return 0
	}
	if largest, _ := w.largestInRow(done, j, none); f.trySingle(done, j, largest) {
		return 1
	}
	// Duff and Reid's test: |P⁻¹| times the largest other entries of the two rows is at most 1/threshold.
	a, b, c := *w.at(i, i), *w.at(i, j), *w.at(j, j)
	restOfI, _ := w.largestInRow(done, i, j)
	restOfJ, _ := w.largestInRow(done, j, i)
	growth := max(math.Abs(c)*restOfI+math.Abs(b)*restOfJ, math.Abs(b)*restOfI+math.Abs(a)*restOfJ)
	determinant := math.Abs(a*c - b*b)
	if stable := determinant >= f.threshold*growth && determinant > b*b/2; !stable {
		return 0
	}
	w.swap(done, done, min(i, j))
	w.swap(done, done+1, max(i, j))
	f.eliminatePair(done)
	return 2
}

// vanishes reports whether all that remains of row i is rounding error.
func (w *frontalWork) vanishes(done, i int) bool {
	own := w.magnitude[w.variables[i]]
	if !(math.Abs(*w.at(i, i)) <= cancellation*own) {
		return false
	}
	for j := done; j < len(w.variables); j++ {
		if j != i && math.Abs(*w.at(i, j)) > cancellation*math.Sqrt(own*w.magnitude[w.variables[j]]) {
			return false
		}
	}
	return true
}

// largestInRow returns the largest magnitude in row i, off the diagonal and outside the column skip,
// and the fully summed column with the largest, or none if they are all zero.
func (m *front) largestInRow(done, i, skip int) (largest float64, partner int) {
	partner = none
	for j := done; j < len(m.variables); j++ {
		if size := math.Abs(*m.at(i, j)); size > largest && j != i && j != skip {
			if largest = size; j < m.fullySummed {
				partner = j
			}
		}
	}
	return largest, partner
}

// swap exchanges the variables i ≤ j in the part of the front that is not yet eliminated.
func (m *front) swap(done, i, j int) {
	if i == j {
		return
	}
	m.variables[i], m.variables[j] = m.variables[j], m.variables[i]
	*m.at(i, i), *m.at(j, j) = *m.at(j, j), *m.at(i, i)
	for k := done; k < len(m.variables); k++ {
		if k != i && k != j {
			*m.at(i, k), *m.at(j, k) = *m.at(j, k), *m.at(i, k)
		}
	}
}

// trySingle eliminates variable i if its diagonal is large enough beside the largest other entry of its row.
func (f *Factorization) trySingle(done, i int, largest float64) bool {
	w := &f.work
	pivot := *w.at(i, i)
	if stable := math.Abs(pivot) >= f.threshold*largest && pivot != 0; !stable {
		return false
	}
	w.swap(done, done, i)
	rest, u := done+1, w.row(done)
	l := f.factors.add(column{variable: w.variables[done], diagonal: 1 / pivot}, w.variables[rest:])
	f.factors.count(pivot)
	for p := range l {
		l[p] = u[rest+p] / pivot
		w.subtract(rest+p, l[p], u)
	}
	return true
}

// eliminatePair eliminates the variables done and done+1 together.
func (f *Factorization) eliminatePair(done int) {
	w := &f.work
	rest, u, v := done+2, w.row(done), w.row(done+1)
	a, b, c := u[done], u[done+1], v[done+1]
	determinant := a*c - b*b
	first := column{variable: w.variables[done], diagonal: c / determinant, coupling: -b / determinant}
	second := column{variable: w.variables[done+1], diagonal: a / determinant}
	larger := math.Copysign(1, a+c) // the eigenvalue of larger magnitude has the sign of the trace
	f.factors.count(larger)
	f.factors.count(larger * determinant)

	l := f.factors.add(first, w.variables[rest:])
	for p := range l {
		l[p] = first.diagonal*u[rest+p] + first.coupling*v[rest+p]
		w.subtract(rest+p, l[p], u)
	}
	l = f.factors.add(second, w.variables[rest:])
	for p := range l {
		l[p] = first.coupling*u[rest+p] + second.diagonal*v[rest+p]
		w.subtract(rest+p, l[p], v)
	}
}

// subtract takes a multiple of a pivot's row from row i.
func (w *frontalWork) subtract(i int, multiple float64, pivotRow []float64) {
	if multiple != 0 {
		floats.AddScaled(w.row(i)[i:], -multiple, pivotRow[i:])
		w.magnitude[w.variables[i]] += math.Abs(multiple * pivotRow[i])
	}
}
