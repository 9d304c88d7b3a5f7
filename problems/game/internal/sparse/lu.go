package sparse

import (
	"context"
	"slices"

	"github.com/gradus-go/gradus/problems/game/model"
)

// An LU factors matrices on one network as L·D·U, by Gaussian elimination in a fixed order. It does
// not pivot, so that the signs of D tell whether a symmetric matrix is positive definite. Its fields
// number the variables in the order of elimination. It serves one goroutine at a time.
type LU struct {
	dim   int
	place []int // of each agent's first variable

	// The entries q of variable k, first[k] ≤ q < first[k+1], are D·L at (index[q], k) and D·U at (k, index[q]).
	first, index       []int
	diagonal, triangle []float64 // triangle[2q] is the lower entry, and triangle[2q+1] the upper

	ownAt, crossAt []int // where in triangle each entry of a Matrix goes, if it is off the diagonal
	work           []float64
}

// Analyze orders the network of a stage, and finds the pattern of its factors.
func Analyze(ctx context.Context, s *model.Stage) (*LU, error) {
	order, later, err := minimumDegree(ctx, s.Network, s.Dim)
	if err != nil {
		return nil, err
	}
	dim, size := s.Dim, len(s.Homes)
	f := &LU{dim: dim, place: make([]int, len(order)), first: []int{0}, diagonal: make([]float64, size), work: make([]float64, size)}
	for k, n := range order {
		f.place[n] = k * dim
	}
	for _, n := range order {
		var pattern []int
		for _, m := range append(later[n], n) {
			for j := range dim {
				pattern = append(pattern, f.place[m]+j)
			}
		}
		slices.Sort(pattern)
		for i := range dim {
			f.index = append(f.index, pattern[i+1:]...)
			f.first = append(f.first, len(f.index))
		}
	}
	f.triangle = make([]float64, 2*len(f.index))
	for n := range order {
		f.ownAt = f.appendPlaces(f.ownAt, n, n)
		for a, end := s.Network.Arcs(n); a < end; a++ {
			f.crossAt = f.appendPlaces(f.crossAt, n, s.Network.Neighbours()[a])
		}
	}
	return f, nil
}

// appendPlaces appends the places in triangle of the block at (n, m).
func (f *LU) appendPlaces(places []int, n, m int) []int {
	for entry := range f.dim * f.dim {
		row, column := f.place[n]+entry/f.dim, f.place[m]+entry%f.dim
		k := min(row, column)
		q, _ := slices.BinarySearch(f.index[f.first[k]:f.first[k+1]], max(row, column))
		place := 2 * (f.first[k] + q)
		if row < column {
			place++
		}
		places = append(places, place)
	}
	return places
}

// Factor factors m, and reports whether all its pivots are positive. They are if the symmetric part of m
// is positive definite. After a zero pivot, Solve gives NaN or infinity.
func (f *LU) Factor(m *Matrix) (positive bool) {
	clear(f.triangle)
	for k, v := range m.Cross {
		f.triangle[f.crossAt[k]] = v
	}
	for n, place := range f.place {
		for i := range f.dim {
			for j := range f.dim {
				if k := (n*f.dim+i)*f.dim + j; i == j {
					f.diagonal[place+i] = m.Own[k]
				} else {
					f.triangle[f.ownAt[k]] = m.Own[k]
				}
			}
		}
	}
	positive = true
	for k := range f.diagonal {
		pivot, end := f.diagonal[k], f.first[k+1]
		positive = positive && pivot > 0
		for a := f.first[k]; a < end; a++ {
			i, lower, upper := f.index[a], f.triangle[2*a]/pivot, f.triangle[2*a+1]/pivot
			f.diagonal[i] -= lower * f.triangle[2*a+1]
			q := f.first[i]
			for b := a + 1; b < end; b++ {
				for f.index[q] != f.index[b] { // the pattern of i holds the rest of k's
					q++
				}
				f.triangle[2*q] -= f.triangle[2*b] * upper
				f.triangle[2*q+1] -= lower * f.triangle[2*b+1]
			}
		}
	}
	return positive
}

// Solve replaces b with m⁻¹b, or with m⁻ᵀb if transposed, for the last matrix m that was factored.
func (f *LU) Solve(b []float64, transposed bool) {
	x, lower, upper := f.work, 0, 1
	if transposed {
		lower, upper = upper, lower
	}
	for n, place := range f.place {
		copy(x[place:place+f.dim], b[n*f.dim:])
	}
	for k := range x {
		scaled := x[k] / f.diagonal[k]
		for q := f.first[k]; q < f.first[k+1]; q++ {
			x[f.index[q]] -= f.triangle[2*q+lower] * scaled
		}
	}
	for k := len(x) - 1; k >= 0; k-- {
		for q := f.first[k]; q < f.first[k+1]; q++ {
			x[k] -= f.triangle[2*q+upper] * x[f.index[q]]
		}
		x[k] /= f.diagonal[k]
	}
	for n, place := range f.place {
		copy(b[n*f.dim:], x[place:place+f.dim])
	}
}
