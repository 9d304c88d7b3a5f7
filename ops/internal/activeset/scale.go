package activeset

import (
	"cmp"
	"math"
)

// scalings returns the two ways to scale the matrix, the better first. In a large one the variables must be
// able to serve as pivots, or they all wait for the sums and constraints, in one dense front.
func (m *matrix) scalings() (first, second func()) {
	const smallFront = 500
	if m.order > smallFront {
		return m.scaleVariablesFirst, m.scaleAsGiven
	}
	return m.scaleAsGiven, m.scaleVariablesFirst
}

// scaleAsGiven equilibrates the matrix from the units in which it was stated.
func (m *matrix) scaleAsGiven() {
	m.resetScales()
	m.equilibrate(m.order, nil)
}

// scaleVariablesFirst equilibrates the variables' own block, and fits the other rows and columns to it. That gives
// one result whatever the units of the costs, where scaleAsGiven leaves tiny costs tiny beside the constraints.
// But it gives a variable with almost no curvature so much weight that the constraints on it look alike.
func (m *matrix) scaleVariablesFirst() {
	m.resetScales()
	m.equilibrate(m.variables, nil)
	settled := make([]bool, m.order)
	for k, v := range m.scaled {
		settled[m.rows[k]] = settled[m.rows[k]] || v != 0
	}
	// rowSize returns the largest entry of row i once the columns are scaled, or 1 if it has none.
	rowSize := func(i int, withMultipliers bool) (size float64) {
		for _, k := range m.byRow[i] {
			if j := m.cols[k]; j != i && m.isKept(k) && (withMultipliers || !m.isMultiplier(j)) {
				size = max(size, math.Abs(m.values[k])*m.colScale[j])
			}
		}
		return powerOfTwo(cmp.Or(size, 1), 1)
	}
	fitAuxiliaries := func(withMultipliers bool) {
		for i := m.size; i < m.order; i++ {
			m.colScale[i] = rowSize(i, withMultipliers)
			m.rowScale[i] = 1 / m.colScale[i]
		}
	}
	fitAuxiliaries(false)
	for i := m.variables; i < m.size; i++ {
		m.rowScale[i] = 1 / rowSize(i, false)
		m.colScale[i] = m.rowScale[i]
	}
	fitAuxiliaries(true)
	m.equilibrate(m.order, settled)
}

func (m *matrix) resetScales() {
	for i := range m.order {
		m.rowScale[i], m.colScale[i] = 1, 1
	}
}

// equilibrate brings the largest entry of each of so many first rows and columns near 1, by Ruiz's
// iteration, and sets the scaled entries. Those that are settled keep their scales. Powers of two round nothing.
func (m *matrix) equilibrate(count int, settled []bool) {
	const maxSweeps = 20 // each halves the exponent of any imbalance
	inRow, inColumn := make([]float64, count), make([]float64, count)
	for sweep := 0; ; sweep++ {
		clear(inRow)
		clear(inColumn)
		for k, v := range m.values {
			i, j := m.rows[k], m.cols[k]
			if m.scaled[k] = 0; i < count && j < count && m.isKept(k) && !notFinite(v) {
				m.scaled[k] = m.rowScale[i] * v * m.colScale[j]
				size := math.Abs(m.scaled[k])
				inRow[i], inColumn[j] = max(inRow[i], size), max(inColumn[j], size)
			}
		}
		if sweep == maxSweeps {
			return
		}
		balanced := true
		for i := range count {
			if settled != nil && settled[i] {
				continue
			}
			r, c := powerOfTwo(inRow[i], 2), powerOfTwo(inColumn[i], 2)
			m.rowScale[i], m.colScale[i] = m.rowScale[i]/r, m.colScale[i]/c
			balanced = balanced && r == 1 && c == 1
		}
		if balanced {
			return
		}
	}
}

// powerOfTwo returns a power of two near the given root of v, or 1 if v is zero.
func powerOfTwo(v float64, root int) float64 {
	if _, exponent := math.Frexp(v); exponent/root != 0 {
		return math.Ldexp(1, exponent/root)
	}
	return 1
}
