package ldl

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

type triplets struct {
	n          int
	rows, cols []int
	values     []float64
}

func (m *triplets) add(i, j int, v float64) {
	m.rows, m.cols, m.values = append(m.rows, i), append(m.cols, j), append(m.values, v)
}

func (m *triplets) times(x []float64) []float64 {
	y := make([]float64, m.n)
	for k, v := range m.values {
		i, j := m.rows[k], m.cols[k]
		if y[i] += v * x[j]; i != j {
			y[j] += v * x[i]
		}
	}
	return y
}

// spectrum returns the inertia by a dense eigendecomposition, and the smallest magnitude of an eigenvalue.
func (m *triplets) spectrum() (inertia Inertia, smallest float64) {
	dense := mat.NewSymDense(m.n, nil)
	for k, v := range m.values {
		dense.SetSym(m.rows[k], m.cols[k], dense.At(m.rows[k], m.cols[k])+v)
	}
	var eigen mat.EigenSym
	eigen.Factorize(dense, false)
	smallest = math.Inf(1)
	for _, v := range eigen.Values(nil) {
		if smallest = min(smallest, math.Abs(v)); v > 0 {
			inertia.Positive++
		} else {
			inertia.Negative++
		}
	}
	return inertia, smallest
}

func TestRandomMatricesInAnyUnits(t *testing.T) {
	rng, tried := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 400 {
		m := triplets{n: 1 + rng.IntN(40)}
		for range m.n * (2 + rng.IntN(4)) { // Most of the diagonal is zero, and some entries repeat.
			m.add(rng.IntN(m.n), rng.IntN(m.n), rng.NormFloat64())
		}
		want, smallest := m.spectrum()
		if smallest < 1e-4 {
			continue
		}
		tried++
		units, solution := make([]float64, m.n), make([]float64, m.n)
		for i := range units {
			units[i] = math.Pow(10, float64(trial%2)*(12*rng.Float64()-6))
			solution[i] = float64(rng.IntN(5)-2) / units[i]
		}
		for k := range m.values {
			m.values[k] *= units[m.rows[k]] * units[m.cols[k]]
		}
		f := Analyze(m.n, m.rows, m.cols)
		if got, err := f.Factor(m.values, nil); got != want || err != nil {
			t.Fatalf("trial %d: inertia %v and error %v, want %v", trial, got, err, want)
		}
		x := m.times(solution)
		f.Solve(x, x)
		floats.Sub(x, solution)
		floats.Mul(x, units)
		if miss := floats.Norm(x, math.Inf(1)); !(miss < 1e-9) {
			t.Errorf("trial %d: the solution is off by %g", trial, miss)
		}
	}
	if tried < 200 {
		t.Errorf("only %d matrices were regular", tried)
	}
}

func TestSingularMatrixAndShift(t *testing.T) {
	// The KKT matrix of two variables and two constraints, the second three times the first.
	m := triplets{4, []int{0, 1, 2, 2, 3, 3}, []int{0, 1, 0, 1, 0, 1}, []float64{1.1, 2.3, 0.1, 0.7, 0.3, 2.1}}
	f := Analyze(m.n, m.rows, m.cols)
	if got, _ := f.Factor(m.values, nil); got != (Inertia{2, 1, 1}) {
		t.Errorf("inertia %v, want 2, 1 and 1", got)
	}
	if work := f.Work(); work != 3+3+1 { // columns of L with two, two and one entries below the diagonal
		t.Errorf("the work is %v, want 7", work)
	}
	b, x := m.times([]float64{1, 2, 3, 4}), make([]float64, 4)
	if f.Solve(x, b); !floats.EqualApprox(m.times(x), b, 1e-12) {
		t.Errorf("%v does not solve the consistent system", x)
	}
	if got, _ := f.Factor(m.values, []float64{0, 0, -1e-8, -1e-8}); got != (Inertia{2, 2, 0}) {
		t.Errorf("shifted, the inertia is %v, want 2, 2 and 0", got)
	}
	m.values[0] = math.NaN()
	if _, err := f.Factor(m.values, nil); err == nil {
		t.Error("NaN was factored")
	}
}

func TestGridWithADenseRowFillsLittle(t *testing.T) {
	const side = 60
	m := triplets{n: side*side + 1}
	for i := 1; i < m.n; i++ {
		m.add(i, i, 4)
		m.add(i, 0, 1)
		if i%side != 0 {
			m.add(i, i+1, -1)
		}
		if i+side < m.n {
			m.add(i, i+side, -1)
		}
	}
	f := Analyze(m.n, m.rows, m.cols)
	if got, _ := f.Factor(m.values, nil); got != (Inertia{side * side, 1, 0}) {
		t.Errorf("inertia %v", got)
	}
	if fill := len(f.factors.value); fill > side*side*side/3 {
		t.Errorf("L has %d entries, where a band would have %d", fill, side*side*side)
	}
	want := floats.Span(make([]float64, m.n), -1, 1)
	x := m.times(want)
	if backwardError := f.Solve(x, x); backwardError > 1e-14 || !floats.EqualApprox(x, want, 1e-10) {
		t.Errorf("backward error %g, and off by %g", backwardError, floats.Distance(x, want, 2))
	}
}
